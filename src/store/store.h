// The object store under a lake: a local folder or an S3 prefix, behind one table of functions. A
// key is a relative path with `/` between its parts. Thread-safe.
//
// What a put has reported is durable. A put that failed may have landed all the same.
#pragma once

#include "base/job/job.h"

typedef struct {
    char *key;
    int64_t size;
    int64_t modified_us; // When it was put.
    char *tag;           // Its ETag, in the listing of a bucket. Else NULL.
} store_object;

void store_object_free(store_object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_object, store_object_free)
void store_objects_sort(GPtrArray *objects); // By key.

// A finished local file, and the key that it is to have.
typedef struct {
    const char *path;
    const char *key;
} store_upload;

typedef struct store store;

typedef struct {
    // `*out` is NULL if there is no such object. The bytes are followed by a NUL.
    tarn_error *(*get)(store *self, const char *key, GBytes **out);
    tarn_error *(*stat)(store *self, const char *key, store_object **out); // Likewise.
    // All objects below `folder` ("" for the root), sorted by key. Unless `deep`, only those right
    // in it, and its folders as keys that end in "/".
    tarn_error *(*list)(store *self, const char *folder, bool deep, GPtrArray **out);
    // The path of a local file with the object's bytes, which may turn out not to exist. It lasts
    // until the store is closed.
    tarn_error *(*fetch)(store *self, const char *key, char **path);
    // Atomic. Of several writers one alone finds `*created` true; for the others, the object that
    // is there is durable too.
    tarn_error *(*put_if_absent)(store *self, const char *key, GBytes *bytes, bool *created);
    tarn_error *(*replace)(store *self, const char *key, GBytes *bytes); // Atomic.
    // Each appears whole or not at all, and a key that exists is left as it is. The local files
    // stay, and must not change afterwards.
    tarn_error *(*upload)(store *self, const store_upload *files, size_t count);
    // Gives each object a second key, which is new. The bytes do not pass through this machine.
    tarn_error *(*copy)(store *self, const char *const *keys, const char *const *targets,
                        size_t count);
    // Absence is no fault. A key that ends in "/" removes a folder with all that it holds.
    tarn_error *(*remove)(store *self, const char *key);
    void (*close)(store *self);

    // The rest are optional shortcuts, NULL in a store whose calls are cheap.

    // As a shallow list of the key's folder, but only what comes after the key.
    tarn_error *(*list_after)(store *self, const char *key, GPtrArray **out);
    // As `fetch`, in parallel, for keys that never hold other bytes. A missing one is a failure,
    // and so is one that has not its size, where that is above 0.
    tarn_error *(*fetch_each)(store *self, const char *const *keys, const int64_t *sizes,
                              size_t count, char **paths);
    // Removes store_objects in parallel. A store that has this cannot remove a folder in one step.
    tarn_error *(*remove_each)(store *self, const GPtrArray *objects);
} store_ops;

struct store {
    const store_ops *ops;
    char *location;           // An absolute path or a URL, with no "/" at its end.
    const char *cache_folder; // Where `fetch` puts its copies. NULL if it makes none.
};

// Creates nothing until the first put. `j` cancels its transfers, and must outlive it. `saved`
// lists, as NAME=value, variables that count where the environment lacks them. Both may be NULL.
MUST_USE tarn_error *store_open(job *j, const char *location, const char *const *saved,
                                store **out);
void store_close(store *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store, store_close)

// Whether a key that came from elsewhere stays below the folder that it is relative to.
bool store_key_is_inside(const char *key);
MUST_USE tarn_error *store_check_key(const char *key); // Fails for one that does not.
