#include "store/s3/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/job/scratch.h"
#include "base/limits.h"

#define COPY_SUFFIX ".tarn-copy"

enum {
    USUAL_LIMIT_MIB = 10 * 1024,
    EVICTIONS_PER_FILLING = 16, // An eviction scans the whole cache, so there are few.
};

struct cache {
    char *folder;
    int64_t limit_bytes;
    GMutex lock;        // Guards all below.
    scratch *held;      // NULL until it is needed.
    int64_t room_bytes; // How much may be added before the next eviction.
};

tarn_error *cache_open(cache **out) {
    const char *folder = g_getenv("TARN_CACHE_DIR"), *limit = g_getenv("TARN_CACHE_MIB");
    uint64_t limit_mib = USUAL_LIMIT_MIB;
    if (limit && *limit && !g_ascii_string_to_unsigned(limit, 10, 0, G_MAXINT, &limit_mib, NULL))
        return error_hint(error_new(TARN_INVALID, "TARN_CACHE_MIB is not a whole number"),
                          "give the cache's size in MiB, such as %d", USUAL_LIMIT_MIB);
    cache *c = g_new0(cache, 1);
    c->folder = folder && *folder
                    ? g_canonicalize_filename(folder, NULL)
                    : g_build_filename(g_get_user_cache_dir(), "tarn", "objects", NULL);
    c->limit_bytes = (int64_t)(limit_mib * MIB);
    g_mutex_init(&c->lock);
    *out = c;
    return NULL;
}

typedef struct {
    char *path;
    int64_t size, used_us;
} idle_copy;

static void idle_copy_clear(void *copy) {
    g_free(((idle_copy *)copy)->path);
}

static int compare_uses(const void *a, const void *b) {
    int64_t first = ((const idle_copy *)a)->used_us, second = ((const idle_copy *)b)->used_us;
    return (first > second) - (first < second);
}

// Removes idle copies until the total is no more than `target_bytes`.
static void evict(const cache *c, int64_t target_bytes) {
    scratch_remove_abandoned(c->folder); // Else the copies of a killed process count as in use.
    g_autoptr(GArray) idle = g_array_new(FALSE, FALSE, sizeof(idle_copy));
    g_array_set_clear_func(idle, idle_copy_clear);
    int64_t total_bytes = 0;
    g_autoptr(GDir) folder = g_dir_open(c->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(c->folder, name, NULL);
        struct stat about;
        if (!g_str_has_suffix(name, COPY_SUFFIX) || stat(path, &about) != 0)
            continue;
        total_bytes += about.st_size;
        int64_t used_us = about.st_mtim.tv_sec * SECOND_US + about.st_mtim.tv_nsec / 1000;
        if (about.st_nlink == 1)
            g_array_append_vals(idle, &(idle_copy){g_steal_pointer(&path), about.st_size, used_us},
                                1);
    }
    g_array_sort(idle, compare_uses);
    for (guint i = 0; i < idle->len && total_bytes > target_bytes; i++) {
        unlink(g_array_index(idle, idle_copy, i).path);
        total_bytes -= g_array_index(idle, idle_copy, i).size;
    }
}

void cache_close(cache *c) {
    if (!c)
        return;
    scratch_free(c->held);
    if (c->held)
        evict(c, c->limit_bytes);
    g_mutex_clear(&c->lock);
    g_free(c->folder);
    g_free(c);
}

tarn_error *cache_empty(const char *folder_path) {
    scratch_remove_abandoned(folder_path);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(folder_path, name, NULL);
        if (g_str_has_suffix(name, COPY_SUFFIX) && unlink(path) != 0 && errno != ENOENT)
            return error_from_errno("cannot remove %s", path);
    }
    return NULL;
}

const char *cache_folder(const cache *c) {
    return c->folder;
}

static tarn_error *prepare(cache *c) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&c->lock);
    tarn_error *e = c->held ? NULL : scratch_new(c->folder, &c->held);
    return e ? error_hint(e, "set TARN_CACHE_DIR to a folder that can be written") : NULL;
}

// An eviction frees a share of the limit, and the next is due once that share is filled. If copies
// in use leave less room than that, nothing is left to evict in the meantime.
static void count_added(cache *c, int64_t size) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&c->lock);
    c->room_bytes -= size;
    if (c->room_bytes >= 0)
        return;
    c->room_bytes = c->limit_bytes / EVICTIONS_PER_FILLING;
    evict(c, c->limit_bytes - c->room_bytes);
}

// The download is synced before it is shared, so that a power cut leaves no damaged copy to be
// trusted.
static tarn_error *name_copy(int fd, const char *draft, const char *held, const char *shared) {
    if (fdatasync(fd) != 0 || (link(draft, held) != 0 && errno != EEXIST) ||
        (link(held, shared) != 0 && errno != EEXIST))
        return error_from_errno("cannot store %s", shared);
    return NULL;
}

static tarn_error *add_copy(cache *c, const char *held, const char *shared, cache_filler fill,
                            void *context) {
    g_autofree char *draft = g_strconcat(held, ".XXXXXX", NULL);
    g_auto(descriptor) fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno("cannot write in %s", c->folder);
    tarn_error *e = fill(context, fd);
    e = e ? e : name_copy(fd, draft, held, shared);
    unlink(draft);
    if (!e)
        count_added(c, lseek(fd, 0, SEEK_END));
    return e;
}

tarn_error *cache_get(cache *c, const char *identity, cache_filler fill, void *context,
                      char **path) {
    TRY(prepare(c));
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    g_autofree char *shared = g_strconcat(c->folder, "/", name, COPY_SUFFIX, NULL);
    g_autofree char *held = g_build_filename(scratch_path(c->held), name, NULL);
    if (access(held, F_OK) != 0) {
        if (link(shared, held) == 0)
            utimensat(AT_FDCWD, held, NULL, 0);
        else
            TRY(add_copy(c, held, shared, fill, context));
    }
    *path = g_steal_pointer(&held);
    return NULL;
}
