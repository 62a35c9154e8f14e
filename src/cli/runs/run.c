// `tarn run`.
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"
#include "cli/terminal/terminal.h"
#include "ops/runs/run_many.h"

static void make_room(void *call, const definition *target) {
    report_make_room(call, target->id);
    if (target->kind != DEFINITION_PIPELINE)
        return;
    const pipeline_def *pipeline = (const pipeline_def *)target;
    for (size_t i = 0; i < pipeline->step_count; i++)
        report_make_room(call, pipeline->steps[i]->def.id);
}

static void print_record(void *call, const run_record *record) {
    report_run(call, record);
}

static void print_skipped(void *context, const definition *target, const char *reason) {
    const invocation *call = context;
    report_line(call, "skipped", target->id, reason);
    if (call->json)
        terminal_note("warning: %s: skipped: %s", target->id, reason);
}

static void print_paused(void *call, const definition *target) {
    report_line(call, "skipped", target->id, "it is paused");
}

static void print_fault(void *call, tarn_error *fault) {
    invocation_fail(call, fault);
}

static tarn_error *run(invocation *call) {
    run_selection selection = {.ids = call->operands,
                               .upstream = flag_given(call, "--upstream"),
                               .downstream = flag_given(call, "--downstream")};
    TRY(run_options_from_flags(call, &selection.options));
    return ops_run_many(
        call->ops, &selection,
        &(run_observer){call, make_room, print_record, print_skipped, print_paused, print_fault});
}

const command command_run = {
    .name = "run",
    .operands = "[ID...]",
    .summary = "Run syncs, sources, pipelines, steps or projections",
    .details = "With no id, runs every sync, source, pipeline, history and projection once,\n"
               "each after what it reads.\n"
               "An id may be a glob over steps. ID+ adds the steps that read it, and +ID those\n"
               "that it reads.\n"
               "After a failure it goes on with whatever does not depend on it; after a step\n"
               "that was named by itself, only with syncs and sources.\n"
               "A dry run still runs programs and taps, and sends requests.\n"
               "A definition that is already running elsewhere is waited for.\n"
               "Ctrl-C stops the run in hand, which then commits nothing.\n"
               "Under --follow it commits what the source's log has, and exits with status 0.",
    .flags = FLAGS({"--upstream", NULL, "First run whatever writes what they read"},
                   {"--downstream", NULL, "Then run whatever their events start"},
                   {"--force", NULL, "Run also the models that are up to date"},
                   {"--full", NULL, "Set checkpoints aside and read from the beginning"},
                   {"--allow-shrink", NULL, "Let --full remove rows of an append sync"},
                   {"--from", "VALUE", "Backfill a sync: read its cursor again from this value"},
                   {"--to", "VALUE", "And up to this one, which is left out"},
                   {"--table", "T", "Read only this table of a source"},
                   {"--follow", NULL, "Stream a source's changes until stopped"}, FLAG_VAR,
                   FLAG_PROGRAMS, FLAG_DRY_RUN, FLAG_EXPECT_VERSION),
    .examples = NAMES("tarn run", "tarn run sync-orders reporting", "tarn run sync-orders --full",
                      "tarn run 'sales-*' sync-orders+", "tarn run reporting --branch idea",
                      "tarn run shop --follow"),
    .writes = true,
    .run = run,
};
