// Checks the token that a remote caller has sent.
#pragma once

#include "ops/context.h"

// Whether it is known, and neither revoked nor expired. This needs no grant.
MUST_USE tarn_error *ops_token_holds(ops_context *ops, const char *secret, bool *out);
// Admits a remote caller in the token's role. If the token is unknown, revoked or expired, the
// caller stays without one.
MUST_USE tarn_error *ops_admit_token(ops_context *ops, const char *secret);
