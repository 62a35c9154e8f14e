#include "cli/terminal/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/whole_file.h"
#include "cli/terminal/terminal.h"

struct output_file {
    whole_file *whole; // NULL where there is nothing to put in place.
};

static tarn_error *redirect_to_device(const char *path) {
    g_auto(descriptor) fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? error_from_errno("cannot write to %s", path) : terminal_redirect(fd, path);
}

tarn_error *output_file_open(const char *path, output_file **out) {
    g_autoptr(output_file) f = g_new0(output_file, 1);
    struct stat found, standard;
    bool exists = stat(path, &found) == 0;
    // As /dev/stdout is: replacing it would undo the shell's own redirection.
    bool is_standard = g_str_equal(path, "-") ||
                       (exists && fstat(STDOUT_FILENO, &standard) == 0 &&
                        found.st_dev == standard.st_dev && found.st_ino == standard.st_ino);
    if (!is_standard && exists && !S_ISREG(found.st_mode)) {
        TRY(redirect_to_device(path));
    } else if (!is_standard) {
        TRY(whole_file_open(path, ".tarn-output-", &f->whole));
        TRY(terminal_redirect(whole_file_descriptor(f->whole), path));
    }
    *out = g_steal_pointer(&f);
    return NULL;
}

tarn_error *output_file_commit(output_file *f) {
    TRY(terminal_flush_checked());
    return f->whole ? whole_file_commit(f->whole) : NULL;
}

void output_file_free(output_file *f) {
    if (f)
        whole_file_free(f->whole);
    g_free(f);
}
