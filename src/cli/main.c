#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/limits.h"
#include "cli/arguments.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/output_file.h"
#include "cli/terminal/terminal.h"
#include "engine/duckdb/abandoned.h"
#include "project/branch.h"
#include "project/load/load.h"

// Else a data file could be given the number of a closed standard stream, and be printed into.
static void occupy_closed_streams(void) {
    int fd = open("/dev/null", O_RDONLY);
    while (fd >= 0 && fd <= STDERR_FILENO)
        fd = open("/dev/null", O_RDONLY);
    close(fd);
}

static tarn_error *enter_folder(const char *folder) {
    if (!folder || chdir(folder) == 0)
        return NULL;
    tarn_error *e = error_from_errno("cannot work in %s", folder);
    e->kind = TARN_INVALID;
    return error_hint(e, "-C takes a project's folder; `tarn init DIR` makes one");
}

static tarn_error *find_project(const invocation *call, char **folder) {
    g_autofree char *here = g_get_current_dir();
    if (!flag_given(call, "-C"))
        return project_find_folder(here, folder);
    if (!g_file_test(PROJECT_FILE, G_FILE_TEST_EXISTS)) {
        tarn_error *e = error_new(TARN_INVALID, "%s has no " PROJECT_FILE, flag_text(call, "-C"));
        return error_hint(e, "-C takes a project's folder; `tarn init DIR` makes one");
    }
    *folder = g_steal_pointer(&here);
    return NULL;
}

static tarn_error *run_to_its_output(invocation *call) {
    g_autoptr(output_file) file = NULL;
    if (flag_given(call, "--output"))
        TRY(output_file_open(flag_text(call, "--output"), &file));
    TRY(call->command->run(call));
    return file ? output_file_commit(file) : NULL;
}

// An empty --branch counts, and is refused later: a script's unset variable must not lead to the
// lake.
static tarn_error *choose_branch(invocation *call) {
    const char *inherited = g_getenv(BRANCH_VARIABLE);
    call->branch = flag_text(call, "--branch") ?: inherited && *inherited ? inherited : NULL;
    return call->branch ? branch_admit_command(call->command->name) : NULL;
}

static tarn_error *dispatch(char **arguments, invocation *call) {
    TRY(arguments_parse(arguments, call));
    TRY(choose_branch(call));
    TRY(enter_folder(flag_text(call, "-C")));
    if (call->command->standalone)
        return call->command->run(call);
    g_autofree char *folder = NULL;
    TRY(find_project(call, &folder));
    return invocation_in_project(call, folder, run_to_its_output);
}

// Left to itself, glibc comes to keep freed blocks of up to 32 MiB for each thread, which with
// large rows takes a run past limits.memory.
static void return_large_blocks(void) {
    mallopt(M_MMAP_THRESHOLD, 8 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

int main(int count, char **arguments) {
    occupy_closed_streams();
    return_large_blocks();
    interrupt_catch();
    g_auto(invocation) call = {0};
    invocation_fail(&call, terminal_close(dispatch(arguments + MIN(count, 1), &call)));
    if (engine_has_abandoned_calls())
        _exit(call.status);
    return call.status;
}
