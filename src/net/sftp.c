#include "net/sftp.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "net/http.h"

#define PIECE_BYTES (512L * 1024)
#define MOST_LISTING_BYTES (256 * MIB)

struct sftp_client {
    job *job;
    sftp_settings settings;
    CURL *easy;
    enum curl_khmatch key_match;
    // Of the current call.
    char detail[CURL_ERROR_SIZE];
    int fd;
    GString *listing;
    int64_t size, moved_bytes, moved_us;
    tarn_error *fault; // Why a callback has stopped it.
};

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    sftp_client *c = context;
    c->moved_us = g_get_monotonic_time();
    c->moved_bytes += (int64_t)(size * count);
    if (c->fd >= 0)
        c->fault = descriptor_write(c->fd, "the file's copy", bytes, size * count);
    else if (c->listing && c->listing->len > MOST_LISTING_BYTES)
        c->fault = error_new(TARN_FAILED, "the folder's listing is larger than 256 MiB");
    else if (c->listing)
        g_string_append_len(c->listing, bytes, (gssize)(size * count));
    return c->fault ? 0 : size * count;
}

static size_t supply(char *bytes, size_t size, size_t count, void *context) {
    sftp_client *c = context;
    size_t wanted = MIN(size * count, (size_t)(c->size - c->moved_bytes));
    c->fault = descriptor_read_at(c->fd, "the file to send", bytes, wanted, c->moved_bytes);
    c->moved_us = g_get_monotonic_time();
    c->moved_bytes += (int64_t)wanted;
    return c->fault ? CURL_READFUNC_ABORT : wanted;
}

// libcurl calls it at least once a second, also where it blocks to close a file.
static int watch(void *context, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                 G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent) {
    sftp_client *c = context;
    c->fault = c->fault ?: job_check(c->job);
    if (!c->fault && g_get_monotonic_time() - c->moved_us > c->settings.stall_us)
        c->fault = error_new(TARN_TRANSIENT, "the server sent nothing for %g s",
                             (double)c->settings.stall_us / SECOND_US);
    return c->fault != NULL;
}

static int judge_key(G_GNUC_UNUSED CURL *easy, G_GNUC_UNUSED const struct curl_khkey *known,
                     G_GNUC_UNUSED const struct curl_khkey *found, enum curl_khmatch match,
                     void *context) {
    ((sftp_client *)context)->key_match = match;
    return match == CURLKHMATCH_OK ? CURLKHSTAT_FINE : CURLKHSTAT_REJECT;
}

sftp_client *sftp_client_new(job *j, const sftp_settings *settings) {
    http_start_library();
    sftp_client *c = g_new(sftp_client, 1);
    *c = (sftp_client){.job = j, .settings = *settings, .easy = curl_easy_init()};
    return c;
}

void sftp_client_free(sftp_client *c) {
    if (!c)
        return;
    c->moved_us = g_get_monotonic_time(); // An idle time is no reason to cut the leaving short.
    curl_easy_cleanup(c->easy);
    error_free(c->fault);
    g_free(c);
}

static void set_credentials(const sftp_client *c) {
    const sftp_settings *s = &c->settings;
    long by_password = CURLSSH_AUTH_PASSWORD | CURLSSH_AUTH_KEYBOARD;
    curl_easy_setopt(c->easy, CURLOPT_SSH_AUTH_TYPES,
                     (s->key_file ? CURLSSH_AUTH_PUBLICKEY : 0L) | (s->password ? by_password : 0));
    curl_easy_setopt(c->easy, CURLOPT_USERNAME, s->user);
    curl_easy_setopt(c->easy, CURLOPT_PASSWORD, s->password);
    curl_easy_setopt(c->easy, CURLOPT_SSH_PRIVATE_KEYFILE, s->key_file);
    curl_easy_setopt(c->easy, CURLOPT_KEYPASSWD, s->passphrase);
}

static tarn_error *begin(sftp_client *c, const char *path, int fd) {
    curl_easy_reset(c->easy);
    // Without these two, any server would pass.
    if (curl_easy_setopt(c->easy, CURLOPT_SSH_KNOWNHOSTS, c->settings.known_hosts) ||
        curl_easy_setopt(c->easy, CURLOPT_SSH_KEYFUNCTION, judge_key))
        return error_hint(error_new(TARN_FAILED, "this libcurl has no SFTP"),
                          "install one that is built with libssh2");
    curl_easy_setopt(c->easy, CURLOPT_SSH_KEYDATA, c);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *whole = g_strconcat(*path == '/' ? "" : "/~/", escaped, NULL);
    g_autofree char *url = g_uri_join(G_URI_FLAGS_ENCODED_PATH, "sftp", NULL, c->settings.host,
                                      c->settings.port, whole, NULL, NULL);
    curl_easy_setopt(c->easy, CURLOPT_URL, url);
    set_credentials(c);
    curl_easy_setopt(c->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(c->easy, CURLOPT_ERRORBUFFER, c->detail);
    curl_easy_setopt(c->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(c->easy, CURLOPT_WRITEDATA, c);
    curl_easy_setopt(c->easy, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(c->easy, CURLOPT_XFERINFODATA, c);
    curl_easy_setopt(c->easy, CURLOPT_NOPROGRESS, 0L);
    c->fd = fd;
    c->listing = NULL;
    c->moved_bytes = 0;
    c->moved_us = g_get_monotonic_time();
    g_clear_pointer(&c->fault, error_free);
    return job_check(c->job);
}

static tarn_error *unknown_server(const sftp_client *c) {
    const sftp_settings *s = &c->settings;
    if (c->key_match == CURLKHMATCH_MISMATCH)
        return error_hint(
            error_new(TARN_FAILED, "the server's key is not the one in %s", s->known_hosts),
            "another machine may have answered; replace the key only if the server's owner "
            "confirms the new one");
    return error_hint(error_new(TARN_FAILED, "the server's key is not in %s", s->known_hosts),
                      "add what `ssh-keyscan -t ed25519,ecdsa -p PORT HOST` prints, once the "
                      "server's owner has confirmed it");
}

static tarn_error *fault_of(const sftp_client *c, CURLcode code) {
    const char *cause = *c->detail ? c->detail : curl_easy_strerror(code);
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return unknown_server(c);
    case CURLE_LOGIN_DENIED:
        return error_hint(error_new(TARN_FAILED, "the server refused to sign the user in"),
                          "check the user, and the key, its passphrase or the password; before "
                          "libssh2 1.11, newer servers take an Ed25519 or ECDSA key but no RSA");
    case CURLE_FAILED_INIT:
        return error_hint(error_new(TARN_TRANSIENT, "%s", cause),
                          "check the port, and that known_hosts has the server's Ed25519 or ECDSA "
                          "key before any RSA key");
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return error_new(TARN_TRANSIENT, "the connection was cut, or the file has shrunk");
    case CURLE_REMOTE_ACCESS_DENIED:
    case CURLE_REMOTE_DISK_FULL:
    case CURLE_REMOTE_FILE_NOT_FOUND:
    case CURLE_QUOTE_ERROR:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return error_new(TARN_FAILED, "%s", cause);
    default:
        return error_new(TARN_TRANSIENT, "the transfer failed: %s", cause);
    }
}

// With `exists`, absence is no fault.
static tarn_error *perform(sftp_client *c, bool *exists) {
    CURLcode code = curl_easy_perform(c->easy);
    if (c->fault)
        return error_copy(c->fault);
    if (exists)
        *exists = code == CURLE_OK;
    return code == CURLE_OK || (exists && code == CURLE_REMOTE_FILE_NOT_FOUND) ? NULL
                                                                               : fault_of(c, code);
}

static tarn_error *perform_on_file(sftp_client *c, sftp_status *out) {
    *out = (sftp_status){0};
    curl_easy_setopt(c->easy, CURLOPT_FILETIME, 1L);
    TRY(perform(c, &out->exists));
    curl_off_t size = 0, modified_s = 0;
    curl_easy_getinfo(c->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
    curl_easy_getinfo(c->easy, CURLINFO_FILETIME_T, &modified_s);
    if (out->exists)
        *out = (sftp_status){true, MAX(0, size), modified_s}; // An empty file has the size -1.
    return NULL;
}

tarn_error *sftp_stat(sftp_client *c, const char *path, sftp_status *out) {
    TRY(begin(c, path, -1));
    curl_easy_setopt(c->easy, CURLOPT_NOBODY, 1L);
    return perform_on_file(c, out);
}

tarn_error *sftp_download(sftp_client *c, const char *path, int fd, sftp_status *before,
                          int64_t *saved_bytes) {
    TRY(begin(c, path, fd));
    curl_easy_setopt(c->easy, CURLOPT_BUFFERSIZE, PIECE_BYTES);
    TRY(perform_on_file(c, before));
    *saved_bytes = c->moved_bytes;
    return NULL;
}

tarn_error *sftp_upload(sftp_client *c, const char *path, int fd, int64_t size) {
    TRY(begin(c, path, fd));
    c->size = size;
    curl_easy_setopt(c->easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(c->easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(c->easy, CURLOPT_UPLOAD_BUFFERSIZE, PIECE_BYTES);
    curl_easy_setopt(c->easy, CURLOPT_READFUNCTION, supply);
    curl_easy_setopt(c->easy, CURLOPT_READDATA, c);
    curl_easy_setopt(c->easy, CURLOPT_FTP_CREATE_MISSING_DIRS, (long)CURLFTP_CREATE_DIR);
    return perform(c, NULL);
}

static void append_word(GString *line, const char *path) {
    g_string_append(line, " \"");
    for (const char *at = path; *at; at++)
        g_string_append_printf(line, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    g_string_append_c(line, '"');
}

// `second` may be NULL.
static tarn_error *command(sftp_client *c, const char *verb, const char *first,
                           const char *second) {
    g_autoptr(GString) line = g_string_new(verb);
    append_word(line, first);
    if (second)
        append_word(line, second);
    TRY(begin(c, "", -1));
    curl_easy_setopt(c->easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(c->easy, CURLOPT_QUOTE, &(struct curl_slist){.data = line->str});
    return perform(c, NULL);
}

tarn_error *sftp_rename(sftp_client *c, const char *from, const char *to) {
    g_autoptr(tarn_error) refused = command(c, "rename", from, to);
    if (!refused || refused->kind != TARN_FAILED)
        return g_steal_pointer(&refused);
    TRY(command(c, "rm", to, NULL));
    return command(c, "rename", from, to);
}

tarn_error *sftp_list(sftp_client *c, const char *folder, GString **out) {
    g_autoptr(GString) lines = g_string_new(NULL);
    TRY(begin(c, folder, -1));
    c->listing = lines;
    bool exists = false;
    TRY(perform(c, &exists));
    *out = exists ? g_steal_pointer(&lines) : NULL;
    return NULL;
}
