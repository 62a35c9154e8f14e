// Begins and ends rows, and passes their batches on.
#include "model/builder/builder_state.h"

#include "base/job/row_memory.h"

// How much of an oversized row its refusal keeps.
enum {
    OVERSIZED_ROW_EXCERPT_BYTES = 4096
};

static size_t rows_per_batch(const schema *s) {
    size_t row_bytes = 1;
    for (size_t i = 0; i < s->column_count; i++)
        row_bytes += type_cell_size(s->columns[i].type.kind);
    return CLAMP(BATCH_BYTES / row_bytes, 1, BATCH_ROWS);
}

static void find_fast_parsers(column_slot *slot) {
    const value_syntax *syntax = &slot->converter.syntax;
    type_kind kind = slot->converter.type.kind;
    bool text = kind == TYPE_STRING ||
                ((kind == TYPE_DATE || kind == TYPE_TIMESTAMP) && !syntax->date_format);
    bool number = kind == TYPE_INT64 || kind == TYPE_FLOAT64 || kind == TYPE_DECIMAL;
    slot->has_fast_parser[SPELLED_CELL] =
        text || (number && syntax->decimal_separator != ',' &&
                 !(syntax->doubts_point && !syntax->decimal_separator));
    slot->has_fast_parser[SPELLED_QUOTED_CELL] = slot->has_fast_parser[SPELLED_CELL];
    slot->has_fast_parser[SPELLED_STRING] = text || (number && kind != TYPE_FLOAT64);
    slot->has_fast_parser[SPELLED_NUMBER] =
        number && (kind != TYPE_DECIMAL || syntax->exact_numbers);
}

builder *builder_new(job *j, const batch_sink *sink, batch_lane *lane, const value_syntax *syntax) {
    const schema *s = sink->schema;
    builder *b = g_malloc0(sizeof(builder) + s->column_count * sizeof(column_slot));
    b->job = j;
    b->sink = sink;
    b->lane = lane;
    b->buffer = g_string_new(NULL);
    b->misfits = g_string_new(NULL);
    b->capacity = rows_per_batch(s);
    int fraction_digits = s->microseconds ? 6 : 3;
    for (size_t i = 0; i < s->column_count; i++) {
        b->slots[i] = (column_slot){
            .required = !s->columns[i].nullable,
            .in_key = schema_in_key(s, i),
            .in_partition = schema_in_partition(s, i),
            .converter = {.type = s->columns[i].type,
                          .ordered_digits = s->sequence >= 0 ? fraction_digits : 0,
                          .buffer = b->buffer},
        };
        b->required_count += b->slots[i].required;
    }
    builder_set_syntax(b, syntax);
    return b;
}

void builder_set_syntax(builder *b, const value_syntax *syntax) {
    for (size_t i = 0; i < b->sink->schema->column_count; i++) {
        b->slots[i].converter.syntax = *syntax;
        b->slots[i].converter.syntax.quotes_scalars |= b->sink->is_mirror;
        find_fast_parsers(&b->slots[i]);
    }
}

void builder_forget_fault(builder *b) {
    g_clear_pointer(&b->fault, error_free);
    g_clear_pointer(&b->fault_column, g_free);
    g_string_truncate(b->misfits, 0);
}

void builder_free(builder *b) {
    if (!b)
        return;
    builder_forget_fault(b);
    batch_free(b->batch);
    origin_unref(b->origin);
    g_string_free(b->buffer, TRUE);
    g_string_free(b->misfits, TRUE);
    g_free(b);
}

// Forgets a row that was begun and not ended.
G_NO_INLINE static void abandon_row(builder *b) {
    for (size_t i = 0; i < b->sink->schema->column_count; i++)
        batch_set_null(b->batch, i, b->row);
    b->batch->changes[b->row] = CHANGE_UPSERT;
    builder_forget_fault(b);
    b->in_row = false;
}

// A large value's converted copy is not held on to.
static void shrink_buffer(builder *b) {
    if (b->buffer->allocated_len <= BATCH_BYTES)
        return;
    g_string_free(b->buffer, TRUE);
    b->buffer = g_string_new(NULL);
    for (size_t i = 0; i < b->sink->schema->column_count; i++)
        b->slots[i].converter.buffer = b->buffer;
}

tarn_error *builder_flush(builder *b) {
    if (b->in_row)
        abandon_row(b);
    g_autoptr(batch) full = g_steal_pointer(&b->batch);
    if (!full || (full->count == 0 && !full->refusals))
        return NULL;
    for (size_t i = 0; i < full->schema->column_count; i++) {
        converter *c = &b->slots[i].converter;
        job_warn_counted(b->job, c->cut_count,
                         "column %s: digits finer than a microsecond were cut",
                         full->schema->columns[i].name);
        job_warn_counted(b->job, b->slots[i].misfit_count,
                         "column %s: what does not fit its type is null, and its text is in %s",
                         full->schema->columns[i].name,
                         full->schema->columns[full->schema->column_count - 1].name);
        job_warn_counted(b->job, b->slots[i].rounded_count,
                         "column %s: a number with more digits than its type holds is rounded, and "
                         "its text is in %s",
                         full->schema->columns[i].name,
                         full->schema->columns[full->schema->column_count - 1].name);
        c->cut_count = b->slots[i].misfit_count = b->slots[i].rounded_count = 0;
    }
    shrink_buffer(b);
    batch_zero_nulls(full);
    full->origin = origin_ref(b->origin);
    TRY(job_check(b->job));
    return b->lane->put(b->lane, g_steal_pointer(&full));
}

tarn_error *builder_set_origin(builder *b, origin *o) {
    TRY(builder_flush(b));
    g_autoptr(origin) previous = b->origin;
    b->origin = origin_ref(o);
    return NULL;
}

tarn_error *builder_finish(builder *b) {
    TRY(builder_flush(b));
    return b->lane->close(b->lane);
}

void builder_take_fault(builder *b, const char *column_name, tarn_error *fault) {
    if (b->fault) {
        error_free(fault);
        return;
    }
    b->fault = fault;
    b->fault_column = g_strdup(column_name);
}

void builder_refuse(builder *b, const char *column_name, const char *hint, const char *format,
                    ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tarn_error *fault = error_new(TARN_REFUSED, "%s", cause);
    builder_take_fault(b, column_name, hint ? error_hint(fault, "%s", hint) : fault);
}

void builder_refuse_oversized(builder *b) {
    builder_refuse(b, NULL, "store large content with `tarn blob put`, in a file_ref column",
                   "the row is over the limit of %zu MiB", LIMIT_ROW_BYTES / MIB);
}

G_NO_INLINE void builder_start_batch(builder *b) {
    b->batch = batch_new_unzeroed(b->sink->schema, b->capacity);
    b->batch_bytes = 0;
    for (size_t i = 0; i < b->sink->schema->column_count; i++)
        b->slots[i].column = &b->batch->columns[i];
}

void builder_begin(builder *b, change_kind change, int64_t place) {
    if (G_UNLIKELY(b->in_row))
        abandon_row(b);
    if (!b->batch)
        builder_start_batch(b);
    b->in_row = true;
    b->serial++;
    b->row = b->batch->count;
    b->required_set = b->row_bytes = 0;
    b->batch->changes[b->row] = (uint8_t)change;
    b->batch->places[b->row] = place;
    if (change == CHANGE_DELETE && b->sink->mode != MODE_MERGE)
        builder_refuse(b, NULL, "deletes need mode: merge", "a delete is not allowed in %s mode",
                       write_mode_names[b->sink->mode]);
}

static void require(builder *b, size_t column_index, const char *hint) {
    if (!batch_has(b->batch, column_index, b->row) && !b->fault)
        builder_refuse(b, b->sink->schema->columns[column_index].name, hint,
                       "a value is required, but it is missing or null");
}

G_NO_INLINE static void find_missing(builder *b) {
    const schema *s = b->sink->schema;
    change_kind change = b->batch->changes[b->row];
    for (size_t i = 0; i < s->key_count; i++)
        require(b, s->key[i], "every row and every delete needs its whole primary key");
    if (s->sequence >= 0 && change != CHANGE_SEEN)
        require(b, (size_t)s->sequence,
                change == CHANGE_DELETE ? "with sequence_by, a delete needs a $sequence"
                                        : "with sequence_by, every row needs its sequence");
    for (size_t i = 0; change == CHANGE_UPSERT && i < s->column_count; i++)
        if (b->slots[i].required)
            require(b, i, "give it a value, or put a ? after the column's type");
}

bool builder_row_is_refused(builder *b) {
    if (b->required_set != b->required_count && !b->fault)
        find_missing(b);
    return b->fault != NULL;
}

static bool row_has_key(const builder *b) {
    const schema *s = b->sink->schema;
    for (size_t i = 0; i < s->key_count; i++)
        if (!batch_has(b->batch, s->key[i], b->row))
            return false;
    return s->key_count > 0;
}

// The source's own spelling, or else the values that could be read.
static char *spell_row(const builder *b, const char *source, size_t size) {
    if (source)
        return g_utf8_make_valid(source, size > LIMIT_ROW_BYTES ? OVERSIZED_ROW_EXCERPT_BYTES
                                                                : (gssize)size);
    GString *text = g_string_new(NULL);
    batch_write_json(text, b->batch, b->row);
    return g_string_free(text, FALSE);
}

// They tell whose the row is, however its source spells it.
static char *spell_short_cells(const batch *rows, size_t row) {
    enum {
        SHORT_BYTES = 1024
    };
    GString *text = g_string_new("{");
    for (size_t i = 0; i < rows->schema->column_count; i++) {
        const column *c = &rows->schema->columns[i];
        if (!batch_has(rows, i, row) ||
            (type_is_bytes(c->type.kind) && batch_get(rows, i, row).bytes.size > SHORT_BYTES))
            continue;
        json_write_string(g_string_append(text, text->len > 1 ? "," : ""), c->name,
                          strlen(c->name));
        bool is_number = c->type.kind == TYPE_INT64 || c->type.kind == TYPE_DECIMAL;
        (is_number ? value_write_text : value_write_json)(g_string_append_c(text, ':'), c->type,
                                                          batch_get(rows, i, row));
    }
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}

G_NO_INLINE static tarn_error *end_refused_row(builder *b, const char *source, size_t size) {
    batch *rows = b->batch;
    bool has_key = row_has_key(b);
    g_autofree char *text = spell_row(b, source, size), *cells = spell_short_cells(rows, b->row);
    batch_add_refusal(rows, &(refusal){.place = rows->places[b->row],
                                       .column = b->fault_column,
                                       .cause = b->fault->message,
                                       .hint = b->fault->hint,
                                       .row = text,
                                       .cells = cells,
                                       .has_key = has_key});
    builder_forget_fault(b);
    for (size_t i = 0; i < rows->schema->column_count; i++)
        if (!has_key || !b->slots[i].in_key)
            batch_set_null(rows, i, b->row);
    rows->changes[b->row] = has_key ? CHANGE_SEEN : CHANGE_UPSERT;
    rows->count += has_key;
    b->batch_bytes = arena_size(rows->memory);

    // By now a run that fails on bad rows has all the faults that it reports, so they are passed on
    // at once. A run that quarantines them goes on, in full batches.
    bool enough_to_fail = ++b->refused_count == REPORTED_FAULTS;
    bool full = rows->count == b->capacity || rows->refusals->len == BATCH_ROWS ||
                b->batch_bytes >= BATCH_BYTES;
    return enough_to_fail || full ? builder_flush(b) : NULL;
}

tarn_error *builder_end(builder *b, const char *source, size_t size) {
    b->in_row = false;
    if (G_UNLIKELY(b->misfits->len))
        builder_store_misfits(b);
    if (G_UNLIKELY(size > LIMIT_ROW_BYTES))
        builder_refuse_oversized(b);
    if (G_UNLIKELY(builder_row_is_refused(b)))
        return end_refused_row(b, source, size);
    b->batch_bytes += b->row_bytes;
    bool full = ++b->batch->count == b->capacity || b->batch_bytes >= BATCH_BYTES;
    if (!full)
        return NULL;
    TRY(row_memory_check(b->job, b->row_bytes));
    return builder_flush(b);
}
