#include "cli/commands.h"

#include "base/text.h"

extern const command command_add, command_answer_query, command_blob_get, command_blob_put,
    command_blob_stat, command_branches, command_branches_drop, command_cancel, command_check,
    command_checkpoint_reset, command_checkpoint_set, command_checkpoint_show, command_connect,
    command_connections, command_datasets, command_describe, command_dev, command_diff,
    command_disconnect, command_drop, command_erase, command_flush, command_init, command_logs,
    command_maintain, command_objects, command_pause, command_plan, command_print_manual,
    command_query, command_rejects, command_rename, command_reshape, command_restore,
    command_resume, command_rows, command_run, command_runs, command_scheduler, command_schedules,
    command_schema_changes, command_serve, command_state_copy, command_status, command_tables,
    command_test, command_token_create, command_token_list, command_token_revoke, command_verify,
    command_versions, command_worker, command_worker_child, command_worker_group, command_write;

#define COMMANDS(...) ((const command *const[]){__VA_ARGS__, NULL})

const command_section command_sections[] = {
    {"Start", COMMANDS(&command_init, &command_add, &command_check, &command_test, &command_help)},
    {"Move data", COMMANDS(&command_run, &command_write)},
    {"Keep it fresh", COMMANDS(&command_dev, &command_serve, &command_status, &command_schedules,
                               &command_pause, &command_resume, &command_cancel)},
    {"In production", COMMANDS(&command_scheduler, &command_worker, &command_worker_group)},
    {"Read data", COMMANDS(&command_query, &command_rows, &command_datasets, &command_describe,
                           &command_objects)},
    {"Look back", COMMANDS(&command_runs, &command_logs, &command_rejects, &command_versions,
                           &command_diff, &command_restore)},
    {"Try a change", COMMANDS(&command_plan, &command_branches, &command_branches_drop)},
    {"Change a dataset", COMMANDS(&command_reshape, &command_rename)},
    {"Sources", COMMANDS(&command_tables, &command_schema_changes)},
    {"Accounts", COMMANDS(&command_connect, &command_connections, &command_disconnect)},
    {"Checkpoints",
     COMMANDS(&command_checkpoint_show, &command_checkpoint_set, &command_checkpoint_reset)},
    {"Files in rows", COMMANDS(&command_blob_put, &command_blob_get, &command_blob_stat)},
    {"Access", COMMANDS(&command_token_create, &command_token_list, &command_token_revoke)},
    {"Upkeep", COMMANDS(&command_flush, &command_maintain, &command_verify, &command_drop,
                        &command_erase, &command_state_copy)},
    {0},
};

// For Tarn's own child processes, and for its build. No help lists them.
static const command *const hidden_commands[] = {&command_worker_child, &command_answer_query,
                                                 &command_print_manual, NULL};

const flag common_flags[] = {
    {"-C", "DIR", "Work in the project DIR, as if started there"},
    {"--branch", "NAME", "Work on that branch, and leave the lake as it is"},
    {"--json", NULL, "Print one JSON object a line"},
    {"--help", NULL, "Show help, with examples"},
    {0},
};

char *flag_usage(const flag *f) {
    return g_strjoin(" ", f->name, f->value, NULL);
}

char *command_usage(const command *c) {
    return g_strjoin(" ", "tarn", c->name, *c->operands ? c->operands : NULL, NULL);
}

static bool has_name(const command *c, const char *name) {
    size_t size = strlen(name);
    return strncmp(c->name, name, size) == 0 && (c->name[size] == '\0' || c->name[size] == ' ');
}

GPtrArray *commands_named(const char *name) {
    GPtrArray *found = g_ptr_array_new();
    for (const command_section *section = command_sections; section->title; section++) {
        for (const command *const *c = section->commands; *c; c++) {
            if (!name || has_name(*c, name))
                g_ptr_array_add(found, (void *)*c);
        }
    }
    for (const command *const *c = hidden_commands; name && *c; c++) {
        if (g_str_equal((*c)->name, name))
            g_ptr_array_add(found, (void *)*c);
    }
    return found;
}

tarn_error *command_unknown(const char *name) {
    g_autoptr(GPtrArray) all = commands_named(NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < all->len; i++) {
        const char *whole = ((const command *)all->pdata[i])->name;
        g_ptr_array_add(names, g_strndup(whole, strcspn(whole, strchr(name, ' ') ? "" : " ")));
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    g_autofree char *shown = text_excerpt(name, strlen(name));
    tarn_error *e = error_new(TARN_INVALID, "there is no command %s", shown);
    return nearest ? error_hint(e, "did you mean `tarn %s`?", nearest)
                   : error_hint(e, "`tarn help` lists the commands");
}
