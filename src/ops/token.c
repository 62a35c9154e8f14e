#include "ops/token.h"

#include "ops/internal.h"
#include "state/credentials/tokens.h"

tarn_error *ops_token_holds(ops_context *ops, const char *secret, bool *out) {
    g_autofree char *role = NULL;
    TRY(tokens_find_role(ops->state, secret, &role));
    *out = role != NULL;
    return NULL;
}

tarn_error *ops_admit_token(ops_context *ops, const char *secret) {
    g_autofree char *role = NULL;
    TRY(tokens_find_role(ops->state, secret, &role));
    return role ? ops_admit(ops, role) : NULL;
}
