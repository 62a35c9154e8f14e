// Texts that no message may show. A server's complaint often quotes the request that it refuses.
#pragma once

#include "base/options.h"

typedef struct secrets secrets;

secrets *secrets_new(void);
void secrets_free(secrets *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(secrets, secrets_free)

void secrets_add(secrets *s, const char *text); // Also as URLs and JSON spell it. Accepts NULL.
// All that variables gave to a definition, which may be NULL.
void secrets_add_variables(secrets *s, const options *definition);
// The start of `text` on one line, safe to print, with *** for each secret.
char *secrets_quote(const secrets *s, const char *text);
