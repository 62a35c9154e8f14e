// One of a dataset's data files, as a scan or a query is given it.
#pragma once

#include "base/json.h"

typedef struct {
    char *path;
    size_t width; // It holds this many of the schema's first columns. The rest are null.
    // NULL, or an object whose values (text to cast, or null) stand for the columns that it names:
    // other engines leave partition columns out of their files.
    json *constants;
    bool is_foreign; // Another engine wrote it, and its timestamps may name no zone.
    bool spells_utc; // A query says that they are in UTC, at the cost of filters on them.
} parquet_file;
