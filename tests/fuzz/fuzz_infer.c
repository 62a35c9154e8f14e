// Seeds: e2e/test_add.py e2e/test_add_headers.py e2e/test_untidy.py
#include "codec/infer/infer.h"
#include "fuzz/fuzz.h"

static void infer(const char *name, const char *text, size_t size) {
    g_autofree char *path = fuzz_write(name, text, size);
    g_autoptr(schema) no_columns = schema_new();
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan = read_plan_new(NULL, no_columns, MODE_SNAPSHOT, &faults);
    g_autoptr(GPtrArray) tables = table_profiles_new();
    inference in = {.job = fuzz_sandbox()->job, .plan = plan};
    // Twice, so that profiles are merged.
    for (int i = 0; i < 2; i++)
        fuzz_passes(infer_file(&in, &(input_file){path, name, NULL}, tables));
    for (guint i = 0; i < tables->len; i++) {
        g_autoptr(json) read = json_new_object(), doubts = json_new_object();
        g_autoptr(schema) s =
            table_profile_to_schema(tables->pdata[i], &plan->syntax, read, doubts);
        g_assert_true(fuzz_passes(schema_validate(s)));
    }
}

void fuzz_one(const char *text, size_t size) {
    infer("t.csv", text, size);
    infer(size % 2 ? "t.json" : "t.jsonl", text, size);
}
