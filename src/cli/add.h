// What `tarn add` writes for one kind of thing.
#pragma once

#include "base/json.h"

// Owns its members.
typedef struct {
    char *id;
    json *runs;              // The ids of what `--run` runs.
    GString *findings;       // What to tell the user, in whole lines.
    char *dataset;           // One to try a query on. May be NULL.
    json *files;             // An object from each new file's name to its text.
    char *variable, *secret; // For `.env`. NULL if nothing is secret.
} addition;

// Whether `target` is a URL, or a SQLite file.
bool add_is_database(const char *target);
// `id` may be NULL. `folder` is the project's, which need not exist yet.
MUST_USE tarn_error *add_database(const char *target, const char *id, const char *folder,
                                  addition *out);
// `given` is an object of the read options that the user has settled.
MUST_USE tarn_error *add_files(const char *target, const char *id, const json *given,
                               const char *folder, addition *out);
