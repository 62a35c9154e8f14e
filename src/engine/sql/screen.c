#include "engine/sql/screen.h"

#include <string.h>

static void begin_branch(GString *sql) {
    g_string_append(sql, sql->len ? " UNION ALL " : "");
}

// Here and below, a line end keeps a last comment from swallowing the bracket.
static void write_tests(GString *sql, const screen_item *items, size_t count, const char *rows) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        if (items[i].test)
            g_string_append_printf(list, "max(CASE WHEN NOT (%s\n) THEN %zu END), ", items[i].test,
                                   i);
    if (list->len)
        g_string_append_printf(
            sql, "(FROM (SELECT unnest([%s]) AS item %s) WHERE item IS NOT NULL)", list->str, rows);
}

static void write_query(GString *sql, const char *query, size_t index) {
    size_t size = strlen(query);
    while (size > 0 && (query[size - 1] == ';' || g_ascii_isspace(query[size - 1])))
        size--;
    begin_branch(sql);
    g_string_append_printf(sql, "(SELECT %zu FROM (%.*s\n) LIMIT 1)", index, (int)size, query);
}

char *screen_write(const screen_item *items, size_t count, const char *rows, bool only_binds) {
    g_autoptr(GString) sql = g_string_new(NULL);
    write_tests(sql, items, count, rows);
    for (size_t i = 0; i < count; i++)
        if (items[i].query)
            write_query(sql, items[i].query, i);
    if (sql->len == 0)
        return NULL;
    return g_strdup_printf("SELECT #1::BIGINT FROM (%s)%s", sql->str, only_binds ? " LIMIT 0" : "");
}
