// Converts text from a column's character set to UTF-8. The log has the stored bytes, and no
// library maps all of them as the server does, so the server is asked, for 256 characters at a
// time.
#pragma once

#include "connectors/mysql/binlog/bytes.h"
#include "db/mysql_link.h"

typedef struct mysql_charset mysql_charset;

// Both arguments must outlive it.
mysql_charset *mysql_charset_new(mysql_link *link, const char *name);
void mysql_charset_free(void *self);

// Appends to `out`. `*is_whole` is false if the text has bytes that Unicode lacks.
MUST_USE tarn_error *mysql_charset_convert(mysql_charset *c, binlog_bytes text, GString *out,
                                           bool *is_whole);
