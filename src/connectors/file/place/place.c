#include "connectors/file/place/place.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/store.h"

void place_entry_clear(place_entry *entry) {
    g_clear_pointer(&entry->stamp, g_free);
}

static bool is_url(const char *text) {
    const char *scheme = g_uri_peek_scheme(text);
    return scheme && g_str_has_prefix(text + strlen(scheme), "://");
}

const place_ops *place_kind_of_url(const char *text) {
    const char *scheme = is_url(text) ? g_uri_peek_scheme(text) : "";
    if (g_str_equal(scheme, "s3"))
        return &bucket_place;
    if (g_str_equal(scheme, "sftp"))
        return &sftp_place;
    return g_strv_contains(NAMES("https", "http"), scheme) ? &web_place : NULL;
}

const place_ops *place_kind_of(const options *config) {
    const options *root = options_get(config, "root");
    if (root && root->unset_variable)
        return NULL;
    return root && root->text && is_url(root->text) ? place_kind_of_url(root->text) : &local_place;
}

// Each of these would be taken for a folder below the project's, which has no files. The text is
// not shown, as a URL may hold a password.
static void check_local(const options *node, const char *key, const char *hint_for_url,
                        tarn_error **faults) {
    if (!node || !node->text || node->unset_variable)
        return;
    const char *text = node->text, *hint = NULL;
    if (is_url(text))
        hint = hint_for_url;
    else if (g_str_equal(text, "~") || g_str_has_prefix(text, "~/"))
        hint = "write ${HOME} in place of ~";
    else if (g_ascii_isalpha(text[0]) && text[1] == ':' && text[2] && strchr("\\/", text[2]))
        hint = "write the path as this machine has it, without a drive letter";
    if (hint)
        error_add(faults, error_hint(options_fault(node, "%s is no path on this machine", key),
                                     "%s", hint));
}

static bool holds_password(const char *url) {
    const char *authority = strstr(url, "://") + strlen("://");
    const char *at = g_strrstr_len(authority, (gssize)strcspn(authority, "/"), "@");
    return at && memchr(authority, ':', (size_t)(at - authority));
}

void place_check_config(const options *config, tarn_error **faults) {
    const place_ops *kind = place_kind_of(config);
    const options *root = options_get(config, "root");
    if (!kind || kind == &local_place) {
        check_local(root, "root", "a URL must begin with s3://, https://, http:// or sftp://",
                    faults);
    } else if (holds_password(root->text)) {
        error_add(faults, error_hint(options_fault(root, "root cannot hold a password"),
                                     "give it as the connector's password for SFTP, auth for "
                                     "HTTPS, or secret_access_key for S3"));
        return;
    }
    if (kind)
        kind->check_config(config, faults);
}

void place_check_path(const options *path, tarn_error **faults) {
    check_local(path, "path", "make the URL the connector's root, and give the path below that",
                faults);
}

tarn_error *place_open(const connector_context *context, const options *config, file_place **out) {
    const place_ops *kind = place_kind_of(config);
    if (!kind)
        return error_new(TARN_INVALID, "the connector's root names no place");
    TRY(kind->open(context, config, out));
    (*out)->ops = kind;
    (*out)->job = context->job;
    return NULL;
}

void place_close(file_place *p) {
    if (!p)
        return;
    g_free(p->shown_root);
    p->ops->close(p);
}

tarn_error *place_copy(file_place *p, const char *name, place_entry *entry, char **path) {
    TRY(job_scratch_path(p->job, "", path));
    g_auto(descriptor) fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno("cannot create %s", *path);
    TRY(p->ops->fetch(p, name, entry, fd));
    // An earlier try may have written more.
    return ftruncate(fd, entry->size) == 0 ? NULL : error_from_errno("cannot write %s", *path);
}

char *place_shown_name(const file_place *p, const char *name) {
    if (g_path_is_absolute(name) || g_str_equal(p->shown_root, "."))
        return g_strdup(name);
    return g_build_filename(p->shown_root, name, NULL);
}

tarn_error *place_check_name(const file_place *p, const char *name) {
    if (p->ops == &local_place || store_key_is_inside(name))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "the path %s leads out of %s", name, p->shown_root),
                      "on a server, a path cannot begin with / or hold ..; change the root");
}

void place_list_keys(GHashTable *table, GPtrArray *names) {
    g_autoptr(GList) keys = table ? g_hash_table_get_keys(table) : NULL;
    for (const GList *key = keys; key; key = key->next)
        g_ptr_array_add(names, g_strdup(key->data));
}

char *place_shown_url(const options *config) {
    const options *root = options_get(config, "root");
    const char *text = root->secret && root->written ? root->written : root->text;
    return g_strndup(text, strcspn(text, "?#"));
}

char *place_hidden_name(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    return g_strdup_printf(".tarn-%.16s-", digest);
}

tarn_error *place_file_changed(void) {
    return error_hint(error_new(TARN_TRANSIENT, "it changed while it was being read"),
                      "write files under another name, and rename each once it is complete");
}

bool place_has_settled(int64_t changed_us, int64_t now_us, int64_t step_us) {
    return changed_us > 0 && changed_us + step_us + SECOND_US < now_us;
}
