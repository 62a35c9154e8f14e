// `tarn reshape` and `tarn rename`.
#include "ops/data/reshape.h"
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"

static tarn_error *reshape(invocation *call) {
    g_ptr_array_add(call->usings, NULL);
    g_autoptr(run_record) record = NULL;
    TRY(ops_reshape(call->ops, operand(call, 0), (const char *const *)call->usings->pdata,
                    flag_given(call, "--dry-run"), &record));
    report_run(call, record);
    return NULL;
}

const command command_reshape = {
    .name = "reshape",
    .operands = "DATASET",
    .summary = "Make a stored dataset fit its changed definition",
    .details = "It rewrites the rows in the new types, columns, key and partitions, as one new\n"
               "version. Checkpoints and old versions stay. A value that would change, or a key\n"
               "that would repeat, is refused.",
    .flags = FLAGS({"--using", "'COL = SQL'", "Fill a column from stored ones; may be repeated"},
                   {"--dry-run", NULL, "Try it on every row, and commit nothing"}),
    .examples =
        NAMES("tarn reshape shop.orders", "tarn reshape shop.orders --using 'total = cents / 100'"),
    .writes = true,
    .run = reshape,
};

static tarn_error *rename_stored(invocation *call) {
    g_autoptr(run_record) record = NULL;
    TRY(ops_rename(call->ops, operand(call, 0), operand(call, 1), &record));
    report_run(call, record);
    return NULL;
}

const command command_rename = {
    .name = "rename",
    .operands = "OLD NEW",
    .summary = "Move a dataset with its versions and checkpoints",
    .details = "Its history moves too. The definitions are yours to edit, before or after.\n"
               "If it is cut short, run it again.",
    .examples = NAMES("tarn rename shop.orders sales.orders"),
    .writes = true,
    .run = rename_stored,
};
