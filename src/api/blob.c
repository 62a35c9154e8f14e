// Blobs, for programs that embed Tarn.
#include "store/blob.h"

#include <fcntl.h>
#include <unistd.h>

#include "api/read.h"
#include "base/file.h"

static tarn_error *open_content(job *j, const tarn_blob *blob, int *out) {
    if (blob->path) {
        *out = open(blob->path, O_RDONLY | O_CLOEXEC);
        return *out < 0 ? error_from_errno("cannot open %s", blob->path) : NULL;
    }
    if (blob->size)
        NEED(blob->bytes);
    TRY(job_scratch_file(j, out));
    TRY(descriptor_write(*out, "a scratch file", blob->bytes, blob->size));
    return lseek(*out, 0, SEEK_SET) < 0 ? error_from_errno("cannot rewind a scratch file") : NULL;
}

static tarn_error *add_label(json *reference, const char *field, const char *text) {
    if (text && !g_utf8_validate(text, -1, NULL))
        return error_new(TARN_INVALID, "the blob's %s is not UTF-8", field);
    json_add(reference, field, json_new_string(text));
    return NULL;
}

tarn_error *tarn_blob_put(tarn_read *read, const tarn_blob *blob, char **out) {
    NEED_OUT(out);
    NEED(read);
    NEED(blob);
    KNOW_FIELDS(blob);
    job *j = read->call->host->job;
    g_auto(descriptor) fd = -1;
    TRY(open_content(j, blob, &fd));
    g_autofree char *digest = NULL;
    int64_t size = 0;
    TRY(blob_put(j, read->call->store, fd, blob->path ? blob->path : "the blob", &digest, &size));

    g_autofree char *own_name = blob->path ? g_path_get_basename(blob->path) : NULL;
    g_autoptr(json) reference = json_new_object();
    json_add(reference, "digest", json_new_string(digest));
    json_add(reference, "size", json_new_int(size));
    TRY(add_label(reference, "file_name", blob->file_name ? blob->file_name : own_name));
    TRY(add_label(reference, "media_type", blob->media_type));
    TRY(add_label(reference, "logical_path", blob->logical_path));
    *out = json_to_text(reference);
    return NULL;
}

tarn_error *tarn_blob_get(tarn_project *owner, const char *reference, int fd) {
    NEED(owner);
    NEED(reference);
    if (fd < 0)
        return error_new(TARN_INVALID, "%s: %d is no file descriptor", __func__, fd);
    g_autoptr(json) fields = NULL;
    error_free(json_parse(reference, strlen(reference), &fields));
    const char *digest = json_text(json_get(fields, "digest"));
    g_auto(visit) v = {0};
    TRY(visit_open(owner, (workspace_settings){.only_reads = true}, &v));
    lake *l = workspace_lake(v.workspace);
    return blob_get(l->job, l->store, digest ? digest : reference, fd);
}
