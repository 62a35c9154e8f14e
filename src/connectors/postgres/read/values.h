// Puts PostgreSQL's values into a builder. A value is the same whether it came in binary or as
// text.
#pragma once

#include "connectors/postgres/read/types.h"
#include "db/postgres_binary.h"
#include "model/builder/builder.h"

// For one thread.
typedef struct {
    job *job;
    const schema *schema; // The sink's.
    builder *rows;
    GString *buffer;
} pg_decoder;

// Its arguments must outlive it.
pg_decoder *pg_decoder_new(job *j, const batch_sink *sink, batch_lane *lane);
void pg_decoder_free(pg_decoder *d); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pg_decoder, pg_decoder_free)

// These fill the sink's column `index` from a cell that is not null. A session spells its text with
// ISO dates, in UTC, and bytes in hexadecimal.
void pg_decode_text(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell);
// False if the bytes are no value of the type.
bool pg_decode_binary(pg_decoder *d, size_t index, const pg_column *from, pg_cell cell);
