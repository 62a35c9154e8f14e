#include "store/s3/upload.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/limits.h"
#include "net/url.h"
#include "store/s3/xml.h"

#define LEAST_PART_BYTES ((int64_t)(16 * MIB))
#define LARGEST_SINGLE_PUT_BYTES (2 * LEAST_PART_BYTES)

enum {
    MOST_PARTS = 10000
};

typedef struct {
    bucket *bucket;
    const char *key;
    const char *condition; // A header, or NULL.
    int fd;
    int64_t size, part_bytes;
    const char *id; // As a query's parameter.
    char **tags;    // Of each part.
} multipart;

static tarn_error *put_part(void *context, size_t index) {
    multipart *m = context;
    int64_t offset = (int64_t)index * m->part_bytes;
    g_autofree char *query = g_strdup_printf("partNumber=%zu&%s", index + 1, m->id);
    bucket_request request = {"PUT", m->key, query, .body_file = &(http_file){m->fd, offset},
                              .body_size = (size_t)MIN(m->part_bytes, m->size - offset)};
    g_autoptr(http_reply) reply = NULL;
    TRY(bucket_send(m->bucket, &request, &reply));
    m->tags[index] = g_strdup(http_reply_header(reply, "etag"));
    return NULL;
}

// A 404 may mean that an earlier try, whose reply was lost, has completed the upload, so the object
// is looked for, unless it may be an older one. `*is_closed` is false if the parts are still on the
// server.
static tarn_error *complete(const multipart *m, bool *is_closed) {
    g_autoptr(GString) parts = g_string_new("<CompleteMultipartUpload>");
    for (size_t i = 0; m->tags[i]; i++) {
        g_autofree char *part = g_markup_printf_escaped(
            "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1, m->tags[i]);
        g_string_append(parts, part);
    }
    g_string_append(parts, "</CompleteMultipartUpload>");
    bucket_request request = {"POST",
                              m->key,
                              m->id,
                              {m->condition},
                              parts->str,
                              parts->len,
                              .result = "CompleteMultipartUploadResult",
                              .may_be_absent = m->condition != NULL,
                              .is_conditional = m->condition != NULL};
    g_autoptr(http_reply) reply = NULL;
    TRY(bucket_send(m->bucket, &request, &reply));
    *is_closed = reply->status != S3_CONDITION_FAILED;
    g_autoptr(http_reply) found = NULL;
    TRY(bucket_send(m->bucket, &(bucket_request){"HEAD", m->key, .may_be_absent = true}, &found));
    return found->status == S3_NOT_FOUND
               ? error_new(TARN_TRANSIENT, "the server has lost the upload of %s", m->key)
               : NULL;
}

static tarn_error *put_in_parts(bucket *b, const char *key, const char *condition, int fd,
                                int64_t size) {
    g_autoptr(http_reply) begun = NULL;
    bucket_request request = {"POST",
                              key,
                              "uploads=",
                              .body = "",
                              .result = "InitiateMultipartUploadResult",
                              .creates_object = true};
    TRY(bucket_send(b, &request, &begun));
    g_autofree char *id = xml_find(begun->body, "InitiateMultipartUploadResult/UploadId");
    if (!id)
        return error_new(TARN_FAILED, "the server began no upload of %s", key);
    g_autoptr(GString) query = g_string_new(NULL);
    form_add(query, "uploadId", id);
    int64_t part_bytes = MAX(LEAST_PART_BYTES, size / MOST_PARTS + 1);
    size_t count = (size_t)((size + part_bytes - 1) / part_bytes);
    multipart m = {b, key, condition, fd, size, part_bytes, query->str, g_new0(char *, count + 1)};
    bool is_closed = false;
    tarn_error *e = bucket_parallel(b, count, put_part, &m);
    e = e ? e : complete(&m, &is_closed);
    if (!is_closed) // Unless it is aborted, the server keeps its parts, and bills for them.
        error_free(bucket_do(b, &(bucket_request){"DELETE", key, .query = query->str}));
    for (size_t i = 0; i < count; i++)
        g_free(m.tags[i]);
    g_free(m.tags);
    return e;
}

typedef struct {
    bucket *bucket;
    const store_upload *files;
    const char *condition;
} sending;

static tarn_error *put_file(void *context, size_t index) {
    const sending *s = context;
    const store_upload *file = &s->files[index];
    g_auto(descriptor) fd = open(file->path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_from_errno("cannot read %s", file->path);
    if (about.st_size > LARGEST_SINGLE_PUT_BYTES)
        return put_in_parts(s->bucket, file->key, s->condition, fd, about.st_size);
    bucket_request request = {"PUT",
                              file->key,
                              .headers = {s->condition},
                              .body_file = &(http_file){fd, 0},
                              .body_size = (size_t)about.st_size,
                              .creates_object = true,
                              .is_conditional = s->condition != NULL};
    return bucket_do(s->bucket, &request);
}

tarn_error *s3_upload_files(bucket *b, const store_upload *files, size_t count) {
    return bucket_parallel(b, count, put_file, &(sending){b, files, IF_ABSENT});
}

tarn_error *s3_upload_over(bucket *b, const store_upload *file) {
    return put_file(&(sending){b, file, NULL}, 0);
}
