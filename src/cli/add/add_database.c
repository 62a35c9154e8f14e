// The connector and the source for a database. No message repeats its URL.
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/options.h"
#include "cli/add/add.h"
#include "cli/add/add_paths.h"

#define SQLITE_SCHEME "sqlite:"
#define SQLITE_MAGIC "SQLite format 3"

static bool is_sqlite_file(const char *path) {
    char start[sizeof SQLITE_MAGIC];
    g_auto(descriptor) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && pread(fd, start, sizeof start, 0) == sizeof start &&
           memcmp(start, SQLITE_MAGIC, sizeof start) == 0;
}

bool add_is_database(const char *target) {
    return strstr(target, "://") || g_str_has_prefix(target, SQLITE_SCHEME) ||
           is_sqlite_file(target);
}

static void choose_id(addition *a, const char *name, const char *fallback) {
    if (!a->id)
        a->id = add_id_from_name(name, strcspn(name, ".?#"), fallback);
}

// A value with a $ goes to `.env` too, where it cannot be taken for a variable.
static void add_definitions(addition *a, const char *type, const char *key, const char *text,
                            bool is_secret) {
    g_autofree char *reference = NULL;
    if (is_secret || strchr(text, '$'))
        text = reference = g_strdup_printf("${%s}", addition_add_secret(a, key, text));
    g_autoptr(GString) body = g_string_new(NULL);
    g_string_printf(body, "%s:\n  type: %s\n  %s: ", a->id, type, key);
    json_write_string(body, text, strlen(text));
    addition_add_source(
        a, g_string_append_c(body, '\n')->str,
        "  # exclude_tables: [\"audit_*\"]\n"
        "  # overrides:\n"
        "  #   orders: {cursor: updated_at, exclude: [card_number], hash: [email]}\n");
}

// After "sqlite:///" some tools expect a relative path, and others an absolute one.
static const char *sqlite_path(const char *target) {
    if (!g_str_has_prefix(target, SQLITE_SCHEME))
        return target;
    const char *path = target + strlen(SQLITE_SCHEME);
    if (!g_str_has_prefix(path, "//"))
        return path;
    path += 2;
    return *path == '/' && (path[1] == '/' || is_sqlite_file(path + 1)) ? path + 1 : path;
}

static tarn_error *add_sqlite(const char *target, addition *a) {
    const char *given = sqlite_path(target);
    if (!is_sqlite_file(given))
        return error_hint(error_new(TARN_INVALID, "%s is no SQLite file that can be read", given),
                          "check its path");
    g_autofree char *path = g_canonicalize_filename(given, NULL);
    g_autofree char *name = g_path_get_basename(path);
    choose_id(a, name, "sqlite");
    add_definitions(a, "sqlite", "path", addition_path(a, path), false);
    return NULL;
}

static tarn_error *add_server(const char *url, addition *a) {
    const char *scheme = g_uri_peek_scheme(url), *type = NULL;
    if (scheme && g_strv_contains(NAMES("postgresql", "postgres"), scheme))
        type = "postgres";
    else if (scheme && g_strv_contains(NAMES("mysql", "mariadb"), scheme))
        type = "mysql";
    else
        return error_hint(
            error_new(TARN_INVALID, "this kind of URL is not known"),
            "begin it with postgresql://, mysql://, sqlite:, s3://, https:// or sftp://");
    // A password may hold anything, so all before the last @ is taken for the user's part.
    const char *authority = strstr(url, "://") + 3, *at = strrchr(authority, '@');
    const char *host = at ? at : authority, *path = host + strcspn(host, "/?");
    g_autofree char *lower = g_ascii_strdown(url, -1);
    bool has_password =
        (at && memchr(authority, ':', at - authority)) || strstr(lower, "password=");
    choose_id(a, *path == '/' ? path + 1 : "", type);
    add_definitions(a, type, "url", url, has_password);
    return NULL;
}

tarn_error *add_database(const char *target, addition *a) {
    if (!g_utf8_validate(target, -1, NULL))
        return error_new(TARN_INVALID, "the database's address is not valid UTF-8");
    bool is_server = strstr(target, "://") && !g_str_has_prefix(target, SQLITE_SCHEME);
    return is_server ? add_server(target, a) : add_sqlite(target, a);
}
