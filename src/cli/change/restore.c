// `tarn restore`.
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"

static tarn_error *restore(invocation *call) {
    int64_t version = 0;
    TRY(count_parse("a version", operand(call, 1), &version));
    g_autoptr(run_record) record = NULL;
    TRY(ops_restore(call->ops, operand(call, 0), version, &record));
    report_run(call, record);
    return NULL;
}

const command command_restore = {
    .name = "restore",
    .operands = "DATASET VERSION",
    .summary = "Bring an old version back as a new one",
    .details = "Checkpoints go back with the rows, so the next run reads on from there.\n"
               "The versions in between stay readable.",
    .examples = NAMES("tarn restore shop.orders 0"),
    .writes = true,
    .run = restore,
};
