#include "fuzz/fuzz.h"

#include <stdlib.h>

#include "base/file.h"
#include "codec/decode/decode.h"
#include "support/collector.h"

static void *box;

static void close_sandbox(void) {
    sandbox_teardown(&box);
}

const sandbox *fuzz_sandbox(void) {
    if (!box && (sandbox_setup(&box) != 0 || atexit(close_sandbox) != 0))
        abort();
    return box;
}

bool fuzz_passes(tarn_error *error) {
    bool passes = error == NULL;
    error_free(error);
    return passes;
}

char *fuzz_write(const char *name, const char *text, size_t size) {
    char *path = g_build_filename(fuzz_sandbox()->folder, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_true(g_mkdir_with_parents(folder, 0700) == 0 && fuzz_passes(file_remove_tree(path)) &&
                  fuzz_passes(file_create(path, 0600, text, size)));
    return path;
}

// The rows, or NULL if the file is refused as a whole.
static char *decode(file_input input, const char *columns, const options *read) {
    g_autoptr(collector) c = collector_new(columns, MODE_MERGE);
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(read, c->sink.schema, MODE_MERGE, &faults);
    g_assert_null(faults);
    input.plan = plan;
    return fuzz_passes(decode_files(&input, &c->sink)) ? collector_describe(c) : NULL;
}

void fuzz_decode(const char *name, const char *text, size_t size, const char *columns,
                 const char *read_json) {
    g_autoptr(json) parsed = NULL;
    g_assert_true(fuzz_passes(json_parse(read_json, strlen(read_json), &parsed)));
    g_autoptr(arena) memory = arena_new();
    const options *read = options_from_json(parsed, memory);
    g_autofree char *path = fuzz_write(name, text, size);
    // One thread, so that a finding repeats.
    g_autoptr(job) j =
        job_new(&(job_settings){.threads = 1, .scratch_root = fuzz_sandbox()->folder});
    file_input input = {.job = j, .files = &(input_file){path, name, NULL}, .file_count = 1};
    input.buffer_bytes = size + 1;
    g_autofree char *whole = decode(input, columns, read);
    input.piece_bytes = size / 3 + 1;
    input.buffer_bytes = size / 16 + size % 7 + 1;
    g_autofree char *cut = decode(input, columns, read);
    g_assert_cmpstr(whole, ==, cut);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one((const char *)data, size);
    return 0;
}
