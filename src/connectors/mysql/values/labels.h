// The texts of an enum or a set, whose values the log has as numbers.
#pragma once

#include "connectors/common/source.h"
#include "db/mysql_link.h"

typedef struct mysql_labels mysql_labels;

// `from` is the table's name, quoted. All arguments must outlive it.
mysql_labels *mysql_labels_new(mysql_link *link, const char *from, const source_column *field);
void mysql_labels_free(mysql_labels *l); // Accepts NULL.

// Appends the value's text. TARN_CURSOR_GAP if that cannot be known.
MUST_USE tarn_error *mysql_labels_write(mysql_labels *l, uint64_t number, GString *out);
