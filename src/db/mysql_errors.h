// The errors of a MySQL or MariaDB server and its client library, as Tarn's own.
#pragma once

#include "base/error.h"

// `words` may be any bytes. A binary log that the server cannot send is TARN_CURSOR_GAP.
MUST_USE tarn_error *mysql_error_from(unsigned code, const char *words);
// Whether that error says that the account lacks a right.
bool mysql_error_is_denial(const tarn_error *error);
