#include "support/unit.h"

#include <string.h>

#include "base/file.h"

void expect_ok_at(tarn_error *error, const char *file, int line) {
    if (!error)
        return;
    print_error("unexpected error: %s\n", error_describe(error));
    _fail(file, line);
}

void expect_error_at(tarn_error *error, tarn_error_kind kind, const char *words, const char *file,
                     int line) {
    g_autofree char *text = error ? error_describe(error) : g_strdup("no error");
    if (!error || error->kind != kind || !strstr(text, words)) {
        print_error("expected an error of kind %d with \"%s\", got kind %d: %s\n", kind, words,
                    error ? (int)error->kind : -1, text);
        _fail(file, line);
    }
    error_free(error);
}

int sandbox_setup(void **state) {
    sandbox *s = g_new0(sandbox, 1);
    s->folder = g_dir_make_tmp("tarn-test-XXXXXX", NULL);
    g_autofree char *scratch = g_build_filename(s->folder, "tmp", NULL);
    s->job = job_new(&(job_settings){.threads = 2, .scratch_root = scratch});
    s->engine = engine_new(s->job);
    *state = s;
    return s->folder ? 0 : -1;
}

int sandbox_teardown(void **state) {
    sandbox *s = *state;
    engine_free(s->engine);
    job_free(s->job);
    assert_ok(file_remove_tree(s->folder));
    g_free(s->folder);
    g_free(s);
    return 0;
}
