// Signed requests about the objects under one prefix of an S3 bucket. Thread-safe.
//
// A put carries a checksum, which the server checks, and a read is held to the object's size.
#pragma once

#include "store/s3/request.h"

typedef struct bucket bucket;

// `location` is s3://bucket/prefix. `j` cancels requests, must outlive the bucket, and may be NULL.
// `environment` has the AWS_* variables, whose relative paths begin at `folder`, which may be NULL.
MUST_USE tarn_error *bucket_open(job *j, const char *location, const char *const *environment,
                                 const char *folder, bucket **out);
void bucket_close(bucket *b); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bucket, bucket_close)

const char *bucket_location(const bucket *b); // With no "/" at its end.
const char *bucket_prefix(const bucket *b);   // Empty, or with "/" at its end.
char *bucket_url(const bucket *b, const char *key);
char *bucket_copy_header(const bucket *b, const char *source_key);

MUST_USE tarn_error *bucket_check(const bucket *b); // As job_check().
// As job_parallel(), on as many threads as suit a network.
MUST_USE tarn_error *bucket_parallel(bucket *b, size_t count, job_work work, void *context);

// Sends the request, and retries passing faults. A request without a file gets one short try even
// when the job is cancelled, so that a run can learn whether it has committed, and can clean up.
MUST_USE tarn_error *bucket_send(bucket *b, const bucket_request *request, http_reply **out);
// The same, for a reply that says no more than its status.
MUST_USE tarn_error *bucket_do(bucket *b, const bucket_request *request);
// Copies an object to the start of `fd`, where more than `*size` bytes may lie afterwards.
// `*is_there` is false if there is none, or none with that ETag. `tag` may be NULL.
MUST_USE tarn_error *bucket_download(bucket *b, const char *key, const char *tag, int fd,
                                     int64_t *size, bool *is_there);
