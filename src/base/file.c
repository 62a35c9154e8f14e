#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"

void descriptor_close(descriptor *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

tarn_error *descriptor_write(int fd, const char *name, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = write(fd, (const char *)bytes + done, size - done);
        if (n < 0 && errno != EINTR)
            return error_from_errno("cannot write %s", name);
        done += MAX(n, 0);
    }
    return NULL;
}

tarn_error *descriptor_read_at(int fd, const char *name, void *bytes, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t n = pread(fd, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (n == 0)
            return error_new(TARN_TRANSIENT, "%s became shorter while it was read", name);
        if (n < 0 && errno != EINTR)
            return error_from_errno("cannot read %s", name);
        done += MAX(n, 0);
    }
    return NULL;
}

tarn_error *file_read(const char *path, GBytes **out) {
    *out = NULL;
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return NULL;
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_from_errno("cannot read %s", path);
    g_autofree char *bytes = g_malloc(about.st_size + 1);
    TRY(descriptor_read_at(fd, path, bytes, about.st_size, 0));
    bytes[about.st_size] = '\0';
    *out = g_bytes_new_take(g_steal_pointer(&bytes), about.st_size);
    return NULL;
}

tarn_error *file_create(const char *path, int mode, const void *bytes, size_t size) {
    g_auto(descriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_from_errno("cannot create %s", path);
    return descriptor_write(fd, path, bytes, size);
}

tarn_error *file_sync(const char *path) {
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        return error_from_errno("cannot sync %s", path);
    return NULL;
}

tarn_error *file_make_folder(const char *path) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return NULL;
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_str_equal(parent, path))
        TRY(file_make_folder(parent));
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && g_file_test(path, G_FILE_TEST_IS_DIR)))
        return error_from_errno("cannot make the folder %s", path);
    return file_sync(parent);
}

static int remove_visited(const char *path, G_GNUC_UNUSED const struct stat *about,
                          G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk) {
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

tarn_error *file_remove_tree(const char *path) {
    enum {
        OPEN_FOLDERS = 16
    };
    if (nftw(path, remove_visited, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return error_from_errno("cannot remove %s", path);
    return NULL;
}

tarn_error *descriptor_write_file(int fd, const char *name, const char *source) {
    g_auto(descriptor) from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_from_errno("cannot read %s", source);
    for (ssize_t n; (n = sendfile(fd, from, NULL, 64 * MIB)) != 0;)
        if (n < 0 && errno != EINTR)
            return error_from_errno("cannot copy %s to %s", source, name);
    return NULL;
}

tarn_error *file_copy(const char *source, const char *path) {
    g_auto(descriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_from_errno("cannot create %s", path)
                  : descriptor_write_file(fd, path, source);
}
