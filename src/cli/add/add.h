// The definitions that `tarn add` is about to write. The function for the kind of
// target fills them in, and add.c writes all of them or none.
#pragma once

#include "base/json.h"
#include "connectors/file/place/place.h"

typedef struct {
    const char *folder;            // The project's, which need not exist yet. Borrowed.
    char *id;                      // NULL until it is chosen, unless the user has.
    const char *header, *key_file; // As the flags give them, or NULL.
    const char *primary_key;       // As the user listed its columns. Borrowed, and may be NULL.
    json *runs;                    // The ids of what `--run` runs.
    GString *findings;             // What to tell the user, in whole lines.
    char *dataset;                 // One to try a query on. May be NULL.
    json *files;                   // An object from each new file's name to its text.
    json *secrets;                 // For `.env`, by their variables' names.
} addition;

// Adds the file `<section_name>/<id>.yaml`.
void addition_add_file(addition *a, const char *section_name, const char *text);
// Adds a connector's file, and a source from it to run. `lines` are the rest of the source.
void addition_add_source(addition *a, const char *connector, const char *lines);
// The name of a variable, made of the id and `key`.
char *addition_variable(const addition *a, const char *key);
// Has the text stored in `.env`, and lends the name of its variable.
const char *addition_add_secret(addition *a, const char *key, const char *text);
// The absolute `path`, made relative if it lies in the project's folder. Points into `path`.
const char *addition_path(const addition *a, const char *path);

// Whether `target` is a URL, or a SQLite file.
bool add_is_database(const char *target);
MUST_USE tarn_error *add_database(const char *target, addition *a);
// Whether `target` is a vendor's name, and no file's or folder's.
bool add_is_vendor(const char *target);
void add_vendor(const char *name, addition *a);
// `given` is an object of the read options that the user has settled.
MUST_USE tarn_error *add_files(const char *target, const json *given, addition *a);
MUST_USE tarn_error *add_remote(const char *url, const json *given, addition *a);
// For those two: adds the datasets and syncs for the file `name`, or for the root, which is so
// named.
MUST_USE tarn_error *add_tables_of(file_place *root, const char *name, bool is_folder,
                                   const json *given, addition *a);
