// `tarn write`.
#include <unistd.h>

#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"
#include "cli/terminal/terminal.h"

static tarn_error *write_rows(invocation *call) {
    int mode = -1;
    TRY(flag_choice(call, "--mode", write_mode_names, &mode));
    if (mode < 0)
        return error_hint(error_new(TARN_INVALID, "--mode is missing"),
                          "snapshot replaces the rows, append adds to them, merge goes by key");
    run_options chosen;
    TRY(run_options_from_flags(call, &chosen));
    TRY(ops_check_writable(call->ops, operand(call, 0)));
    const char *path = operand_path(call, 1);
    if (!path && isatty(STDIN_FILENO))
        terminal_note("Reading JSON Lines from the terminal. Ctrl-D commits; Ctrl-C cancels.");
    g_autoptr(run_record) record = NULL;
    TRY(ops_write(call->ops, &(write_request){operand(call, 0), (write_mode)mode, .path = path},
                  &chosen, &record));
    report_run(call, record);
    return NULL;
}

const command command_write = {
    .name = "write",
    .operands = "DATASET [FILE]",
    .summary = "Write the rows of a file to a dataset",
    .details = "FILE is CSV, xlsx, JSON Lines, JSON or Parquet, by its name, and may be\n"
               "compressed. Without it, JSON Lines are read from standard input.",
    .flags = FLAGS({"--mode", "MODE", "snapshot, append or merge (required)"}, FLAG_VAR,
                   FLAG_DRY_RUN, FLAG_EXPECT_VERSION),
    .examples = NAMES("tarn write shop.orders data/orders.csv --mode snapshot",
                      "echo '{\"$delete\":{\"id\":4}}' | tarn write shop.orders --mode merge"),
    .writes = true,
    .run = write_rows,
};
