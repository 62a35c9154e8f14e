#include "server/query_child.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/limits.h"
#include "query/facts.h"
#include "query/query.h"

#define MOST_RESULT_BYTES (64 * MIB)
#define OVERHEAD_BYTES (256 * MIB) // The program itself, and the result as text.

typedef struct {
    const json *datasets;
    GHashTable *schemas; // By id, of those that are declared.
} catalog;

static const schema *declared_schema(void *context, const char *dataset_id) {
    return g_hash_table_lookup(((catalog *)context)->schemas, dataset_id);
}

static tarn_error *read_at(void *context, const char *dataset_id, int64_t *instant_us) {
    const json *dataset = json_get(((catalog *)context)->datasets, dataset_id);
    *instant_us = json_int(json_get(dataset, "read_us"), 0);
    return NULL;
}

static bool is_visible(void *context, const char *dataset_id) {
    return json_get(((catalog *)context)->datasets, dataset_id) != NULL;
}

static tarn_error *open_query(lake *l, const json *order, sql_query **out) {
    g_autoptr(GHashTable) schemas =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)schema_unref);
    catalog c = {json_get(order, "datasets"), schemas};
    for (size_t i = 0; i < json_count(c.datasets); i++) {
        const json *stored = json_get(json_at(c.datasets, i), "schema");
        schema *declared = NULL;
        if (!stored)
            continue;
        TRY(schema_from_json(stored, &declared));
        g_hash_table_insert(schemas, (char *)json_key_at(c.datasets, i), declared);
    }
    g_autofree void **ids = g_hash_table_get_keys_as_array(schemas, NULL);
    query_scope scope = {.lake = l,
                         .project_id = json_text(json_get(order, "project")),
                         .declared_ids = (const char *const *)ids,
                         .context = &c,
                         .declared_schema = declared_schema,
                         .read_at = read_at,
                         .is_visible = is_visible};
    return query_open(&scope, json_text(json_get(order, "sql")), out);
}

static tarn_error *write_rows(sql_query *q, schema *columns, int64_t most, GString *out,
                              bool *has_more) {
    for (int64_t count = 0;;) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            return NULL;
        batch renamed = *b;
        renamed.schema = columns;
        for (size_t row = 0; row < b->count; row++) {
            *has_more = count == most;
            if (*has_more)
                return NULL;
            batch_write_json(count++ ? g_string_append_c(out, ',') : out, &renamed, row);
            if (out->len > MOST_RESULT_BYTES)
                return error_hint(error_new(TARN_REFUSED,
                                            "the result is larger than the limit of %zu MiB",
                                            MOST_RESULT_BYTES / MIB),
                                  "select fewer rows or columns");
        }
    }
}

static tarn_error *write_result(sql_query *q, const json *order, GString *out) {
    g_autoptr(schema) columns = schema_with_distinct_names(sql_result_schema(q));
    g_autoptr(json) described = columns_to_json(columns);
    g_string_printf(out, "%d\n{\"columns\":", HTTP_OK);
    json_write(out, described);
    g_string_append(out, ",\"items\":[");
    int64_t most = json_int(json_get(order, "rows"), 0);
    bool has_more = false;
    TRY(write_rows(q, columns, most, out, &has_more));
    if (has_more && !json_is_true(json_get(order, "cuts")))
        return error_hint(error_new(TARN_REFUSED,
                                    "the result is longer than the limit of %" PRId64 " rows",
                                    most),
                          "narrow the query, or send `limit` beside `sql` to get its first rows");
    g_string_append_printf(out, "],\"next\":null,\"truncated\":%s}", has_more ? "true" : "false");
    return NULL;
}

static void write_problem(http_status status, const tarn_error *error, GString *answer) {
    g_autofree char *problem = problem_of_error(status, error);
    g_string_printf(answer, "%d\n%s", status, problem);
}

static size_t memory_of(const json *order) {
    return (size_t)json_int(json_get(order, "memory"), 0);
}

tarn_error *query_child_answer(const json *order, GString *answer) {
    if (!json_text(json_get(order, "sql")) || !json_text(json_get(order, "lake")))
        return error_new(TARN_INVALID, "only the server starts this command");
    g_autoptr(job) j =
        job_new(&(job_settings){.memory_bytes = memory_of(order),
                                .threads = (int)json_int(json_get(order, "threads"), 0),
                                .scratch_root = json_text(json_get(order, "scratch"))});
    g_autoptr(lake) l = NULL;
    TRY(lake_open(j, json_text(json_get(order, "lake")), &l));
    g_autoptr(sql_query) q = NULL;
    g_autoptr(tarn_error) error = open_query(l, order, &q);
    if (error && error->kind != TARN_INVALID)
        return g_steal_pointer(&error);
    if (!error)
        error = write_result(q, order, answer);
    if (error)
        write_problem(q ? HTTP_UNPROCESSABLE : HTTP_BAD_REQUEST, error, answer);
    return NULL;
}

bool query_child_is_too_large(const json *order) {
    g_autofree char *pages = NULL; // The size of the address space, then how much is resident.
    const char *resident =
        g_file_get_contents("/proc/self/statm", &pages, NULL, NULL) ? strchr(pages, ' ') : NULL;
    return resident && g_ascii_strtoull(resident, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) >
                           memory_of(order) + OVERHEAD_BYTES;
}

void query_child_answer_too_large(const json *order, GString *answer) {
    g_autoptr(tarn_error) error =
        error_hint(error_new(TARN_REFUSED, "the query needs more memory than the limit of %zu MiB",
                             memory_of(order) / MIB),
                   "narrow the query, or raise limits.memory");
    write_problem(HTTP_UNPROCESSABLE, error, answer);
}
