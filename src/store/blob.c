#include "store/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

#define DIGEST_PREFIX "sha256:"

enum {
    DIGEST_BYTES = 32,
    DIGEST_DIGITS = 2 * DIGEST_BYTES,
    PIECE_BYTES = 256 * 1024,
};

typedef struct {
    int fd;
    const char *name;
} stream;

static tarn_error *key_of(const char *digest, char **key) {
    const char *digits = g_str_has_prefix(digest, DIGEST_PREFIX) ? strchr(digest, ':') + 1 : "";
    if (strlen(digits) != DIGEST_DIGITS || strspn(digits, "0123456789abcdef") != DIGEST_DIGITS) {
        g_autofree char *shown = text_excerpt(digest, strlen(digest));
        return error_hint(error_new(TARN_INVALID, "%s is not a digest", shown),
                          "a digest is \"sha256:\" and 64 lower-case hexadecimal digits");
    }
    *key = g_strdup_printf(".tarn/blobs/%.2s/%s", digits, digits);
    return NULL;
}

// `*size` is 0 at the end. A silent pipe does not delay cancelling.
static tarn_error *read_piece(const job *j, stream from, char *piece, size_t *size) {
    for (;;) {
        TRY(job_check(j));
        if (poll(&(struct pollfd){.fd = from.fd, .events = POLLIN}, 1, JOB_POLL_MS) <= 0)
            continue;
        ssize_t n = read(from.fd, piece, PIECE_BYTES);
        *size = MAX(n, 0);
        if (n >= 0)
            return NULL;
        if (errno != EINTR && errno != EAGAIN)
            return error_from_errno("cannot read %s", from.name);
    }
}

static tarn_error *no_digest(void) {
    return error_new(TARN_FAILED, "OpenSSL cannot compute SHA-256");
}

static tarn_error *copy_and_digest(const job *j, stream from, stream to, char **digest,
                                   int64_t *size) {
    g_autoptr(EVP_MD_CTX) hash = EVP_MD_CTX_new();
    if (!hash || !EVP_DigestInit_ex(hash, EVP_sha256(), NULL))
        return no_digest();
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    *size = 0;
    for (size_t n = 1; n > 0; *size += (int64_t)n) {
        TRY(read_piece(j, from, piece, &n));
        if (!EVP_DigestUpdate(hash, piece, n))
            return no_digest();
        if (to.fd >= 0)
            TRY(descriptor_write(to.fd, to.name, piece, n));
    }
    unsigned char sum[DIGEST_BYTES];
    if (!EVP_DigestFinal_ex(hash, sum, NULL))
        return no_digest();
    g_autofree char *digits = text_hex(sum, sizeof sum);
    *digest = g_strconcat(DIGEST_PREFIX, digits, NULL);
    return NULL;
}

static tarn_error *put_through(job *j, store *s, stream from, const char *path, char **digest,
                               int64_t *size) {
    g_auto(descriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno("cannot create %s", path);
    g_autofree char *found = NULL;
    g_autofree char *key = NULL;
    TRY(copy_and_digest(j, from, (stream){fd, path}, &found, size));
    TRY(key_of(found, &key));
    TRY(s->ops->upload(s, &(store_upload){.path = path, .key = key}, 1));
    *digest = g_steal_pointer(&found);
    return NULL;
}

tarn_error *blob_put(job *j, store *s, int fd, const char *name, char **digest, int64_t *size) {
    g_autofree char *path = NULL;
    TRY(job_scratch_path(j, ".blob", &path));
    tarn_error *e = put_through(j, s, (stream){fd, name}, path, digest, size);
    unlink(path);
    return e;
}

tarn_error *blob_stat(store *s, const char *digest, int64_t *size) {
    g_autofree char *key = NULL;
    g_autoptr(store_object) object = NULL;
    TRY(key_of(digest, &key));
    TRY(s->ops->stat(s, key, &object));
    *size = object ? object->size : -1;
    return NULL;
}

tarn_error *blob_remove(store *s, const char *digest) {
    g_autofree char *key = NULL;
    TRY(key_of(digest, &key));
    return s->ops->remove(s, key);
}

tarn_error *blob_get(job *j, store *s, const char *digest, int fd) {
    g_autofree char *key = NULL;
    g_autofree char *path = NULL;
    TRY(key_of(digest, &key));
    TRY(s->ops->fetch(s, key, &path));
    g_auto(descriptor) from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0 && errno == ENOENT)
        return error_hint(error_new(TARN_FAILED, "the lake has no blob %s", digest),
                          "store the file with `tarn blob put`");
    if (from < 0)
        return error_from_errno("cannot read %s", path);
    g_autofree char *found = NULL;
    int64_t size = 0;
    TRY(copy_and_digest(j, (stream){from, path}, (stream){fd, "the blob's bytes"}, &found, &size));
    if (g_strcmp0(found, digest) == 0)
        return NULL;
    tarn_error *e =
        error_new(TARN_FAILED, "the blob %s is damaged: its bytes do not match its digest", digest);
    return error_hint(e, "remove %s/%s, and store the file again", s->location, key);
}
