// Finds files by pattern: `*`, `?` and `[a-z]` within a name, and `**` for any depth of folders.
//
// As in a shell, a wildcard matches no leading dot, and `**` follows no link to a folder.
#pragma once

#include "connectors/file/place/place.h"

typedef struct {
    char *name; // Below the root, unless the pattern is absolute.
    place_entry entry;
} place_file;

// `*out` lists regular files, as place_file, in the order of their names' bytes. A folder that
// cannot be listed is a fault, as files in it would go missing.
MUST_USE tarn_error *place_glob(file_place *p, const char *pattern, GPtrArray **out);
