// The socket that the server listens on.
#pragma once

#include "base/file.h"

typedef struct {
    const char *address; // HOST:PORT, with an IPv6 host in brackets.
    const char *flag;    // The one that gave it.
    const char *scheme;  // Of the URL.
    // NULL, or the hint of the error for an address that is not loopback.
    const char *why_only_loopback;
} listener_settings;

// `*url` has the port that was taken.
MUST_USE tarn_error *listener_open(const listener_settings *settings, descriptor *fd, char **url);
