#include "connectors/file/place/local.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/whole_file.h"

#define COARSEST_TIMES_US (2 * SECOND_US) // FAT's.

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    file_place base;
    char *root;
} local_folder;

static char *path_below(const char *folder, const char *name) {
    return g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

file_place *local_place_new(job *j, const char *folder, const char *root) {
    local_folder *f = g_new(local_folder, 1);
    *f = (local_folder){{&local_place, j, g_strdup(root)}, path_below(folder, root)};
    return &f->base;
}

char *local_place_path(const file_place *p, const char *name) {
    return path_below(((const local_folder *)p)->root, name);
}

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "root"), faults);
    options_text(config, "root", NULL, faults);
}

static tarn_error *open_folder(const connector_context *context, const options *config,
                               file_place **out) {
    tarn_error *faults = NULL;
    const char *root = options_text(config, "root", ".", &faults);
    TRY(faults);
    *out = local_place_new(context->job, context->project_folder, *root ? root : ".");
    return NULL;
}

static tarn_error *unless_absent(const char *path) {
    return errno == ENOENT || errno == ENOTDIR ? NULL : error_from_errno("cannot read %s", path);
}

static tarn_error *list(file_place *self, const char *name, GPtrArray *names) {
    g_autofree char *path = local_place_path(self, name);
    g_autoptr(DIR) folder = opendir(path);
    if (!folder)
        return unless_absent(path);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? error_from_errno("cannot read %s", path) : NULL;
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
}

static tarn_error *look(file_place *self, const char *name, place_entry *out) {
    g_autofree char *path = local_place_path(self, name);
    int64_t now_us = clock_now_us();
    struct stat found;
    if (stat(path, &found) != 0)
        return unless_absent(path);
    out->kind = S_ISREG(found.st_mode)   ? ENTRY_FILE
                : S_ISDIR(found.st_mode) ? ENTRY_FOLDER
                                         : ENTRY_NONE;
    out->size = found.st_size;
    out->stamp = g_strdup_printf("%ju %ju %jd %jd.%ld %jd.%ld", (uintmax_t)found.st_dev,
                                 (uintmax_t)found.st_ino, (intmax_t)found.st_size,
                                 (intmax_t)found.st_mtim.tv_sec, found.st_mtim.tv_nsec,
                                 (intmax_t)found.st_ctim.tv_sec, found.st_ctim.tv_nsec);
    out->is_settled =
        place_has_settled(found.st_ctim.tv_sec * SECOND_US, now_us, COARSEST_TIMES_US);
    return NULL;
}

static bool is_link(file_place *self, const char *name) {
    g_autofree char *path = local_place_path(self, name);
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

static tarn_error *stamp_written(file_place *self, const char *name, char **out) {
    g_autofree char *path = local_place_path(self, name);
    struct stat found = {0};
    stat(path, &found);
    *out = g_strdup_printf("%jd %jd.%ld", (intmax_t)found.st_size, (intmax_t)found.st_mtim.tv_sec,
                           found.st_mtim.tv_nsec);
    return NULL;
}

static tarn_error *put(file_place *self, const char *name, const char *source) {
    g_autofree char *path = local_place_path(self, name);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_hint(error_new(TARN_FAILED, "%s is not a regular file", path),
                          "give the export another path");
    g_autofree char *folder = g_path_get_dirname(path), *prefix = place_hidden_name(path);
    TRY(file_make_folder(folder));
    g_autoptr(whole_file) f = NULL;
    TRY(whole_file_open(path, prefix, &f));
    whole_file_remove_others(f, prefix);
    TRY(descriptor_write_file(whole_file_descriptor(f), path, source));
    return whole_file_commit(f);
}

static void close_folder(file_place *self) {
    g_free(((local_folder *)self)->root);
    g_free(self);
}

static tarn_error *has_root(file_place *self, bool *out) {
    *out = g_file_test(((local_folder *)self)->root, G_FILE_TEST_IS_DIR);
    return NULL;
}

const place_ops local_place = {
    .check_config = check_config,
    .open = open_folder,
    .has_root = has_root,
    .list = list,
    .look = look,
    .is_link = is_link,
    .stamp_written = stamp_written,
    .put = put,
    .close = close_folder,
};
