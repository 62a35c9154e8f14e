// Local copies of objects that never change, shared by the processes of one user. Thread-safe.
//
// A copy that is handed out is hard-linked into a private folder, so it lasts until the cache is
// closed, whatever other processes evict. Other copies are evicted, least recently used first,
// while the total is above the limit. TARN_CACHE_DIR and TARN_CACHE_MIB set the folder and the
// limit.
#pragma once

#include "base/error.h"

typedef struct cache cache;

MUST_USE tarn_error *cache_open(cache **out); // Creates nothing yet.
void cache_close(cache *c);                   // Accepts NULL.
const char *cache_folder(const cache *c);     // All copies lie below it.

// Removes all copies from such a folder, but for those that open caches have handed out.
MUST_USE tarn_error *cache_empty(const char *folder_path);

// Writes the object's bytes to `fd`.
typedef tarn_error *(*cache_filler)(void *context, int fd);

// `identity` is a text that always stands for the same bytes.
MUST_USE tarn_error *cache_get(cache *c, const char *identity, cache_filler fill, void *context,
                               char **path);
