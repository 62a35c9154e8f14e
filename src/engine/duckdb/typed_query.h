// Writes the SQL that turns stored values back into the SQL types that a model's query gave them.
#pragma once

#include "model/schema/schema.h"

// `sql` ends with a query, from the byte `start` on, that has the columns of `s` in their stored
// types. Makes it one that has them in their `sql_type`s.
void typed_query_wrap(GString *sql, size_t start, const schema *s);
