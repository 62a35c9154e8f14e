// Finds the live rows of a mirror whose keys did not come in the current read.
#pragma once

#include "lake/keys/key_buckets.h"
#include "lake/merge/mirror.h"
#include "lake/table/data_file.h"

// Hands over the `wanted` columns of the rows of `files` that are not marked as deleted and have no
// entry in `changes`.
MUST_USE tarn_error *missing_rows_read(const file_layout *layout, const GPtrArray *files,
                                       const key_buckets *changes, const mirror_options *mirror,
                                       const schema *wanted, batch_handler handler, void *context);
