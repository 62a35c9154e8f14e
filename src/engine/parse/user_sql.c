#include "engine/parse/user_sql.h"

static void add_macros(const sql_globals *g, const syntax *s, GPtrArray *macros) {
    for (guint i = 0; i < s->functions->len; i++) {
        const sql_macro *m = globals_find_macro(g, s->functions->pdata[i]);
        if (!m || g_ptr_array_find(macros, m, NULL))
            continue;
        add_macros(g, m->syntax, macros);
        g_ptr_array_add(macros, (sql_macro *)m);
    }
}

static tarn_error *add_variable(user_sql *u, const char *name) {
    const sql_variable *v = NULL;
    TRY(globals_find_variable(u->globals, name, &v));
    TRY(error_copy(v->unusable));
    if (!g_ptr_array_find(u->variables, v, NULL))
        g_ptr_array_add(u->variables, (sql_variable *)v);
    return NULL;
}

static const variable_use *use_at(const syntax *s, guint index) {
    return &g_array_index(s->variables, variable_use, index);
}

// Appends `text` from `start` on. Its variables have been found.
static void write_with_values(GString *sql, const sql_globals *g, const char *text, const syntax *s,
                              size_t start) {
    for (guint i = 0; i < s->variables->len; i++) {
        const variable_use *use = use_at(s, i);
        g_string_append_len(sql, text + start, (gssize)(use->offset_bytes - start));
        variable_write(sql, globals_variable_named(g, use->name));
        start = use->offset_bytes + strlen("$") + strlen(use->name);
    }
    g_string_append(sql, text + start);
}

tarn_error *user_sql_read(sql_globals *g, connection *c, const char *text, user_sql *out) {
    *out = (user_sql){.globals = g,
                      .macros = g_ptr_array_new(),
                      .variables = g_ptr_array_new(),
                      .parameters = globals_parameters(g)};
    TRY(globals_check_syntax(g, c, text, &out->syntax));
    for (guint i = 0; i < out->syntax->variables->len; i++) {
        const variable_use *use = use_at(out->syntax, i);
        tarn_error *fault = add_variable(out, use->name);
        if (fault)
            return error_at_line(fault, line_at_offset(text, use->offset_bytes));
    }
    add_macros(g, out->syntax, out->macros);
    for (guint i = 0; i < out->macros->len; i++) {
        const sql_macro *m = out->macros->pdata[i];
        for (guint k = 0; k < m->syntax->variables->len; k++)
            TRY_AS(add_variable(out, use_at(m->syntax, k)->name), "macro %s", m->name);
    }
    user_sql_rewrite(out, text);
    return NULL;
}

void user_sql_rewrite(user_sql *u, const char *text) {
    GString *sql = g_string_new(NULL);
    write_with_values(sql, u->globals, text, u->syntax, 0);
    g_free(u->text);
    u->text = g_string_free(sql, FALSE);
}

void user_sql_clear(user_sql *u) {
    g_clear_pointer(&u->syntax, syntax_unref);
    g_clear_pointer(&u->text, g_free);
    g_clear_pointer(&u->parameters, g_ptr_array_unref);
    g_clear_pointer(&u->macros, g_ptr_array_unref);
    g_clear_pointer(&u->variables, g_ptr_array_unref);
}

tarn_error *user_sql_define_macro(const user_sql *u, const sql_macro *m, connection *c) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE OR REPLACE TEMP MACRO %s AS ", m->signature);
    write_with_values(sql, u->globals, m->text, m->syntax, m->body_offset_bytes);
    return macro_place_fault(m, user_sql_name_variables(u, connection_run_users(c, sql->str)));
}

tarn_error *user_sql_define_macros(const user_sql *u, connection *c) {
    for (guint i = 0; i < u->macros->len; i++)
        TRY(user_sql_define_macro(u, u->macros->pdata[i], c));
    return NULL;
}

tarn_error *user_sql_name_variables(const user_sql *u, tarn_error *fault) {
    for (guint i = 0; fault && i < u->variables->len; i++)
        variable_name_in_fault(u->variables->pdata[i], fault);
    return fault;
}

char *user_sql_describe_globals(const user_sql *u) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < u->variables->len; i++) {
        const sql_variable *v = u->variables->pdata[i];
        g_string_append_printf(text, "$%s = ", v->name);
        variable_write(text, v);
        g_string_append_c(text, '\n');
    }
    for (guint i = 0; i < u->macros->len; i++) {
        const sql_macro *m = u->macros->pdata[i];
        g_string_append_printf(text, "%s = (%s\n)\n", m->signature, m->body);
    }
    return g_string_free(text, FALSE);
}

char *user_sql_find_unstable(const user_sql *u) {
    for (guint i = 0; !u->syntax->unstable && i < u->macros->len; i++) {
        const sql_macro *m = u->macros->pdata[i];
        if (m->syntax->unstable)
            return g_strdup_printf("%s in the macro %s", m->syntax->unstable, m->name);
    }
    return g_strdup(u->syntax->unstable);
}

expression_traits globals_traits(const sql_globals *g, const json *node) {
    expression_traits traits = builtin_traits(node, NULL);
    const sql_macro *called = globals_find_macro(g, json_text_at(node, "function_name"));
    if (!called)
        return traits;
    g_autoptr(GPtrArray) macros = g_ptr_array_new();
    add_macros(g, called->syntax, macros);
    g_ptr_array_add(macros, (sql_macro *)called);
    for (guint i = 0; i < macros->len; i++)
        traits |= ((const sql_macro *)macros->pdata[i])->syntax->traits;
    return traits;
}
