#include "store/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

enum {
    FILE_MODE = 0666, // Less the umask.
    FOLDER_MODE = 0777,
    RANDOM_BYTES = 8,
};

static tarn_error *path_of(store *self, const char *key, char **path) {
    TRY(store_check_key(key));
    *path = g_canonicalize_filename(key, self->location);
    return NULL;
}

static tarn_error *local_get(store *self, const char *key, GBytes **out) {
    g_autofree char *path = NULL;
    TRY(path_of(self, key, &path));
    return file_read(path, out);
}

static store_object *object_new(const char *key, const struct stat *about) {
    store_object *object = g_new0(store_object, 1);
    bool is_folder = S_ISDIR(about->st_mode);
    object->key = g_strconcat(key, is_folder ? "/" : "", NULL);
    object->size = is_folder ? 0 : about->st_size;
    object->modified_us = about->st_mtim.tv_sec * SECOND_US + about->st_mtim.tv_nsec / 1000;
    return object;
}

static tarn_error *local_stat(store *self, const char *key, store_object **out) {
    *out = NULL;
    g_autofree char *path = NULL;
    TRY(path_of(self, key, &path));
    struct stat about;
    if (stat(path, &about) != 0)
        return errno == ENOENT ? NULL : error_from_errno("cannot read %s", path);
    if (!S_ISDIR(about.st_mode))
        *out = object_new(key, &about);
    return NULL;
}

// NULL at the end, and with errno set after a fault.
static const struct dirent *next_member(DIR *folder) {
    for (;;) {
        errno = 0;
        const struct dirent *member = readdir(folder);
        if (!member || !(g_str_equal(member->d_name, ".") || g_str_equal(member->d_name, "..")))
            return member;
    }
}

static tarn_error *collect(store *self, const char *folder, bool deep, GPtrArray *objects) {
    g_autofree char *path = NULL;
    TRY(path_of(self, folder, &path));
    g_autoptr(DIR) members = opendir(path);
    if (!members)
        return errno == ENOENT ? NULL : error_from_errno("cannot list %s", path);
    for (const struct dirent *member; (member = next_member(members));) {
        struct stat about;
        if (fstatat(dirfd(members), member->d_name, &about, 0) != 0) {
            if (errno == ENOENT)
                continue;
            return error_from_errno("cannot read %s/%s", path, member->d_name);
        }
        g_autofree char *key = g_build_path("/", folder, member->d_name, NULL);
        // Upkeep removes what a deep list shows, so it must not lead out through a link.
        if (!deep || !S_ISDIR(about.st_mode))
            g_ptr_array_add(objects, object_new(key, &about));
        else if (member->d_type != DT_LNK)
            TRY(collect(self, key, deep, objects));
    }
    return errno ? error_from_errno("cannot list %s", path) : NULL;
}

static tarn_error *local_list(store *self, const char *folder, bool deep, GPtrArray **out) {
    g_autoptr(GPtrArray) objects =
        g_ptr_array_new_with_free_func((GDestroyNotify)store_object_free);
    TRY(collect(self, folder, deep, objects));
    store_objects_sort(objects);
    *out = g_steal_pointer(&objects);
    return NULL;
}

static tarn_error *sync_parent(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    return file_sync(parent);
}

static bool holds_anything(const char *folder) {
    g_autoptr(DIR) members = opendir(folder);
    return members ? next_member(members) != NULL : errno == EACCES;
}

// Nothing is put in a folder before the folder's name is durable. So only an empty folder may need
// a sync: whoever made it may not have synced it yet, or may have died first.
static tarn_error *make_folder(const char *folder) {
    if (holds_anything(folder))
        return NULL;
    g_autofree char *parent = g_path_get_dirname(folder);
    if (!g_str_equal(parent, folder))
        TRY(make_folder(parent));
    if (mkdir(folder, FOLDER_MODE) != 0 && errno != EEXIST)
        return error_from_errno("cannot make the folder %s", folder);
    return file_sync(parent);
}

// A temporary file beside an object's path. Its temporary name is removed when it goes out of
// scope.
typedef struct {
    char *path;
    descriptor fd;
} draft;

static void draft_free(draft *d) {
    descriptor_close(&d->fd);
    unlink(d->path);
    g_free(d->path);
    g_free(d);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(draft, draft_free)

static tarn_error *draft_new(const char *target, draft **out) {
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    g_autofree char *random = text_random_hex(RANDOM_BYTES);
    TRY(make_folder(folder));
    g_autoptr(draft) d = g_new(draft, 1);
    d->path = g_strdup_printf("%s/.%s.%s.tmp", folder, name, random);
    d->fd = open(d->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (d->fd < 0)
        return error_from_errno("cannot write %s", target);
    *out = g_steal_pointer(&d);
    return NULL;
}

static tarn_error *draft_sync(const draft *d, const char *target) {
    return fsync(d->fd) == 0 ? NULL : error_from_errno("cannot sync %s", target);
}

static tarn_error *draft_of_bytes(const char *target, GBytes *bytes, draft **out) {
    TRY(draft_new(target, out));
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    TRY(descriptor_write((*out)->fd, target, data, size));
    return draft_sync(*out, target);
}

static tarn_error *draft_link(const draft *d, const char *target, bool *created) {
    *created = link(d->path, target) == 0;
    if (*created || errno == EEXIST)
        return NULL;
    bool lacks_links = errno == EPERM || errno == EOPNOTSUPP;
    tarn_error *e = error_from_errno("cannot create %s", target);
    return lacks_links ? error_hint(e, "keep the lake on a file system that has hard links") : e;
}

static tarn_error *link_bytes(const char *target, GBytes *bytes, bool *created) {
    g_autoptr(draft) d = NULL;
    TRY(draft_of_bytes(target, bytes, &d));
    return draft_link(d, target, created);
}

static tarn_error *local_put_if_absent(store *self, const char *key, GBytes *bytes, bool *created) {
    *created = false;
    g_autofree char *path = NULL;
    TRY(path_of(self, key, &path));
    TRY(link_bytes(path, bytes, created));
    // A writer that lost the race syncs too: it will build on the winner's object, and the winner
    // may have died before its own sync.
    return sync_parent(path);
}

static tarn_error *local_replace(store *self, const char *key, GBytes *bytes) {
    g_autofree char *path = NULL;
    TRY(path_of(self, key, &path));
    g_autoptr(draft) d = NULL;
    TRY(draft_of_bytes(path, bytes, &d));
    if (rename(d->path, path) != 0)
        return error_from_errno("cannot replace %s", path);
    return sync_parent(path);
}

static tarn_error *link_copy(const char *source, const char *target) {
    g_autoptr(draft) d = NULL;
    TRY(draft_new(target, &d));
    TRY(descriptor_write_file(d->fd, target, source));
    TRY(draft_sync(d, target));
    bool created = false;
    return draft_link(d, target, &created);
}

// A file made in place shows what the umask, or the folder's own group, gives to new files there.
static tarn_error *describe_new_file(const char *target, struct stat *out) {
    g_autoptr(draft) d = NULL;
    TRY(draft_new(target, &d));
    return fstat(d->fd, out) == 0 ? NULL : error_from_errno("cannot write %s", target);
}

static tarn_error *place_file(const char *source, const char *target, const struct stat *model) {
    if (access(target, F_OK) == 0)
        return NULL;
    g_auto(descriptor) fd = open(source, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_from_errno("cannot read %s", source);
    if (about.st_dev != model->st_dev || about.st_gid != model->st_gid)
        return link_copy(source, target);
    // Upkeep judges a file's age from when it was put, however long ago it was staged.
    if (fchmod(fd, model->st_mode & FILE_MODE) != 0 || futimens(fd, NULL) != 0 || fsync(fd) != 0)
        return error_from_errno("cannot sync %s", source);
    if (link(source, target) == 0 || errno == EEXIST)
        return NULL;
    // Two mounts of one file system share a device number, but no link.
    return errno == EXDEV ? link_copy(source, target)
                          : error_from_errno("cannot create %s", target);
}

// Lets the disk take all files at once, so that their syncs wait less. The syncs report faults.
static void start_writing(const store_upload *files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        g_auto(descriptor) fd = open(files[i].path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
}

static tarn_error *local_upload(store *self, const store_upload *files, size_t count) {
    start_writing(files, count);
    g_autoptr(GHashTable) models = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *target = NULL;
        TRY(path_of(self, files[i].key, &target));
        g_autofree char *folder = g_path_get_dirname(target);
        struct stat *model = g_hash_table_lookup(models, folder);
        if (!model) {
            model = g_new0(struct stat, 1);
            g_hash_table_insert(models, g_steal_pointer(&folder), model);
            TRY(describe_new_file(target, model));
        }
        TRY(place_file(files[i].path, target, model));
    }
    g_autoptr(GList) folders = g_hash_table_get_keys(models);
    for (const GList *folder = folders; folder; folder = folder->next)
        TRY(file_sync(folder->data));
    return NULL;
}

static tarn_error *local_copy(store *self, const char *const *keys, const char *const *targets,
                              size_t count) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *source = NULL;
        g_autofree char *target = NULL;
        TRY(path_of(self, keys[i], &source));
        TRY(path_of(self, targets[i], &target));
        g_autofree char *folder = g_path_get_dirname(target);
        TRY(make_folder(folder));
        if (link(source, target) != 0) // As for another user's file.
            TRY(link_copy(source, target));
        TRY(file_sync(folder));
    }
    return NULL;
}

// It is renamed first, so that a removal which is cut short leaves no part of it in its place.
static tarn_error *remove_folder(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *aside = g_build_filename(parent, ".removed.tmp", NULL);
    TRY(file_remove_tree(aside));
    if (rename(path, aside) != 0)
        return errno == ENOENT ? NULL : error_from_errno("cannot remove %s", path);
    TRY(file_sync(parent));
    return file_remove_tree(aside);
}

static tarn_error *local_remove(store *self, const char *key) {
    g_autofree char *path = NULL;
    TRY(path_of(self, key, &path));
    if (g_str_has_suffix(key, "/"))
        TRY(remove_folder(path));
    else if (unlink(path) != 0 && errno != ENOENT)
        return error_from_errno("cannot remove %s", path);
    // Also if it was absent: whoever removed it may have died before the sync.
    g_autofree char *parent = g_path_get_dirname(path);
    return g_file_test(parent, G_FILE_TEST_IS_DIR) ? file_sync(parent) : NULL;
}

static void local_close(store *self) {
    g_free(self->location);
    g_free(self);
}

static const store_ops local_ops = {
    .get = local_get,
    .stat = local_stat,
    .list = local_list,
    .fetch = path_of,
    .put_if_absent = local_put_if_absent,
    .replace = local_replace,
    .upload = local_upload,
    .copy = local_copy,
    .remove = local_remove,
    .close = local_close,
};

store *local_store_new(const char *folder) {
    store *self = g_new(store, 1);
    *self = (store){.ops = &local_ops, .location = g_canonicalize_filename(folder, NULL)};
    return self;
}
