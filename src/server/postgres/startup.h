// The messages that open a session: TLS, its settings, and its token.
#pragma once

#include "server/postgres/session.h"

// Sets the session's `queries`, unless the client came only to cancel another's query.
MUST_USE tarn_error *startup_admit(session *s);
// Reads the size of a message, and then its body, which lasts until the next read.
MUST_USE tarn_error *startup_read_body(channel *c, size_t most_bytes, const char **body,
                                       size_t *size);
