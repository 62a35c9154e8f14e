// The HTTP server, for the commands that have one.
#pragma once

#include "cli/invocation/command.h"
#include "server/server.h"

// clang-format off
#define SERVER_FLAGS                                                                               \
    {"--listen", "HOST:PORT", "By default 127.0.0.1:7411; port 0 takes a free one"},               \
    {"--request-timeout", "T", "How long a request may take to arrive (10s)"},                     \
    {"--query-timeout", "T", "How long a query may run (30s)"},                                    \
    {"--query-rows", "N", "How many rows a query may give (10000)"},                               \
    {"--postgres", "HOST:PORT", "Also answer BI tools there, in PostgreSQL's protocol"},           \
    {"--postgres-cert", "FILE", "Its TLS certificate, in PEM. Clients must then use TLS"},         \
    {"--postgres-key", "FILE", "The certificate's private key, in PEM"},                           \
    {"--postgres-plaintext", NULL, "Admit clients without TLS, even from other machines"}
// clang-format on

// Starts it as the flags say, and notes its address and how to call it. With `signs_in`, the
// link to the console needs no token.
MUST_USE tarn_error *serve_start(const invocation *call, host *h, bool signs_in, server **out);
