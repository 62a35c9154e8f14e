#include "connectors/rest/template.h"

#include <string.h>

#include "connectors/common/connection.h"

// The next name from `*at` on, or NULL. Passes it, and adds the text before it to `before`.
static char *take_name(const char **at, GString *before) {
    const char *start = strstr(*at, "$("), *end = start ? strchr(start, ')') : NULL;
    g_string_append_len(before, *at, end ? start - *at : -1);
    if (!end)
        return NULL;
    *at = end + 1;
    return g_strndup(start + 2, (size_t)(end - start) - 2);
}

void template_list_names(const options *node, GPtrArray *names) {
    if (!node)
        return;
    g_autoptr(GString) passed = g_string_new(NULL);
    const char *at = node->text ? node->text : "";
    for (char *name = NULL; (name = take_name(&at, passed)); g_free(name)) {
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(name));
    }
    for (size_t i = 0; i < node->count; i++)
        template_list_names(node->items[i], names);
}

void template_check_name(const options *node, const char *name, const options *read,
                         tarn_error **faults) {
    const char *needed = g_strv_contains(NAMES(CHECKPOINT_NAME, UNTIL_NAME), name) ? "cursor"
                         : g_str_has_prefix(name, PARENT_PREFIX)                   ? "for_each"
                                                                                   : NULL;
    if (needed ? options_get(read, needed) != NULL
               : g_strv_contains(NAMES(CONNECTION_ID_NAME, ACCOUNT_ID_NAME), name))
        return;
    g_autofree char *shown = options_shown(node);
    tarn_error *fault = options_fault(node, "%s has a $(name) that this read cannot fill", shown);
    error_add(faults, needed ? error_hint(fault, "add %s to the read options", needed)
                             : error_hint(fault, "the names are checkpoint, until, parent.COLUMN, "
                                                 "connection.id and connection.account.id"));
}

void template_check(const options *node, const options *read, tarn_error **faults) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (node && node->text)
        template_list_names(node, names);
    for (guint i = 0; i < names->len; i++)
        template_check_name(node, names->pdata[i], read, faults);
    for (size_t i = 0; node && i < node->count; i++)
        template_check(node->items[i], read, faults);
}

char *template_text_of(const json *filling) {
    if (json_kind_of(filling) == JSON_NULL)
        return NULL;
    return json_text(filling) ? g_strdup(json_text(filling)) : json_to_text(filling);
}

static char *fill(const char *text, const json *values, bool encodes) {
    g_autoptr(GString) out = g_string_new(NULL);
    for (;;) {
        g_autofree char *name = take_name(&text, out);
        if (!name)
            return g_strdup(out->str);
        g_autofree char *filling = template_text_of(json_get(values, name));
        if (!filling)
            return NULL;
        if (encodes)
            g_string_append_uri_escaped(out, filling, NULL, FALSE);
        else
            g_string_append(out, filling);
    }
}

char *template_fill(const char *text, const json *values) {
    return fill(text, values, false);
}

static tarn_error *append_segment(GString *out, const char *segment, const json *values) {
    g_autofree char *filled = fill(segment, values, true);
    if (!filled)
        return error_hint(error_new(TARN_INVALID, "the path needs a checkpoint, and there is none"),
                          "set initial in the read options");
    // No encoding keeps a server from reading these as another path.
    if (!g_str_equal(filled, segment) && g_strv_contains(NAMES("", ".", ".."), filled))
        return error_new(TARN_REFUSED, "\"%s\" cannot be a part of a path, as %s", filled, segment);
    g_string_append(out, filled);
    return NULL;
}

tarn_error *template_fill_path(const char *path, const json *values, char **out) {
    const char *query = path + strcspn(path, "?");
    g_autofree char *plain = g_strndup(path, (size_t)(query - path));
    g_auto(GStrv) segments = g_strsplit(plain, "/", -1);
    g_autoptr(GString) filled = g_string_new(NULL);
    for (char **segment = segments; *segment; segment++) {
        TRY(append_segment(filled, *segment, values));
        g_string_append(filled, segment[1] ? "/" : "");
    }
    g_auto(GStrv) pairs = g_strsplit(query + (*query == '?'), "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_autofree char *text = fill(*pair, values, true);
        if (text)
            g_string_append_printf(filled, "%c%s", strchr(filled->str, '?') ? '&' : '?', text);
    }
    *out = g_strdup(filled->str);
    return NULL;
}

static json *fill_scalar(const options *node, const json *values) {
    g_autoptr(GString) before = g_string_new(NULL);
    if (!node->text)
        return options_to_json(node);
    const char *rest = node->text;
    g_autofree char *name = take_name(&rest, before);
    if (!name)
        return options_to_json(node);
    g_autofree char *text = template_fill(node->text, values);
    if (!text)
        return NULL;
    return before->len || *rest ? json_new_string(text) : json_copy(json_get(values, name));
}

json *template_fill_json(const options *node, const json *values) {
    if (node->kind != OPTIONS_MAP && node->kind != OPTIONS_LIST)
        return fill_scalar(node, values);
    json *out = node->kind == OPTIONS_MAP ? json_new_object() : json_new_array();
    for (size_t i = 0; i < node->count; i++) {
        json *item = template_fill_json(node->items[i], values);
        if (item && node->kind == OPTIONS_MAP)
            json_add(out, node->items[i]->key, item);
        else if (item)
            json_push(out, item);
    }
    return out;
}
