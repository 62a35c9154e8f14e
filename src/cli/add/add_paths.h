// The names and patterns that `tarn add` makes of files' names.
#pragma once

#include "base/json.h"
#include "connectors/file/place/place.h"

// An id that SQL and YAML need no quotes for, unless it is one of their words.
char *add_id_from_name(const char *name, size_t size, const char *fallback);
// What the files' names have in common before any date or number, as an id.
char *add_id_from_files(const GPtrArray *names, const char *fallback);
// A pattern that matches only this name.
char *add_literal_pattern(const char *name);
// The widest simple pattern that matches just `names` below `root`, or else a list of them all.
MUST_USE tarn_error *add_choose_path(file_place *root, const GPtrArray *names, json **out);
