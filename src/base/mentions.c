#include "base/mentions.h"

enum {
    LONGEST_BYTES = 40,   // Of a longer value only so much is looked for.
    DEEPEST_ESCAPING = 3, // A row in a message in a document.
};

struct mentions {
    GHashTable *by_first_word; // To an array of the values, without any marks around them.
    size_t count;
};

static bool is_in_word(char c) {
    return g_ascii_isalnum(c) || (signed char)c < 0;
}

static char *first_word(const char *text) {
    size_t size = 0;
    while (size < LONGEST_BYTES && is_in_word(text[size]))
        size++;
    return g_strndup(text, size);
}

mentions *mentions_new(void) {
    mentions *m = g_new0(mentions, 1);
    m->by_first_word =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return m;
}

void mentions_free(mentions *m) {
    if (m)
        g_hash_table_unref(m->by_first_word);
    g_free(m);
}

void mentions_add(mentions *m, const char *text, size_t size) {
    for (size = strnlen(text, size); size > 0 && !is_in_word(*text); size--)
        text++;
    while (size > 0 && !is_in_word(text[size - 1]))
        size--;
    if (size == 0)
        return;
    g_autofree char *sought = g_strndup(text, MIN(size, LONGEST_BYTES));
    g_autofree char *word = first_word(sought);
    GPtrArray *values = g_hash_table_lookup(m->by_first_word, word);
    if (!values) {
        values = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(m->by_first_word, g_steal_pointer(&word), values);
    }
    if (g_ptr_array_find_with_equal_func(values, sought, g_str_equal, NULL))
        return;
    g_ptr_array_add(values, g_steal_pointer(&sought));
    m->count++;
}

size_t mentions_count(const mentions *m) {
    return m->count;
}

static bool begins_with_value(const mentions *m, const char *at) {
    g_autofree char *word = first_word(at);
    const GPtrArray *values = g_hash_table_lookup(m->by_first_word, word);
    for (guint i = 0; values && i < values->len; i++) {
        size_t size = strlen(values->pdata[i]);
        if (strncmp(at, values->pdata[i], size) == 0 &&
            (size == LONGEST_BYTES || !is_in_word(at[size])))
            return true;
    }
    return false;
}

static bool is_mentioned(const mentions *m, const char *text) {
    for (const char *at = text; *at; at++)
        if (is_in_word(*at) && (at == text || !is_in_word(at[-1])) && begins_with_value(m, at))
            return true;
    return false;
}

// The code unit of \uXXXX, or 0.
static gunichar read_unit(const char *at) {
    gunichar unit = 0;
    if (!g_str_has_prefix(at, "\\u"))
        return 0;
    for (size_t i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return 0;
        unit = unit << 4 | (gunichar)g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

// Undoes one level of JSON's escapes and of doubled quotes, in text that need be neither.
static char *unescape(const char *at) {
    static const char letters[] = "nrt\"\\/", meanings[] = "\n\r\t\"\\/";
    GString *plain = g_string_new(NULL);
    while (*at) {
        gunichar unit = read_unit(at), low = unit >> 10 == 0x36 ? read_unit(at + 6) : 0;
        const char *letter = at[0] == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        if (unit) {
            g_string_append_unichar(plain,
                                    low ? 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)) : unit);
            at += low ? 12 : 6;
        } else {
            g_string_append_c(plain, letter ? meanings[letter - letters] : *at);
            at += letter || g_str_has_prefix(at, "\"\"") ? 2 : 1;
        }
    }
    return g_string_free(plain, FALSE);
}

bool mentions_in(const mentions *m, const char *text) {
    g_autofree char *plain = NULL;
    for (int depth = 0; !is_mentioned(m, text); depth++) {
        if (depth == DEEPEST_ESCAPING || (!strchr(text, '\\') && !strstr(text, "\"\"")))
            return false;
        g_autofree char *escaped = plain;
        text = plain = unescape(text);
    }
    return true;
}

bool mentions_in_json(const mentions *m, const json *j) {
    g_autofree char *text = j ? json_to_text(j) : NULL;
    return text && mentions_in(m, text);
}
