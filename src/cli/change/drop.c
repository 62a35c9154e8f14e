// `tarn drop`.
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "ops/data/upkeep.h"

static tarn_error *drop(invocation *call) {
    const char *id = operand(call, 0);
    bool was_stored = false;
    TRY(ops_drop(call->ops, id, flag_given(call, "--yes"), &was_stored));
    if (!call->json) {
        terminal_print(was_stored ? "Dropped %s.\n" : "Nothing was stored for %s.\n", id);
        return NULL;
    }
    json *object = json_new_object();
    json_add(object, "dataset", json_new_string(id));
    json_add(object, "dropped", json_new_boolean(was_stored));
    terminal_json(object);
    return NULL;
}

const command command_drop = {
    .name = "drop",
    .operands = "DATASET",
    .summary = "Remove a dataset with all its versions",
    .details = "Its definition stays, so the next run builds it again from the beginning.",
    .flags = FLAGS({"--yes", NULL, "Confirm: this cannot be undone"}),
    .examples = NAMES("tarn drop shop.sales --yes"),
    .writes = true,
    .run = drop,
};
