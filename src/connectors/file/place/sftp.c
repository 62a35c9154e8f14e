// A folder on an SFTP server, as a place. Each folder is listed once, and a file's stamp is the
// size and time in its line there.
#include "net/sftp.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "connectors/file/place/place.h"
#include "connectors/file/place/sftp_listing.h"
#include "connectors/http/auth.h"

// A listing tells the minute, and the server's clock may be another minute behind.
#define LISTED_TIMES_US (2 * MINUTE_US)

typedef struct {
    file_place base;
    GUri *url;
    char *root; // Empty, or with "/" at its end.
    char *key_file, *known_hosts;
    sftp_client *client;
    GHashTable *folders; // Each one's listed_files by their names, or NULL if it is not there.
} sftp_folder;

static void check_config(const options *config, tarn_error **faults) {
    const char *const *texts = NAMES("key", "passphrase", "password", "known_hosts");
    options_allow(config,
                  NAMES("type", "root", "key", "passphrase", "password", "known_hosts", "timeout"),
                  faults);
    for (; *texts; texts++)
        options_text(config, *texts, NULL, faults);
    retry_options_read(config, 0, faults);
    const options *root = options_get(config, "root");
    g_autoptr(GUri) url = g_uri_parse(root->text, G_URI_FLAGS_NONE, NULL);
    if (!url || !g_uri_get_userinfo(url) || !*g_uri_get_host(url) || g_uri_get_query(url) ||
        g_uri_get_fragment(url))
        error_add(faults, error_hint(options_fault(root, "root names no user, host and folder"),
                                     "write sftp://user@host/folder, or /~/folder for one in the "
                                     "user's home; spell ? as %%3F, # as %%23 and %% as %%25"));
    if (!options_get(config, "key") && !options_get(config, "password"))
        error_add(faults, error_hint(options_fault(root, "SFTP needs a key or a password"),
                                     "add key, with the path of a private key's file"));
}

// `*out` is NULL if there is neither the option nor a `usual` path.
static tarn_error *find_file(const connector_context *context, const options *config,
                             const char *key, const char *usual, char **out) {
    const options *given = options_get(config, key);
    const char *path = given ? given->text : usual;
    if (!path)
        return NULL;
    *out = g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 1, NULL)
                                        : g_canonicalize_filename(path, context->project_folder);
    if (access(*out, R_OK) == 0)
        return NULL;
    // Someone may have given the key itself.
    g_autofree char *shown = given ? options_shown(given) : g_strdup(usual);
    return error_hint(
        error_from_errno("cannot read the %s file %s", key,
                         strchr(path, '\n') ? "that is named" : shown),
        given ? "set the connector's %s to the path of that file"
              : "put the server's key there with ssh-keyscan, or set the connector's %s",
        key);
}

static char *root_of(GUri *url) {
    const char *path = g_uri_get_path(url);
    if (g_str_equal(path, "/~") || g_str_has_prefix(path, "/~/"))
        path += strspn(path + 2, "/") + 2;
    return g_strconcat(path, !*path || g_str_has_suffix(path, "/") ? "" : "/", NULL);
}

static void free_listing(void *files) {
    if (files)
        g_hash_table_unref(files);
}

static tarn_error *open_server(const connector_context *context, const options *config,
                               file_place **out) {
    g_autofree char *key_file = NULL, *known_hosts = NULL;
    TRY(find_file(context, config, "key", NULL, &key_file));
    TRY(find_file(context, config, "known_hosts", "~/.ssh/known_hosts", &known_hosts));
    tarn_error *faults = NULL;
    sftp_settings settings = {.passphrase = options_text(config, "passphrase", NULL, &faults),
                              .password = options_text(config, "password", NULL, &faults),
                              .stall_us = retry_options_read(config, 0, &faults).timeout_us};
    TRY(faults);
    sftp_folder *f = g_new0(sftp_folder, 1);
    f->base.shown_root = place_shown_url(config);
    f->url = g_uri_parse(options_get(config, "root")->text, G_URI_FLAGS_NONE, NULL);
    f->root = root_of(f->url);
    settings.key_file = f->key_file = g_steal_pointer(&key_file);
    settings.known_hosts = f->known_hosts = g_steal_pointer(&known_hosts);
    settings.host = g_uri_get_host(f->url);
    settings.port = g_uri_get_port(f->url);
    settings.user = g_uri_get_userinfo(f->url);
    f->client = sftp_client_new(context->job, &settings);
    f->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_listing);
    *out = &f->base;
    return NULL;
}

static tarn_error *read_folder(const sftp_folder *f, const char *folder, GHashTable **out) {
    g_autofree char *path = g_strconcat(f->root, folder, NULL);
    g_autoptr(GString) text = NULL;
    TRY(sftp_list(f->client, path, &text));
    return text ? sftp_listing_parse(text->str, text->len, out) : NULL;
}

// With its "/", or empty.
static char *folder_of(const char *name) {
    const char *slash = strrchr(name, '/');
    return g_strndup(name, slash ? (size_t)(slash + 1 - name) : 0);
}

// What is known without asking the server.
static const listed_file *recall(const sftp_folder *f, const char *name) {
    g_autofree char *folder = folder_of(name);
    GHashTable *files = g_hash_table_lookup(f->folders, folder);
    return files ? g_hash_table_lookup(files, name + strlen(folder)) : NULL;
}

// `*out` is borrowed, and is NULL if there is no such folder.
static tarn_error *files_in(sftp_folder *f, const char *folder, GHashTable **out) {
    g_autofree char *name = g_strndup(folder, strlen(folder) - !!*folder);
    const listed_file *itself = recall(f, name);
    *out = g_hash_table_lookup(f->folders, folder);
    if (g_hash_table_contains(f->folders, folder) || (itself && !strchr("dl", itself->type)))
        return NULL;
    g_autofree char *shown = place_shown_name(&f->base, folder);
    TRY_AS(read_folder(f, folder, out), "%s", shown);
    g_hash_table_insert(f->folders, g_strdup(folder), *out);
    return NULL;
}

static tarn_error *has_root(file_place *self, bool *out) {
    GHashTable *files = NULL;
    TRY(files_in((sftp_folder *)self, "", &files));
    *out = files != NULL;
    return NULL;
}

static tarn_error *list(file_place *self, const char *folder, GPtrArray *names) {
    GHashTable *files = NULL;
    TRY(files_in((sftp_folder *)self, folder, &files));
    place_list_keys(files, names);
    return NULL;
}

static tarn_error *status_of(const sftp_folder *f, const char *name, sftp_status *out) {
    g_autofree char *path = g_strconcat(f->root, name, NULL);
    g_autofree char *shown = place_shown_name(&f->base, name);
    return error_wrap(sftp_stat(f->client, path, out), "%s", shown);
}

static char *stamp_of(sftp_status status) {
    return g_strdup_printf("%" PRId64 " %" PRId64, status.size, status.modified_s);
}

// A link's line tells nothing of what it leads to.
static tarn_error *look_through(sftp_folder *f, const char *name, place_entry *out) {
    g_autofree char *folder = g_strconcat(name, "/", NULL);
    GHashTable *files = NULL;
    TRY(files_in(f, folder, &files));
    sftp_status status = {0};
    if (files)
        out->kind = ENTRY_FOLDER;
    else
        TRY(status_of(f, name, &status));
    if (status.exists)
        *out = (place_entry){ENTRY_FILE, status.size, stamp_of(status), false};
    return NULL;
}

static tarn_error *look(file_place *self, const char *name, place_entry *out) {
    sftp_folder *f = (sftp_folder *)self;
    g_autofree char *folder = folder_of(name);
    TRY(files_in(f, folder, &(GHashTable *){NULL}));
    const listed_file *file = recall(f, name);
    if (file && file->type == 'l')
        return look_through(f, name, out);
    if (file && file->type == '-')
        *out = (place_entry){ENTRY_FILE, file->size, g_strdup(file->stamp), false};
    else if (file && file->type == 'd')
        out->kind = ENTRY_FOLDER;
    return NULL;
}

static bool is_link(file_place *self, const char *name) {
    const listed_file *file = recall((sftp_folder *)self, name);
    return file && file->type == 'l';
}

static tarn_error *fetch(file_place *self, const char *name, place_entry *entry, int fd) {
    const sftp_folder *f = (sftp_folder *)self;
    g_autofree char *path = g_strconcat(f->root, name, NULL);
    int64_t began_us = clock_now_us(), saved_bytes = 0;
    sftp_status before = {0}, after = {0};
    TRY(sftp_download(f->client, path, fd, &before, &saved_bytes));
    TRY(sftp_stat(f->client, path, &after));
    if (!before.exists || !after.exists || after.modified_s != before.modified_s ||
        after.size != saved_bytes || entry->size != saved_bytes)
        return place_file_changed();
    entry->is_settled = place_has_settled(after.modified_s * SECOND_US, began_us, LISTED_TIMES_US);
    return NULL;
}

static tarn_error *stamp_written(file_place *self, const char *name, char **out) {
    sftp_status status = {0};
    TRY(status_of((sftp_folder *)self, name, &status));
    *out = stamp_of(status);
    return NULL;
}

// The hidden name is the same each time, so that what a stopped run has left is written over.
static tarn_error *upload(const sftp_folder *f, const char *name, const char *source) {
    g_auto(descriptor) fd = open(source, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_from_errno("cannot read %s", source);
    g_autofree char *path = g_strconcat(f->root, name, NULL), *prefix = place_hidden_name(path);
    g_autofree char *folder = folder_of(path), *hidden = g_strconcat(folder, prefix, "part", NULL);
    TRY(sftp_upload(f->client, hidden, fd, about.st_size));
    sftp_status arrived = {0};
    TRY(sftp_stat(f->client, hidden, &arrived));
    if (!arrived.exists || arrived.size != about.st_size)
        return error_new(TARN_TRANSIENT, "the server has not kept all of the file");
    return sftp_rename(f->client, hidden, path);
}

static tarn_error *put(file_place *self, const char *name, const char *source) {
    g_autofree char *shown = place_shown_name(self, name);
    return error_wrap(upload((sftp_folder *)self, name, source), "%s", shown);
}

static void close_server(file_place *self) {
    sftp_folder *f = (sftp_folder *)self;
    sftp_client_free(f->client);
    g_hash_table_unref(f->folders);
    g_uri_unref(f->url);
    g_free(f->root);
    g_free(f->key_file);
    g_free(f->known_hosts);
    g_free(f);
}

const place_ops sftp_place = {
    .check_config = check_config,
    .open = open_server,
    .has_root = has_root,
    .list = list,
    .look = look,
    .is_link = is_link,
    .fetch = fetch,
    .stamp_written = stamp_written,
    .put = put,
    .close = close_server,
};
