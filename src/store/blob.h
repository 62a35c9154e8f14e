// Blobs: files that rows refer to, stored once for each content under `.tarn/blobs/`. They are
// streamed, never held in memory.
//
// A digest is "sha256:" and 64 lower-case hexadecimal digits; any other text is TARN_INVALID.
#pragma once

#include "store/store.h"

// Stores all that `fd` yields. `name` serves messages.
MUST_USE tarn_error *blob_put(job *j, store *s, int fd, const char *name, char **digest,
                              int64_t *size);
// `*size` is -1 if there is no such blob.
MUST_USE tarn_error *blob_stat(store *s, const char *digest, int64_t *size);
MUST_USE tarn_error *blob_remove(store *s, const char *digest); // Absence is no fault.
// Writes the bytes to `fd`, or nowhere if it is -1. Fails if they do not match the digest.
MUST_USE tarn_error *blob_get(job *j, store *s, const char *digest, int fd);
