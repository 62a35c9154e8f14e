// How a command is declared, and what it is given when it runs.
//
// A command translates: it reads its flags, calls an operation, and prints the result.
#pragma once

#include "base/options.h"
#include "ops/context.h"

typedef struct {
    const char *name;  // With its dashes.
    const char *value; // What its value is called in help. NULL if it takes none.
    const char *help;
} flag;

#define FLAGS(...) ((const flag[]){__VA_ARGS__, {0}})

// This and --using are the flags that may be given several times.
#define FLAG_VAR                                                                                   \
    { "--var", "NAME=VALUE", "Set one of the project's vars; may be repeated" }

typedef struct command command;

typedef struct {
    const command *command;
    GPtrArray *operands;  // Of borrowed strings.
    GHashTable *flags;    // Name to borrowed value, which is "" where the flag takes none.
    GPtrArray *variables; // The borrowed value of each --var.
    GPtrArray *usings;    // Likewise, of each --using.
    bool json;
    const char *branch;     // From --branch or the environment. NULL for none.
    const project *project; // NULL for a standalone command, as is `ops`.
    ops_context *ops;
    const char *tarn_bin; // The running program, where there is a project. May be NULL.
    int id_width;         // Of the column of ids, in reports of runs.
    int status;           // The least exit status, for a command that reports failures and goes on.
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
    bool needs_no_state;         // So the variables of that setting need not be set.
    tarn_error *(*run)(invocation *call);
};

char *command_own_path(void); // Of the running program, or NULL.

// Does `work` with the project in `folder` loaded, and its context open.
MUST_USE tarn_error *invocation_in_project(invocation *call, const char *folder,
                                           tarn_error *(*work)(invocation *call));
// Prints it, and reminds of --branch where a hint names a command.
void invocation_show_error(const invocation *call, const tarn_error *error);
// Reports a failure now, and raises the exit status to match. Takes the error; accepts NULL.
void invocation_fail(invocation *call, tarn_error *error);
