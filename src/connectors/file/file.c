#include "connectors/file/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/text.h"
#include "codec/decode/decode.h"
#include "codec/stream/window.h"
#include "connectors/file/file_glob.h"
#include "connectors/file/file_target.h"
#include "engine/parquet/parquet.h"

typedef struct {
    connector_context context;
    char *root;      // Relative to the project's folder, or absolute.
    char *root_path; // Absolute.
} file_connection;

typedef struct {
    char *path;
    char *name; // As the user knows it, in valid UTF-8.
    char *key;  // In the checkpoint: its path below the root, so that the root may move.
    char *digest;
    struct stat status; // Before any of it was read.
} found_file;

static void found_file_free(void *file) {
    found_file *f = file;
    g_free(f->path);
    g_free(f->name);
    g_free(f->key);
    g_free(f->digest);
    g_free(f);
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

// Bytes that are not UTF-8 are spelled out, so that different names stay different.
static char *valid_name(const char *name) {
    return g_utf8_validate(name, -1, NULL) ? g_strdup(name) : g_strescape(name, NULL);
}

// Takes `path`.
static tarn_error *add_file(GPtrArray *files, char *path, const char *name, const char *key) {
    found_file *f = g_new0(found_file, 1);
    f->path = path;
    f->name = valid_name(name);
    f->key = valid_name(key);
    g_ptr_array_add(files, f);
    return stat(path, &f->status) == 0 ? NULL : error_from_errno("cannot read %s", f->name);
}

static tarn_error *check_unchanged(const found_file *f) {
    struct stat now;
    if (stat(f->path, &now) == 0 && now.st_ino == f->status.st_ino &&
        now.st_size == f->status.st_size && now.st_ctim.tv_sec == f->status.st_ctim.tv_sec &&
        now.st_ctim.tv_nsec == f->status.st_ctim.tv_nsec)
        return NULL;
    tarn_error *e = error_new(TARN_TRANSIENT, "%s changed while it was being read", f->name);
    return error_hint(e, "write files under another name, and rename each once it is complete");
}

static tarn_error *read_files(job *j, engine *e, const read_plan *plan, const GPtrArray *files,
                              batch_sink *sink) {
    g_autofree input_file *inputs = g_new(input_file, files->len);
    for (guint i = 0; i < files->len; i++) {
        const found_file *f = files->pdata[i];
        inputs[i] = (input_file){.path = f->path, .name = f->name};
    }
    batch_reader_ops parquet = file_connector_parquet(e);
    file_input input = {
        .job = j, .plan = plan, .files = inputs, .file_count = files->len, .parquet = &parquet};
    g_autoptr(tarn_error) error = decode_files(&input, sink);
    // A file that is still being written looks cut off, so a change explains any other fault.
    for (guint i = 0; i < files->len && !(error && error->kind == TARN_CANCELLED); i++)
        TRY(check_unchanged(files->pdata[i]));
    return g_steal_pointer(&error);
}

tarn_error *file_connector_read_one(job *j, engine *e, const char *path, batch_sink *sink) {
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(NULL, sink->schema, sink->mode, &faults);
    TRY(faults);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(found_file_free);
    TRY(add_file(files, g_strdup(path), path, path));
    return read_files(j, e, plan, files, sink);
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
    job *job;
    const GPtrArray *files;
} digest_work;

static tarn_error *digest_one(void *context, size_t index) {
    const digest_work *work = context;
    found_file *f = work->files->pdata[index];
    TRY_AS(digest_file(work->job, f), "%s", f->name);
    return check_unchanged(f);
}

// Adds to `unread` the files that the checkpoint does not know as they are now.
static tarn_error *select_unread(job *j, const GPtrArray *files, checkpoint *position,
                                 write_mode mode, GPtrArray *unread) {
    TRY(job_parallel(j, files->len, digest_one, &(digest_work){j, files}));
    for (guint i = 0; i < files->len; i++) {
        found_file *f = files->pdata[i];
        const char *seen = NULL;
        TRY(checkpoint_recall(position, f->key, &seen));
        if (seen && g_str_equal(seen, f->digest))
            continue;
        if (seen && mode == MODE_APPEND) {
            tarn_error *e =
                error_new(TARN_REFUSED, "%s has changed since it was appended", f->name);
            return error_hint(e, "put new rows in a new file and restore this one, or run with "
                                 "--full to rebuild the dataset from the files as they are");
        }
        g_ptr_array_add(unread, f);
    }
    return NULL;
}

static tarn_error *read_each_once(const connector_context *context, const read_plan *plan,
                                  const GPtrArray *files, checkpoint *position, batch_sink *sink) {
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    TRY(select_unread(context->job, files, position, sink->mode, unread));
    TRY(read_files(context->job, context->engine, plan, unread, sink));
    for (guint i = 0; i < unread->len; i++) {
        const found_file *f = unread->pdata[i];
        g_hash_table_replace(position->seen, g_strdup(f->key), g_strdup(f->digest));
    }
    return NULL;
}

static char *shown_name(const file_connection *c, const char *path) {
    if (g_path_is_absolute(path) || g_str_equal(c->root, "."))
        return g_strdup(path);
    return g_build_filename(c->root, path, NULL);
}

// No match is an ordinary empty read, unless the pattern could hardly ever have one.
static tarn_error *check_could_match(const file_connection *c, const char *pattern) {
    g_autofree char *shown = shown_name(c, pattern), *path = file_glob_path(c->root_path, pattern);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return error_hint(error_new(TARN_FAILED, "the path %s is a folder", shown),
                          "end the sync's path with a pattern for its files, such as /*.csv");
    if (strpbrk(pattern, "{\\") || strstr(pattern, "$("))
        job_warn(c->context.job,
                 "no file matches %s; a pattern parts folders with /, and has no "
                 "wildcards but *, **, ? and [a-z]",
                 shown);
    return NULL;
}

static tarn_error *find_files(const file_connection *c, const char *pattern, bool needs_match,
                              GHashTable *matched, GPtrArray *files) {
    g_autoptr(GPtrArray) matches = NULL;
    TRY(file_glob(c->context.job, c->root_path, pattern, &matches));
    if (matches->len == 0)
        TRY(check_could_match(c, pattern));
    if (matches->len == 0 && needs_match) {
        g_autofree char *shown = shown_name(c, pattern);
        return error_hint(error_new(TARN_FAILED, "no file matches %s", shown),
                          "check the sync's path and the connector's root; to empty the dataset, "
                          "give it a file with no rows");
    }
    for (guint i = 0; i < matches->len; i++) {
        const char *match = matches->pdata[i];
        if (!g_hash_table_add(matched, g_strdup(match)))
            continue;
        g_autofree char *name = shown_name(c, match);
        TRY(add_file(files, file_glob_path(c->root_path, match), name, match));
    }
    return NULL;
}

static tarn_error *file_read_rows(void *self, const read_request *request, batch_sink *sink) {
    const file_connection *c = self;
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(request->read, sink->schema, sink->mode, &faults);
    g_auto(GStrv) patterns = options_texts(request->read, "path", &faults);
    TRY(faults);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(found_file_free);
    g_autoptr(GHashTable) matched = text_set_new();
    for (char **pattern = patterns; pattern && *pattern; pattern++)
        TRY(find_files(c, *pattern, sink->mode == MODE_SNAPSHOT || request->full, matched, files));
    g_autofree const char **names = g_new0(const char *, files->len + 1);
    for (guint i = 0; i < files->len; i++)
        names[i] = ((const found_file *)files->pdata[i])->name;
    read_plan_warn_unused(plan, request->read, names, c->context.job);
    if (sink->mode == MODE_SNAPSHOT)
        return read_files(c->context.job, c->context.engine, plan, files, sink);
    return read_each_once(&c->context, plan, files, request->checkpoint, sink);
}

// Each of these would be taken for a folder below the project's, which has no files.
static void check_local(const options *place, const char *key, tarn_error **faults) {
    if (!place || !place->text || place->unset_variable)
        return;
    const char *text = place->text, *scheme = g_uri_peek_scheme(text), *hint = NULL;
    if (scheme && g_str_has_prefix(text + strlen(scheme), "://"))
        hint = "the file connector reads no URLs; copy the files to a folder, or mount them as one";
    else if (g_str_equal(text, "~") || g_str_has_prefix(text, "~/"))
        hint = "write ${HOME} in place of ~";
    else if (g_ascii_isalpha(text[0]) && text[1] == ':' && text[2] && strchr("\\/", text[2]))
        hint = "write the path as this machine has it, without a drive letter";
    // It is not shown, as a URL may hold a password.
    if (hint)
        error_add(faults, error_hint(options_fault(place, "%s is no path on this machine", key),
                                     "%s", hint));
}

static void file_check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "root"), faults);
    options_text(config, "root", NULL, faults);
    check_local(options_get(config, "root"), "root", faults);
}

static void file_check_read(const options *sync, const options *read, const schema *into,
                            write_mode mode, tarn_error **faults) {
    if (!read) {
        tarn_error *fault = options_fault(sync, "a sync from files needs a path");
        error_add(faults, error_hint(fault, "add read: {path: \"*.csv\"} to it"));
        return;
    }
    g_autoptr(read_plan) plan = read_plan_new(read, into, mode, faults);
    const options *path = options_need(read, "path", faults);
    bool is_list = path && path->kind == OPTIONS_LIST && path->count > 0;
    if (!is_list && !options_expect(path, OPTIONS_TEXT, faults))
        return;
    for (size_t i = 0; i < (is_list ? path->count : 1); i++)
        check_local(is_list ? path->items[i] : path, "path", faults);
    g_auto(GStrv) patterns = options_texts(read, "path", faults);
    error_add(faults,
              options_place(read, read_plan_check_names(plan, (const char *const *)patterns)));
}

static void file_warn_of_read(const options *read, const schema *into, write_mode mode, job *j) {
    g_autoptr(tarn_error) faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(read, into, mode, &faults);
    g_auto(GStrv) patterns = options_texts(read, "path", &faults);
    if (!faults)
        read_plan_warn_unused(plan, read, (const char *const *)patterns, j);
}

static bool file_implies_checkpoint(G_GNUC_UNUSED const options *read, write_mode mode) {
    return mode != MODE_SNAPSHOT;
}

static tarn_error *file_open(const connector_context *context, const options *config, void **out) {
    tarn_error *faults = NULL;
    const char *root = options_text(config, "root", ".", &faults);
    TRY(faults);
    file_connection *c = g_new(file_connection, 1);
    *c = (file_connection){.context = *context, .root = g_strdup(*root ? root : ".")};
    c->root_path = file_glob_path(context->project_folder, c->root);
    // An append from a misspelt root would else read nothing, for ever and without a word.
    if (options_get(config, "root") && !g_file_test(c->root_path, G_FILE_TEST_IS_DIR)) {
        g_autofree char *shown = options_shown(options_get(config, "root"));
        job_warn(context->job, "the connector's root %s is no folder", shown);
    }
    *out = c;
    return NULL;
}

static void file_close(void *self) {
    g_free(((file_connection *)self)->root);
    g_free(((file_connection *)self)->root_path);
    g_free(self);
}

const connector_ops file_connector = {
    .type = "file",
    .check_config = file_check_config,
    .check_read = file_check_read,
    .warn_of_read = file_warn_of_read,
    .implies_checkpoint = file_implies_checkpoint,
    .open = file_open,
    .read = file_read_rows,
    .close = file_close,
    .target = &file_target,
};
