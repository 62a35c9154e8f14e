// A target's entry as a test: it runs every file of the folders that it is given.
#include <stdio.h>

#include "fuzz/fuzz.h"

static size_t replay_folder(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    size_t count = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
        g_autofree char *file = g_build_filename(path, name, NULL), *text = NULL;
        size_t size = 0;
        g_assert_true(g_file_get_contents(file, &text, &size, NULL));
        g_autofree char *exact = g_memdup2(text, size); // So that reading past the end shows.
        fuzz_one(size ? exact : "", size);
    }
    return count;
}

int main(int count, char **arguments) {
    size_t replayed = 0;
    for (int i = 1; i < count; i++)
        replayed += replay_folder(arguments[i]);
    printf("replayed %zu inputs\n", replayed);
    return replayed > 0 ? 0 : 1;
}
