// The log's decimals, dates and times, and their text as a SELECT would give it.
#pragma once

#include "connectors/mysql/binlog/images.h"

// False if the bytes are no decimal of that precision and scale.
bool stored_decimal_write(GString *out, binlog_bytes stored, unsigned precision, unsigned scale);

// A date, a time or both. The server allows zeros and days that no calendar has.
typedef struct {
    unsigned year, month, day, hour, minute, second, microsecond;
    bool is_negative;
} stored_moment;

// For a cell of a date, a time or a datetime.
stored_moment stored_moment_read(const stored_column *c, const char *cell);
// For one that JSON holds, as a number.
stored_moment stored_moment_unpack(int64_t packed, stored_form form);
// Microseconds since 1970 for a cell of a timestamp. 0 stands for the zero date.
int64_t stored_timestamp_read(const stored_column *c, const char *cell);
// False unless it is a moment from year 1 to 9999.
bool stored_moment_to_instant(const stored_moment *m, int64_t *out_us);
void stored_moment_write(GString *out, const stored_moment *m, stored_form form, unsigned scale);
