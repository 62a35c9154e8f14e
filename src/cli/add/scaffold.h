// Shared by `tarn init` and `tarn add`: creates a project's files, never replacing one, and spells
// the commands that they suggest.
#pragma once

#include "base/json.h"

// What a new project sets, after its id.
#define SCAFFOLD_SETTINGS                                                                          \
    "sql_types: keep # SQL sees a model's columns in the types that its query gave.\n"

// The folder's name, as an id that SQL needs no quotes for. It is never `prefix`, with which
// datasets begin.
char *scaffold_project_id(const char *folder, const char *prefix);
// For commands that must work when they are typed, also where Tarn is not yet on the PATH.
char *scaffold_command_word(void);
char *scaffold_shell_word(const char *text);

bool scaffold_exists(const char *folder, const char *name);
// These add the names of what they make to the array `created`.
MUST_USE tarn_error *scaffold_create(const char *folder, const char *name, const char *text,
                                     json *created);
MUST_USE tarn_error *scaffold_ignore_file(const char *folder, json *created);
