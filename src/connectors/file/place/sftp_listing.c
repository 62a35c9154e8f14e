#include "connectors/file/place/sftp_listing.h"

#include "base/text.h"

// The size, the date with the month first or second, and the name. An owner's name may hold spaces.
#define LISTED_DATE "(?:[A-Za-z]{3} +\\d\\d?|\\d\\d? [A-Za-z]{3}) +(?:\\d{4}|\\d\\d?:\\d\\d)"
#define LISTED_LINE "^\\S.*?\\s(\\d+) +(" LISTED_DATE ") (.+)$"
#define LINK_ARROW " -> "

enum {
    SIZE_PART = 1,
    DATE_PART,
    NAME_PART
};

static tarn_error *read_line(const GRegex *form, const char *line, GHashTable *files) {
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(GStrv) parts =
        g_regex_match(form, line, 0, &match) ? g_match_info_fetch_all(match) : NULL;
    char *name = parts ? parts[NAME_PART] : NULL;
    char *arrow = name && *line == 'l' ? strstr(name, LINK_ARROW) : NULL;
    bool is_ambiguous = arrow && strstr(arrow + 1, LINK_ARROW);
    if (arrow)
        *arrow = '\0';
    if (!name || is_ambiguous || strchr(name, '/')) {
        g_autofree char *shown = text_excerpt(line, strlen(line));
        return error_hint(error_new(TARN_FAILED, "its listing has the line %s", shown),
                          "the server must list as `ls -l` does, and no name hold a line break");
    }
    if (g_str_equal(name, ".") || g_str_equal(name, ".."))
        return NULL;
    size_t stamp_size = strlen(parts[SIZE_PART]) + strlen(parts[DATE_PART]) + 2;
    listed_file *file = g_malloc(sizeof *file + stamp_size);
    file->type = *line;
    file->size = g_ascii_strtoll(parts[SIZE_PART], NULL, 10);
    g_snprintf(file->stamp, stamp_size, "%s %s", parts[SIZE_PART], parts[DATE_PART]);
    g_hash_table_replace(files, g_strdup(name), file);
    return NULL;
}

tarn_error *sftp_listing_parse(const char *text, size_t size, GHashTable **out) {
    g_autoptr(GRegex) form =
        g_regex_new(LISTED_LINE, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t at = 0; at < size;) {
        const char *end = memchr(text + at, '\n', size - at) ?: text + size;
        g_autofree char *line = g_strndup(text + at, (size_t)(end - text) - at);
        TRY(read_line(form, line, files));
        at = (size_t)(end - text) + 1;
    }
    *out = g_steal_pointer(&files);
    return NULL;
}
