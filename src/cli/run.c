#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/report.h"

static tarn_error *choose_targets(const invocation *call, GPtrArray **out) {
    if (call->operands->len == 0) {
        *out = project_run_order(call->project);
        return NULL;
    }
    *out = g_ptr_array_new();
    tarn_error *faults = NULL;
    for (guint i = 0; i < call->operands->len; i++) {
        const definition *target = NULL;
        error_add(&faults, project_find_runnable(call->project, operand(call, i), &target));
        g_ptr_array_add(*out, (void *)target);
    }
    return faults;
}

static void make_room(invocation *call, const definition *target) {
    report_make_room(call, target->id);
    if (target->kind != DEFINITION_PIPELINE)
        return;
    const pipeline_def *pipeline = (const pipeline_def *)target;
    for (size_t i = 0; i < pipeline->step_count; i++)
        report_make_room(call, pipeline->steps[i]->def.id);
}

// The failure that keeps `target` from running, or NULL. Steps named one by one stand for a
// pipeline, so the first that fails ends them.
static const definition *find_obstacle(const invocation *call, const definition *target,
                                       const GPtrArray *failed) {
    g_autoptr(GPtrArray) upstream = project_upstream(call->project, target);
    for (guint i = 0; i < failed->len; i++) {
        const definition *d = failed->pdata[i];
        if (g_ptr_array_find(upstream, d, NULL) ||
            (d->kind == DEFINITION_STEP && target->kind != DEFINITION_SYNC))
            return d;
    }
    return NULL;
}

static void report_skipped(const invocation *call, const definition *target,
                           const definition *obstacle) {
    g_autofree char *reason = g_strdup_printf("it depends on %s, which failed", obstacle->id);
    report_line(call, "skipped", target->id, reason);
    if (call->json)
        console_note("warning: %s: skipped: %s", target->id, reason);
}

static bool run_succeeds(invocation *call, const definition *target, const run_options *chosen) {
    g_autoptr(run_record) record = NULL;
    invocation_fail(call, run_definition(call->workspace, target->id, chosen, &record));
    if (record)
        report_run(call, record);
    return record && record->status == RUN_SUCCEEDED;
}

static tarn_error *run(invocation *call) {
    run_options chosen;
    TRY(run_options_from_flags(call, &chosen));
    if (chosen.expects_version && call->operands->len != 1)
        return error_new(TARN_INVALID, "--expect-version needs the id of one sync or step");
    g_autoptr(GPtrArray) targets = NULL;
    TRY(choose_targets(call, &targets));
    if (targets->len == 0)
        console_note("warning: nothing to run: the project has no sync and no pipeline");
    for (guint i = 0; i < targets->len; i++)
        make_room(call, targets->pdata[i]);

    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    for (guint i = 0; i < targets->len; i++) {
        TRY(interrupt_check());
        const definition *target = targets->pdata[i];
        const definition *obstacle = failed->len ? find_obstacle(call, target, failed) : NULL;
        if (obstacle) {
            report_skipped(call, target, obstacle);
        } else if (!run_succeeds(call, target, &chosen)) {
            if (interrupted)
                break;
            g_ptr_array_add(failed, (void *)target);
        }
    }
    return NULL;
}

const command command_run = {
    .name = "run",
    .operands = "[ID...]",
    .summary = "Run syncs, pipelines or steps now",
    .details = "With no id, runs every sync and pipeline once, each after those that it reads.\n"
               "After a failure it goes on with whatever does not depend on it.\n"
               "Ctrl-C stops the run in hand, which then commits nothing.",
    .flags = FLAGS({"--full", NULL, "Set checkpoints aside and read from the beginning"},
                   {"--allow-shrink", NULL, "Let --full remove rows of an append sync"},
                   FLAG_DRY_RUN, FLAG_EXPECT_VERSION),
    .examples = NAMES("tarn run", "tarn run sync-orders reporting", "tarn run sync-orders --full"),
    .writes = true,
    .run = run,
};
