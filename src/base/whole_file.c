#include "base/whole_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

struct whole_file {
    char *shown, *target, *folder;
    char *temporary; // NULL once it is committed.
    descriptor fd;
};

tarn_error *whole_file_open(const char *path, const char *prefix, whole_file **out) {
    struct stat replaced;
    bool exists = stat(path, &replaced) == 0;
    g_autoptr(whole_file) f = g_new(whole_file, 1);
    *f = (whole_file){g_strdup(path), realpath(path, NULL) ?: g_strdup(path), .fd = -1};
    f->folder = g_path_get_dirname(f->target);
    g_autofree char *temporary = g_strconcat(f->folder, "/", prefix, "XXXXXX", NULL);
    f->fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC,
                           exists ? (int)(replaced.st_mode & 0777) : 0666);
    if (f->fd < 0)
        return error_from_errno("cannot write to %s", path);
    f->temporary = g_steal_pointer(&temporary);
    *out = g_steal_pointer(&f);
    return NULL;
}

int whole_file_descriptor(const whole_file *f) {
    return f->fd;
}

tarn_error *whole_file_commit(whole_file *f) {
    if (fsync(f->fd) != 0 || rename(f->temporary, f->target) != 0)
        return error_from_errno("cannot write to %s", f->shown);
    g_clear_pointer(&f->temporary, g_free);
    // A drop box may be written to, but not opened.
    return access(f->folder, R_OK) == 0 ? file_sync(f->folder) : NULL;
}

void whole_file_remove_others(const whole_file *f, const char *prefix) {
    g_autoptr(GDir) folder = g_dir_open(f->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_strconcat(f->folder, "/", name, NULL);
        if (g_str_has_prefix(name, prefix) && g_strcmp0(path, f->temporary) != 0)
            unlink(path);
    }
}

void whole_file_free(whole_file *f) {
    if (!f)
        return;
    descriptor_close(&f->fd);
    if (f->temporary)
        unlink(f->temporary);
    g_free(f->temporary);
    g_free(f->folder);
    g_free(f->target);
    g_free(f->shown);
    g_free(f);
}
