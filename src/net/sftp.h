// The SFTP client. It speaks only to a server whose key is in a known_hosts file, and keeps its
// connection from one call to the next. For one thread at a time.
//
// A path is absolute, or relative to the user's home. A fault of the network is TARN_TRANSIENT.
#pragma once

#include "base/job/job.h"

// All is borrowed, and must outlive the client.
typedef struct {
    const char *host, *user;
    int port; // -1 for 22.
    const char *known_hosts;
    const char *key_file, *passphrase, *password; // Each may be NULL.
    int64_t stall_us;                             // The longest time in which no byte moves.
} sftp_settings;

typedef struct sftp_client sftp_client;

sftp_client *sftp_client_new(job *j, const sftp_settings *settings);
void sftp_client_free(sftp_client *c); // Accepts NULL.

typedef struct {
    bool exists;
    int64_t size, modified_s;
} sftp_status;

// Of a file, also through a link.
MUST_USE tarn_error *sftp_stat(sftp_client *c, const char *path, sftp_status *out);
// `*before` is the file's status as the copy began.
MUST_USE tarn_error *sftp_download(sftp_client *c, const char *path, int fd, sftp_status *before,
                                   int64_t *saved_bytes);
MUST_USE tarn_error *sftp_upload(sftp_client *c, const char *path, int fd, int64_t size);
// Few servers rename over a file, so for a moment there may be none at `to`.
MUST_USE tarn_error *sftp_rename(sftp_client *c, const char *from, const char *to);
// The lines that the server writes for `ls -l`. `*out` is NULL if there is no such folder.
MUST_USE tarn_error *sftp_list(sftp_client *c, const char *folder, GString **out);
