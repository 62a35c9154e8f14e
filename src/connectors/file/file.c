#include "connectors/file/file.h"

#include <unistd.h>

#include "base/text.h"
#include "connectors/file/file_read.h"
#include "connectors/file/file_target.h"
#include "connectors/file/place/glob.h"
#include "connectors/file/place/local.h"

typedef struct {
    connector_context context;
    const options *config;
    file_place *place;
} file_connection;

tarn_error *file_connector_read_one(job *j, engine *e, const char *path, batch_sink *sink) {
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(NULL, sink->schema, sink->mode, &faults);
    TRY(faults);
    if (access(path, F_OK) != 0)
        return error_from_errno("cannot read %s", path);
    g_autoptr(file_place) here = local_place_new(j, ".", ".");
    g_auto(place_entry) entry = {0};
    TRY(here->ops->look(here, path, &entry));
    g_autoptr(GPtrArray) files = found_files_new();
    found_files_add(files, here, path, &entry);
    return found_files_read(&(file_reading){here, e, plan, sink, NULL}, files);
}

// An append from a misspelt root would else read nothing, for ever and without a word.
static tarn_error *check_root(const file_connection *c) {
    const options *root = options_get(c->config, "root");
    bool is_there = true;
    if (root)
        TRY(c->place->ops->has_root(c->place, &is_there));
    if (!is_there) {
        g_autofree char *shown = options_shown(root);
        job_warn(c->context.job, "the connector's root %s is no folder", shown);
    }
    return NULL;
}

static tarn_error *file_reach(void *self) {
    const file_connection *c = self;
    return c->place->ops == &local_place ? NULL : check_root(c);
}

// No match is an ordinary empty read, unless the pattern could hardly ever have one.
static tarn_error *check_could_match(file_connection *c, const char *pattern) {
    g_autofree char *shown = place_shown_name(c->place, pattern), *name = g_strdup(pattern);
    if (g_str_has_suffix(name, "/") && name[1])
        *strrchr(name, '/') = '\0';
    g_auto(place_entry) entry = {.kind =
                                     *name && !g_str_equal(name, ".") ? ENTRY_NONE : ENTRY_FOLDER};
    if (entry.kind == ENTRY_NONE && !strpbrk(name, "*?"))
        TRY(c->place->ops->look(c->place, name, &entry));
    if (entry.kind == ENTRY_FOLDER)
        return error_hint(error_new(TARN_FAILED, "the path %s is a folder", shown),
                          "end the sync's path with a pattern for its files, such as /*.csv");
    if (strpbrk(pattern, "{\\") || strstr(pattern, "$("))
        job_warn(c->context.job,
                 "no file matches %s; a pattern parts folders with /, and has no "
                 "wildcards but *, **, ? and [a-z]",
                 shown);
    return NULL;
}

static tarn_error *find_files(file_connection *c, const char *pattern, bool needs_match,
                              GHashTable *matched, GPtrArray *files) {
    g_autoptr(GPtrArray) matches = NULL;
    TRY(place_glob(c->place, pattern, &matches));
    if (matches->len == 0)
        TRY(check_could_match(c, pattern));
    if (matches->len == 0 && needs_match) {
        g_autofree char *shown = place_shown_name(c->place, pattern);
        return error_hint(error_new(TARN_FAILED, "no file matches %s", shown),
                          "check the sync's path and the connector's root; to empty the dataset, "
                          "give it a file with no rows");
    }
    for (guint i = 0; i < matches->len; i++) {
        const place_file *match = matches->pdata[i];
        if (g_hash_table_add(matched, g_strdup(match->name)))
            found_files_add(files, c->place, match->name, &match->entry);
    }
    return NULL;
}

static tarn_error *file_read_rows(void *self, const read_request *request, batch_sink *sink) {
    file_connection *c = self;
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(request->read, sink->schema, sink->mode, &faults);
    g_auto(GStrv) patterns = options_texts(request->read, "path", &faults);
    TRY(faults);
    g_autoptr(GPtrArray) files = found_files_new();
    g_autoptr(GHashTable) matched = text_set_new();
    for (char **pattern = patterns; pattern && *pattern; pattern++)
        TRY(find_files(c, *pattern, sink->mode == MODE_SNAPSHOT || request->full, matched, files));
    if (files->len == 0)
        TRY(file_reach(c));
    g_autofree const char **names = g_new0(const char *, files->len + 1);
    for (guint i = 0; i < files->len; i++)
        names[i] = ((const found_file *)files->pdata[i])->shown;
    read_plan_warn_unused(plan, request->read, names, c->context.job);
    file_reading how = {c->place, c->context.engine, plan, sink, NULL};
    if (sink->mode == MODE_SNAPSHOT)
        return found_files_read(&how, files);
    how.checkpoint = request->checkpoint;
    g_autoptr(file_stamps) stamps =
        c->place->ops == &local_place ? file_stamps_open(&c->context, request->sync_id) : NULL;
    return found_files_read_once(&how, stamps, files);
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
        place_check_path(is_list ? path->items[i] : path, faults);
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

static void file_close(void *self) {
    place_close(((file_connection *)self)->place);
    g_free(self);
}

// A server is asked for its root only when that may explain something.
static tarn_error *file_open(const connector_context *context, const options *config, void **out) {
    g_autoptr(file_place) p = NULL;
    TRY(place_open(context, config, &p));
    file_connection c = {*context, config, p};
    if (p->ops == &local_place)
        TRY(check_root(&c));
    *out = g_memdup2(&c, sizeof c);
    p = NULL;
    return NULL;
}

const connector_ops file_connector = {
    .type = "file",
    .check_config = place_check_config,
    .check_read = file_check_read,
    .warn_of_read = file_warn_of_read,
    .implies_checkpoint = file_implies_checkpoint,
    .open = file_open,
    .reach = file_reach,
    .read = file_read_rows,
    .close = file_close,
    .target = &file_target,
};
