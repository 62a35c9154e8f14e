#include "ops/data/query_child.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/limits.h"
#include "codec/print/encode.h"
#include "model/result/dataset_json.h"
#include "ops/data/query_order.h"
#include "ops/data/session_child.h"

#define MOST_RESULT_BYTES (64 * MIB)
#define OVERHEAD_BYTES (256 * MIB) // The program itself, and the result as text.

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
    g_auto(ordered_lake) l = {0};
    TRY(ordered_lake_open(order, &l));
    TRY(ordered_lake_take_datasets(&l, order));
    query_scope scope = ordered_lake_scope(&l);
    g_autoptr(sql_query) q = NULL;
    g_autoptr(tarn_error) error = set_variables(l.globals, json_get(order, "vars"))
                                      ?: query_open(&scope, json_text_at(order, "sql") ?: "", &q);
    if (error && error->kind != TARN_INVALID)
        return g_steal_pointer(&error);
    if (!error)
        error = write_result(l.job, q, order, answer);
    if (error)
        query_faults_write(q ? DENIED_UNANSWERABLE : DENIED_BAD_REQUEST, error, answer);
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
    query_faults_write(DENIED_UNANSWERABLE, error_sqlstate(error, "53200"), answer);
    if (query_order_is_for_session(order))
        session_frame_wrap(answer, FRAME_LAST_FAULTS);
}
