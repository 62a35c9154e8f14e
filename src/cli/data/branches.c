// `tarn branches` and `tarn branches drop`.
#include "ops/data/branches.h"
#include "cli/invocation/flags.h"
#include "cli/invocation/listing.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

static tarn_error *list(invocation *call) {
    g_autoptr(GPtrArray) names = NULL;
    TRY(ops_list_branches(call->ops, &names));
    g_autoptr(listing) l =
        listing_new(call, LISTING_COLUMNS({"branch", GRID_WHOLE}, {"size", GRID_NUMBER},
                                          {"changed", GRID_WHOLE}, {"datasets", GRID_WHOLE}));
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(json) branch = NULL;
        TRY(ops_describe_branch(call->ops, names->pdata[i], &branch));
        g_autofree char *datasets = words_join(json_get(branch, "datasets"));
        TRY(listing_add(l, branch,
                        CELLS(names->pdata[i],
                              words_bytes(json_int(json_get(branch, "bytes"), 0)).text,
                              words_instant_of(json_get(branch, "changed_at")).text, datasets)));
    }
    listing_finish(l);
    return NULL;
}

static tarn_error *drop(invocation *call) {
    TRY(ops_drop_branch(call->ops, operand(call, 0)));
    if (!call->json) {
        terminal_print("Dropped the branch %s.\n", operand(call, 0));
        return NULL;
    }
    json *object = json_new_object();
    json_add(object, "name", json_new_string(operand(call, 0)));
    json_add(object, "dropped", json_new_boolean(true));
    terminal_json(object);
    return NULL;
}

const command command_branches = {
    .name = "branches",
    .operands = "",
    .summary = "List the branches, and what each has written",
    .details = "The first run or write with --branch NAME, or TARN_BRANCH, makes a branch.",
    .examples = NAMES("tarn branches"),
    .needs_no_state = true,
    .run = list,
};

const command command_branches_drop = {
    .name = "branches drop",
    .operands = "NAME",
    .summary = "Remove a branch; the lake stays as it is",
    .examples = NAMES("tarn branches drop idea"),
    .writes = true,
    .needs_no_state = true,
    .run = drop,
};
