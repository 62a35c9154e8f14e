#include "base/text.h"
#include "engine/duckdb/pool.h"
#include "engine/parse/lookup.h"

struct sql_globals {
    GPtrArray *variables, *macros; // As written.
    GPtrArray *parameters;
    job *job; // The parser's.

    GMutex lock; // Guards all below.
    instance *instance;
    connection *connection;
    GHashTable *parsed; // Text to syntax.
};

sql_globals *sql_globals_new(void) {
    sql_globals *g = g_new0(sql_globals, 1);
    g->variables = g_ptr_array_new_with_free_func((GDestroyNotify)variable_free);
    g->parameters = g_ptr_array_new_with_free_func((GDestroyNotify)variable_free);
    g->macros = g_ptr_array_new_with_free_func((GDestroyNotify)macro_free);
    g->job = job_new(&(job_settings){0});
    g_mutex_init(&g->lock);
    g->parsed =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)syntax_unref);
    return g;
}

void sql_globals_free(sql_globals *g) {
    if (!g)
        return;
    g_hash_table_unref(g->parsed);
    connection_close(g->connection);
    instance_close(g->instance);
    g_mutex_clear(&g->lock);
    job_free(g->job);
    g_ptr_array_unref(g->parameters);
    g_ptr_array_unref(g->macros);
    g_ptr_array_unref(g->variables);
    g_free(g);
}

static tarn_error *start_parser(sql_globals *g) {
    if (!g->instance)
        TRY(instance_open(g->job, 1, &g->instance));
    instance_forget_job(g->instance); // Nothing cancels it, so no thread need watch.
    return g->connection ? NULL : connection_open(g->instance, &g->connection);
}

static instance *give_up_parser(sql_globals *g) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&g->lock);
    g_clear_pointer(&g->connection, connection_close);
    return g_steal_pointer(&g->instance);
}

void sql_globals_attach(sql_globals *g, engine *e) {
    e->globals = g;
    e->take_spare = give_up_parser;
}

// Only the texts of definitions come here, so the table stays as small as the project.
static tarn_error *parse_and_keep(sql_globals *g, const char *text, syntax **out) {
    TRY(start_parser(g));
    TRY(syntax_check(g->connection, text, out));
    g_hash_table_insert(g->parsed, g_strdup(text), syntax_ref(*out));
    return NULL;
}

bool globals_have_parsed(sql_globals *g, const char *text) {
    if (!g)
        return false;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&g->lock);
    return g_hash_table_contains(g->parsed, text);
}

tarn_error *globals_check_syntax(sql_globals *g, connection *c, const char *text, syntax **out) {
    if (g) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&g->lock);
        const syntax *known = g_hash_table_lookup(g->parsed, text);
        *out = known ? syntax_ref(known) : NULL;
        if (known || !c)
            return known ? NULL : parse_and_keep(g, text, out);
    }
    return syntax_check(c, text, out);
}

tarn_error *sql_globals_find_tables(sql_globals *g, const char *text, GArray **out) {
    g_autoptr(syntax) s = NULL;
    TRY(globals_check_syntax(g, NULL, text, &s));
    *out = g_array_ref(s->tables);
    return NULL;
}

void sql_globals_set_parameters(sql_globals *g, const json *parameters) {
    g_ptr_array_unref(g->parameters);
    g->parameters = g_ptr_array_new_with_free_func((GDestroyNotify)variable_free);
    for (size_t i = 0; i < json_count(parameters); i++) {
        sql_variable *v = g_new(sql_variable, 1);
        *v = (sql_variable){.name = g_strdup_printf("%zu", i + 1),
                            .value = json_copy(json_get(json_at(parameters, i), "value")),
                            .is_parameter = true,
                            .cast = g_strdup(json_text_at(json_at(parameters, i), "type"))};
        g_ptr_array_add(g->parameters, v);
    }
}

GPtrArray *globals_parameters(const sql_globals *g) {
    return g ? g_ptr_array_ref(g->parameters) : NULL;
}

const sql_variable *globals_variable_named(const sql_globals *g, const char *name) {
    guint64 number = 0;
    if (g && g_str_has_prefix(name, PARAMETER_PREFIX) &&
        g_ascii_string_to_unsigned(name + strlen(PARAMETER_PREFIX), 10, 0, g->parameters->len,
                                   &number, NULL) &&
        number)
        return g->parameters->pdata[number - 1];
    for (guint i = 0; g && i < g->variables->len; i++)
        if (g_ascii_strcasecmp(((sql_variable *)g->variables->pdata[i])->name, name) == 0)
            return g->variables->pdata[i];
    return NULL;
}

bool sql_globals_has_variable(const sql_globals *g, const char *name) {
    return globals_variable_named(g, name) != NULL;
}

tarn_error *globals_find_variable(const sql_globals *g, const char *name,
                                  const sql_variable **out) {
    *out = globals_variable_named(g, name);
    if (*out)
        return NULL;
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (guint i = 0; g && i < g->variables->len; i++)
        g_ptr_array_add(known, ((sql_variable *)g->variables->pdata[i])->name);
    g_ptr_array_add(known, NULL);
    g_autofree char *shown = text_excerpt(name, strlen(name));
    tarn_error *e = error_new(TARN_INVALID, "there is no variable named %s", shown);
    const char *nearest = text_nearest(name, (const char *const *)known->pdata);
    return nearest ? error_hint(e, "did you mean %s?", nearest)
                   : error_hint(e, "give it a default under vars in tarn.yaml");
}

const sql_macro *globals_find_macro(const sql_globals *g, const char *name) {
    for (guint i = 0; g && name && i < g->macros->len; i++)
        if (g_ascii_strcasecmp(((sql_macro *)g->macros->pdata[i])->name, name) == 0)
            return g->macros->pdata[i];
    return NULL;
}

const GPtrArray *globals_macros(const sql_globals *g) {
    return g->macros;
}

static tarn_error *defined_twice(const options *entry, const char *kind, const char *name) {
    return error_hint(options_fault(entry, "the %s %s is defined twice", kind, name),
                      "rename one of the two; names must differ in more than case");
}

tarn_error *sql_globals_add_variable(sql_globals *g, const options *entry, tarn_error *unusable) {
    g_autoptr(tarn_error) reason = unusable;
    if (globals_variable_named(g, entry->key))
        return defined_twice(entry, "variable", entry->key);
    sql_variable *v = NULL;
    TRY(variable_read(entry, &v));
    v->unusable = g_steal_pointer(&reason);
    g_ptr_array_add(g->variables, v);
    return NULL;
}

tarn_error *sql_globals_add_macro(sql_globals *g, const options *entry) {
    TRY(start_parser(g));
    g_autoptr(sql_macro) m = NULL;
    TRY(macro_read(g->connection, entry, &m));
    if (globals_find_macro(g, m->name))
        return defined_twice(entry, "macro", m->name);
    g_ptr_array_add(g->macros, g_steal_pointer(&m));
    return NULL;
}

tarn_error *sql_globals_set_variable(sql_globals *g, const char *name, const char *text) {
    const sql_variable *v = NULL;
    TRY(globals_find_variable(g, name, &v));
    return variable_set((sql_variable *)v, text);
}

// Callers put only a place before the message.
static bool is_of_unusable(const sql_globals *g, const tarn_error *fault) {
    for (guint i = 0; i < g->variables->len; i++) {
        const sql_variable *v = g->variables->pdata[i];
        if (v->unusable && g_str_has_suffix(fault->message, v->unusable->message))
            return true;
    }
    return false;
}

tarn_error *sql_globals_excuse_unusable(const sql_globals *g, tarn_error *faults) {
    for (tarn_error **link = &faults; *link;) {
        tarn_error *fault = *link;
        if (!is_of_unusable(g, fault)) {
            link = &fault->next;
            continue;
        }
        *link = g_steal_pointer(&fault->next);
        error_free(fault);
    }
    return faults;
}

static bool reaches(const sql_globals *g, const sql_macro *from, const sql_macro *to,
                    GHashTable *seen) {
    for (guint i = 0; i < from->syntax->functions->len; i++) {
        const sql_macro *called = globals_find_macro(g, from->syntax->functions->pdata[i]);
        if (called == to ||
            (called && g_hash_table_add(seen, (sql_macro *)called) && reaches(g, called, to, seen)))
            return true;
    }
    return false;
}

static tarn_error *link_macro(const sql_globals *g, const sql_macro *m) {
    for (guint i = 0; i < m->syntax->variables->len; i++) {
        const variable_use *use = &g_array_index(m->syntax->variables, variable_use, i);
        const sql_variable *v = NULL;
        TRY(error_at_line(globals_find_variable(g, use->name, &v),
                          line_at_offset(m->text, use->offset_bytes)));
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    if (reaches(g, m, m, seen))
        return error_hint(error_new(TARN_INVALID, "it calls itself, directly or through others"),
                          "for recursion, write WITH RECURSIVE in the query");
    return NULL;
}

tarn_error *sql_globals_link(const sql_globals *g) {
    tarn_error *faults = NULL;
    for (guint i = 0; i < g->macros->len; i++)
        error_add(&faults,
                  macro_place_fault(g->macros->pdata[i], link_macro(g, g->macros->pdata[i])));
    return faults;
}

json *sql_globals_to_json(const sql_globals *g) {
    json *j = json_new_object();
    json *variables = json_add(j, "vars", json_new_object());
    json *withheld = json_add(j, "withheld", json_new_array());
    for (guint i = 0; i < g->variables->len; i++) {
        const sql_variable *v = g->variables->pdata[i];
        bool is_withheld = v->is_secret || v->unusable;
        json_add(variables, v->name, is_withheld ? variable_blank(v) : json_copy(v->value));
        if (is_withheld)
            json_push(withheld, json_new_string(v->name));
    }
    json *macros = json_add(j, "macros", json_new_object());
    for (guint i = 0; i < g->macros->len; i++) {
        const sql_macro *m = g->macros->pdata[i];
        json_add(macros, m->signature, json_new_string(m->body));
    }
    return j;
}

static tarn_error *withheld_from_callers(const char *name) {
    return error_hint(
        error_new(TARN_INVALID,
                  "$%s comes from the server's environment, which a remote query "
                  "cannot read",
                  name),
        "write its value in the query, or over HTTP give it one under vars in the body");
}

tarn_error *sql_globals_from_json(const json *j, sql_globals **out) {
    g_autoptr(sql_globals) g = sql_globals_new();
    g_autoptr(arena) memory = arena_new();
    const options *variables = options_from_json(json_get(j, "vars"), memory);
    for (size_t i = 0; i < variables->count; i++) {
        const char *name = variables->items[i]->key;
        bool is_withheld = json_lists(json_get(j, "withheld"), name);
        TRY(sql_globals_add_variable(g, variables->items[i],
                                     is_withheld ? withheld_from_callers(name) : NULL));
    }
    const options *macros = options_from_json(json_get(j, "macros"), memory);
    for (size_t i = 0; i < macros->count; i++)
        TRY(sql_globals_add_macro(g, macros->items[i]));
    *out = g_steal_pointer(&g);
    return NULL;
}
