// Listens for PostgreSQL's clients, and gives each a thread. docs/guides/bi-tools.md is its manual.
//
// It ends the sessions whose tokens no longer hold, and the queries of clients that have gone.
#pragma once

#include "server/http/services.h"

typedef struct endpoint endpoint;

// As the settings of `shared` say, which must outlive it.
MUST_USE tarn_error *endpoint_start(services *shared, endpoint **out);
const char *endpoint_url(const endpoint *e);
void endpoint_stop(endpoint *e); // Ends every session, and waits for that. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(endpoint, endpoint_stop)
