// `tarn test`.
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "ops/runs/tests.h"

typedef struct {
    invocation *call;
    int64_t counts[TEST_STATUSES];
} tally;

static void print_outcome(void *context, const test_outcome *outcome) {
    tally *t = context;
    t->counts[outcome->status]++;
    if (t->call->json)
        terminal_json(json_copy(outcome->record));
    report_line(t->call, outcome->status == TEST_PASSED ? "ok" : test_status_names[outcome->status],
                outcome->subject, outcome->text);
}

static void print_tally(const tally *t) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (test_status status = 0; status < TEST_STATUSES; status++)
        if (t->counts[status])
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   words_count(t->counts[status]).text, test_status_names[status]);
    terminal_print("%s.\n", text->len ? text->str : "There is no test or check to run");
}

static void make_room(invocation *call, const GPtrArray *definitions) {
    for (guint i = 0; i < definitions->len; i++)
        report_make_room(call, ((const definition *)definitions->pdata[i])->id);
}

static void warn_of_unread_folder(const invocation *call) {
    const project_settings *s = project_settings_of(call->project);
    g_autofree char *path = g_build_filename(s->folder, "tests", NULL);
    if (project_definitions(call->project, DEFINITION_TEST)->len == 0 &&
        !g_strv_contains(s->folders, "tests") && g_file_test(path, G_FILE_TEST_IS_DIR))
        terminal_note(
            "warning: the folder tests is read only with folders: [tests] in " PROJECT_FILE);
}

static tarn_error *test(invocation *call) {
    g_auto(test_selection) selection = {0};
    TRY(ops_select_tests(call->ops, call->operands, &selection));
    warn_of_unread_folder(call);
    make_room(call, selection.tests);
    make_room(call, selection.datasets);
    tally t = {.call = call};
    TRY(ops_run_tests(call->ops, &selection, print_outcome, &t));
    if (!call->json)
        print_tally(&t);
    call->status = t.counts[TEST_FAILED] ? 1 : 0;
    return NULL;
}

const command command_test = {
    .name = "test",
    .operands = "[ID...]",
    .summary = "Run unit tests, and checks against the stored rows",
    .details = "An id is that of a test, a dataset, a step or a pipeline, or a glob. With none\n"
               "it runs all. It commits nothing. The exit status is 1 if any fails.",
    .flags = FLAGS(FLAG_VAR),
    .examples = NAMES("tarn test", "tarn test shop.orders", "tarn test 'shop.*' --json"),
    .run = test,
};
