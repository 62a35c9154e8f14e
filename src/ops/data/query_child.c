#include "ops/data/query_child.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/limits.h"
#include "codec/print/encode.h"
#include "engine/parse/globals.h"
#include "model/result/dataset_json.h"
#include "model/result/run_record.h"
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
                         .project_id = json_text_at(order, "project"),
                         .declared_ids = (const char *const *)ids,
                         .context = &c,
                         .declared_schema = declared_schema,
                         .read_at = read_at,
                         .is_visible = is_visible};
    return query_open(&scope, json_text_at(order, "sql"), out);
}

typedef struct {
    job *job;
    schema *columns;
    bool is_csv; // Then it is for a spreadsheet, which must not run a row's text.
    int64_t most, count;
    bool has_more;
    GString *text;
} result;

static tarn_error *check_size(const result *r) {
    if (r->text->len <= MOST_RESULT_BYTES)
        return NULL;
    return error_hint(error_new(TARN_REFUSED, "the result is larger than the limit of %zu MiB",
                                MOST_RESULT_BYTES / MIB),
                      "select fewer rows or columns");
}

static tarn_error *write_batch(result *r, const batch *b) {
    batch part = *b;
    part.schema = r->columns;
    part.count = MIN(b->count, (size_t)(r->most - r->count));
    r->has_more = part.count < b->count;
    if (r->is_csv) {
        encode_csv(r->job, r->text, &part, true);
        r->count += (int64_t)part.count;
        return check_size(r);
    }
    for (size_t row = 0; row < part.count; row++) {
        batch_write_json(r->count++ ? g_string_append_c(r->text, ',') : r->text, &part, row);
        TRY(check_size(r));
    }
    return NULL;
}

static void write_heading(const result *r) {
    g_string_assign(r->text, "[]\n");
    if (r->is_csv) {
        encode_csv_header(r->text, r->columns, true);
        return;
    }
    g_autoptr(json) described = columns_to_json(r->columns);
    g_string_append(r->text, "{\"columns\":");
    json_write(r->text, described);
    g_string_append(r->text, ",\"items\":[");
}

static tarn_error *write_result(job *j, sql_query *q, const json *order, GString *out) {
    g_autoptr(schema) columns = schema_with_distinct_names(sql_result_schema(q));
    result r = {.job = j,
                .columns = columns,
                .is_csv = json_is_true(json_get(order, "csv")),
                .most = json_int(json_get(order, "rows"), 0),
                .text = out};
    write_heading(&r);
    while (!r.has_more) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(q, &b));
        if (!b)
            break;
        TRY(write_batch(&r, b));
    }
    if (r.has_more && !json_is_true(json_get(order, "cuts")))
        return error_hint(error_new(TARN_REFUSED,
                                    "the result is longer than the limit of %" PRId64 " rows",
                                    r.most),
                          "narrow the query, or send `limit` beside `sql` to get its first rows");
    if (!r.is_csv)
        g_string_append_printf(out, "],\"next\":null,\"truncated\":%s}",
                               r.has_more ? "true" : "false");
    return NULL;
}

static void write_denial(error_denial denial, const tarn_error *error, GString *answer) {
    g_autoptr(json) chain = json_new_array();
    for (; error; error = error->next) {
        json *fault = json_push(chain, json_new_object());
        json_add(fault, "denial", json_new_int(denial));
        json_add(fault, "message", run_text_to_json(error->message));
        json_add(fault, "hint", run_text_to_json(error->hint));
    }
    json_write(g_string_truncate(answer, 0), chain);
    g_string_append_c(answer, '\n');
}

tarn_error *query_child_read_answer(GString *answer) {
    const char *line_end = strchr(answer->str, '\n');
    if (!line_end)
        return error_new(TARN_FAILED, "the query's process gave no answer");
    g_autoptr(json) chain = NULL;
    TRY(json_parse(answer->str, (size_t)(line_end - answer->str), &chain));
    g_string_erase(answer, 0, line_end + 1 - answer->str);
    tarn_error *faults = NULL;
    for (size_t i = 0; i < json_count(chain); i++) {
        const json *fault = json_at(chain, i);
        tarn_error *e = error_new(TARN_REFUSED, "%s", json_text_at(fault, "message"));
        e->hint = g_strdup(json_text_at(fault, "hint"));
        error_add(&faults, error_deny(e, json_int(json_get(fault, "denial"), NOT_DENIED)));
    }
    return faults;
}

static size_t memory_of(const json *order) {
    return (size_t)json_int(json_get(order, "memory"), 0);
}

static tarn_error *set_variables(sql_globals *globals, const json *given) {
    for (size_t i = 0; i < json_count(given); i++) {
        const json *v = json_at(given, i);
        const char *text = json_text(v) ?: json_is_true(v) ? "true" : "false";
        TRY_AS(sql_globals_set_variable(globals, json_key_at(given, i), text), "vars");
    }
    return NULL;
}

tarn_error *query_child_answer(const json *order, GString *answer) {
    if (!json_text_at(order, "sql") || !json_text_at(order, "lake"))
        return error_new(TARN_INVALID, "only the server starts this command");
    g_autoptr(job) j =
        job_new(&(job_settings){.memory_bytes = memory_of(order),
                                .threads = (int)json_int(json_get(order, "threads"), 0),
                                .scratch_root = json_text_at(order, "scratch")});
    g_autoptr(sql_globals) globals = NULL;
    TRY(sql_globals_from_json(json_get(order, "globals"), &globals));
    g_autoptr(lake) l = NULL;
    TRY(lake_open(j, json_text_at(order, "lake"), NULL, &l));
    sql_globals_attach(globals, l->engine);
    l->keeps_sql_types = json_is_true(json_get(order, "sql_types"));
    g_autoptr(sql_query) q = NULL;
    g_autoptr(tarn_error) error =
        set_variables(globals, json_get(order, "vars")) ?: open_query(l, order, &q);
    if (error && error->kind != TARN_INVALID)
        return g_steal_pointer(&error);
    if (!error)
        error = write_result(j, q, order, answer);
    if (error)
        write_denial(q ? DENIED_UNANSWERABLE : DENIED_BAD_REQUEST, error, answer);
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
    write_denial(DENIED_UNANSWERABLE, error, answer);
}
