#include "ops/data/blobs.h"

#include "ops/internal.h"
#include "store/blob.h"

tarn_error *ops_put_blob(ops_context *ops, int fd, const file_labels *labels, json **out) {
    TRY(ops_need_admin(ops, "store a blob"));
    return file_ref_put(ops_job(ops), ops_lake(ops)->store, fd, labels, out);
}

tarn_error *ops_put_handler_blob(const code_call *call, int fd, const file_labels *labels,
                                 json **out) {
    return file_ref_put(call->host->job, call->store, fd, labels, out);
}

tarn_error *ops_stat_blob(ops_context *ops, const char *reference, json **out) {
    TRY(ops_need_admin(ops, "read a blob"));
    g_autofree char *digest = file_ref_digest(reference);
    int64_t size = 0;
    TRY(blob_stat(lake_base(ops_lake(ops))->store, digest, &size));
    if (size < 0)
        return error_hint(error_new(TARN_FAILED, "there is no blob %s", digest),
                          "`tarn blob put FILE` stores one");
    *out = json_new_object();
    json_add(*out, "digest", json_new_string(digest));
    json_add(*out, "size", json_new_int(size));
    return NULL;
}

tarn_error *ops_get_blob(ops_context *ops, const char *reference, int fd) {
    TRY(ops_need_admin(ops, "read a blob"));
    g_autofree char *digest = file_ref_digest(reference);
    return blob_get(ops_job(ops), lake_base(ops_lake(ops))->store, digest, fd);
}
