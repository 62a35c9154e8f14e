// `tarn pause` and `tarn resume`.
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "ops/runs/definitions.h"

static void print_outcome(const invocation *call, const char *id, bool paused, bool queued) {
    if (!call->json) {
        terminal_print("%s %s%s.\n", paused ? "Paused" : "Resumed", id,
                       queued ? ", and queued one run for what it missed" : "");
        return;
    }
    json *object = json_new_object();
    json_add(object, "id", json_new_string(id));
    json_add(object, "paused", json_new_boolean(paused));
    json_add(object, "queued", json_new_boolean(queued));
    terminal_json(object);
}

static tarn_error *pause_definition(invocation *call) {
    const definition *d = NULL;
    TRY(ops_find_schedulable(call->ops, operand(call, 0), &d));
    TRY(ops_pause(call->ops, d));
    print_outcome(call, d->id, true, false);
    return NULL;
}

static tarn_error *resume_definition(invocation *call) {
    const definition *d = NULL;
    TRY(ops_find_schedulable(call->ops, operand(call, 0), &d));
    bool queued = false;
    TRY(ops_resume(call->ops, d, &queued));
    print_outcome(call, d->id, false, queued);
    return NULL;
}

const command command_pause = {
    .name = "pause",
    .operands = "ID",
    .summary = "Hold a definition's schedules",
    .details = "A run that is queued or at work goes on, and `tarn run` still runs it.\n"
               "A follower that a worker runs stops, until `tarn resume`.",
    .examples = NAMES("tarn pause sync-orders"),
    .writes = true,
    .run = pause_definition,
};

const command command_resume = {
    .name = "resume",
    .operands = "ID",
    .summary = "Let a paused definition's schedules start it again",
    .details = "If a tick or an event came meanwhile, one run is queued now.",
    .examples = NAMES("tarn resume sync-orders"),
    .writes = true,
    .run = resume_definition,
};
