// The routes that answer a query in SQL.
#include <inttypes.h>

#include "base/text.h"
#include "ops/data/isolated_query.h"
#include "server/routes/handlers.h"

static bool is_text_without_nul(const json *j) {
    return json_text(j) && strlen(json_text(j)) == json_text_size(j);
}

static bool are_variables(const json *given) {
    for (size_t i = 0; i < json_count(given); i++) {
        const json *v = json_at(given, i);
        if (json_kind_of(v) != JSON_BOOLEAN && !is_text_without_nul(v))
            return false;
    }
    return json_kind_of(given) == JSON_OBJECT;
}

static tarn_error *read_query(request *r, const json *body, isolated_query *out) {
    const json *sql = json_get(body, "sql"), *limit = json_get(body, "limit");
    if (json_kind_of(sql) != JSON_STRING || !is_text_without_nul(sql))
        return request_bad(r, "the body needs `sql`, as a string without NUL");
    out->variables = json_get(body, "vars");
    if (out->variables && !are_variables(out->variables))
        return request_bad(r,
                           "vars must be an object of numbers, booleans and strings without NUL");
    int64_t most = r->services->settings.query_rows;
    out->sql = json_text(sql);
    out->most_rows = limit ? json_int(limit, -1) : most;
    out->may_truncate = limit != NULL;
    if (out->most_rows < 0 || out->most_rows > most)
        return request_bad(r, "limit must be a whole number from 0 to %" PRId64, most);
    return NULL;
}

static tarn_error *answer_query(request *r, bool as_csv) {
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("sql", "vars", "limit"), &body));
    isolated_query query = {.as_csv = as_csv, .timeout_us = r->services->settings.query_timeout_us};
    TRY(read_query(r, body, &query));
    TRY(request_take_slot(r, r->services->queries));
    return ops_query_isolated(r->ops, &query, r->reply);
}

tarn_error *serve_query(request *r) {
    return answer_query(r, false);
}

tarn_error *serve_query_csv(request *r) {
    return answer_query(r, true);
}
