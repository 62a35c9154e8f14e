// A parse tree does not say where a parameter stands. So each `$name` of the text, in a string or
// not, gets a marker and its offset in front of its name, and those that come back as parameters
// are the variables. That way no lexer but DuckDB's decides where a value may go.
#include "engine/parse/variable_uses.h"

#include "base/text.h"
#include "engine/parse/syntax.h"

static bool is_in_word(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (guchar)c >= 0x80;
}

static char *mark_variables(const char *text, const char *marker) {
    GString *marked = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        g_string_append_c(marked, *at);
        if (*at != '$' || (at > text && is_in_word(at[-1])) ||
            !(g_ascii_isalpha(at[1]) || at[1] == '_'))
            continue;
        // One that goes on is the tag of a string, as `$tag$`, or no variable's name.
        if (!is_in_word(at[1 + strspn(at + 1, WORD_CHARACTERS)]))
            g_string_append_printf(marked, "%s%td_", marker, at - text);
    }
    return g_string_free(marked, FALSE);
}

static tarn_error *note_variable(GArray *uses, const char *marker, const char *identifier) {
    if (!g_str_has_prefix(identifier, marker))
        return error_hint(error_new(TARN_INVALID, "a query takes no parameters"),
                          "write the value itself, or $name for one of the project's vars");
    char *end = NULL;
    size_t offset_bytes = g_ascii_strtoull(identifier + strlen(marker), &end, 10);
    // In order, and once, although the parser copies some expressions.
    guint at = uses->len;
    while (at > 0 && g_array_index(uses, variable_use, at - 1).offset_bytes > offset_bytes)
        at--;
    if (at == 0 || g_array_index(uses, variable_use, at - 1).offset_bytes < offset_bytes)
        g_array_insert_vals(uses, at, &(variable_use){g_strdup(end + 1), offset_bytes}, 1);
    return NULL;
}

static tarn_error *note_variables(GArray *uses, const char *marker, const json *node) {
    if (json_says(node, "class", "PARAMETER"))
        return note_variable(uses, marker, json_text_at(node, "identifier"));
    for (size_t i = 0; i < json_count(node); i++)
        TRY(note_variables(uses, marker, json_at(node, i)));
    return NULL;
}

tarn_error *variable_uses_find(connection *c, const char *text, GArray *uses) {
    // Random, so that no text can pass for a mark.
    g_autofree char *random = text_random_hex(8);
    g_autofree char *marker = g_strdup_printf("v%s_", random);
    g_autofree char *marked = mark_variables(text, marker);
    g_autoptr(json) tree = NULL;
    TRY(syntax_parse(c, marked, &tree));
    return note_variables(uses, marker, tree);
}
