// The tokens of the HTTP API. Each is given as JSON, and only a new one with its secret.
#pragma once

#include "ops/context.h"

// A negative `life_us` is for ever. The secret is the member `token`.
MUST_USE tarn_error *ops_create_token(ops_context *ops, const char *name, const char *role,
                                      int64_t life_us, json **out);
MUST_USE tarn_error *ops_list_tokens(ops_context *ops, json **out); // An array, by name.
MUST_USE tarn_error *ops_revoke_token(ops_context *ops, const char *name, json **out);
