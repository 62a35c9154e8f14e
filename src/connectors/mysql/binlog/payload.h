// The events of a transaction that MySQL has compressed as a whole.
#pragma once

#include "connectors/mysql/binlog/bytes.h"

enum {
    EVENT_HEADER_BYTES = 19,
    EVENT_SIZE_AT = 9
};

typedef struct payload_reader payload_reader;

payload_reader *payload_reader_new(void);
void payload_reader_free(payload_reader *p); // Accepts NULL.

// `body` is that of a payload event, and is borrowed until the last of its events has been taken.
MUST_USE tarn_error *payload_reader_start(payload_reader *p, binlog_bytes body);
// Unpacks one event, which has no checksum and lasts until the next call. Empty after the last.
MUST_USE tarn_error *payload_reader_next(payload_reader *p, binlog_bytes *out);
