// A row that has changed, as `diff` and `plan` show it.
#pragma once

#include "base/json.h"

// Appends "~", the columns that the array `key` names, and then only the cells that differ.
void changed_row_append(GString *out, const json *key, const json *before, const json *after);
