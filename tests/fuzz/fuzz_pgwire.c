// Seeds: e2e/test_wire.py e2e/test_wire_clients.py fuzz/fuzz_pgwire.c
#include "fuzz/fuzz.h"
#include "pgwire/parameters.h"
#include "pgwire/tokens.h"
#include "pgwire/types.h"
#include "query/postgres/translate.h"

// Seeds that the tests build in parts:
//   "\0\3\0\0user\0ann\0options\0-c jit=off\0\0", "\4\322\26\56\0\0\0\1\0\0\0\2",
//   "s\0select $1\0\0\1\0\0\0\27", "p\0s\0\0\1\0\1\0\2\0\0\0\4\0\0\0\7\377\377\377\377\0\1\0\1",
//   "\0\0\0\1\0\0\0\0\0\0\0\27\0\0\0\1\0\0\0\1\0\0\0\4\0\0\0\7", "\0\2\0\0\100\0\0\2\0\1\23\210",
//   "{ a , \"b\\\"\",NULL}", "\\001\\\\"

// Each fault must be one that the client is told of.
static bool passes(tarn_error *error) {
    g_assert_true(!error || (error->denial && *error->sqlstate));
    return fuzz_passes(error);
}

static void check_within(const char *part, size_t part_size, const char *text, size_t size) {
    g_assert_true(!part || (part >= text && part_size <= size && part + part_size <= text + size));
}

static void parse_messages(const char *text, size_t size) {
    g_auto(pgwire_greeting) greeting = {0};
    if (passes(pgwire_greeting_parse(text, size, &greeting)))
        g_assert_true(greeting.options->len % 2 == 0);
    for (const char *kind = "pQPBDECHSXF"; *kind; kind++) {
        g_auto(pgwire_message) m = {0};
        if (!passes(pgwire_message_parse(*kind, text, size, &m)))
            continue;
        check_within(m.text, m.text ? strlen(m.text) + 1 : 0, text, size);
        for (guint i = 0; m.arguments && i < m.arguments->len; i++) {
            const pgwire_argument *a = &g_array_index(m.arguments, pgwire_argument, i);
            check_within(a->bytes, a->size, text, size);
        }
    }
}

// The type goes into SQL as it is, so nothing of the value may be in it.
static void read_parameter(const pgwire_type *type, uint32_t oid, const pgwire_argument *a) {
    g_autoptr(json) parameter = NULL;
    if (!passes(pgwire_parameter_read(oid, a, &parameter)))
        return;
    const char *cast = json_text_at(parameter, "type"), *rest = cast + strlen(type->cast);
    g_assert_true(g_str_has_prefix(cast, type->cast) && !rest[strspn(rest, "(0123456789,)[]")]);
    g_autofree char *sent = json_to_text(parameter);
    g_autoptr(json) received = NULL;
    g_assert_true(fuzz_passes(json_parse(sent, strlen(sent), &received)));
}

static void scan(const char *sql) {
    g_autoptr(GArray) tokens = tokens_scan(sql);
    size_t covered = 0;
    for (guint i = 0; i < tokens->len; i++) {
        const sql_token *t = &g_array_index(tokens, sql_token, i);
        g_assert_true(t->text == sql + covered + t->gap);
        covered += t->gap + t->size;
        g_free(token_value(t));
    }
    g_assert_true(covered == strlen(sql));
}

static void translate(const char *sql) {
    static const char facts[] = "{\"database\":\"d\",\"user\":\"u\",\"process\":1}";
    g_autoptr(json) client = NULL;
    g_autoptr(lake) l = NULL;
    g_autoptr(dataset_catalog) datasets = NULL;
    g_assert_true(fuzz_passes(json_parse(facts, strlen(facts), &client)));
    g_assert_true(fuzz_passes(lake_open(fuzz_sandbox()->job, fuzz_sandbox()->folder, NULL, &l)));
    query_scope scope = {.lake = l, .project_id = "p"};
    g_assert_true(fuzz_passes(dataset_catalog_open(&scope, &datasets)));
    g_autoptr(catalog_rows) rows = catalog_rows_new(datasets, client);
    g_autofree char *translated = NULL;
    if (passes(postgres_translate(sql, rows, client, &translated, &(bool){false})))
        g_assert_true(g_utf8_validate(translated, -1, NULL));
}

// The input is the body of each kind of message, a parameter of each type, and a statement.
void fuzz_one(const char *text, size_t size) {
    parse_messages(text, size);
    for (const pgwire_type *type = pgwire_types; type->name; type++)
        for (int form = 0; form < 4; form++)
            read_parameter(type, form & 1 ? type->array_oid : type->oid,
                           &(pgwire_argument){text, size, form & 2});
    g_autofree char *sql = g_strndup(text, size);
    scan(sql);
    if (g_utf8_validate(sql, -1, NULL))
        translate(sql);
}
