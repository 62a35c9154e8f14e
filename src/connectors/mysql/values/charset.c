#include "connectors/mysql/values/charset.h"

#include "base/arena.h"
#include "base/text.h"

// For each byte that may follow a prefix: those bytes, what the character set makes of them, its
// own question mark, how many characters they are, and their UTF-8.
#define PAGE_SQL                                                                                   \
    "SELECT h, HEX(CONVERT(UNHEX(h) USING %s)), HEX(CONVERT('?' USING %s)), "                      \
    "CHAR_LENGTH(CONVERT(UNHEX(h) USING %s)), CONVERT(CONVERT(UNHEX(h) USING %s) USING utf8mb4) "  \
    "FROM (SELECT CONCAT_WS(SPACE(0), %s a.d, b.d) AS h FROM (%s) a, (%s) b) AS bytes"
#define REPLACEMENT "\xef\xbf\xbd"

enum {
    UTF8_BYTES = 4
};

// What a byte means after those that led to its page.
typedef struct entry entry;
struct entry {
    uint8_t size; // 0 unless it ends a character that Unicode has.
    char utf8[UTF8_BYTES];
    entry *page; // For the next byte. NULL until it is needed.
};

struct mysql_charset {
    mysql_link *link;
    const char *name;
    arena *memory;
    size_t longest; // Bytes of a character. 0 until the first page is read.
    entry *first_page;
};

mysql_charset *mysql_charset_new(mysql_link *link, const char *name) {
    mysql_charset *c = g_new(mysql_charset, 1);
    *c = (mysql_charset){.link = link, .name = name, .memory = arena_new()};
    return c;
}

void mysql_charset_free(void *self) {
    arena_free(((mysql_charset *)self)->memory);
    g_free(self);
}

typedef struct {
    entry *page;
    bool has_replacement; // U+FFFD is one of the set's own characters.
} page_reader;

static tarn_error *add_entry(void *context, char *const *cells, const unsigned long *sizes) {
    const page_reader *r = context;
    const char *bytes = cells[0], *utf8 = cells[4];
    if (sizes[0] < 2 || g_strcmp0(bytes, cells[1]) != 0 || g_strcmp0(cells[3], "1") != 0)
        return NULL;
    entry *e = &r->page[(uint8_t)g_ascii_strtoull(bytes + sizes[0] - 2, NULL, 16)];
    if (!utf8 || sizes[4] > UTF8_BYTES || (g_str_equal(utf8, "?") && g_strcmp0(bytes, cells[2])) ||
        (g_str_equal(utf8, REPLACEMENT) && !r->has_replacement))
        return NULL;
    e->size = (uint8_t)sizes[4];
    memcpy(e->utf8, utf8, e->size);
    return NULL;
}

static tarn_error *read_page(const mysql_charset *c, binlog_bytes prefix, entry **out) {
    g_autoptr(GString) digits = g_string_new("SELECT '0' AS d"), name = g_string_new(NULL);
    for (int digit = 1; digit < 16; digit++)
        g_string_append_printf(digits, " UNION ALL SELECT '%X'", digit);
    text_append_quoted(name, '`', c->name);
    g_autofree char *hex = text_hex(prefix.data, prefix.size);
    g_autofree char *first = prefix.size ? g_strdup_printf("UPPER('%s'),", hex) : g_strdup("");
    g_autofree char *sql = g_strdup_printf(PAGE_SQL, name->str, name->str, name->str, name->str,
                                           first, digits->str, digits->str);
    page_reader r = {arena_alloc(c->memory, 256 * sizeof(entry)),
                     g_regex_match_simple("^(utf|ucs|gb18030)", c->name, 0, 0)};
    TRY(mysql_link_query(c->link, sql, &(mysql_receiver){.row = add_entry, .context = &r}));
    *out = r.page;
    return NULL;
}

static tarn_error *read_first_page(mysql_charset *c) {
    g_autofree char *hex = text_hex(c->name, strlen(c->name)), *longest = NULL;
    g_autofree char *sql = g_strdup_printf("SELECT maxlen FROM information_schema.character_sets "
                                           "WHERE character_set_name = _utf8mb4 X'%s'",
                                           hex);
    TRY(mysql_link_query_text(c->link, sql, &longest));
    c->longest = longest ? g_ascii_strtoull(longest, NULL, 10) : UTF8_BYTES;
    return read_page(c, (binlog_bytes){"", 0}, &c->first_page);
}

tarn_error *mysql_charset_convert(mysql_charset *c, binlog_bytes text, GString *out,
                                  bool *is_whole) {
    if (!c->first_page)
        TRY(read_first_page(c));
    size_t start = 0, length = out->len;
    g_string_set_size(out, length + UTF8_BYTES * text.size);
    entry *page = c->first_page;
    for (size_t at = 0; at < text.size; at++) {
        g_assert(page);
        entry *e = &page[(uint8_t)text.data[at]];
        if (e->size) {
            memcpy(out->str + length, e->utf8, UTF8_BYTES);
            length += e->size;
            start = at + 1;
            page = c->first_page;
            continue;
        }
        if (at + 1 - start >= c->longest)
            break;
        if (!e->page)
            TRY(read_page(c, (binlog_bytes){text.data + start, at + 1 - start}, &e->page));
        page = e->page;
    }
    g_string_truncate(out, length);
    *is_whole = start == text.size;
    return NULL;
}
