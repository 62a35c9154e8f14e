// Writes the rows of batches as DataRow messages.
#pragma once

#include "base/json.h"
#include "model/batch/batch.h"

// Drivers know this fault by its words, and prepare the statement again.
#define PGWIRE_STALE_TYPES "cached plan must not change result type"

typedef struct pgwire_row_format pgwire_row_format;

// `columns` is from pgwire_columns(). `fields` has for each the `oid` that the client expects, and
// whether it wants it in `binary`. `time_zone` is NULL for UTC.
MUST_USE tarn_error *pgwire_row_format_new(const json *columns, const json *fields,
                                           const char *time_zone, pgwire_row_format **out);
void pgwire_row_format_free(pgwire_row_format *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pgwire_row_format, pgwire_row_format_free)

// Appends the message, without a NUL after it. A value that PostgreSQL's type cannot hold, or that
// is not of the expected type, is refused by its column's name, and leaves half a message.
MUST_USE tarn_error *pgwire_row_write(GString *out, const pgwire_row_format *f, const batch *b,
                                      size_t row);
