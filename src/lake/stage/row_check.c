#include "lake/stage/row_check.h"

#include <inttypes.h>

#include "engine/sql/condition.h"
#include "store/blob.h"

struct row_checks {
    lake *lake;
    conditions *conditions; // NULL if there are none.
};

tarn_error *row_checks_open(lake *l, const schema *s, row_checks **out) {
    conditions *c = NULL;
    TRY(conditions_open(l->engine, s, &c));
    *out = g_new(row_checks, 1);
    **out = (row_checks){.lake = l, .conditions = c};
    return NULL;
}

void row_checks_free(row_checks *checks) {
    if (!checks)
        return;
    conditions_free(checks->conditions);
    g_free(checks);
}

tarn_error *file_ref_find_fault(lake *l, value file_ref, char **digest, char **fault) {
    g_autoptr(json) fields = NULL;
    TRY(json_parse(file_ref.bytes.data, file_ref.bytes.size, &fields));
    const char *named = json_text_at(fields, "digest");
    *digest = g_strdup(named ? named : "");
    int64_t claimed = json_int(json_get(fields, "size"), -1), size = -1;
    TRY(blob_stat(lake_base(l)->store, *digest, &size));
    if (size < 0)
        *fault = g_strdup_printf("the lake has no blob %s; store it with tarn blob put", *digest);
    else if (size != claimed)
        *fault = g_strdup_printf("the blob %s has a size of %" PRId64 " bytes, not %" PRId64,
                                 *digest, size, claimed);
    return NULL;
}

static tarn_error *check_blobs(lake *l, batch *b, size_t index) {
    for (size_t row = 0; row < b->count; row++) {
        if (b->changes[row] != CHANGE_UPSERT || !batch_has(b, index, row))
            continue;
        g_autofree char *digest = NULL, *fault = NULL;
        TRY(file_ref_find_fault(l, batch_get(b, index, row), &digest, &fault));
        if (fault)
            batch_refuse(b, row, b->schema->columns[index].name, fault);
    }
    return NULL;
}

static tarn_error *check_condition(row_checks *checks, batch *b, size_t index) {
    enum {
        SHOWN_CHARACTERS = 200
    };
    const dataset_check *check = &b->schema->checks[index];
    bool violated[BATCH_ROWS] = {0};
    TRY(conditions_test(checks->conditions, index, b, violated));
    int64_t count = 0;
    for (size_t row = 0; row < b->count; row++) {
        count += violated[row];
        if (!violated[row] || check->only_warns)
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        batch_write_json(text, b, row);
        g_autofree char *shown =
            g_utf8_substring(text->str, 0, MIN(g_utf8_strlen(text->str, -1), SHOWN_CHARACTERS));
        g_autofree char *cause =
            g_strdup_printf("check %s (%s) is false for %s%s", check->name, check->sql, shown,
                            strlen(shown) < text->len ? "..." : "");
        batch_refuse(b, row, NULL, cause);
    }
    if (check->only_warns)
        job_warn_counted(checks->lake->job, count, "check %s is false", check->name);
    return NULL;
}

tarn_error *row_checks_apply(row_checks *checks, batch *b) {
    const schema *s = b->schema;
    for (size_t i = 0; i < s->column_count; i++)
        if (s->columns[i].type.kind == TYPE_FILE_REF)
            TRY(check_blobs(checks->lake, b, i));
    if (conditions_surely_hold(checks->conditions, b))
        return NULL;
    for (size_t i = 0; i < s->check_count; i++)
        if (!s->checks[i].is_query)
            TRY(check_condition(checks, b, i));
    return NULL;
}
