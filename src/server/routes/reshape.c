// The routes that give a dataset another shape or id. They answer when the work is done.
#include "ops/data/reshape.h"
#include "server/routes/handlers.h"

static const char *text_without_nul(const json *j) {
    bool is_text = json_kind_of(j) == JSON_STRING && strlen(json_text(j)) == json_text_size(j);
    return is_text ? json_text(j) : NULL;
}

static tarn_error *reply_outcome(request *r, const run_record *run) {
    if (run->status == RUN_SUCCEEDED) {
        reply_json(r, run_record_to_json(run));
        return NULL;
    }
    tarn_error *error = error_copy(run->error);
    bool is_callers = error->kind == TARN_REFUSED || error->kind == TARN_INVALID;
    return is_callers ? error_deny(error, DENIED_UNANSWERABLE) : error;
}

tarn_error *reshape_stored(request *r) {
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("using", "dry_run"), &body));
    const json *given = json_get(body, "using"), *dry_run = json_get(body, "dry_run");
    g_autofree const char **usings = g_new0(const char *, json_count(given) + 1);
    bool are_texts = !given || json_kind_of(given) == JSON_ARRAY;
    for (size_t i = 0; are_texts && i < json_count(given); i++) {
        usings[i] = text_without_nul(json_at(given, i));
        are_texts = usings[i] != NULL;
    }
    if (!are_texts)
        return request_bad(r, "using must be a list of strings without NUL");
    if (dry_run && json_kind_of(dry_run) != JSON_BOOLEAN)
        return request_bad(r, "dry_run must be true or false");
    TRY(request_take_slot(r, r->services->queries));
    g_autoptr(run_record) run = NULL;
    TRY(ops_reshape(r->ops, request_name(r, 0), usings, json_is_true(dry_run), &run));
    return reply_outcome(r, run);
}

tarn_error *rename_stored(request *r) {
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("to"), &body));
    const char *to = text_without_nul(json_get(body, "to"));
    if (!to)
        return request_bad(r, "the body needs `to`, as a string without NUL");
    g_autoptr(run_record) run = NULL;
    TRY(ops_rename(r->ops, request_name(r, 0), to, &run));
    return reply_outcome(r, run);
}
