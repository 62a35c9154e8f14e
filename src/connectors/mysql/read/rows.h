// Passes the rows of a MySQL result, which arrive as text, to a sink.
#pragma once

#include "connectors/database/database.h"
#include "db/mysql_link.h"
#include "model/builder/builder.h"

// The way of one column's values into a sink.
typedef struct {
    size_t column_index;  // In the sink.
    converter own;        // To the source's type.
    bool is_direct;       // The sink's column reads the text just as that would.
    bool has_second_cell; // See mysql_column_write_selected().
} mysql_cell_route;

// `buffer` is borrowed, and routes may share it.
mysql_cell_route mysql_cell_route_to(const schema *into, size_t column_index,
                                     const source_column *field, GString *buffer);
// Sets a value from the text that selecting it gives.
void mysql_cell_set(builder *b, mysql_cell_route *route, const char *text, size_t size);
// Sets a text that Unicode cannot hold, from its stored bytes in hexadecimal.
void mysql_cell_set_lost(builder *b, const mysql_cell_route *route, const char *digits);

// `sql` selects those of the select's columns that are not NULL, in order. Fills one lane.
MUST_USE tarn_error *mysql_rows_stream(job *j, mysql_link *link, const char *sql,
                                       const database_select *select, batch_sink *sink);
