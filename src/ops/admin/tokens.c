#include "ops/admin/tokens.h"

#include "base/clock.h"
#include "ops/internal.h"
#include "state/credentials/tokens.h"

static tarn_error *check_role(const project *p, const char *role) {
    if (!role)
        return error_hint(error_new(TARN_INVALID, "a token needs a role"),
                          "add --role " ADMIN_ROLE ", or one defined under \"roles:\"");
    const GPtrArray *roles = project_definitions(p, DEFINITION_ROLE);
    g_autofree const char **known = g_new0(const char *, roles->len + 2);
    known[0] = ADMIN_ROLE;
    for (guint i = 0; i < roles->len; i++)
        known[i + 1] = ((const definition *)roles->pdata[i])->id;
    if (g_strv_contains(known, role))
        return NULL;
    return ops_not_found_among("role", role, known,
                               "define it under \"roles:\", or use " ADMIN_ROLE);
}

static json *token_to_json(const api_token *token) {
    json *object = json_new_object();
    json_add(object, "name", json_new_string(token->name));
    json_add(object, "role", json_new_string(token->role));
    json_add(object, "created_at", instant_to_json(token->created_us));
    json_add(object, "expires_at", instant_to_json(token->expires_us));
    return object;
}

tarn_error *ops_create_token(ops_context *ops, const char *name, const char *role, int64_t life_us,
                             json **out) {
    TRY(ops_need_admin(ops, "manage tokens"));
    TRY(id_check(name));
    TRY(check_role(ops->project, role));
    api_token token = {.name = name, .role = role, .created_us = clock_now_us()};
    if (life_us >= 0)
        token.expires_us = token.created_us + MIN(life_us, 365000 * DAY_US);
    g_autofree char *secret = NULL;
    TRY(tokens_create(ops->state, &token, &secret));
    *out = token_to_json(&token);
    json_add(*out, "token", json_new_string(secret));
    return NULL;
}

static tarn_error *collect_token(void *list, const api_token *token) {
    json_push(list, token_to_json(token));
    return NULL;
}

tarn_error *ops_list_tokens(ops_context *ops, json **out) {
    TRY(ops_need_admin(ops, "manage tokens"));
    g_autoptr(json) list = json_new_array();
    TRY(tokens_list(ops->state, collect_token, list));
    *out = g_steal_pointer(&list);
    return NULL;
}

tarn_error *ops_revoke_token(ops_context *ops, const char *name, json **out) {
    g_autoptr(json) list = NULL;
    TRY(ops_list_tokens(ops, &list));
    for (size_t i = 0; i < json_count(list); i++) {
        bool found = false;
        if (g_str_equal(json_text_at(json_at(list, i), "name"), name))
            TRY(tokens_revoke(ops->state, name, &found));
        if (found) {
            *out = json_copy(json_at(list, i));
            return NULL;
        }
    }
    // The name is not shown, as it may be the secret itself.
    return error_hint(error_new(TARN_INVALID, "no token has that name"),
                      "`tarn token list` shows the names");
}
