#include "base/job/scratch.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"

struct scratch {
    char *path;
    descriptor lock;
};

// -1 if the folder is gone or has a living owner.
static descriptor lock_folder(const char *path) {
    descriptor fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
        descriptor_close(&fd);
    return fd;
}

void scratch_remove_abandoned(const char *root) {
    g_autoptr(GDir) folder = g_dir_open(root, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(name, SCRATCH_PREFIX))
            continue;
        g_autofree char *path = g_build_filename(root, name, NULL);
        g_auto(descriptor) lock = lock_folder(path);
        if (lock >= 0)
            error_free(file_remove_tree(path));
    }
}

tarn_error *scratch_new(const char *root, scratch **out) {
    TRY(file_make_folder(root));
    scratch_remove_abandoned(root);
    // Until it is locked, another process may take a new folder for an abandoned one.
    enum {
        ATTEMPTS = 10
    };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_autofree char *path = g_build_filename(root, SCRATCH_PREFIX "XXXXXX", NULL);
        if (!g_mkdtemp(path))
            return error_from_errno("cannot make a scratch folder in %s", root);
        descriptor lock = lock_folder(path);
        if (lock >= 0 && g_file_test(path, G_FILE_TEST_IS_DIR)) {
            *out = g_new(scratch, 1);
            **out = (scratch){.path = g_steal_pointer(&path), .lock = lock};
            return NULL;
        }
        descriptor_close(&lock);
    }
    return error_new(TARN_TRANSIENT, "cannot lock a scratch folder in %s", root);
}

const char *scratch_path(const scratch *s) {
    return s->path;
}

void scratch_free(scratch *s) {
    if (!s)
        return;
    error_free(file_remove_tree(s->path));
    descriptor_close(&s->lock);
    g_free(s->path);
    g_free(s);
}
