#include "base/options.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define SUGGESTION "did you mean %s?"

tarn_error *options_fault(const options *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return options_place(at, error_new(TARN_INVALID, "%s", message));
}

tarn_error *options_place(const options *at, tarn_error *faults) {
    if (!at || !at->file)
        return faults;
    return at->line ? error_wrap(faults, "%s:%d", at->file, at->line)
                    : error_wrap(faults, "%s", at->file);
}

tarn_error **options_faults_end(tarn_error **faults) {
    while (*faults)
        faults = &(*faults)->next;
    return faults;
}

static char *quote(const char *text) {
    return text_excerpt(text, strlen(text));
}

char *options_shown(const options *node) {
    if (node->secret && !node->written)
        return g_strdup("the value");
    return quote(node->written ? node->written : node->text);
}

// What a message calls a node.
static char *label(const options *node) {
    return node->key ? quote(node->key) : g_strdup("this entry");
}

static tarn_error *suggest(tarn_error *fault, const char *word, const char *const *known) {
    enum {
        MOST_LISTED = 24
    };
    const char *nearest = text_nearest(word, known);
    if (nearest)
        return error_hint(fault, SUGGESTION, nearest);
    if (!*known)
        return error_hint(fault, "remove it");
    GString *list = g_string_new(*known);
    for (size_t i = 1; known[i] && i <= MOST_LISTED; i++)
        if (!g_strv_contains(known + i + 1, known[i]))
            g_string_append_printf(list, ", %s", i < MOST_LISTED ? known[i] : "...");
    g_autofree char *listed = g_string_free(list, FALSE);
    return error_hint(fault, "choose from: %s", listed);
}

tarn_error *options_unknown(const options *node, const char *what, const char *const *known) {
    g_autofree char *shown = options_shown(node);
    return suggest(options_fault(node, "unknown %s %s", what, shown), node->text, known);
}

tarn_error *options_wrong_kind(const options *node, options_kind kind) {
    static const struct {
        const char *name, *example;
    } kinds[] = {
        [OPTIONS_NULL] = {"nothing", "leave it out"},
        [OPTIONS_TEXT] = {"a single value", "put quotes around a value that begins with [ or {, "
                                            "or that holds a colon and a space"},
        [OPTIONS_LIST] = {"a list", "write it as [first, second]"},
        [OPTIONS_MAP] = {"a mapping", "write it as {key: value}, or as indented key: value lines"},
    };
    g_autofree char *name = label(node);
    tarn_error *fault = options_fault(node, "%s must be %s, not %s", name, kinds[kind].name,
                                      kinds[node->kind].name);
    return error_hint(fault, "%s", kinds[kind].example);
}

const options *options_get(const options *map, const char *key) {
    for (size_t i = 0; map && map->kind == OPTIONS_MAP && i < map->count; i++) {
        if (g_str_equal(map->items[i]->key, key))
            return map->items[i]->kind == OPTIONS_NULL ? NULL : map->items[i];
    }
    return NULL;
}

static tarn_error *unknown_key(const options *entry, const char *const *keys) {
    g_autofree char *shown = quote(entry->key);
    return suggest(options_fault(entry, "unknown key %s", shown), entry->key, keys);
}

void options_allow(const options *map, const char *const *keys, tarn_error **faults) {
    if (!map || map->kind == OPTIONS_NULL || !options_expect(map, OPTIONS_MAP, faults))
        return;
    for (size_t i = 0; i < map->count; i++) {
        if (g_strv_contains(keys, map->items[i]->key))
            continue;
        faults = options_faults_end(faults);
        *faults = unknown_key(map->items[i], keys);
    }
}

static bool was_misspelt(const options *map, const char *key, const tarn_error *faults) {
    for (size_t i = 0; i < map->count; i++) {
        if (!text_nearest(map->items[i]->key, NAMES(key)))
            continue;
        g_autoptr(tarn_error) expected = unknown_key(map->items[i], NAMES(key));
        for (const tarn_error *e = faults; e; e = e->next) {
            if (g_str_equal(e->message, expected->message) && !g_strcmp0(e->hint, expected->hint))
                return true;
        }
    }
    return false;
}

const options *options_need(const options *map, const char *key, tarn_error **faults) {
    const options *node = options_get(map, key);
    // options_allow() has already reported a `map` that is no mapping.
    if (node || (map && (map->kind == OPTIONS_TEXT || map->kind == OPTIONS_LIST)))
        return node;
    if (map && was_misspelt(map, key, *faults))
        return NULL;
    g_autofree char *name = map && map->key ? quote(map->key) : g_strdup("the definition");
    tarn_error *fault = options_fault(map, "%s has no %s", name, key);
    error_add(faults, error_hint(fault, "add \"%s: ...\" to it", key));
    return NULL;
}

// The node of a text that is ready to be given a type.
static const options *get_text(const options *map, const char *key, tarn_error **faults) {
    const options *node = options_get(map, key);
    return options_expect(node, OPTIONS_TEXT, faults) && !node->unset_variable ? node : NULL;
}

static void refuse(const options *node, const char *wanted, const char *hint, tarn_error **faults) {
    g_autofree char *shown = options_shown(node);
    tarn_error *fault = options_fault(node, "%s must be %s, not %s", node->key, wanted, shown);
    error_add(faults, error_hint(fault, "%s", hint));
}

const char *options_text(const options *map, const char *key, const char *fallback,
                         tarn_error **faults) {
    const options *node = get_text(map, key, faults);
    return node ? node->text : fallback;
}

bool options_boolean(const options *map, const char *key, bool fallback, tarn_error **faults) {
    const options *node = get_text(map, key, faults);
    if (!node)
        return fallback;
    bool truth = g_ascii_strcasecmp(node->text, "true") == 0;
    if (truth || g_ascii_strcasecmp(node->text, "false") == 0)
        return truth;
    refuse(node, "true or false", "write true or false", faults);
    return fallback;
}

int64_t options_int(const options *map, const char *key, int64_t fallback, int64_t least,
                    int64_t most, tarn_error **faults) {
    const options *node = get_text(map, key, faults);
    if (!node)
        return fallback;
    gint64 number = 0;
    if (g_ascii_string_to_signed(node->text, 10, least, most, &number, NULL))
        return number;
    g_autofree char *hint = g_strdup_printf("write one from %" PRId64 " to %" PRId64, least, most);
    refuse(node, "a whole number in its range", hint, faults);
    return fallback;
}

typedef struct {
    const char *suffix;
    int64_t factor;
} unit;

// A whole number and one of `units`. The result leaves room to be added to an instant.
static bool parse_amount(const char *text, const unit *units, int64_t *out) {
    size_t digits = strspn(text, "0123456789");
    const char *suffix = text + digits + (text[digits] == ' ');
    while (units->suffix && !g_str_equal(units->suffix, suffix))
        units++;
    guint64 number = g_ascii_strtoull(text, NULL, 10);
    if (!digits || !units->suffix || number > (guint64)(INT64_MAX / 2 / units->factor))
        return false;
    *out = (int64_t)number * units->factor;
    return true;
}

int64_t options_duration_us(const options *map, const char *key, int64_t fallback,
                            tarn_error **faults) {
    static const unit units[] = {
        {"s", SECOND_US}, {"m", MINUTE_US}, {"h", HOUR_US}, {"d", DAY_US}, {NULL, 0}};
    const options *node = get_text(map, key, faults);
    if (!node)
        return fallback;
    if (g_str_equal(node->text, "0"))
        return 0;
    if (!parse_amount(node->text, units, &fallback))
        refuse(node, "a duration", "write a whole number with s, m, h or d, such as 15m", faults);
    return fallback;
}

int64_t options_bytes(const options *map, const char *key, int64_t fallback, tarn_error **faults) {
    static const unit units[] = {
        {"B", 1},         {"KiB", 1 << 10},          {"MiB", 1 << 20},
        {"GiB", 1 << 30}, {"TiB", INT64_C(1) << 40}, {"KB", 1000},
        {"MB", 1000000},  {"GB", 1000000000},        {"TB", INT64_C(1000000000000)},
        {NULL, 0}};
    const options *node = get_text(map, key, faults);
    if (node && !parse_amount(node->text, units, &fallback))
        refuse(node, "a size", "write a whole number with MiB or GiB, such as 512MiB", faults);
    return fallback;
}

int options_choice(const options *map, const char *key, const char *const *choices, int fallback,
                   tarn_error **faults) {
    const options *node = get_text(map, key, faults);
    if (!node)
        return fallback;
    for (int i = 0; choices[i]; i++) {
        if (g_str_equal(choices[i], node->text))
            return i;
    }
    error_add(faults, options_unknown(node, key, choices));
    return fallback;
}

GPtrArray *options_text_nodes(const options *map, const char *key, tarn_error **faults) {
    GPtrArray *nodes = g_ptr_array_new();
    const options *node = options_get(map, key);
    if (node && node->kind == OPTIONS_TEXT) {
        g_ptr_array_add(nodes, (options *)node);
        return nodes;
    }
    if (!options_expect(node, OPTIONS_LIST, faults))
        return nodes;
    for (size_t i = 0; i < node->count; i++) {
        faults = options_faults_end(faults);
        // In a list of texts, `null` is a word like any other.
        bool spelt_null = node->items[i]->text && *node->items[i]->text;
        if (spelt_null || options_expect(node->items[i], OPTIONS_TEXT, faults))
            g_ptr_array_add(nodes, node->items[i]);
    }
    return nodes;
}

char **options_texts(const options *map, const char *key, tarn_error **faults) {
    g_autoptr(GPtrArray) nodes = options_text_nodes(map, key, faults);
    const options *node = options_get(map, key);
    if (!node || node->kind == OPTIONS_MAP)
        return NULL;
    char **texts = g_new0(char *, nodes->len + 1);
    for (size_t i = 0; i < nodes->len; i++)
        texts[i] = g_strdup(((const options *)nodes->pdata[i])->text);
    return texts;
}

static json *scalar_to_json(const options *node) {
    json *literal = NULL;
    if (!node->quoted && !node->written && *node->text && strchr("-0123456789tf", *node->text))
        error_free(json_parse(node->text, strlen(node->text), &literal));
    return literal ? literal : json_new_string(node->text);
}

json *options_to_json(const options *node) {
    if (!node || node->kind == OPTIONS_NULL)
        return json_new_null();
    if (node->kind == OPTIONS_TEXT)
        return scalar_to_json(node);
    json *j = node->kind == OPTIONS_LIST ? json_new_array() : json_new_object();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == OPTIONS_LIST)
            json_push(j, options_to_json(node->items[i]));
        else
            json_add(j, node->items[i]->key, options_to_json(node->items[i]));
    }
    return j;
}

options *options_from_json(const json *j, arena *memory) {
    options *node = arena_alloc(memory, sizeof *node);
    json_kind kind = json_kind_of(j);
    if (kind == JSON_NULL)
        return node;
    if (kind != JSON_ARRAY && kind != JSON_OBJECT) {
        const char *truth = json_is_true(j) ? "true" : "false";
        node->kind = OPTIONS_TEXT;
        node->text = kind == JSON_BOOLEAN ? truth : arena_strdup(memory, json_text(j));
        node->quoted = kind == JSON_STRING;
        return node;
    }
    node->kind = kind == JSON_ARRAY ? OPTIONS_LIST : OPTIONS_MAP;
    node->count = json_count(j);
    node->items = arena_alloc(memory, node->count * sizeof(options *));
    for (size_t i = 0; i < node->count; i++) {
        node->items[i] = options_from_json(json_at(j, i), memory);
        if (kind == JSON_OBJECT)
            node->items[i]->key = arena_strdup(memory, json_key_at(j, i));
    }
    return node;
}
