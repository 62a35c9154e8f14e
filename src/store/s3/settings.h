// Where a bucket is and how to write to it, as a lake's address and the AWS_* variables say.
#pragma once

#include "base/error.h"

typedef struct {
    char *location; // s3://bucket/prefix, with no "/" at its end.
    char *name;
    char *prefix; // Empty, or with "/" at its end.
    char *region;
    char *url;        // Of the bucket, with no "/" at its end.
    char *ca_file;    // May be NULL.
    GStrv encryption; // The headers of a request that creates an object.
} s3_settings;

// Relative paths begin at `folder`, which may be NULL. Clear `*out` even after a failure.
MUST_USE tarn_error *s3_settings_read(const char *location, const char *const *environment,
                                      const char *folder, s3_settings *out);
void s3_settings_clear(s3_settings *s);

MUST_USE tarn_error *s3_check_location(const char *location);

// Whether the text could be the name of a bucket, a region or an error. False for NULL.
bool s3_is_plain_name(const char *text);
