// The text of MariaDB's uuid, inet4 and inet6, which the log has as bytes.
#pragma once

#include "connectors/mysql/binlog/bytes.h"

// False if the bytes are too few or too many.
typedef bool (*address_writer)(GString *out, binlog_bytes stored);

address_writer address_writer_for(const char *type_name); // NULL for any other type.
