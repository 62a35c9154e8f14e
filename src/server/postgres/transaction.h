// Transactions and savepoints. Nothing is written, so they decide only how long the pinned
// versions, the portals and the changes to settings last.
#pragma once

#include "server/postgres/session.h"

GPtrArray *savepoints_new(void);

static inline bool transaction_is_open(const session *s) {
    return s->savepoints->len > 0;
}

void transaction_begin(session *s);
// Also for the implicit one around the messages up to a Sync, and around a simple query.
void transaction_end(session *s, bool commits);

MUST_USE tarn_error *transaction_save(session *s, const char *name);
MUST_USE tarn_error *transaction_release(session *s, const char *name);
MUST_USE tarn_error *transaction_return_to(session *s, const char *name);
