// Passes the rows of a MySQL result, which arrive as text, to a sink.
#pragma once

#include "connectors/database/database.h"
#include "db/mysql_link.h"

// `sql` selects those of the select's columns that are not NULL, in order. Fills one lane.
MUST_USE tarn_error *mysql_rows_stream(job *j, mysql_link *link, const char *sql,
                                       const database_select *select, batch_sink *sink);
