// The HTTP server: the API, webhooks, metrics and health. docs/reference/http.md is its manual.
//
// Each connection has a thread, and each request its own reference to the project, so neither a
// slow caller nor a reload disturbs the others.
#pragma once

#include "server/http/services.h"

typedef struct server server;

// `h` must outlive the server.
MUST_USE tarn_error *server_start(host *h, const server_settings *settings, server **out);
const char *server_url(const server *s);
const char *server_postgres_url(const server *s); // NULL unless it speaks that protocol too.
void server_stop(server *s);                      // Waits for the requests at work. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(server, server_stop)
