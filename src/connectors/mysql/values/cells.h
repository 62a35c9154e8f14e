// Makes the log's cells of one table the values that selecting them would give.
#pragma once

#include "connectors/mysql/binlog/images.h"
#include "connectors/mysql/read/rows.h"

// Whether the log's cells of such a column can be decoded at all, and when it is stored like this.
bool mysql_column_is_decodable(const source_column *field);
bool mysql_column_is_stored_as(const source_column *field, const stored_column *stored);

// What has been learnt from the server about character sets. Tables share it.
GHashTable *mysql_charsets_new(void);

typedef struct cell_decoder cell_decoder;

// For the plan's columns, which must be decodable. All arguments must outlive it.
cell_decoder *cell_decoder_new(const table_plan *plan, mysql_link *link, GHashTable *charsets);
void cell_decoder_free(cell_decoder *d); // Accepts NULL.

// Sets the plan's column `index` in the builder's row. `cell` is not null, and `before` is the
// column's cell before an update. TARN_CURSOR_GAP if it is damaged.
MUST_USE tarn_error *cell_decoder_set(cell_decoder *d, builder *b, size_t index,
                                      const stored_column *stored, const image_cell *cell,
                                      const image_cell *before);
