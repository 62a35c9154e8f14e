#include "ops/data/rows.h"

#include "lake/history/changed_input.h"
#include "lake/read/version_reader.h"
#include "model/schema/column_names.h"
#include "ops/internal.h"

struct row_reader {
    schema *schema;
    // One of the two, or neither if there are no rows.
    sql_query *query;
    version_reader *files;
    bool has_ended;
    tarn_error *failure;
};

void row_reader_free(row_reader *r) {
    if (!r)
        return;
    version_reader_free(r->files);
    sql_free(r->query);
    schema_unref(r->schema);
    error_free(r->failure);
    g_free(r);
}

// Both `t` and `declared` may be NULL.
static tarn_error *read_table(const table *t, const schema *declared, const row_range *range,
                              row_reader **out) {
    g_autoptr(row_reader) r = g_new0(row_reader, 1);
    const schema *s = table_columns(t, declared);
    if (s && range->columns)
        TRY(error_deny(columns_pick(s, range->columns, &r->schema), DENIED_BAD_REQUEST));
    else
        r->schema = s ? schema_ref(s) : schema_new();
    if (t)
        TRY(table_open_reader(t, r->schema, range->offset, range->limit, &r->files));
    *out = g_steal_pointer(&r);
    return NULL;
}

tarn_error *ops_read_rows(const pinned_dataset *d, const row_range *range, row_reader **out) {
    return read_table(d->table, d->schema, range, out);
}

tarn_error *ops_read_input(const code_input *input, const row_range *range, row_reader **out) {
    return read_table(input->table, input->schema, range, out);
}

tarn_error *ops_read_program_input(ops_context *ops, const json *input, const row_range *range,
                                   row_reader **out) {
    const char *id = json_text_at(input, "dataset");
    int64_t version = json_int(json_get(input, "version"), NO_VERSION);
    changed_input wanted = changed_input_from_json(input);
    // An input that had no version when the step began stays empty, whatever has come since.
    if (version == NO_VERSION) {
        const dataset_def *declared =
            (const dataset_def *)project_get(ops->project, DEFINITION_DATASET, id);
        const schema *columns = declared ? declared->schema : NULL;
        g_autoptr(schema) extended = NULL;
        if (columns && wanted.has_old_rows)
            TRY(changed_input_columns(columns, &extended));
        return read_table(NULL, extended ? extended : columns, range, out);
    }
    g_autoptr(pinned_dataset) d = NULL;
    TRY(ops_open_dataset(ops, id, &(version_choice){.number = &version}, &d));
    if (wanted.since == NO_VERSION && !wanted.has_old_rows)
        return ops_read_rows(d, range, out);
    g_autoptr(table) earlier = NULL, changes = NULL;
    g_autoptr(tarn_error) e =
        wanted.since == NO_VERSION ? NULL : table_find_version(d->table, wanted.since, &earlier);
    if (e && e->kind == TARN_INVALID)
        return error_new(TARN_FAILED, "the version that the step last read of %s has expired", id);
    TRY(g_steal_pointer(&e));
    TRY(changed_input_open(earlier, d->table, wanted, &changes));
    return read_table(changes, NULL, range, out);
}

tarn_error *ops_query(ops_context *ops, const char *sql, const int64_t *at_us, row_reader **out) {
    TRY(ops_need_admin(ops, "run a query in this process"));
    query_scope scope = workspace_query_scope(ops->workspace, ops_lake(ops));
    scope.has_instant = at_us != NULL;
    scope.instant_us = at_us ? *at_us : 0;
    g_autoptr(row_reader) r = g_new0(row_reader, 1);
    TRY(query_open(&scope, sql, &r->query));
    r->schema = schema_ref(sql_result_schema(r->query));
    *out = g_steal_pointer(&r);
    return NULL;
}

const schema *row_reader_schema(const row_reader *r) {
    return r->schema;
}

tarn_error *row_reader_next(row_reader *r, batch **out) {
    *out = NULL;
    if (!r->failure && !r->has_ended && (r->query || r->files))
        r->failure = r->query ? sql_next(r->query, out) : version_reader_next(r->files, out);
    r->has_ended = !*out;
    return error_copy(r->failure);
}
