#include "cli/invocation/command.h"

#include "base/text.h"
#include "cli/invocation/report.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/terminal.h"
#include "project/branch.h"
#include "project/load/load.h"

char *command_own_path(void) {
    return g_file_read_link("/proc/self/exe", NULL);
}

static tarn_error *set_variable(const project *p, const char *assignment) {
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        g_autofree char *shown = text_excerpt(assignment, strlen(assignment));
        return error_hint(error_new(TARN_INVALID, "%s gives no value", shown),
                          "write it as NAME=VALUE");
    }
    g_autofree char *name = g_strndup(assignment, (size_t)(equals - assignment));
    return sql_globals_set_variable(project_sql_globals(p), name, equals + 1);
}

tarn_error *invocation_in_project(invocation *call, const char *folder,
                                  tarn_error *(*work)(invocation *call)) {
    g_autoptr(project) p = NULL;
    interrupt_set_unheeded(true); // Loading parses the project's SQL.
    tarn_error *faults = call->branch || call->command->needs_no_state
                             ? project_load_without_state(folder, &p)
                             : project_load(folder, &p);
    interrupt_set_unheeded(false);
    TRY(faults);
    for (guint i = 0; i < call->variables->len; i++)
        TRY_AS(set_variable(p, call->variables->pdata[i]), "--var");

    if (call->branch)
        TRY(branch_check_name(p, call->branch));
    if (call->branch && !call->command->writes && !call->command->needs_no_state &&
        !branch_exists(p, call->branch))
        terminal_note("warning: there is no branch %s yet, so this reads the lake", call->branch);

    g_autofree char *self = command_own_path();
    workspace_settings settings = {.cancelled = &interrupted,
                                   .tarn_bin = self,
                                   .only_reads = !call->command->writes,
                                   .branch = call->branch};
    report_observe(call, &settings);
    g_autoptr(ops_context) ops = NULL;
    TRY(ops_open_local(p, &settings, &ops));
    call->project = p;
    call->ops = ops;
    call->tarn_bin = self;
    tarn_error *outcome = work(call);
    terminal_warnings(job_take_warnings(ops_job(ops)));
    return outcome;
}

void invocation_show_error(const invocation *call, const tarn_error *error) {
    terminal_error(error);
    bool names_command = false;
    for (const tarn_error *e = error; e; e = e->next)
        names_command |= e->hint && strstr(e->hint, "tarn ");
    if (names_command && call->branch && g_hash_table_contains(call->flags, "--branch"))
        terminal_note("hint: without --branch %s, that command would work on the lake itself",
                      call->branch);
}

void invocation_fail(invocation *call, tarn_error *error) {
    if (!error)
        return;
    invocation_show_error(call, error);
    call->status = MAX(call->status, error->kind == TARN_INVALID ? 2 : 1);
    error_free(error);
}
