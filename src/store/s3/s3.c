#include "store/s3/s3.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "store/s3/cache.h"
#include "store/s3/listing.h"
#include "store/s3/reply.h"
#include "store/s3/upload.h"
#include "store/s3/variables.h"

#define PROBE_KEY ".tarn-probe"
// Begins the identity of a cached copy. Release 0.1.0 cached without it, and did not check sizes.
#define CHECKED_COPY "whole"
#define MARK_HEADER "x-amz-meta-tarn-put"

enum {
    MARK_BYTES = 16
};

typedef struct {
    store base;
    bucket *bucket;
    cache *cache;
    atomic_bool is_trusted; // check_server() has seen the server enforce a condition.
} s3_store;

static bucket *bucket_of(store *self) {
    return ((s3_store *)self)->bucket;
}

// `*out` is NULL if there is no such object.
static tarn_error *look_up(store *self, const char *method, const char *key, http_reply **out) {
    TRY(bucket_send(bucket_of(self), &(bucket_request){method, key, .may_be_absent = true}, out));
    if ((*out)->status == S3_NOT_FOUND)
        g_clear_pointer(out, http_reply_free);
    return NULL;
}

static tarn_error *s3_get(store *self, const char *key, GBytes **out) {
    g_autoptr(http_reply) reply = NULL;
    TRY(look_up(self, "GET", key, &reply));
    *out = reply ? g_bytes_new_take(g_memdup2(reply->body->str, reply->body->len + 1),
                                    reply->body->len)
                 : NULL;
    return NULL;
}

static tarn_error *s3_stat(store *self, const char *key, store_object **out) {
    *out = NULL;
    g_autoptr(http_reply) reply = NULL;
    TRY(look_up(self, "HEAD", key, &reply));
    if (!reply)
        return NULL;
    const char *size = http_reply_header(reply, "content-length");
    *out = g_new(store_object, 1);
    **out = (store_object){g_strdup(key), size ? g_ascii_strtoll(size, NULL, 10) : 0,
                           http_reply_instant_us(reply, "last-modified"), NULL};
    return NULL;
}

static tarn_error *list_objects(store *self, const char *folder, bool deep, const char *after_key,
                                GPtrArray **out) {
    TRY(store_check_key(folder));
    g_autofree char *own =
        g_strconcat(folder, *folder && !g_str_has_suffix(folder, "/") ? "/" : "", NULL);
    g_autoptr(GPtrArray) objects =
        g_ptr_array_new_with_free_func((GDestroyNotify)store_object_free);
    TRY(s3_list_objects(bucket_of(self), own, deep, after_key, objects));
    for (guint i = objects->len; i-- > 0;) {
        // Some tools make an empty object to represent a folder.
        const char *key = ((store_object *)objects->pdata[i])->key;
        if (g_str_equal(key, PROBE_KEY) || g_str_equal(key, own) ||
            (deep && g_str_has_suffix(key, "/")))
            g_ptr_array_remove_index_fast(objects, i);
    }
    store_objects_sort(objects);
    *out = g_steal_pointer(&objects);
    return NULL;
}

static tarn_error *s3_list(store *self, const char *folder, bool deep, GPtrArray **out) {
    return list_objects(self, folder, deep, NULL, out);
}

static tarn_error *s3_list_after(store *self, const char *key, GPtrArray **out) {
    g_autofree char *folder = g_path_get_dirname(key);
    return list_objects(self, folder, false, key, out);
}

typedef struct {
    store *store;
    const char *key;
    const char *tag; // That the object must have. May be NULL.
    int64_t size;    // Likewise. 0 if it is not known.
} download;

static tarn_error *download_to(void *context, int fd) {
    const download *d = context;
    int64_t size = 0;
    bool is_there = false;
    TRY(bucket_download(bucket_of(d->store), d->key, d->tag, fd, &size, &is_there));
    if (!is_there) {
        tarn_error *e = error_new(TARN_TRANSIENT, "%s/%s is missing", d->store->location, d->key);
        return error_hint(e, "try again; if it stays missing, bring it back from a backup");
    }
    if (d->size > 0 && size != d->size) {
        tarn_error *e = error_new(TARN_TRANSIENT,
                                  "%s/%s came with %" G_GINT64_FORMAT
                                  " bytes, and was written with %" G_GINT64_FORMAT,
                                  d->store->location, d->key, size, d->size);
        return error_hint(e, "try again; if it stays so, bring it back from a backup");
    }
    // An earlier try may have written more.
    return ftruncate(fd, size) == 0 ? NULL : error_from_errno("cannot save %s", d->key);
}

static tarn_error *fetch_copy(download d, char **path) {
    g_autofree char *url = bucket_url(bucket_of(d.store), d.key);
    g_autofree char *identity = g_strjoin(" ", CHECKED_COPY, url, d.tag, NULL);
    return cache_get(((s3_store *)d.store)->cache, identity, download_to, &d, path);
}

// A key can come to hold other bytes, as a log checkpoint's does when its dataset is dropped and
// written again. So the copy is cached under the object's current ETag.
static tarn_error *s3_fetch(store *self, const char *key, char **path) {
    g_autoptr(http_reply) found = NULL;
    TRY(look_up(self, "HEAD", key, &found));
    if (found)
        return fetch_copy((download){self, key, .tag = http_reply_header(found, "etag")}, path);
    *path = g_strconcat("/", self->location, "/", key, NULL); // No such local file exists.
    return NULL;
}

typedef struct {
    store *store;
    const char *const *keys;
    char **paths;
    const char *const *targets;
    const int64_t *sizes;
} key_list;

static tarn_error *fetch_one(void *context, size_t index) {
    const key_list *l = context;
    return fetch_copy((download){.store = l->store, .key = l->keys[index], .size = l->sizes[index]},
                      &l->paths[index]);
}

static tarn_error *s3_fetch_each(store *self, const char *const *keys, const int64_t *sizes,
                                 size_t count, char **paths) {
    return bucket_parallel(bucket_of(self), count, fetch_one,
                           &(key_list){self, keys, .paths = paths, .sizes = sizes});
}

// Makes sure that the server enforces If-None-Match, since one that does not know it overwrites and
// reports success. The probe must be refused at the second put, or at the first if it exists.
static tarn_error *check_server(store *self) {
    s3_store *s = (s3_store *)self;
    bucket_request probe = {"PUT",
                            PROBE_KEY,
                            .headers = {IF_ABSENT},
                            .body = "",
                            .creates_object = true,
                            .is_conditional = true};
    for (int puts = 0; !s->is_trusted; puts++) {
        if (puts == 2)
            return s3_ignores_conditions(self->location);
        g_autoptr(http_reply) reply = NULL;
        TRY(bucket_send(s->bucket, &probe, &reply));
        if (reply->status == S3_CONDITION_FAILED)
            s->is_trusted = true;
    }
    return NULL;
}

static bucket_request put_of(const char *key, GBytes *bytes) {
    bucket_request request = {"PUT", key, .body_size = g_bytes_get_size(bytes),
                              .creates_object = true};
    request.body = request.body_size ? g_bytes_get_data(bytes, NULL) : "";
    return request;
}

// A put of unknown outcome is not repeated: its object may have been used and removed since, as an
// inbox's are. A random mark in its metadata tells whether an existing object came from this call.
static tarn_error *s3_put_if_absent(store *self, const char *key, GBytes *bytes, bool *created) {
    *created = false;
    TRY(check_server(self));
    g_autofree char *mark = text_random_hex(MARK_BYTES);
    g_autofree char *header = g_strconcat(MARK_HEADER ": ", mark, NULL);
    bucket_request request = put_of(key, bytes);
    request.headers[0] = IF_ABSENT;
    request.headers[1] = header;
    request.is_conditional = request.at_most_once = true;
    g_autoptr(http_reply) reply = NULL;
    g_autoptr(tarn_error) fault = bucket_send(bucket_of(self), &request, &reply);
    *created = !fault && reply->status != S3_CONDITION_FAILED;
    if (*created || (fault && fault->kind != TARN_TRANSIENT))
        return g_steal_pointer(&fault);
    g_autoptr(http_reply) found = NULL;
    TRY(look_up(self, "HEAD", key, &found));
    *created = found && g_strcmp0(http_reply_header(found, MARK_HEADER), mark) == 0;
    return found ? NULL : g_steal_pointer(&fault);
}

static tarn_error *s3_replace(store *self, const char *key, GBytes *bytes) {
    bucket_request request = put_of(key, bytes);
    return bucket_do(bucket_of(self), &request);
}

static tarn_error *s3_upload(store *self, const store_upload *files, size_t count) {
    TRY(check_server(self));
    return s3_upload_files(bucket_of(self), files, count);
}

static tarn_error *copy_one(void *context, size_t index) {
    const key_list *l = context;
    TRY(store_check_key(l->keys[index]));
    bucket *b = bucket_of(l->store);
    TRY(bucket_check(b));
    g_autofree char *source = bucket_copy_header(b, l->keys[index]);
    bucket_request request = {"PUT",
                              l->targets[index],
                              .headers = {source},
                              .body = "",
                              .result = "CopyObjectResult",
                              .creates_object = true};
    return bucket_do(b, &request);
}

static tarn_error *s3_copy(store *self, const char *const *keys, const char *const *targets,
                           size_t count) {
    return bucket_parallel(bucket_of(self), count, copy_one,
                           &(key_list){self, keys, .targets = targets});
}

static tarn_error *remove_object(store *self, const char *key) {
    return bucket_do(bucket_of(self), &(bucket_request){"DELETE", key, .may_be_absent = true});
}

static tarn_error *remove_one(void *context, size_t index) {
    const key_list *l = context;
    return remove_object(l->store, l->keys[index]);
}

static tarn_error *s3_remove_each(store *self, const GPtrArray *objects) {
    g_autofree const char **keys = g_new(const char *, objects->len);
    for (guint i = 0; i < objects->len; i++)
        keys[i] = ((const store_object *)objects->pdata[i])->key;
    return bucket_parallel(bucket_of(self), objects->len, remove_one,
                           &(key_list){.store = self, .keys = keys});
}

static tarn_error *s3_remove(store *self, const char *key) {
    if (!g_str_has_suffix(key, "/"))
        return remove_object(self, key);
    g_autoptr(GPtrArray) objects = NULL;
    TRY(s3_list(self, key, true, &objects));
    return s3_remove_each(self, objects);
}

static void s3_close(store *self) {
    s3_store *s = (s3_store *)self;
    cache_close(s->cache);
    bucket_close(s->bucket);
    g_free(self->location);
    g_free(s);
}

static const store_ops s3_ops = {
    .get = s3_get,
    .stat = s3_stat,
    .list = s3_list,
    .fetch = s3_fetch,
    .put_if_absent = s3_put_if_absent,
    .replace = s3_replace,
    .upload = s3_upload,
    .copy = s3_copy,
    .remove = s3_remove,
    .close = s3_close,
    .list_after = s3_list_after,
    .fetch_each = s3_fetch_each,
    .remove_each = s3_remove_each,
};

tarn_error *s3_store_open(job *j, const char *location, const char *const *saved, store **out) {
    g_autoptr(bucket) b = NULL;
    cache *copies = NULL;
    g_auto(GStrv) environment = s3_environment(saved);
    TRY(bucket_open(j, location, (const char *const *)environment,
                    s3_variable(saved, S3_FOLDER_VARIABLE), &b));
    TRY(cache_open(&copies));
    s3_store *s = g_new0(s3_store, 1);
    s->base = (store){&s3_ops, g_strdup(bucket_location(b)), cache_folder(copies)};
    s->bucket = g_steal_pointer(&b);
    s->cache = copies;
    *out = &s->base;
    return NULL;
}
