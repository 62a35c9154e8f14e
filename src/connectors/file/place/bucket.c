// A prefix of an S3 bucket, as a place. One listing serves a whole pattern.
#include "store/s3/bucket.h"

#include "base/text.h"
#include "connectors/file/place/place.h"
#include "store/s3/listing.h"
#include "store/s3/settings.h"
#include "store/s3/upload.h"
#include "store/s3/variables.h"

#define OWN_KEY "access_key_id"

// What each key of the definition stands for.
static const struct {
    const char *key, *variable;
} settings[] = {
    {OWN_KEY, "AWS_ACCESS_KEY_ID"},         {"secret_access_key", "AWS_SECRET_ACCESS_KEY"},
    {"session_token", "AWS_SESSION_TOKEN"}, {"endpoint", "AWS_ENDPOINT_URL"},
    {"ca_bundle", "AWS_CA_BUNDLE"},         {"region", "AWS_REGION"},
};

typedef struct {
    file_place base;
    bucket *bucket;
    bool has_own_keys;
    // Of the latest listing.
    GPtrArray *objects;
    GHashTable *files;   // Those objects, by their keys.
    GHashTable *folders; // Each one's text set of what is in it.
} bucket_folder;

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config,
                  NAMES("type", "root", OWN_KEY, "secret_access_key", "session_token", "endpoint",
                        "ca_bundle", "region"),
                  faults);
    bool is_own = false;
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        options_text(config, settings[i].key, NULL, faults);
        is_own |= options_get(config, settings[i].key) && !g_str_equal(settings[i].key, "region");
    }
    // Else the lake's keys would go to another's server.
    if (is_own) {
        options_need(config, OWN_KEY, faults);
        options_need(config, "secret_access_key", faults);
    }
    const options *root = options_get(config, "root");
    error_add(faults, options_place(root, s3_check_location(root->text)));
}

static GStrv environment_of(const connector_context *context, const options *config,
                            tarn_error **faults) {
    GStrv variables =
        options_get(config, OWN_KEY) ? g_new0(char *, 1) : s3_environment(context->aws_variables);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *text = options_text(config, settings[i].key, NULL, faults);
        if (text)
            variables = g_environ_setenv(variables, settings[i].variable, text, TRUE);
    }
    return variables;
}

static tarn_error *with_own_hint(bool has_own_keys, tarn_error *error) {
    if (!error || !has_own_keys || !error->hint || !strstr(error->hint, "AWS_"))
        return error;
    return error_hint(error, "check the connector's root, region, endpoint, ca_bundle and keys");
}

static tarn_error *open_bucket(const connector_context *context, const options *config,
                               file_place **out) {
    tarn_error *faults = NULL;
    g_auto(GStrv) environment = environment_of(context, config, &faults);
    TRY(faults);
    bucket *b = NULL;
    bool has_own_keys = options_get(config, OWN_KEY) != NULL;
    TRY(with_own_hint(has_own_keys,
                      bucket_open(context->job, options_get(config, "root")->text,
                                  (const char *const *)environment, context->project_folder, &b)));
    bucket_folder *f = g_new(bucket_folder, 1);
    *f = (bucket_folder){.base.shown_root = place_shown_url(config),
                         .bucket = b,
                         .has_own_keys = has_own_keys,
                         .objects =
                             g_ptr_array_new_with_free_func((GDestroyNotify)store_object_free),
                         .files = g_hash_table_new(g_str_hash, g_str_equal),
                         .folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)g_hash_table_unref)};
    *out = &f->base;
    return NULL;
}

static tarn_error *has_root(file_place *self, bool *out) {
    bucket_folder *f = (bucket_folder *)self;
    TRY(with_own_hint(f->has_own_keys, s3_holds_objects(f->bucket, out)));
    *out |= !*bucket_prefix(f->bucket);
    return NULL;
}

// Enters each part of the key in the folder before it.
static void enter_key(bucket_folder *f, const char *key) {
    for (const char *part = key;; part += strcspn(part, "/") + 1) {
        g_autofree char *folder = g_strndup(key, (size_t)(part - key));
        GHashTable *names = g_hash_table_lookup(f->folders, folder);
        if (!names)
            g_hash_table_insert(f->folders, g_strdup(folder), names = text_set_new());
        if (*part)
            g_hash_table_add(names, g_strndup(part, strcspn(part, "/")));
        if (!strchr(part, '/'))
            return;
    }
}

static tarn_error *expect(file_place *self, const char *start, bool is_deep) {
    bucket_folder *f = (bucket_folder *)self;
    g_hash_table_remove_all(f->files);
    g_hash_table_remove_all(f->folders);
    g_ptr_array_set_size(f->objects, 0);
    g_autofree char *prefix = g_strdup(start);
    while (g_str_has_suffix(prefix, ".")) // MinIO refuses a last part that is . or ..
        *strrchr(prefix, '.') = '\0';
    TRY(with_own_hint(f->has_own_keys,
                      s3_list_objects(f->bucket, prefix, is_deep, NULL, f->objects)));
    for (guint i = 0; i < f->objects->len; i++) {
        store_object *object = f->objects->pdata[i];
        enter_key(f, object->key);
        if (*object->key && !g_str_has_suffix(object->key, "/"))
            g_hash_table_insert(f->files, object->key, object);
    }
    return NULL;
}

static tarn_error *list(file_place *self, const char *folder, GPtrArray *names) {
    place_list_keys(g_hash_table_lookup(((bucket_folder *)self)->folders, folder), names);
    return NULL;
}

static tarn_error *look(file_place *self, const char *name, place_entry *out) {
    const bucket_folder *f = (bucket_folder *)self;
    const store_object *object = g_hash_table_lookup(f->files, name);
    g_autofree char *folder = g_strconcat(name, "/", NULL);
    if (object)
        *out = (place_entry){ENTRY_FILE, object->size, g_strdup(object->tag), true};
    else if (g_hash_table_contains(f->folders, folder))
        out->kind = ENTRY_FOLDER;
    return NULL;
}

static tarn_error *fetch(file_place *self, const char *name, place_entry *entry, int fd) {
    const bucket_folder *f = (bucket_folder *)self;
    bool is_there = false;
    int64_t listed_size = entry->size;
    TRY(with_own_hint(f->has_own_keys,
                      bucket_download(f->bucket, name, entry->stamp, fd, &entry->size, &is_there)));
    return is_there && entry->size == listed_size ? NULL : place_file_changed();
}

static tarn_error *parallel(file_place *self, size_t count, job_work work, void *context) {
    return bucket_parallel(((bucket_folder *)self)->bucket, count, work, context);
}

static tarn_error *stamp_written(file_place *self, const char *name, char **out) {
    const bucket_folder *f = (bucket_folder *)self;
    g_autoptr(http_reply) reply = NULL;
    TRY(with_own_hint(
        f->has_own_keys,
        bucket_send(f->bucket, &(bucket_request){"HEAD", name, .may_be_absent = true}, &reply)));
    *out = g_strdup(reply->status == S3_NOT_FOUND ? "" : http_reply_header(reply, "etag") ?: "?");
    return NULL;
}

static tarn_error *put(file_place *self, const char *name, const char *source) {
    const bucket_folder *f = (bucket_folder *)self;
    return with_own_hint(f->has_own_keys, s3_upload_over(f->bucket, &(store_upload){source, name}));
}

static void close_bucket(file_place *self) {
    bucket_folder *f = (bucket_folder *)self;
    g_hash_table_unref(f->folders);
    g_hash_table_unref(f->files);
    g_ptr_array_unref(f->objects);
    bucket_close(f->bucket);
    g_free(f);
}

const place_ops bucket_place = {
    .check_config = check_config,
    .open = open_bucket,
    .has_root = has_root,
    .expect = expect,
    .list = list,
    .look = look,
    .fetch = fetch,
    .parallel = parallel,
    .stamp_written = stamp_written,
    .put = put,
    .close = close_bucket,
};
