#include "query/postgres/catalog_rows.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "pgwire/types.h"
#include "query/postgres/catalog_tables.h"

enum {
    CATALOG_OID = 11,
    PUBLIC_OID = 2200,
    INFORMATION_OID = 13000,
    FIRST_OWN_OID = 16384,
    OIDS_OF_A_TABLE = 4,
    OID_PLACES = 1 << 28, // So that each fits an int4.
};

typedef enum {
    SCHEMAS,
    TABLES,
    COLUMNS,
    NAMED,
    TYPES,
    SETTINGS,
    KINDS
} fact_kind;

// Each column is its name, a colon and its type.
static const char *const shapes[KINDS][2] = {
    [SCHEMAS] = {"pg schemas", "_oid:int64 _name:string"},
    [TABLES] = {"pg tables",
                "_oid:int64 _namespace:int64 _schema:string _name:string "
                "_shown:string _index:string _description:string _rows:int64 "
                "_bytes:int64 _width:int64 _key:json _key_names:json _visible:boolean"},
    [COLUMNS] = {"pg columns", "_table:int64 _number:int64 _column:string _type:int64 "
                               "_modifier:int64 _required:boolean _comment:string _in_key:int64"},
    [NAMED] = {"pg names", "_kind:string _spelled:string _oid:int64 _shown:string"},
    [TYPES] = {"pg types", "_type_oid:int64 _type_name:string _spelling:string _size:int64 "
                           "_category:string _element:int64 _array:int64"},
    [SETTINGS] = {"pg settings", "_name:string _setting:string"},
};

struct catalog_rows {
    dataset_catalog *datasets;
    const json *client;
    json *rows[KINDS];
    GHashTable *oids;        // Those that are taken.
    GHashTable *schema_oids; // By name.
    GHashTable *spellings;   // Those in NAMED, each after its kind.
    bool has_types, has_datasets;
};

catalog_rows *catalog_rows_new(dataset_catalog *datasets, const json *client) {
    catalog_rows *c = g_new(catalog_rows, 1);
    *c = (catalog_rows){.datasets = datasets,
                        .client = client,
                        .oids = g_hash_table_new(NULL, NULL),
                        .schema_oids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (fact_kind kind = 0; kind < KINDS; kind++)
        c->rows[kind] = json_new_array();
    return c;
}

void catalog_rows_free(catalog_rows *c) {
    if (!c)
        return;
    for (fact_kind kind = 0; kind < KINDS; kind++)
        json_free(c->rows[kind]);
    g_hash_table_unref(c->oids);
    g_hash_table_unref(c->schema_oids);
    g_hash_table_unref(c->spellings);
    g_free(c);
}

static json *add_row(catalog_rows *c, fact_kind kind) {
    return json_push(c->rows[kind], json_new_object());
}

static void put_text(json *row, const char *name, const char *text) {
    json_add(row, name, json_new_string(text));
}

static void put_number(json *row, const char *name, int64_t number) {
    json_add(row, name, json_new_int(number));
}

// Names are looked up in lower case, and without quotes.
static char *spelling_key(const char *kind, const char *text) {
    GString *key = g_string_new(text);
    g_string_replace(key, "\"", "", 0);
    g_string_prepend(g_string_prepend_c(g_string_ascii_down(key), ' '), kind);
    return g_string_free(key, FALSE);
}

// Of two with one spelling, the first keeps it.
static void add_spelling(catalog_rows *c, const char *kind, const char *text, int64_t oid,
                         const char *shown) {
    g_autofree char *key = spelling_key(kind, text);
    if (g_hash_table_contains(c->spellings, key))
        return;
    json *row = add_row(c, NAMED);
    put_text(row, "_kind", kind);
    put_text(row, "_spelled", key + strlen(kind) + 1);
    put_number(row, "_oid", oid);
    put_text(row, "_shown", shown);
    g_hash_table_insert(c->spellings, g_steal_pointer(&key), GSIZE_TO_POINTER(oid));
}

// `schema_name` may be NULL.
static void add_names(catalog_rows *c, const char *kind, const char *schema_name, const char *name,
                      int64_t oid, const char *shown) {
    g_autofree char *digits = g_strdup_printf("%" PRId64, oid);
    g_autofree char *qualified = g_strconcat(schema_name ?: "", schema_name ? "." : "", name, NULL);
    add_spelling(c, kind, digits, oid, shown);
    add_spelling(c, kind, qualified, oid, shown);
    add_spelling(c, kind, shown, oid, shown);
}

static void add_type(catalog_rows *c, const pgwire_type *t, bool is_array) {
    g_autofree char *name = g_strconcat(is_array ? "_" : "", t->name, NULL);
    g_autofree char *spelling = g_strconcat(t->spelling, is_array ? "[]" : "", NULL);
    uint32_t oid = is_array ? t->array_oid : t->oid;
    json *row = add_row(c, TYPES);
    put_number(row, "_type_oid", oid);
    put_text(row, "_type_name", name);
    put_text(row, "_spelling", spelling);
    put_number(row, "_size", pgwire_type_size(oid));
    put_text(row, "_category", (char[]){is_array ? 'A' : t->category, 0});
    put_number(row, "_element", is_array ? t->oid : 0);
    put_number(row, "_array", is_array ? 0 : t->array_oid);
    add_names(c, "regtype", "pg_catalog", name, oid, spelling);
    add_spelling(c, "regtype", name, oid, spelling);
}

// All that does not depend on the lake.
static void add_types(catalog_rows *c) {
    if (c->has_types)
        return;
    c->has_types = true;
    for (const pgwire_type *t = pgwire_types; t->name; t++) {
        add_type(c, t, false);
        add_type(c, t, true);
    }
    for (const catalog_table *t = catalog_tables; t->name; t++)
        if (t->oid)
            add_names(c, "regclass", t->schema, t->name, t->oid, t->name);
    const json *settings = json_get(c->client, "settings");
    for (size_t i = 0; i < json_count(settings); i++) {
        json *row = add_row(c, SETTINGS);
        put_text(row, "_name", json_key_at(settings, i));
        put_text(row, "_setting", json_text(json_at(settings, i)));
    }
}

static int64_t take_oid(catalog_rows *c, const char *name, unsigned seed) {
    size_t place = XXH32(name, strlen(name), seed) % OID_PLACES;
    while (!g_hash_table_add(c->oids, GSIZE_TO_POINTER(place)))
        place++;
    return FIRST_OWN_OID + (int64_t)place * OIDS_OF_A_TABLE;
}

// As quote_ident() in functions.c.
static void write_name(GString *out, const char *name) {
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    if (g_ascii_isdigit(*name) || name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_")] ||
        strstr(RESERVED_WORDS, spaced))
        text_append_quoted(out, '"', name);
    else
        g_string_append(out, name);
}

// With 0 for `oid`, it gets one of its own.
static int64_t need_schema(catalog_rows *c, const char *name, int64_t oid) {
    void *known = g_hash_table_lookup(c->schema_oids, name);
    if (known)
        return (int64_t)GPOINTER_TO_SIZE(known);
    oid = oid ?: take_oid(c, name, 1);
    g_hash_table_insert(c->schema_oids, g_strdup(name), GSIZE_TO_POINTER(oid));
    json *row = add_row(c, SCHEMAS);
    put_number(row, "_oid", oid);
    put_text(row, "_name", name);
    g_autoptr(GString) shown = g_string_new(NULL);
    write_name(shown, name);
    add_names(c, "regnamespace", NULL, name, oid, shown->str);
    return oid;
}

static void add_columns(catalog_rows *c, int64_t oid, const schema *s) {
    for (size_t i = 0; i < s->column_count; i++) {
        json *row = add_row(c, COLUMNS);
        put_number(row, "_table", oid);
        put_number(row, "_number", (int64_t)i + 1);
        put_text(row, "_column", s->columns[i].name);
        put_number(row, "_type", pgwire_oid_of_column(&s->columns[i]));
        put_number(row, "_modifier", pgwire_modifier_of_column(&s->columns[i]));
        json_add(row, "_required", json_new_boolean(!s->columns[i].nullable));
        if (schema_column_description(s, i))
            put_text(row, "_comment", schema_column_description(s, i));
        for (size_t k = 0; k < s->key_count; k++)
            if (s->key[k] == i)
                put_number(row, "_in_key", (int64_t)k + 1);
    }
}

static void put_key(json *row, const char *table_name, const schema *s) {
    g_autofree char *index = g_strconcat(table_name, "_pkey", NULL);
    put_text(row, "_index", index);
    json *numbers = json_add(row, "_key", json_new_array());
    json *names = json_add(row, "_key_names", json_new_array());
    for (size_t i = 0; i < s->key_count; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        write_name(name, s->columns[s->key[i]].name);
        json_push(numbers, json_new_int((int64_t)s->key[i] + 1));
        json_push(names, json_new_string(name->str));
    }
}

// Whether its bare name finds it.
static bool is_visible(const catalog_rows *c, const char *schema_name, const char *name) {
    const json *path = client_search_path(c->client);
    for (size_t i = 0; i < json_count(path); i++) {
        const char *each = json_text(json_at(path, i));
        g_autofree char *id = g_strconcat(each, ".", name, NULL);
        if (text_same_name(each, schema_name))
            return true;
        if (g_strv_contains(dataset_catalog_ids(c->datasets),
                            g_str_equal(each, PUBLIC_SCHEMA) ? name : id))
            return false;
    }
    return false;
}

static void add_table(catalog_rows *c, const char *id, const table *t, const schema *s) {
    const char *dot = strrchr(id, '.'), *name = dot && dot[1] ? dot + 1 : id;
    g_autofree char *schema_name = name == id ? g_strdup(PUBLIC_SCHEMA) : g_strndup(id, dot - id);
    bool visible = is_visible(c, schema_name, name);
    g_autoptr(GString) shown = g_string_new(NULL);
    if (!visible)
        write_name(shown, schema_name);
    write_name(g_string_append(shown, visible ? "" : "."), name);
    int64_t oid = take_oid(c, id, 0);
    json *row = add_row(c, TABLES);
    put_number(row, "_oid", oid);
    put_number(row, "_namespace", need_schema(c, schema_name, 0));
    put_text(row, "_schema", schema_name);
    put_text(row, "_name", name);
    put_text(row, "_shown", shown->str);
    put_text(row, "_description", s->description);
    put_number(row, "_rows", table_version(t)->rows);
    put_number(row, "_bytes", table_schema(t) ? table_size_bytes(t) : 0);
    put_number(row, "_width", (int64_t)s->column_count);
    json_add(row, "_visible", json_new_boolean(visible));
    if (s->key_count > 0)
        put_key(row, name, s);
    add_columns(c, oid, s);
    add_names(c, "regclass", schema_name, name, oid, shown->str);
}

static tarn_error *add_datasets(catalog_rows *c) {
    if (c->has_datasets)
        return NULL;
    c->has_datasets = true;
    need_schema(c, "pg_catalog", CATALOG_OID);
    need_schema(c, PUBLIC_SCHEMA, PUBLIC_OID);
    need_schema(c, "information_schema", INFORMATION_OID);
    const char *const *ids = dataset_catalog_ids(c->datasets);
    for (const char *const *id = ids; *id; id++) {
        g_autofree char *namesake =
            strchr(*id, '.') ? NULL : g_strconcat(PUBLIC_SCHEMA ".", *id, NULL);
        if (namesake && g_strv_contains(ids, namesake))
            continue;
        const table *t = NULL;
        g_autoptr(schema) columns = NULL;
        TRY(dataset_catalog_look(c->datasets, *id, &t, &columns));
        if (columns)
            add_table(c, *id, t, columns);
    }
    return NULL;
}

static tarn_error *read_shape(const char *shape, schema *out) {
    g_auto(GStrv) words = g_strsplit_set(shape, " :", -1);
    for (char **at = words; *at; at += 2) {
        column_type type = {0};
        TRY(type_parse(at[1], &type, &(bool){false}));
        schema_add_column(out, at[0], type, true);
    }
    return NULL;
}

tarn_error *catalog_rows_resolve(catalog_rows *c, const char *name, sql_table *out) {
    for (fact_kind kind = 0; kind < KINDS; kind++) {
        if (!g_str_equal(name, shapes[kind][0]))
            continue;
        add_types(c);
        if (kind < TYPES)
            TRY(add_datasets(c));
        out->rows = json_copy(c->rows[kind]);
        out->schema = schema_new();
        return read_shape(shapes[kind][1], out->schema);
    }
    return NULL;
}

tarn_error *catalog_rows_find_oid(catalog_rows *c, const char *kind, const char *text,
                                  int64_t *out) {
    g_autofree char *key = spelling_key(kind, text);
    add_types(c);
    if (!g_hash_table_contains(c->spellings, key))
        TRY(add_datasets(c));
    *out = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(c->spellings, key));
    return NULL;
}
