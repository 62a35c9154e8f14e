#include "support/intake.h"

#include <inttypes.h>

schema *schema_of(const char *columns) {
    schema *s = schema_new();
    g_auto(GStrv) words = g_strsplit(columns, " ", -1);
    for (size_t i = 0; words[i]; i++) {
        g_auto(GStrv) parts = g_strsplit(words[i], ":", 2);
        column_type type = {0};
        bool nullable = false;
        assert_ok(type_parse(parts[1], &type, &nullable));
        size_t marks = strspn(parts[0], "*^/");
        schema_add_column(s, parts[0] + marks, type, nullable);
        if (memchr(parts[0], '*', marks))
            schema_add_key(s, i);
        if (memchr(parts[0], '/', marks))
            schema_add_partition(s, i);
        if (memchr(parts[0], '^', marks))
            s->sequence = (int)i;
    }
    return s;
}

static tarn_error *keep_batch(batch_lane *lane, batch *b) {
    g_ptr_array_add(((intake *)lane)->batches, b);
    return NULL;
}

static tarn_error *note_close(batch_lane *lane) {
    ((intake *)lane)->closed = true;
    return NULL;
}

intake *intake_new_for(const schema *s, write_mode mode, value_syntax syntax) {
    intake *in = g_new0(intake, 1);
    in->lane = (batch_lane){keep_batch, note_close};
    in->sink = (batch_sink){.schema = schema_ref(s), .mode = mode};
    in->syntax = syntax;
    in->job = job_new(&(job_settings){.cancelled = &in->cancelled});
    in->batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    in->builder = builder_new(in->job, &in->sink, &in->lane, &in->syntax);
    return in;
}

intake *intake_new(const char *columns, write_mode mode, value_syntax syntax) {
    g_autoptr(schema) s = schema_of(columns);
    return intake_new_for(s, mode, syntax);
}

void intake_free(intake *in) {
    builder_free(in->builder);
    g_ptr_array_unref(in->batches);
    job_free(in->job);
    schema_unref((schema *)in->sink.schema);
    g_free(in);
}

void intake_add(intake *in, change_kind change, const char *row) {
    g_auto(GStrv) texts = g_strsplit(row, "|", -1);
    builder_begin(in->builder, change, ++in->place);
    for (size_t i = 0; texts[i]; i++)
        if (*texts[i])
            builder_json_text(in->builder, i, texts[i], strlen(texts[i]));
    assert_ok(builder_end(in->builder, row, strlen(row)));
}

batch *intake_batch(intake *in) {
    assert_ok(builder_flush(in->builder));
    assert_int_equal(in->batches->len, 1);
    return in->batches->pdata[0];
}

static void describe_batch(GString *out, const batch *b) {
    static const char *const marks[] = {"", "delete ", "seen "};
    for (size_t row = 0; row < b->count; row++) {
        g_string_append(out, marks[b->changes[row]]);
        batch_write_json(out, b, row);
        g_string_append_c(out, '\n');
    }
    for (guint i = 0; b->refusals && i < b->refusals->len; i++) {
        const refusal *r = &g_array_index(b->refusals, refusal, i);
        g_string_append_printf(out, "refused %" PRId64 " %s: %s; %s\n", r->place,
                               r->column ? r->column : "row", r->cause, r->hint ? r->hint : "");
    }
}

char *intake_describe(intake *in) {
    assert_ok(builder_flush(in->builder));
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < in->batches->len; i++)
        describe_batch(text, in->batches->pdata[i]);
    return g_string_free(text, FALSE);
}
