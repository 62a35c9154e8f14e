// Uploads local files to a bucket, several at once, and large ones in parts.
#pragma once

#include "store/s3/bucket.h"
#include "store/store.h"

// As a store's `upload`.
MUST_USE tarn_error *s3_upload_files(bucket *b, const store_upload *files, size_t count);
// The same for one file, which takes the place of any object at its key.
MUST_USE tarn_error *s3_upload_over(bucket *b, const store_upload *file);
