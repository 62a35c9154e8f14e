#include "engine/parse/macro.h"

#include "base/text.h"

void macro_free(sql_macro *m) {
    g_free(m->name);
    g_free(m->signature);
    g_free(m->body);
    g_free(m->file);
    g_free(m->text);
    syntax_unref(m->syntax);
    g_free(m);
}

tarn_error *macro_place_fault(const sql_macro *m, tarn_error *fault) {
    if (!fault)
        return NULL;
    g_autofree char *message = fault->message;
    int line = error_take_line(message, &fault->message);
    options place = {.file = m->file, .line = m->body_line + line - 1};
    return options_place(&place, error_wrap(fault, "macro %s", m->name));
}

static const json *select_list(const json *tree) {
    return json_get(json_get(json_at(json_get(tree, "statements"), 0), "node"), "select_list");
}

// What parses both bare and in brackets closes no bracket that it did not open, and has no clause
// or statement after it.
static tarn_error *parse_expression(connection *c, const char *text, json **out) {
    g_autofree char *bare = g_strdup_printf("SELECT %s\n", text);
    g_autofree char *bracketed = g_strdup_printf("SELECT (%s\n)", text);
    g_autoptr(json) tree = NULL, same = NULL;
    TRY(syntax_parse(c, bare, &tree));
    g_autoptr(tarn_error) fault = syntax_parse(c, bracketed, &same);
    if (fault || json_count(select_list(tree)) != 1)
        return error_hint(error_new(TARN_INVALID, "its body must be one expression"),
                          "leave out any SELECT, FROM, AS or semicolon at its ends");
    *out = json_copy(json_at(select_list(tree), 0));
    return NULL;
}

// A parameter is a plain name, or has a default as `places := 2`.
static bool has_parameters_only(const json *call) {
    const json *parameters = json_get(call, "children");
    for (size_t i = 0; i < json_count(parameters); i++) {
        const json *p = json_at(parameters, i);
        if (!json_get(p, "alias") && json_count(json_get(p, "column_names")) != 1)
            return false;
    }
    return true;
}

static tarn_error *read_signature(connection *c, const options *entry, sql_macro *m) {
    size_t size = strspn(m->signature, WORD_CHARACTERS);
    m->name = g_ascii_strdown(m->signature, (gssize)size);
    g_autoptr(json) call = NULL;
    error_free(parse_expression(c, m->signature, &call));
    if (!json_says(call, "function_name", m->name) || json_get(call, "schema") ||
        !json_says(call, "class", "FUNCTION") || !has_parameters_only(call) ||
        !g_str_has_suffix(m->signature, ")") || strchr(m->signature, '\n')) {
        g_autofree char *shown = text_excerpt(m->signature, strlen(m->signature));
        return error_hint(options_fault(entry, "%s is not a macro's name and parameters", shown),
                          "write it as dollars(cents) or dollars(cents, places := 2), with names "
                          "that are no words of SQL; inside {...} it needs quotes");
    }
    // Such a macro would also change the views of the datasets. The drop fails if the name is
    // taken.
    g_autofree char *drop = g_strdup_printf("DROP MACRO IF EXISTS system.main.\"%s\"; "
                                            "DROP MACRO IF EXISTS system.pg_catalog.\"%s\"",
                                            m->name, m->name);
    g_autoptr(tarn_error) taken = connection_run(c, drop);
    if (taken || builtin_traits(call, NULL))
        return error_hint(options_fault(entry, "DuckDB already has a function named %s", m->name),
                          "give the macro another name, or use DuckDB's own");
    return NULL;
}

static tarn_error *read_body(connection *c, sql_macro *m) {
    g_autoptr(json) expression = NULL;
    TRY(parse_expression(c, m->body, &expression));
    g_autofree char *head =
        g_strdup_printf("SELECT struct_pack%s, ", m->signature + strlen(m->name));
    m->text = g_strdup_printf("%s(%s\n)", head, m->body);
    m->body_offset_bytes = strlen(head);
    TRY(syntax_check(c, m->text, &m->syntax));
    if (m->syntax->variables->len > 0 &&
        g_array_index(m->syntax->variables, variable_use, 0).offset_bytes < m->body_offset_bytes)
        return error_hint(error_new(TARN_INVALID, "a parameter's default cannot be a variable"),
                          "use the variable in the body: coalesce(parameter, $name)");
    if (m->syntax->tables->len == 0)
        return NULL;
    tarn_error *fault = error_hint(error_new(TARN_INVALID, "a macro cannot read a table"),
                                   "join the table in the query, and pass its column");
    return error_at_line(fault, g_array_index(m->syntax->tables, sql_name, 0).line);
}

tarn_error *macro_read(connection *c, const options *entry, sql_macro **out) {
    g_autoptr(sql_macro) m = g_new(sql_macro, 1);
    *m = (sql_macro){.signature = g_strdup(entry->key),
                     .body = g_strdup(entry->text),
                     .file = g_strdup(entry->file),
                     .line = entry->line,
                     .body_line = entry->text_line};
    TRY(read_signature(c, entry, m));
    if (entry->kind != OPTIONS_TEXT)
        return error_hint(options_fault(entry, "macro %s: its body must be SQL", m->name),
                          "write one expression, in quotes if it begins with [ or {");
    TRY(macro_place_fault(m, read_body(c, m)));
    *out = g_steal_pointer(&m);
    return NULL;
}
