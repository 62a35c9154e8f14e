#include "query/postgres/translate.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/parse/globals.h"
#include "pgwire/error.h"
#include "pgwire/tokens.h"
#include "query/postgres/catalog_tables.h"
#include "query/postgres/functions.h"

#define CATALOG "pg_catalog"
#define INFORMATION "information_schema"
#define LOOKUP_TYPES " regclass regtype regnamespace "
#define TEXT_TYPES " text varchar name char bpchar character "
#define AFTER_SELECT_LIST                                                                          \
    " from where group having window order limit offset union intersect except "
// A bracket after one of these begins no call, and none is a value.
#define CONNECTIVES                                                                                \
    " select distinct as on using join lateral and or not in between case when then else by with " \
    "recursive "                                                                                   \
    "values over filter is like ilike escape all any some both leading trailing" AFTER_SELECT_LIST

enum {
    MOST_DEPTH = 200,
    MOST_BYTES = 16 * 1024 * 1024, // A function may repeat its argument.
};

typedef struct {
    catalog_rows *rows;
    const json *client;
    GPtrArray *tables; // The catalog_tables that it names.
    const sql_token *at;
    int depth;
} translation;

typedef enum {
    IN_OTHER,
    IN_SELECT_LIST,
    IN_FROM
} clause;

// A name, a constant, a call or a bracket, with the subscripts and casts that follow it.
typedef struct {
    GString *sql;
    const sql_token *constant; // If it is just a string.
    const sql_token *name;     // What PostgreSQL would call its column, or NULL.
    bool is_call;
    bool begins_item; // Of a select list.
    bool wants_text;  // A CAST around it makes it that.
} operand;

static tarn_error *write_until(translation *t, const char *ends, bool wants_text, GString *sql);

static bool is_qualifier(const sql_token *at) {
    if (!token_is_name(at) || !token_is(at + 1, ".") || !token_is_name(at + 2))
        return false;
    g_autofree char *name = token_value(at);
    return g_str_equal(name, CATALOG) || g_str_equal(name, INFORMATION);
}

static void skip_qualifier(translation *t) {
    t->at += is_qualifier(t->at) ? 2 : 0;
}

// Those that SQL calls without brackets.
static bool is_bare_function(const sql_token *at) {
    return token_is_any(at, " current_user session_user current_role user current_catalog "
                            "current_schema ");
}

// The function that is called at `at`, or NULL.
static const postgres_function *called_function(const sql_token *at) {
    if (at->kind != TOKEN_WORD || !(token_is(at + 1, "(") || is_bare_function(at)))
        return NULL;
    g_autofree char *name = token_value(at);
    return postgres_function_find(name);
}

static bool names_catalog(const sql_token *first) {
    for (const sql_token *at = first; at->kind != TOKEN_END; at++) {
        const sql_token *before = at == first ? at : at - 1;
        g_autofree char *name = token_is_name(at) ? token_value(at) : NULL;
        const postgres_function *f = token_is(before, ".") ? NULL : called_function(at);
        if (is_qualifier(at) || (f && f->scope == OF_CATALOG) ||
            (token_is_any(before, " :: as ") && token_is_any(at, LOOKUP_TYPES)) ||
            (name && token_is_any(before, " from join , ( ") && catalog_table_find(CATALOG, name)))
            return true;
    }
    return false;
}

// Comments go, and line ends stay.
static void write_gap(const sql_token *at, GString *sql) {
    for (const char *c = at->text - at->gap; c < at->text; c++)
        if (*c == '\n')
            g_string_append_c(sql, '\n');
    g_string_append(sql, at->gap ? " " : "");
}

// psycopg2 writes bytes as '\x00ff'::bytea, of which DuckDB would read only the first as
// hexadecimal.
static bool is_hex_constant(const sql_token *at) {
    return at->kind == TOKEN_STRING && g_str_has_prefix(at->text, "'\\x") &&
           strspn(at->text + 3, "0123456789abcdefABCDEF") == at->size - 4 &&
           token_is(at + 1, "::") && token_is(at + 2, "bytea");
}

static void write_token(const sql_token *at, GString *sql) {
    if (at->kind == TOKEN_PARAMETER && g_ascii_isdigit(at->text[1]))
        g_string_append_printf(sql, "$" PARAMETER_PREFIX "%.*s", (int)at->size - 1, at->text + 1);
    else if (is_hex_constant(at))
        g_string_append_printf(sql, "from_hex('%.*s)", (int)at->size - 3, at->text + 3);
    else
        g_string_append_len(sql, at->text, (gssize)at->size);
}

static void copy_token(translation *t, GString *sql) {
    // PostgreSQL folds the case of words, which shows in the names of columns.
    g_autofree char *word = t->at->kind == TOKEN_WORD ? token_value(t->at) : NULL;
    if (word)
        g_string_append(sql, word);
    else
        write_token(t->at, sql);
    t->at += t->at->kind != TOKEN_END;
}

static tarn_error *expect(translation *t, const char *symbol) {
    return tokens_take(&t->at, symbol)
               ? NULL
               : pgwire_error("42601", "syntax error: %s is missing", symbol);
}

// From the opening bracket to the closing one, both of which are left out.
static tarn_error *write_inside(translation *t, const char *closing, GString *sql) {
    t->at++;
    TRY(write_until(t, " ) ] ", false, sql));
    return expect(t, closing);
}

static tarn_error *read_arguments(translation *t, GPtrArray *arguments) {
    if (!tokens_take(&t->at, "(") || tokens_take(&t->at, ")"))
        return NULL;
    do {
        g_autoptr(GString) sql = g_string_new(NULL);
        TRY(write_until(t, " , ) ", false, sql));
        g_ptr_array_add(arguments, g_strdup(sql->str));
    } while (tokens_take(&t->at, ","));
    return expect(t, ")");
}

static tarn_error *write_function(translation *t, const postgres_function *f, GString *sql) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    t->at++;
    TRY(read_arguments(t, arguments));
    template_write(g_string_append_c(sql, '('), f->body, arguments, t->client);
    g_string_append_c(sql, ')');
    return NULL;
}

// PostgreSQL's format(), whose first argument is a constant with %s, %I or %L.
static tarn_error *write_format(translation *t, GString *sql) {
    g_autofree char *pattern = token_value(t->at + 2);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    t->at++;
    TRY(read_arguments(t, arguments));
    g_string_append(sql, "concat(''");
    for (const char *at = pattern; *at;) {
        size_t plain = *at == '%' ? at[1] == '%' || !at[1] : strcspn(at, "%");
        g_autofree char *text = g_strndup(at, plain);
        text_append_quoted(g_string_append(sql, ", "), '\'', text);
        if (!plain && arguments->len > 1) {
            g_ptr_array_remove_index(arguments, 0);
            const char *quoting = at[1] == 'I'   ? "quote_ident"
                                  : at[1] == 'L' ? "quote_literal"
                                                 : NULL;
            template_write(g_string_append(sql, ", "),
                           quoting ? postgres_function_find(quoting)->body : "@1", arguments,
                           t->client);
        }
        at += *at == '%' && at[1] ? 2 : plain;
    }
    g_string_append_c(sql, ')');
    return NULL;
}

static bool ends_item(const sql_token *at) {
    return at->kind == TOKEN_END || token_is_any(at, " , ) ;" AFTER_SELECT_LIST);
}

static bool is_text_type(const sql_token *at) {
    return token_is_any(at + (is_qualifier(at) ? 2 : 0), TEXT_TYPES);
}

// A regclass is an oid that prints as a name. Here it is the one or the other, by its use.
static tarn_error *write_lookup(translation *t, operand *o, const char *kind) {
    bool is_shown = o->wants_text || (token_is(t->at, "::") && is_text_type(t->at + 1)) ||
                    (o->begins_item && (ends_item(t->at) || token_is(t->at, "as")));
    if (o->constant) {
        g_autofree char *text = token_value(o->constant);
        int64_t oid = 0;
        TRY(catalog_rows_find_oid(t->rows, kind, text, &oid));
        g_autofree char *shown = text_excerpt(text, strlen(text));
        if (!oid)
            return pgwire_error(g_str_equal(kind, "regclass") ? "42P01" : "42704",
                                "the catalog has nothing named %s", shown);
        g_string_printf(o->sql, "%" PRId64 "::BIGINT", oid);
        if (!is_shown)
            return NULL;
    }
    g_autofree char *given = g_strdup(o->sql->str);
    g_string_printf(o->sql,
                    "(SELECT %s FROM \"pg names\" WHERE _kind = '%s' AND "
                    "_spelled = lower(replace((%s)::TEXT, '\"', '')))",
                    is_shown ? "_shown" : "_oid", kind, given);
    return NULL;
}

// PostgreSQL's int2vector, which counts from 0 and prints without brackets.
static bool is_vector(const operand *o) {
    if (!o->name || o->is_call)
        return false;
    g_autofree char *name = token_value(o->name);
    return g_str_has_suffix(name, "indkey") || g_str_has_suffix(name, "indoption");
}

// Applies the cast to the type that comes next.
static tarn_error *write_cast(translation *t, operand *o) {
    skip_qualifier(t);
    if (!token_is_name(t->at))
        return pgwire_error("42601", "syntax error: a cast lacks its type");
    const sql_token *type = t->at++;
    g_autofree char *name = token_value(type);
    bool is_text = token_is_any(type, TEXT_TYPES) || g_str_equal(name, "char");
    if (token_is_any(type, LOOKUP_TYPES))
        TRY(write_lookup(t, o, name));
    else if (token_is(type, "regproc"))
        g_string_append(g_string_prepend(o->sql, "replace("), ", '" CATALOG ".', '')");
    else if (is_text && is_vector(o))
        g_string_append(g_string_prepend(o->sql, "array_to_string("), ", ' ')");
    else
        g_string_append_printf(o->sql, "::%s", is_text ? "TEXT" : name);
    while (token_is_any(t->at, " precision varying with without time zone ")) {
        if (!is_text)
            g_string_append_printf(o->sql, " %.*s", (int)t->at->size, t->at->text);
        t->at++;
    }
    if (token_is(t->at, "(")) {
        TRY(write_inside(t, ")", g_string_append_c(o->sql, '(')));
        g_string_append_c(o->sql, ')');
    }
    if (tokens_take(&t->at, "[ ]"))
        g_string_append(o->sql, "[]");
    o->constant = NULL;
    return NULL;
}

// The token after the AS of the CAST whose bracket opens at `at`, or the last token.
static const sql_token *find_cast_type(const sql_token *at) {
    for (int depth = 0; at->kind != TOKEN_END; at++) {
        depth += token_is(at, "(") - token_is(at, ")");
        if (depth == 1 && token_is(at, "as"))
            return at + 1;
    }
    return at;
}

static tarn_error *write_cast_call(translation *t, operand *o) {
    bool wants_text = is_text_type(find_cast_type(t->at + 1));
    t->at += 2;
    if (t->at->kind == TOKEN_STRING && token_is(t->at + 1, "as"))
        o->constant = t->at;
    TRY(write_until(t, " as ) ", wants_text, g_string_append_c(o->sql, '(')));
    g_string_append_c(o->sql, ')');
    o->name = token_is_name(t->at - 1) ? t->at - 1 : NULL;
    TRY(expect(t, "as"));
    bool begins_item = o->begins_item;
    o->begins_item = false;
    TRY(write_cast(t, o));
    o->begins_item = begins_item;
    return expect(t, ")");
}

// DuckDB reads a list from '[1,2]', where PostgreSQL has '{1,2}'.
static void write_string(translation *t, operand *o) {
    o->constant = t->at;
    copy_token(t, o->sql);
    char *text = o->sql->str;
    if (g_str_has_prefix(text, "'{") && g_str_has_suffix(text, "}'") && !strchr(text, ':')) {
        text[1] = '[';
        text[o->sql->len - 2] = ']';
    }
}

static tarn_error *write_name(translation *t, operand *o) {
    bool is_qualified = is_qualifier(t->at);
    g_autofree char *schema_name = is_qualified ? token_value(t->at) : g_strdup(CATALOG);
    skip_qualifier(t);
    o->name = t->at;
    const postgres_function *f = called_function(t->at);
    o->is_call = f || token_is(t->at + 1, "(");
    if (f)
        return write_function(t, f, o->sql);
    if (token_is(t->at, "format") && o->is_call && t->at[2].kind == TOKEN_STRING)
        return write_format(t, o->sql);
    g_autofree char *name = token_value(t->at);
    const catalog_table *named = o->is_call ? NULL : catalog_table_find(schema_name, name);
    if (is_qualified && !named && !o->is_call)
        return error_hint(
            pgwire_error("42P01", "the catalog has no table %s.%s", schema_name, name),
            "it has those that list schemas, tables, columns, keys and comments");
    if (named && !g_ptr_array_find(t->tables, named, NULL))
        g_ptr_array_add(t->tables, (catalog_table *)named);
    if (named) {
        text_append_quoted(o->sql, '"', name);
        t->at++;
        return NULL;
    }
    copy_token(t, o->sql);
    if (o->is_call) {
        TRY(write_inside(t, ")", g_string_append_c(o->sql, '(')));
        g_string_append_c(o->sql, ')');
    }
    return NULL;
}

static tarn_error *write_suffixes(translation *t, operand *o) {
    for (;;) {
        if (tokens_take(&t->at, "::")) {
            TRY(write_cast(t, o));
        } else if (token_is(t->at, "[")) {
            TRY(write_inside(t, "]", g_string_append(o->sql, is_vector(o) ? "[1 + " : "[")));
            g_string_append_c(o->sql, ']');
        } else if (token_is(t->at, ".") && token_is_name(t->at + 1)) {
            o->name = ++t->at;
            o->is_call = false;
            copy_token(t, g_string_append_c(o->sql, '.'));
        } else if (tokens_take(&t->at, "collate")) {
            skip_qualifier(t);
            t->at += token_is_name(t->at);
        } else {
            return NULL;
        }
    }
}

static tarn_error *read_operand(translation *t, operand *o) {
    if (token_is(t->at, "cast") && token_is(t->at + 1, "(")) {
        TRY(write_cast_call(t, o));
    } else if (token_is_name(t->at)) {
        TRY(write_name(t, o));
    } else if (token_is(t->at, "(")) {
        TRY(write_inside(t, ")", g_string_append_c(o->sql, '(')));
        g_string_append_c(o->sql, ')');
    } else if (t->at->kind == TOKEN_STRING) {
        write_string(t, o);
    } else {
        copy_token(t, o->sql);
    }
    return write_suffixes(t, o);
}

static tarn_error *write_plain_operand(translation *t, GString *sql) {
    g_autoptr(GString) own = g_string_new(NULL);
    TRY(read_operand(t, &(operand){.sql = own}));
    g_string_append(sql, own->str);
    return NULL;
}

// In FROM, PostgreSQL takes any function, and its alias names the column too.
static void write_source(translation *t, const operand *o, GString *sql) {
    const sql_token *alias = t->at + token_is(t->at, "as");
    if (!token_is_name(alias) || token_is(alias + 1, "(") ||
        token_is_any(alias, " left right inner cross full" CONNECTIVES)) {
        g_string_append(sql, o->sql->str);
        return;
    }
    g_autofree char *name = token_value(alias);
    bool gives_rows = token_is_any(o->name, " unnest generate_series pg_get_keywords ");
    g_string_append_printf(sql, gives_rows ? "%s AS " : "(SELECT %s) AS ", o->sql->str);
    text_append_quoted(sql, '"', name);
    if (!token_is(o->name, "pg_get_keywords")) {
        text_append_quoted(g_string_append_c(sql, '('), '"', name);
        g_string_append_c(sql, ')');
    }
    t->at = alias + 1;
}

static void write_alias(const sql_token *name, GString *sql) {
    g_autofree char *text = token_value(name);
    text_append_quoted(g_string_append(sql, " AS "), '"', text);
}

static tarn_error *write_operand(translation *t, clause in, bool begins_item, bool wants_text,
                                 GString *sql) {
    g_autoptr(GString) own = g_string_new(NULL);
    operand o = {
        .sql = own, .begins_item = begins_item && in == IN_SELECT_LIST, .wants_text = wants_text};
    TRY(read_operand(t, &o));
    if (o.is_call && begins_item && in == IN_FROM) {
        write_source(t, &o, sql);
        return NULL;
    }
    bool gives_rows = o.is_call && token_is(o.name, "generate_series");
    g_string_append_printf(sql, gives_rows ? "unnest(%s)" : "%s", own->str);
    if (o.begins_item && o.name && ends_item(t->at) && !token_is_any(o.name, " null true false "))
        write_alias(o.name, sql);
    return NULL;
}

// PostgreSQL's `~` finds its pattern anywhere, and DuckDB's must match the whole.
static tarn_error *write_match(translation *t, const sql_token *symbol, GString *sql) {
    g_string_append_printf(sql, "%s ('(?s%s).*(?:' || ", *symbol->text == '!' ? "!~" : "~",
                           symbol->text[symbol->size - 1] == '*' ? "i" : "");
    TRY(write_plain_operand(t, sql));
    g_string_append(sql, " || ').*')");
    return NULL;
}

// In PostgreSQL a backslash escapes by default.
static tarn_error *write_like(translation *t, GString *sql) {
    copy_token(t, sql);
    TRY(write_plain_operand(t, g_string_append_c(sql, ' ')));
    while (tokens_take(&t->at, "||"))
        TRY(write_plain_operand(t, g_string_append(sql, " || ")));
    g_string_append(sql, token_is(t->at, "escape") ? "" : " ESCAPE '\\'");
    return NULL;
}

// DuckDB makes a subquery of ANY over a list, which it cannot have in an outer join.
static tarn_error *write_membership(translation *t, GString *sql) {
    g_string_append(sql, token_is(t->at, "=") ? " IN coalesce(" : " NOT IN coalesce(");
    t->at += 2;
    TRY(write_inside(t, ")", sql));
    g_string_append_c(sql, ')');
    return NULL;
}

static bool is_membership(const sql_token *at) {
    return ((token_is(at, "=") && token_is(at + 1, "any")) ||
            (token_is_any(at, " <> != ") && token_is(at + 1, "all"))) &&
           token_is(at + 2, "(") && !token_is_any(at + 3, " select with values ");
}

// A word or a symbol that is no operand.
static tarn_error *write_connective(translation *t, GString *sql) {
    const sql_token *symbol = t->at;
    if (tokens_take(&t->at, "operator ( " CATALOG " .") && t->at->kind == TOKEN_SYMBOL) {
        symbol = t->at++;
        TRY(expect(t, ")"));
    } else if (is_membership(t->at)) {
        return write_membership(t, sql);
    } else if (token_is_any(t->at, " like ilike ")) {
        return write_like(t, sql);
    } else {
        t->at = symbol + 1;
    }
    if (token_is_any(symbol, " ~ !~ ~* !~* "))
        return write_match(t, symbol, sql);
    g_string_append_len(sql, symbol->text, (gssize)symbol->size);
    if (token_is(symbol, "as") && token_is_name(t->at) && !token_is(t->at + 1, "("))
        copy_token(t, g_string_append_c(sql, ' '));
    return NULL;
}

static clause clause_after(const sql_token *at, clause in) {
    if (token_is(at, "select"))
        return IN_SELECT_LIST;
    if (token_is(at, "from") && in == IN_SELECT_LIST && !token_is(at - 1, "distinct"))
        return IN_FROM;
    return token_is_any(at, AFTER_SELECT_LIST) && !token_is(at, "from") ? IN_OTHER : in;
}

// Translates up to one of `ends` outside any bracket, or the end of the text.
static tarn_error *write_until(translation *t, const char *ends, bool wants_text, GString *sql) {
    if (++t->depth > MOST_DEPTH)
        return pgwire_error("54001", "the query is nested more than %d deep", MOST_DEPTH);
    clause in = IN_OTHER;
    bool begins_item = false;
    while (t->at->kind != TOKEN_END && !token_is_any(t->at, ends)) {
        const sql_token *first = t->at;
        write_gap(first, sql);
        if ((first->kind == TOKEN_SYMBOL && !token_is(first, "(")) ||
            token_is_any(first, CONNECTIVES) ||
            (token_is(first, "operator") && token_is(first + 1, "(")))
            TRY(write_connective(t, sql));
        else
            TRY(write_operand(t, in, begins_item, wants_text, sql));
        if (sql->len > MOST_BYTES)
            return pgwire_error("54001", "the query's calls are nested too deeply");
        in = clause_after(first, in);
        begins_item = token_is_any(first, " select , from join lateral ") ||
                      (begins_item && token_is(first, "distinct"));
    }
    t->depth--;
    return NULL;
}

// Superset writes the bounds of a time range as calls that DuckDB lacks. Returns whether one came
// next.
static bool write_time_constant(translation *t, GString *sql) {
    const sql_token *at = t->at;
    bool is_date = tokens_take(&at, "to_date (");
    if ((!is_date && !tokens_take(&at, "to_timestamp (")) || at->kind != TOKEN_STRING ||
        !token_is(at + 1, ",") || at[2].kind != TOKEN_STRING || !token_is(at + 3, ")"))
        return false;
    g_autofree char *format = token_value(at + 2);
    if (!g_str_equal(format, is_date ? "YYYY-MM-DD" : "YYYY-MM-DD HH24:MI:SS.US"))
        return false;
    g_string_append_printf(sql, "(%.*s::%s)", (int)at->size, at->text,
                           is_date ? "DATE" : "TIMESTAMPTZ");
    t->at = at + 4;
    return true;
}

// All but the calls and what write_token() changes stays as it is, to the byte.
static tarn_error *write_with_session_calls(translation *t, GString *sql) {
    const sql_token *first = t->at;
    int depth = 0;
    bool is_in_select_list = false;
    while (t->at->kind != TOKEN_END) {
        const sql_token *at = t->at, *before = at == first ? at : at - 1;
        g_string_append_len(sql, at->text - at->gap, (gssize)at->gap);
        if (write_time_constant(t, sql))
            continue;
        const postgres_function *f = token_is_any(before, " . as ") ? NULL : called_function(at);
        if (f && f->scope == OF_SESSION) {
            TRY(write_function(t, f, sql));
            if (!depth && is_in_select_list && token_is_any(before, " select , ") &&
                ends_item(t->at))
                write_alias(at, sql);
            continue;
        }
        write_token(at, sql);
        depth += token_is_any(at, " ( [ { ") - token_is_any(at, " ) ] } ");
        if (!depth && token_is_any(at, " select" AFTER_SELECT_LIST))
            is_in_select_list = token_is(at, "select");
        t->at++;
    }
    return NULL;
}

static void write_common_tables(const translation *t, GString *sql) {
    for (guint i = 0; i < t->tables->len; i++) {
        const catalog_table *each = t->tables->pdata[i];
        g_autofree char *query = catalog_table_query(each);
        g_string_append_printf(sql, "%s\"%s\" AS (", i ? ", " : "", each->name);
        template_write(sql, query, NULL, t->client);
        g_string_append(sql, ") ");
    }
}

static tarn_error *write_catalog_query(translation *t, GString *sql) {
    g_autoptr(GString) rest = g_string_new(NULL);
    write_gap(t->at, sql);
    bool has_with = tokens_take(&t->at, "with");
    bool is_recursive = has_with && tokens_take(&t->at, "recursive");
    TRY(write_until(t, " ", false, rest));
    if (has_with || t->tables->len > 0)
        g_string_append(sql, is_recursive ? "WITH RECURSIVE " : "WITH ");
    write_common_tables(t, sql);
    g_string_append(sql, has_with && t->tables->len > 0 ? "," : "");
    g_string_append(sql, rest->str);
    return NULL;
}

tarn_error *postgres_translate(const char *text, catalog_rows *rows, const json *client, char **out,
                               bool *is_of_catalog) {
    g_autoptr(GArray) tokens = tokens_scan(text);
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    translation t = {.rows = rows, .client = client, .tables = tables, .at = (void *)tokens->data};
    g_autoptr(GString) sql = g_string_new(NULL);
    *is_of_catalog = names_catalog(t.at);
    TRY(*is_of_catalog ? write_catalog_query(&t, sql) : write_with_session_calls(&t, sql));
    *out = g_strdup(sql->str);
    return NULL;
}
