// One table's changes in a backlog: the log's rows as they came, and now and then the description
// of their columns. They are decoded only when they are read.
#pragma once

#include "connectors/common/backlog.h"
#include "connectors/mysql/capture/tables.h"
#include "connectors/mysql/values/cells.h"

// Whether the log's rows of that layout have the table's columns.
bool records_fit(const logged_table *t, const row_layout *layout);

void records_add_description(GString *out, binlog_bytes description); // Of a layout that fits.
void records_add_rows(GString *out, rows_kind kind, binlog_bytes images);

// Fills one lane. TARN_CURSOR_GAP if the table has a gap, or a row cannot be decoded.
MUST_USE tarn_error *records_replay(job *j, const logged_table *t, const table_backlog *records,
                                    cell_decoder *cells, batch_sink *sink);
