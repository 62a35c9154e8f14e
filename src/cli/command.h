// The table of commands, and what a command is given when it runs.
//
// Parsing and help are both made from the table, so they cannot disagree.
#pragma once

#include "base/options.h"
#include "run/workspace.h"

typedef struct {
    const char *name;  // With its dashes.
    const char *value; // What its value is called in help. NULL if it takes none.
    const char *help;
} flag;

#define FLAGS(...) ((const flag[]){__VA_ARGS__, {0}})

typedef struct command command;

typedef struct {
    const command *command;
    GPtrArray *operands; // Of borrowed strings.
    GHashTable *flags;   // Name to borrowed value, which is "" where the flag takes none.
    bool json;
    const project *project; // NULL for a standalone command, as is `workspace`.
    workspace *workspace;
    int id_width; // Of the column of ids, in reports of runs.
    int status;   // The least exit status, for a command that reports failures and goes on.
} invocation;

struct command {
    const char *name; // One word, or a family's word and its own: "blob put".
    // As help shows them, and as they are counted: [X] is optional, and X... repeats.
    const char *operands;
    const char *summary;
    const char *details;         // May be NULL.
    const flag *flags;           // May be NULL.
    const char *const *examples; // Ends with NULL.
    bool standalone;             // It needs no project.
    bool writes;                 // Else it creates nothing in the project.
    tarn_error *(*run)(invocation *call);
};

typedef struct {
    const char *title;
    const command *const *commands; // Ends with NULL.
} command_section;

extern const command_section command_sections[]; // Ends with a NULL title.
// For Tarn's own child processes, and for its build. No help lists them. Ends with NULL.
extern const command *const hidden_commands[];
extern const flag common_flags[];

// The commands of that name or family, in the table's order. All of them for NULL.
GPtrArray *commands_named(const char *name);
// TARN_INVALID, with a suggestion.
MUST_USE tarn_error *command_unknown(const char *name);

// Does `work` with the project in `folder` loaded, and its workspace open.
MUST_USE tarn_error *invocation_in_project(invocation *call, const char *folder,
                                           tarn_error *(*work)(invocation *call));
// Reports a failure now, and raises the exit status to match. Takes the error; accepts NULL.
void invocation_fail(invocation *call, tarn_error *error);

extern const command command_blob_get, command_blob_put, command_blob_stat, command_check,
    command_checkpoint_reset, command_checkpoint_set, command_checkpoint_show, command_datasets,
    command_describe, command_diff, command_drop, command_help, command_init, command_logs,
    command_maintain, command_query, command_rejects, command_restore, command_rows, command_run,
    command_runs, command_verify, command_versions, command_write;
extern const command command_cancel, command_dev, command_pause, command_resume, command_scheduler,
    command_schedules, command_status, command_worker, command_worker_child, command_worker_group;
extern const command command_objects;
extern const command command_connect, command_connections, command_disconnect;
extern const command command_print_manual;
extern const command command_add, command_schema_changes, command_tables;
extern const command command_answer_query, command_serve, command_token_create, command_token_list,
    command_token_revoke;
extern const command command_state_copy;
