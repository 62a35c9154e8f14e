#include "connectors/file/file_read.h"

#include <xxhash.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "codec/stream/window.h"
#include "connectors/file/place/local.h"
#include "engine/parquet/parquet.h"

// Files on a server are copied, read and deleted in groups, so that the disk need not hold them
// all.
#define GROUP_BYTES ((int64_t)(1024 * MIB))

static void found_file_free(void *file) {
    found_file *f = file;
    char *texts[] = {f->name, f->shown, f->key, f->path, f->digest, f->entry.stamp};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(f);
}

GPtrArray *found_files_new(void) {
    return g_ptr_array_new_with_free_func(found_file_free);
}

// Bytes that are not UTF-8 are spelled out, so that different names stay different.
static char *valid_name(const char *name) {
    return g_utf8_validate(name, -1, NULL) ? g_strdup(name) : g_strescape(name, NULL);
}

void found_files_add(GPtrArray *files, const file_place *p, const char *name,
                     const place_entry *entry) {
    g_autofree char *shown = place_shown_name(p, name);
    found_file f = {.name = g_strdup(name),
                    .shown = valid_name(shown),
                    .key = valid_name(name),
                    .path = p->ops->fetch ? NULL : local_place_path(p, name),
                    .entry = *entry};
    f.entry.stamp = g_strdup(entry->stamp);
    g_ptr_array_add(files, g_memdup2(&f, sizeof f));
}

static tarn_error *parquet_open(void *e, const char *path, void **out) {
    parquet_reader *reader = NULL;
    TRY(parquet_reader_open_external(e, path, &reader));
    *out = reader;
    return NULL;
}

static const schema *parquet_schema(void *reader) {
    return parquet_reader_schema(reader);
}

static tarn_error *parquet_next(void *reader, batch **out) {
    return parquet_reader_next(reader, out);
}

static void parquet_close(void *reader) {
    parquet_reader_free(reader);
}

batch_reader_ops file_connector_parquet(engine *e) {
    return (batch_reader_ops){parquet_open, parquet_schema, parquet_next, parquet_close, e};
}

// A server's file was checked when it was copied.
static tarn_error *check_unchanged(file_place *p, const found_file *f) {
    if (p->ops->fetch)
        return NULL;
    g_auto(place_entry) now = {0};
    TRY(p->ops->look(p, f->name, &now));
    return g_strcmp0(now.stamp, f->entry.stamp) == 0
               ? NULL
               : error_wrap(place_file_changed(), "%s", f->shown);
}

static tarn_error *decode(const file_reading *how, const GPtrArray *files) {
    g_autofree input_file *inputs = g_new(input_file, files->len);
    for (guint i = 0; i < files->len; i++) {
        const found_file *f = files->pdata[i];
        inputs[i] = (input_file){f->path, f->shown, f->name};
    }
    batch_reader_ops parquet = file_connector_parquet(how->engine);
    file_input input = {.job = how->place->job,
                        .plan = how->plan,
                        .files = inputs,
                        .file_count = files->len,
                        .parquet = &parquet};
    g_autoptr(tarn_error) error = decode_files(&input, how->sink);
    // A file that is still being written looks cut off, so a change explains any other fault.
    for (guint i = 0; i < files->len && !(error && error->kind == TARN_CANCELLED); i++)
        TRY(check_unchanged(how->place, files->pdata[i]));
    return g_steal_pointer(&error);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(XXH3_state_t, XXH3_freeState)

static tarn_error *digest_file(job *j, found_file *f) {
    byte_stream *source = NULL;
    TRY(byte_stream_open_file(f->path, 0, &source));
    g_autoptr(window) w = window_new(j, source, 0, 0);
    g_autoptr(XXH3_state_t) state = XXH3_createState();
    XXH3_128bits_reset(state);
    for (; !w->ended; w->at = w->end) {
        TRY(window_read(w));
        XXH3_128bits_update(state, w->at, window_size(w));
    }
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(state));
    f->digest = text_hex(digest.digest, sizeof digest.digest);
    return NULL;
}

typedef struct {
    file_place *place;
    const GPtrArray *files;
} file_work;

static tarn_error *digest_one(void *context, size_t index) {
    const file_work *work = context;
    found_file *f = work->files->pdata[index];
    TRY_AS(digest_file(work->place->job, f), "%s", f->shown);
    return check_unchanged(work->place, f);
}

static tarn_error *fetch_one(void *context, size_t index) {
    const file_work *work = context;
    found_file *f = work->files->pdata[index];
    TRY_AS(place_copy(work->place, f->name, &f->entry, &f->path), "%s", f->shown);
    return NULL;
}

static tarn_error *fetch_all(file_place *p, const GPtrArray *files) {
    file_work work = {p, files};
    if (p->ops->parallel)
        return p->ops->parallel(p, files->len, fetch_one, &work);
    for (guint i = 0; p->ops->fetch && i < files->len; i++)
        TRY(fetch_one(&work, i));
    return NULL;
}

static char *digest_in(const char *seen) {
    return seen ? g_strndup(seen, strcspn(seen, " ")) : NULL;
}

// What the checkpoint would have for a server's file with that digest.
static char *with_stamp(const char *digest, const char *stamp) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, stamp, -1);
    return g_strdup_printf("%s %.16s", digest, hash);
}

// Adds to `unread` the files that the checkpoint does not know as they are now.
static tarn_error *select_unread(const file_reading *how, const GPtrArray *files,
                                 GPtrArray *unread) {
    TRY(job_parallel(how->place->job, files->len, digest_one, &(file_work){how->place, files}));
    for (guint i = 0; i < files->len; i++) {
        found_file *f = files->pdata[i];
        const char *seen = NULL;
        TRY(checkpoint_recall(how->checkpoint, f->key, &seen));
        g_autofree char *known = digest_in(seen);
        if (g_strcmp0(known, f->digest) == 0)
            continue;
        if (seen && how->sink->mode == MODE_APPEND) {
            tarn_error *e =
                error_new(TARN_REFUSED, "%s has changed since it was appended", f->shown);
            return error_hint(e, "put new rows in a new file and restore this one, or run with "
                                 "--full to rebuild the dataset from the files as they are");
        }
        g_ptr_array_add(unread, f);
    }
    return NULL;
}

static tarn_error *remember(const file_reading *how, const found_file *f) {
    bool has_stamp = how->place->ops->fetch && f->entry.stamp && f->entry.is_settled;
    g_autofree char *now = has_stamp ? with_stamp(f->digest, f->entry.stamp) : g_strdup(f->digest);
    const char *seen = NULL;
    TRY(checkpoint_recall(how->checkpoint, f->key, &seen));
    if (g_strcmp0(seen, now) != 0)
        g_hash_table_replace(how->checkpoint->seen, g_strdup(f->key), g_steal_pointer(&now));
    return NULL;
}

static tarn_error *read_group(const file_reading *how, const GPtrArray *files) {
    TRY(fetch_all(how->place, files));
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    if (how->checkpoint)
        TRY(select_unread(how, files, unread));
    TRY(decode(how, how->checkpoint ? unread : files));
    for (guint i = 0; i < files->len; i++) {
        const found_file *f = files->pdata[i];
        if (how->checkpoint)
            TRY(remember(how, f));
        if (how->place->ops->fetch)
            TRY(file_remove_tree(f->path));
    }
    return NULL;
}

tarn_error *found_files_read(const file_reading *how, const GPtrArray *files) {
    g_autoptr(GPtrArray) group = g_ptr_array_new();
    int64_t bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        if (how->place->ops->fetch && bytes >= GROUP_BYTES) {
            TRY(read_group(how, group));
            g_ptr_array_set_size(group, 0);
            bytes = 0;
        }
        bytes += MIN(((const found_file *)files->pdata[i])->entry.size, GROUP_BYTES);
        g_ptr_array_add(group, files->pdata[i]);
    }
    return read_group(how, group);
}

// Sets the file's digest if its stamp shows that it has the one in the checkpoint.
static tarn_error *recall_digest(checkpoint *position, const file_stamps *stamps, found_file *f) {
    const char *seen = NULL;
    TRY(checkpoint_recall(position, f->key, &seen));
    if (!seen || !f->entry.stamp)
        return NULL;
    g_autofree char *digest = digest_in(seen);
    g_autofree char *stamped = stamps ? NULL : with_stamp(digest, f->entry.stamp);
    if (stamps ? file_stamps_confirm(stamps, f->entry.stamp, digest) : g_str_equal(seen, stamped))
        f->digest = g_steal_pointer(&digest);
    return NULL;
}

tarn_error *found_files_read_once(const file_reading *how, file_stamps *stamps,
                                  const GPtrArray *files) {
    g_autoptr(GPtrArray) unsure = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++) {
        found_file *f = files->pdata[i];
        TRY(recall_digest(how->checkpoint, stamps, f));
        if (!f->digest)
            g_ptr_array_add(unsure, f);
    }
    TRY(found_files_read(how, unsure));
    for (guint i = 0; stamps && i < files->len; i++) {
        const found_file *f = files->pdata[i];
        if (f->entry.is_settled)
            file_stamps_add(stamps, f->entry.stamp, f->digest);
    }
    if (stamps)
        file_stamps_save(stamps);
    return NULL;
}
