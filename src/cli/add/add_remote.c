// The connector for a file or a folder at a URL. add_files.c reads what is there.
#include "cli/add/add.h"
#include "cli/add/add_yaml.h"
#include "cli/terminal/interrupt.h"
#include "project/files/variables.h"

typedef struct {
    addition *addition;
    connector_context context;
    arena *memory;
    char *header_name; // May be NULL.
    const char *header_text;
    char *key_file; // May be NULL.
} remote;

static tarn_error *read_header(remote *r) {
    const char *header = r->addition->header, *colon = header ? strchr(header, ':') : NULL;
    if (header && !colon)
        return error_hint(error_new(TARN_INVALID, "--header has no colon"),
                          "write it as in --header \"Authorization: Bearer TOKEN\"");
    if (colon) {
        r->header_name = arena_strndup(r->memory, header, (size_t)(colon - header));
        r->header_text = colon + 1 + strspn(colon + 1, " ");
    }
    return NULL;
}

static tarn_error *read_aws_variables(remote *r) {
    g_autoptr(project_files) files = project_files_new();
    g_autoptr(variables) v = variables_new(r->addition->folder, files, r->memory);
    tarn_error *faults = NULL;
    r->context.aws_variables = variables_saved(v, "AWS_", &faults);
    return faults;
}

static tarn_error *open_root(const remote *r, const char *root, file_place **out) {
    g_autoptr(json) connector = json_new_object();
    json_add(connector, "root", json_new_string(root));
    if (r->header_name)
        json_add(json_add(connector, "headers", json_new_object()), r->header_name,
                 json_new_string(r->header_text));
    if (r->key_file)
        json_add(connector, "key", json_new_string(r->key_file));
    const options *config = options_from_json(connector, r->memory);
    const place_ops *kind = place_kind_of(config);
    if ((r->header_name && kind != &web_place) || (r->key_file != NULL) != (kind == &sftp_place))
        return error_hint(error_new(TARN_INVALID, "the flags do not fit this kind of URL"),
                          "sftp:// needs --key, and only https:// takes --header");
    tarn_error *faults = NULL;
    place_check_config(config, &faults);
    return faults ?: place_open(&r->context, config, out);
}

// A query may be a signature, so a root that has one goes to `.env`.
static void define_connector(const remote *r, const char *root) {
    addition *a = r->addition;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s:\n  type: file\n", a->id);
    g_autoptr(json) plain = json_new_object();
    if (strchr(root, '?'))
        g_string_append_printf(text, "  root: \"${%s}\"\n", addition_add_secret(a, "root", root));
    else
        yaml_write_entry(text, 2, "root", json_add(plain, "root", json_new_string(root)));
    if (r->key_file)
        yaml_write_entry(text, 2, "key",
                         json_add(plain, "key", json_new_string(addition_path(a, r->key_file))));
    if (r->header_name)
        g_string_append_printf(text, "  headers: {\"%s\": \"${%s}\"}\n", r->header_name,
                               addition_add_secret(a, r->header_name, r->header_text));
    addition_add_file(a, "connectors", text->str);
}

// A key in a bucket is given as it is, with no escapes and no query.
static void split_url(const char *url, char **parent, char **name) {
    bool is_key = place_kind_of_url(url) == &bucket_place;
    const char *host = strstr(url, "://") + strlen("://");
    const char *end = host + strcspn(host, is_key ? "" : "?#");
    const char *slash = g_strrstr_len(host, end - host, "/"), *last = slash ? slash + 1 : end;
    // On SFTP, a root with no path would be the user's home.
    bool keeps_slash = place_kind_of_url(url) == &sftp_place && slash == strchr(host, '/');
    const char *cut = slash && !keeps_slash ? slash : last;
    *parent = g_strdup_printf("%.*s%.*s", (int)(cut - url), url, (int)strcspn(end, "#"), end);
    *name = is_key ? NULL : g_uri_unescape_segment(last, end, "/");
    *name = *name ?: g_strndup(last, (size_t)(end - last));
}

static tarn_error *is_folder_in(file_place *parent, const char *name, bool *out) {
    g_auto(place_entry) entry = {0};
    if (parent->ops->expect)
        TRY(parent->ops->expect(parent, name, false));
    TRY(parent->ops->look(parent, name, &entry));
    *out = entry.kind == ENTRY_FOLDER;
    g_autofree char *shown = place_shown_name(parent, name);
    return entry.kind != ENTRY_NONE
               ? NULL
               : error_hint(error_new(TARN_INVALID, "%s is no file or folder", shown),
                            "check the URL, which can have no wildcard");
}

// An API's first page would pass for a file, and its other rows go missing.
static tarn_error *check_web_file(const char *name, const json *given) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (*name &&
        (json_get(given, "format") || (strchr(name, '.') && !g_str_has_suffix(lower, ".json"))))
        return NULL;
    return error_hint(
        error_new(TARN_INVALID, "this URL may be a page of an API, and not a file"),
        "if it names a whole file, give --format; for an API, write a rest connector");
}

tarn_error *add_remote(const char *url, const json *given, addition *a) {
    if (!g_utf8_validate(url, -1, NULL) || (a->header && !g_utf8_validate(a->header, -1, NULL)))
        return error_new(TARN_INVALID, "the URL or the header is not valid UTF-8");
    g_autoptr(job) j = job_new(&(job_settings){.cancelled = &interrupted});
    g_autoptr(arena) memory = arena_new();
    g_autofree char *key_file = a->key_file ? g_canonicalize_filename(a->key_file, NULL) : NULL;
    remote r = {a, {.job = j, .project_folder = a->folder}, memory, .key_file = key_file};
    TRY(read_header(&r) ?: read_aws_variables(&r));
    g_autofree char *parent = NULL, *name = NULL;
    split_url(url, &parent, &name);
    g_autoptr(file_place) root = NULL;
    TRY(open_root(&r, parent, &root));
    bool is_folder = !*name;
    if (root->ops == &web_place)
        TRY(check_web_file(name, given));
    else if (*name)
        TRY(is_folder_in(root, name, &is_folder));
    const char *root_url = is_folder && *name ? url : parent;
    if (root_url == url) {
        g_clear_pointer(&root, place_close);
        TRY(open_root(&r, url, &root));
    }
    TRY(add_tables_of(root, *name ? name : strrchr(parent, '/') + 1, is_folder, given, a));
    define_connector(&r, root_url);
    return NULL;
}
