#include "engine/parse/syntax.h"

#include "base/text.h"

// The table functions that are allowed. They make rows from their arguments alone.
static const char *const table_functions[] = {
    "range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree", NULL};

// They read settings or the catalog, bind SQL of their own, or ignore cancellation.
static const char *const barred_functions[] = {
    "current_setting",      "format_type",    "get_block_size", "json_serialize_plan", "sleep_ms",
    "pg_get_constraintdef", "pg_get_viewdef", "pg_sleep",       "write_log",           NULL};

// Reserved words that people also give to columns and tables.
static const char *const reserved_names[] = {
    "at",     "check", "column",  "default", "desc", "end",    "group",  "limit",
    "offset", "order", "primary", "table",   "to",   "unique", "window", NULL};

// Planning this takes far longer than running it, so a connection does that once.
#define PARSING "SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)"

static tarn_error *parse(connection *c, const char *text, json **tree) {
    g_autoptr(GString) serialized = g_string_new(NULL);
    TRY(connection_apply(c, PARSING, &c->parsing, text, serialized));
    // That is how DuckDB writes a constant such as 1e999, and it is not JSON.
    g_string_replace(serialized, "\"value\":Infinity", "\"value\":0", 0);
    g_string_replace(serialized, "\"value\":-Infinity", "\"value\":0", 0);
    // A sum of 70 terms is nested deeper than json_parse() allows.
    return json_parse_trusted(serialized->str, serialized->len, tree);
}

static const char *field(const json *node, const char *key) {
    const char *text = json_text_at(node, key);
    return text ? text : "";
}

static bool field_is(const json *node, const char *key, const char *text) {
    return g_str_equal(field(node, key), text);
}

typedef struct {
    const char *text;
    GPtrArray *common_tables; // The names of those in scope.
    syntax *found;
    bool has_parameters;
    const char *alias; // Of the expression in hand, or NULL.
} inspection;

static int line_of(const inspection *in, const json *node) {
    uint64_t offset = g_ascii_strtoull(field(node, "query_location"), NULL, 10);
    return offset == UINT64_MAX ? 1 : line_at_offset(in->text, offset);
}

static int same_identifier(const void *a, const void *b) {
    return g_ascii_strcasecmp(a, b) == 0;
}

static bool same_parts(char **a, char **b) {
    while (*a && *b && same_identifier(*a, *b))
        a++, b++;
    return !*a && !*b;
}

static void note_table(inspection *in, const json *node) {
    const char *all[] = {field(node, "catalog_name"), field(node, "schema_name"),
                         field(node, "table_name"), NULL};
    size_t first = *all[0] ? 0 : *all[1] ? 1 : 2;
    bool may_be_common = first == 2 || (first == 1 && same_identifier(all[1], "recurring"));
    if (may_be_common &&
        g_ptr_array_find_with_equal_func(in->common_tables, all[2], same_identifier, NULL))
        return;
    char **parts = (char **)all + first;
    for (guint i = 0; i < in->found->tables->len; i++) {
        if (same_parts(g_array_index(in->found->tables, sql_name, i).parts, parts)) {
            g_array_index(in->found->table_uses, guint, i)++;
            return;
        }
    }
    sql_name name = {.parts = g_strdupv(parts), .line = line_of(in, node)};
    g_array_append_val(in->found->tables, name);
    g_array_append_vals(in->found->table_uses, &(guint){1}, 1);
}

static tarn_error *refuse_function(const inspection *in, const json *call) {
    const char *name = field(call, "function_name");
    g_autofree char *shown = text_excerpt(name, strlen(name));
    tarn_error *e = error_new(TARN_INVALID, "the function %s is not available", shown);
    e = error_hint(e, "SQL sees only its tables, not files or settings; a sync brings a file in");
    return error_at_line(error_sqlstate(e, "42501"), line_of(in, call));
}

static bool calls_one_of(const json *call, const char *const *names) {
    g_autofree char *name = g_ascii_strdown(field(call, "function_name"), -1);
    return g_strv_contains(names, name);
}

static void note_traits(syntax *s, const json *node) {
    s->traits |= builtin_traits(node, s->unstable ? NULL : &s->unstable);
    if (!json_get(node, "function_name"))
        return;
    g_autofree char *name = g_ascii_strdown(field(node, "function_name"), -1);
    if (!g_ptr_array_find_with_equal_func(s->functions, name, g_str_equal, NULL))
        g_ptr_array_add(s->functions, g_steal_pointer(&name));
}

static void note_alias(inspection *in, const json *node) {
    if (json_get(node, "class") && json_get(node, "alias"))
        in->alias = field(node, "alias");
    const json *parts = json_get(node, "column_names");
    if (!in->alias || !field_is(node, "class", "COLUMN_REF") || !json_count(parts))
        return;
    g_ptr_array_add(in->found->aliased_columns, g_strdup(in->alias));
    g_ptr_array_add(in->found->aliased_columns,
                    g_strdup(json_text(json_at(parts, json_count(parts) - 1))));
}

static tarn_error *inspect_node(inspection *in, const json *node) {
    if (json_kind_of(node) != JSON_OBJECT)
        return NULL;
    note_traits(in->found, node);
    note_alias(in, node);
    if (field_is(node, "type", "BASE_TABLE"))
        note_table(in, node);
    in->found->has_union |= field_is(node, "type", "SET_OPERATION_NODE");
    const json *modifiers = json_get(node, "modifiers");
    for (size_t i = 0; i < json_count(modifiers); i++)
        in->found->orders_rows |= field_is(json_at(modifiers, i), "type", "ORDER_MODIFIER");
    const json *call = json_get(node, "function");
    if (field_is(node, "type", "TABLE_FUNCTION") && !calls_one_of(call, table_functions))
        return refuse_function(in, call);
    if (field_is(node, "class", "FUNCTION") && calls_one_of(node, barred_functions))
        return refuse_function(in, node);
    in->has_parameters |= field_is(node, "class", "PARAMETER");
    if (field_is(node, "type", "SHOW_REF") && !json_get(node, "query"))
        return error_hint(error_new(TARN_INVALID, "SHOW is not available"),
                          "tarn datasets lists the datasets, as does FROM _tarn.datasets");
    return NULL;
}

static tarn_error *inspect(inspection *in, const json *node);

// A common table is in scope after its definition, and in its own recursive half.
static tarn_error *inspect_children(inspection *in, const json *node) {
    const json *definitions = json_get(json_get(node, "cte_map"), "map");
    for (size_t i = 0; i < json_count(definitions); i++) {
        TRY(inspect(in, json_at(definitions, i)));
        g_ptr_array_add(in->common_tables, (char *)field(json_at(definitions, i), "key"));
    }
    const json *recursive_half =
        field_is(node, "type", "RECURSIVE_CTE_NODE") ? json_get(node, "right") : NULL;
    for (size_t i = 0; i < json_count(node); i++) {
        const json *child = json_at(node, i);
        if (child != recursive_half && child != json_get(node, "cte_map"))
            TRY(inspect(in, child));
    }
    if (!recursive_half)
        return NULL;
    g_ptr_array_add(in->common_tables, (char *)field(node, "cte_name"));
    return inspect(in, recursive_half);
}

static tarn_error *inspect(inspection *in, const json *node) {
    const char *outer_alias = in->alias;
    TRY(inspect_node(in, node));
    guint outer_count = in->common_tables->len;
    TRY(inspect_children(in, node));
    g_ptr_array_set_size(in->common_tables, (int)outer_count);
    in->alias = outer_alias;
    return NULL;
}

// The parser stops at a reserved word, or at the token after it.
static tarn_error *hint_at_quotes(tarn_error *error, const char *text, const char *stop) {
    const char *end = stop;
    while (end > text && g_ascii_isspace(end[-1]))
        end--;
    const char *start = end;
    while (start > text && strchr(WORD_CHARACTERS, start[-1]))
        start--;
    g_autofree char *before = g_ascii_strdown(start, end - start);
    g_autofree char *here = g_ascii_strdown(stop, (gssize)strspn(stop, WORD_CHARACTERS));
    const char *word = g_strv_contains(reserved_names, here) ? here : before;
    if (!g_strv_contains(reserved_names, word))
        return error;
    return error_hint(error, "%s is a word of SQL; as a name it needs double quotes: \"%s\"", word,
                      word);
}

static tarn_error *parse_fault(const char *text, const json *tree) {
    const char *message = field(tree, "error_message");
    if (g_str_has_prefix(message, "Only SELECT"))
        return error_hint(
            error_sqlstate(error_new(TARN_INVALID, "the SQL must be a query that only reads"),
                           "25006"),
            "write one SELECT; a PIVOT must list its values: ON column IN (...)");
    if (g_str_has_prefix(message, "NameListToString"))
        return error_hint(error_new(TARN_INVALID, "a table's name has too many parts"),
                          "put the dataset's whole id in double quotes");
    tarn_error *error = error_sqlstate(error_new(TARN_INVALID, "%s", message), "42601");
    if (!json_get(tree, "position"))
        return error;
    // The parser counts characters, where all else counts bytes.
    glong characters = (glong)g_ascii_strtoll(field(tree, "position"), NULL, 10);
    const char *at = g_utf8_offset_to_pointer(text, CLAMP(characters, 0, g_utf8_strlen(text, -1)));
    return error_at_line(hint_at_quotes(error, text, at),
                         line_at_offset(text, (size_t)(at - text)));
}

bool syntax_column_is_made_of(const syntax *s, const char *name, const char *base_name) {
    const GPtrArray *pairs = s->aliased_columns;
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (char *)name);
    bool has_origin = false;
    for (guint i = 0; i < reached->len; i++) {
        bool is_known = same_identifier(reached->pdata[i], base_name);
        has_origin |= is_known;
        for (guint k = 0; k < pairs->len; k += 2) {
            if (!same_identifier(pairs->pdata[k], reached->pdata[i]))
                continue;
            char *column_name = pairs->pdata[k + 1];
            is_known |= !same_identifier(column_name, reached->pdata[i]);
            if (!g_ptr_array_find_with_equal_func(reached, column_name, same_identifier, NULL))
                g_ptr_array_add(reached, column_name);
        }
        if (!is_known)
            return false;
    }
    return has_origin;
}

static void name_clear(void *self) {
    g_strfreev(((sql_name *)self)->parts);
}

static void use_clear(void *self) {
    g_free(((variable_use *)self)->name);
}

static syntax *syntax_new(void) {
    syntax *s = g_atomic_rc_box_new0(syntax);
    s->tables = g_array_new(FALSE, FALSE, sizeof(sql_name));
    g_array_set_clear_func(s->tables, name_clear);
    s->table_uses = g_array_new(FALSE, FALSE, sizeof(guint));
    s->variables = g_array_new(FALSE, FALSE, sizeof(variable_use));
    g_array_set_clear_func(s->variables, use_clear);
    s->functions = g_ptr_array_new_with_free_func(g_free);
    s->aliased_columns = g_ptr_array_new_with_free_func(g_free);
    return s;
}

syntax *syntax_ref(const syntax *s) {
    return g_atomic_rc_box_acquire((syntax *)s);
}

static void syntax_clear(void *last_reference) {
    syntax *s = last_reference;
    g_array_unref(s->tables);
    g_array_unref(s->table_uses);
    g_array_unref(s->variables);
    g_ptr_array_unref(s->functions);
    g_ptr_array_unref(s->aliased_columns);
    g_free(s->unstable);
}

void syntax_unref(syntax *s) {
    if (s)
        g_atomic_rc_box_release_full(s, syntax_clear);
}

tarn_error *syntax_parse(connection *c, const char *text, json **out) {
    if (!g_utf8_validate(text, -1, NULL))
        return error_new(TARN_INVALID, "the SQL is not valid UTF-8");
    g_autoptr(json) tree = NULL;
    TRY(parse(c, text, &tree));
    if (json_is_true(json_get(tree, "error")))
        return parse_fault(text, tree);
    size_t count = json_count(json_get(tree, "statements"));
    if (count != 1)
        return error_hint(error_new(TARN_INVALID, "the SQL holds %zu statements", count),
                          "write exactly one query; WITH names its parts");
    *out = g_steal_pointer(&tree);
    return NULL;
}

tarn_error *syntax_check(connection *c, const char *text, syntax **out) {
    g_autoptr(json) tree = NULL;
    TRY(syntax_parse(c, text, &tree));
    g_autoptr(GPtrArray) common_tables = g_ptr_array_new();
    g_autoptr(syntax) found = syntax_new();
    inspection in = {.text = text, .common_tables = common_tables, .found = found};
    TRY(inspect(&in, tree));
    if (in.has_parameters)
        TRY(variable_uses_find(c, text, found->variables));
    *out = g_steal_pointer(&found);
    return NULL;
}
