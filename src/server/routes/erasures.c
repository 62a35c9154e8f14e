// The route that erases a person. The value comes in the body, since proxies log URLs.
#include "ops/data/erase.h"
#include "server/routes/handlers.h"

static bool is_flag(const json *j) {
    return !j || json_kind_of(j) == JSON_BOOLEAN;
}

tarn_error *erase_person(request *r) {
    g_autoptr(json) body = NULL;
    TRY(request_object(r, NAMES("value", "confirm", "rebuild"), &body));
    const json *given = json_get(body, "value");
    if (json_kind_of(given) != JSON_STRING || strlen(json_text(given)) != json_text_size(given))
        return request_bad(r, "the body needs `value`, as a string without NUL");
    if (!is_flag(json_get(body, "confirm")) || !is_flag(json_get(body, "rebuild")))
        return request_bad(r, "confirm and rebuild must be true or false");
    erase_order order = {request_name(r, 0), json_text(given),
                         json_is_true(json_get(body, "confirm")),
                         json_is_true(json_get(body, "rebuild"))};
    if (ops_may(r->ops, GRANT_ERASE_SUBJECT, order.subject_id))
        TRY(request_take_slot(r, r->services->surveys));
    json *report = NULL;
    TRY(ops_erase(r->ops, &order, &report));
    reply_json(r, report);
    return NULL;
}
