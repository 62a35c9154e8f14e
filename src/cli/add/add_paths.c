#include "cli/add/add_paths.h"

#include "connectors/file/place/glob.h"

enum {
    LONGEST_NAME = 48
};

char *add_id_from_name(const char *name, size_t size, const char *fallback) {
    g_autofree char *valid = g_utf8_make_valid(name, (gssize)size);
    g_autofree char *ascii = g_str_to_ascii(valid, "C");
    g_autoptr(GString) id = g_string_new(NULL);
    for (const char *at = ascii; *at && id->len < LONGEST_NAME; at++) {
        if (!g_ascii_isalnum(*at))
            continue;
        if (id->len > 0 && !g_ascii_isalnum(at[-1]))
            g_string_append_c(id, '_');
        g_string_append_c(id, g_ascii_tolower(*at));
    }
    if (id->len == 0)
        return g_strdup(fallback);
    return g_strconcat(g_ascii_isdigit(*id->str) ? "data_" : "", id->str, NULL);
}

static const char *base_of(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

// From the dot on, with any .gz or .zst.
static const char *suffix_of(const char *name) {
    const char *base = base_of(name), *dot = strrchr(base, '.');
    if (!dot)
        return base + strlen(base);
    bool is_packed = !g_ascii_strcasecmp(dot, ".gz") || !g_ascii_strcasecmp(dot, ".zst");
    const char *before = is_packed ? g_strrstr_len(base, dot - base, ".") : NULL;
    return before ? before : dot;
}

// How many bytes the names share at their start, short of their suffixes.
static size_t shared_size(const GPtrArray *names) {
    const char *first = names->pdata[0];
    size_t size = (size_t)(suffix_of(first) - first);
    for (guint i = 1; i < names->len; i++) {
        while (strncmp(first, names->pdata[i], size) != 0)
            size--;
    }
    while (size > 0 && ((uint8_t)first[size] & 0xc0) == 0x80)
        size--;
    return size;
}

// Back to before the date or number, or the word, in which the names differ.
static size_t stem_size(const GPtrArray *names) {
    const char *first = names->pdata[0];
    size_t size = shared_size(names), word = size;
    while (word > 0 && g_ascii_isalpha(first[word - 1]) && g_ascii_isalpha(first[size]))
        word--;
    for (size_t i = size = word; i > 0 && strchr(G_CSET_DIGITS "-_. ", first[i - 1]); i--) {
        if (g_ascii_isdigit(first[i - 1]))
            size = i - 1;
    }
    return size;
}

char *add_id_from_files(const GPtrArray *names, const char *fallback) {
    const char *first = names->pdata[0];
    return add_id_from_name(first, names->len > 1 ? stem_size(names) : shared_size(names),
                            fallback);
}

static char *escaped(const char *name, size_t size) {
    GString *pattern = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(pattern, strchr("*?[", name[i]) ? "[%c]" : "%c", name[i]);
    return g_string_free(pattern, FALSE);
}

char *add_literal_pattern(const char *name) {
    return escaped(name, strlen(name));
}

static tarn_error *matches_just(file_place *root, const char *pattern, const GPtrArray *names,
                                bool *out) {
    g_autoptr(GPtrArray) matches = NULL;
    TRY(place_glob(root, pattern, &matches));
    *out = matches->len == names->len;
    for (guint i = 0; *out && i < names->len; i++)
        *out = g_str_equal(((const place_file *)matches->pdata[i])->name, names->pdata[i]);
    return NULL;
}

static GPtrArray *candidate_patterns(const GPtrArray *names) {
    const char *first = names->pdata[0], *suffix = suffix_of(first);
    g_autofree char *start = g_strndup(first, shared_size(names));
    size_t sizes[] = {(size_t)(base_of(start) - start), stem_size(names), strlen(start)};
    g_autofree char *any_packing =
        g_strdup_printf("%.*s*", (int)strcspn(suffix + !!*suffix, ".") + 1, suffix);
    GPtrArray *patterns = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *prefix = escaped(first, sizes[i]);
        g_ptr_array_add(patterns, g_strconcat(prefix, "*", suffix, NULL));
        g_ptr_array_add(patterns, g_strconcat(prefix, "*", any_packing, NULL));
        g_ptr_array_add(patterns, g_strconcat(prefix, i ? "*/" : "", "**/*", suffix, NULL));
    }
    g_autofree char *base = add_literal_pattern(base_of(first));
    g_ptr_array_add(patterns, g_strconcat("**/", base, NULL));
    return patterns;
}

tarn_error *add_choose_path(file_place *root, const GPtrArray *names, json **out) {
    g_autoptr(GPtrArray) patterns = candidate_patterns(names);
    for (guint i = 0; i < patterns->len; i++) {
        bool fits = false;
        TRY(matches_just(root, patterns->pdata[i], names, &fits));
        if (fits) {
            *out = json_new_string(patterns->pdata[i]);
            return NULL;
        }
    }
    *out = json_new_array();
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *pattern = add_literal_pattern(names->pdata[i]);
        json_push(*out, json_new_string(pattern));
    }
    return NULL;
}
