#include "base/text.h"

#include <string.h>
#include <sys/random.h>

#include "base/scan.h"

char *text_excerpt(const char *bytes, size_t size) {
    enum {
        MOST_CHARACTERS = 80
    };
    GString *text = g_string_new("\"");
    size_t at = 0;
    for (int shown = 0; at < size && shown < MOST_CHARACTERS; shown++) {
        gunichar c = g_utf8_get_char_validated(bytes + at, (gssize)(size - at));
        if (!g_unichar_validate(c) || g_unichar_iscntrl(c)) {
            const char *named = bytes[at] ? strchr("\nn\rr\tt", bytes[at]) : NULL;
            if (named)
                g_string_append_printf(text, "\\%c", named[1]);
            else
                g_string_append_printf(text, "\\x%02x", (unsigned char)bytes[at]);
            at++;
        } else {
            g_string_append_unichar(text, c);
            at += g_unichar_to_utf8(c, NULL);
        }
    }
    g_string_append(text, at < size ? "...\"" : "\"");
    return g_string_free(text, FALSE);
}

enum {
    LONGEST_COMPARED = 128
};

// Insertions, deletions, replacements and swaps of neighbours, without regard to ASCII case.
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t k = 0; k <= b_size; k++) {
            if (i == 0 || k == 0) {
                row[k] = i + k;
                continue;
            }
            bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[k - 1]);
            size_t shifted = MIN(above[k], row[k - 1]) + 1;
            row[k] = MIN(shifted, above[k - 1] + differ);
            if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
                row[k] = MIN(row[k], two_above[k - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

const char *text_nearest(const char *word, const char *const *candidates) {
    size_t size = strlen(word);
    size_t least = MAX(size / 3, 1) + 1;
    const char *nearest = NULL;
    for (; *candidates && size <= LONGEST_COMPARED; candidates++) {
        size_t other = strlen(*candidates);
        if (other > LONGEST_COMPARED)
            continue;
        size_t distance = edit_distance(word, size, *candidates, other);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

bool text_is_utf8(const char *text, size_t size) {
    uint64_t bits = word_load_part(text + size - size % WORD_BYTES, size % WORD_BYTES);
    for (size_t at = 0; at + WORD_BYTES <= size; at += WORD_BYTES)
        bits |= word_load(text + at);
    if (!(bits & WORD_HIGH_BITS))
        return true;
    const char *end = text + size;
    for (const char *at = text; (at = scan_text(at, end, 0, 0)) < end;) {
        int width = (signed char)*at < 0 ? scan_utf8(at, end) : 1;
        if (width <= 0)
            return false;
        at += width;
    }
    return true;
}

size_t text_mark_size(const char *text, size_t size) {
    bool has_mark = size >= TEXT_MARK_BYTES && memcmp(text, "\xef\xbb\xbf", TEXT_MARK_BYTES) == 0;
    return has_mark ? TEXT_MARK_BYTES : 0;
}

bool text_same_name(const char *a, const char *b) {
    if (g_str_is_ascii(a) && g_str_is_ascii(b))
        return g_ascii_strcasecmp(a, b) == 0;
    g_autofree char *folded_a = g_utf8_casefold(a, -1);
    g_autofree char *folded_b = g_utf8_casefold(b, -1);
    return g_str_equal(folded_a, folded_b);
}

int text_find_name(const GPtrArray *names, const char *name) {
    for (guint i = 0; i < names->len; i++)
        if (text_same_name(names->pdata[i], name))
            return (int)i;
    return -1;
}

int text_compare(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    return strcmp(a, b);
}

static int compare_items(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void text_sort(GPtrArray *texts) {
    g_ptr_array_sort(texts, compare_items);
}

GHashTable *text_set_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void text_append_quoted(GString *out, char quote, const char *text) {
    g_string_append_c(out, quote);
    for (; *text; text++) {
        if (*text == quote)
            g_string_append_c(out, quote);
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, quote);
}

char *text_hex(const void *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    char *hex = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        hex[2 * i] = digits[((const uint8_t *)bytes)[i] >> 4];
        hex[2 * i + 1] = digits[((const uint8_t *)bytes)[i] & 15];
    }
    return hex;
}

char *text_random_hex(size_t size) {
    g_autofree uint8_t *bytes = g_malloc(size);
    if (getentropy(bytes, size) != 0)
        g_abort();
    return text_hex(bytes, size);
}
