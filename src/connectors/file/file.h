// The `file` connector: files in any format that Tarn reads, wherever they lie.
#pragma once

#include "codec/decode/decode.h"
#include "connectors/common/connector.h"

extern const connector_ops file_connector;

// Reads the one file at `path`, which is no pattern, with the default options. Its name tells its
// format, and stands in messages as it is given.
MUST_USE tarn_error *file_connector_read_one(job *j, engine *e, const char *path, batch_sink *sink);
