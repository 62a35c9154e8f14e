// Local files: complete reads and writes, and the syncs that make them durable. The caller owns
// what `out` is given.
#pragma once

#include "base/error.h"

// A file descriptor that `g_auto(descriptor) fd = -1;` closes.
typedef int descriptor;
void descriptor_close(descriptor *fd); // Leaves -1.
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(descriptor, descriptor_close)

// In these two, `name` is what an error's message calls the file.
MUST_USE tarn_error *descriptor_write(int fd, const char *name, const void *bytes, size_t size);
MUST_USE tarn_error *descriptor_read_at(int fd, const char *name, void *bytes, size_t size,
                                        int64_t offset); // Exactly `size` bytes.

// Appends the file `source` to `fd`.
MUST_USE tarn_error *descriptor_write_file(int fd, const char *name, const char *source);

// `*out` is NULL if there is no such file. The bytes are followed by a NUL.
MUST_USE tarn_error *file_read(const char *path, GBytes **out);
// Creates a file that must not exist. Not durable until it is synced.
MUST_USE tarn_error *file_create(const char *path, int mode, const void *bytes, size_t size);
// The same with the bytes of another file.
MUST_USE tarn_error *file_copy(const char *source, const char *path);
// Makes a file's bytes, or a folder's names, durable.
MUST_USE tarn_error *file_sync(const char *path);
// Makes a folder and its parents, durably.
MUST_USE tarn_error *file_make_folder(const char *path);
// Removes a file, or a folder with all that it holds. Absence is no fault.
MUST_USE tarn_error *file_remove_tree(const char *path);
