// Lists the objects of a bucket.
#pragma once

#include "store/s3/bucket.h"
#include "store/store.h"

// Adds, as store_object, those whose keys begin with `start` and come after `after_key`, which may
// be NULL. Unless `deep`, a key is cut after the next "/", and so names a folder.
MUST_USE tarn_error *s3_list_objects(bucket *b, const char *start, bool deep, const char *after_key,
                                     GPtrArray *objects);
MUST_USE tarn_error *s3_holds_objects(bucket *b, bool *out);
