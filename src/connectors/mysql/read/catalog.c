#include "connectors/mysql/read/catalog.h"

#include <string.h>

#include "base/text.h"
#include "connectors/database/database.h"
#include "connectors/mysql/read/types.h"

// Each query begins with a table's schema and name, and ends where its scope goes. They are joined
// here, as the server would compare names without regard to case.
#define TABLES_SQL                                                                                 \
    "SELECT table_schema, table_name, table_type, table_rows, create_time "                        \
    "FROM information_schema.tables WHERE table_type NOT IN ('SEQUENCE', 'TEMPORARY') AND %s"
#define COLUMNS_SQL                                                                                \
    "SELECT table_schema, table_name, column_name, data_type, column_type, numeric_precision, "    \
    "numeric_scale, character_set_name, collation_name FROM information_schema.columns "           \
    "WHERE FIND_IN_SET('select', privileges) AND %s ORDER BY ordinal_position"
#define KEYS_SQL                                                                                   \
    "SELECT table_schema, table_name, index_name, column_name, nullable = 'YES', "                 \
    "sub_part IS NULL AND index_type = 'BTREE' AND collation = 'A' "                               \
    "/*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */ "                         \
    "FROM information_schema.statistics WHERE non_unique = 0 AND %s "                              \
    "ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index"

// The traces of a MariaDB. They are digests, to keep the server's address out of the lake.
#define PLACE_SQL "SELECT LEFT(SHA2(CONCAT_WS(':', @@hostname, @@port, @@datadir), 256), 16)"
#define OLDEST_SQL                                                                                 \
    "SELECT LEFT(SHA2(CONCAT(table_name, create_time), 256), 16) FROM information_schema.tables "  \
    "WHERE create_time IS NOT NULL AND %s ORDER BY create_time, table_name LIMIT %d"

enum {
    TRACED_TABLES = 16
};

// A unique index.
typedef struct {
    const char *name;
    GArray *columns; // Of size_t.
    bool is_unfit;   // One of its parts is nullable, an expression, or hidden from the account.
    bool is_ordered;
} key_candidate;

typedef struct {
    source_table *table;
    char *quoted_name;
    GArray *columns;       // Of source_column.
    GPtrArray *candidates; // The primary key comes first.
    GArray *maybe_json;    // Indexes of columns.
} table_draft;

typedef struct {
    mysql_link *link;
    arena *memory;
    const char *database; // May be NULL.
    GTree *drafts;        // By quoted name.
} discovery;

static void key_candidate_free(void *self) {
    g_array_unref(((key_candidate *)self)->columns);
    g_free(self);
}

static void table_draft_free(void *self) {
    table_draft *draft = self;
    g_free(draft->quoted_name);
    g_array_unref(draft->columns);
    g_ptr_array_unref(draft->candidates);
    g_array_unref(draft->maybe_json);
    g_free(draft);
}

static char *quote_table(char *const *cells) {
    GString *name = g_string_new(NULL);
    text_append_quoted(name, '`', cells[0]);
    text_append_quoted(g_string_append_c(name, '.'), '`', cells[1]);
    return g_string_free(name, FALSE);
}

// NULL for a table that was made after they were listed.
static table_draft *find_draft(const discovery *d, char *const *cells) {
    g_autofree char *name = quote_table(cells);
    return g_tree_lookup(d->drafts, name);
}

static int64_t read_number(const char *cell, int64_t fallback) {
    return cell ? g_ascii_strtoll(cell, NULL, 10) : fallback;
}

static tarn_error *add_table(void *context, char *const *cells,
                             G_GNUC_UNUSED const unsigned long *sizes) {
    discovery *d = context;
    table_draft *draft = g_new(table_draft, 1);
    *draft = (table_draft){.table = arena_alloc(d->memory, sizeof(source_table)),
                           .quoted_name = quote_table(cells),
                           .columns = g_array_new(FALSE, FALSE, sizeof(source_column)),
                           .candidates = g_ptr_array_new_with_free_func(key_candidate_free),
                           .maybe_json = g_array_new(FALSE, FALSE, sizeof(guint))};
    *draft->table = (source_table){.schema = d->database ? NULL : arena_strdup(d->memory, cells[0]),
                                   .name = arena_strdup(d->memory, cells[1]),
                                   .edition = arena_strdup(d->memory, cells[4]),
                                   .is_view = g_strcmp0(cells[2], "VIEW") == 0,
                                   .estimated_rows = read_number(cells[3], -1)};
    g_tree_replace(d->drafts, draft->quoted_name, draft);
    return NULL;
}

static tarn_error *add_column(void *context, char *const *cells,
                              G_GNUC_UNUSED const unsigned long *sizes) {
    discovery *d = context;
    table_draft *draft = find_draft(d, cells);
    if (!draft || !cells[3] || !cells[4])
        return NULL;
    mysql_type type = {.name = cells[3],
                       .is_unsigned = strstr(cells[4], "unsigned") != NULL,
                       .precision = (int)read_number(cells[5], 0),
                       .scale = (int)read_number(cells[6], 0),
                       .charset = cells[7],
                       .collation = cells[8]};
    source_column field = {.name = arena_strdup(d->memory, cells[2]),
                           .source_type = arena_strdup(d->memory, cells[4])};
    mysql_type_assign(&type, d->memory, &field);
    if (mysql_link_is_mariadb(d->link) && g_str_equal(type.name, "longtext") &&
        g_strcmp0(type.collation, "utf8mb4_bin") == 0)
        g_array_append_val(draft->maybe_json, draft->columns->len);
    g_array_append_val(draft->columns, field);
    return NULL;
}

static key_candidate *find_candidate(const discovery *d, table_draft *draft, const char *name) {
    GPtrArray *all = draft->candidates;
    key_candidate *last = all->len ? all->pdata[all->len - 1] : NULL;
    if (last && g_str_equal(last->name, name))
        return last;
    key_candidate *next = g_new(key_candidate, 1);
    *next = (key_candidate){.name = arena_strdup(d->memory, name),
                            .columns = g_array_new(FALSE, FALSE, sizeof(size_t)),
                            .is_ordered = true};
    g_ptr_array_add(all, next);
    return next;
}

static tarn_error *add_key_part(void *context, char *const *cells,
                                G_GNUC_UNUSED const unsigned long *sizes) {
    table_draft *draft = find_draft(context, cells);
    if (!draft)
        return NULL;
    key_candidate *key = find_candidate(context, draft, cells[2]);
    const source_column *columns = (const source_column *)draft->columns->data;
    size_t at = 0;
    while (at < draft->columns->len && g_strcmp0(columns[at].name, cells[3]) != 0)
        at++;
    key->is_unfit |= at == draft->columns->len || read_number(cells[4], 0);
    if (key->is_unfit)
        return NULL;
    key->is_ordered &= read_number(cells[5], 0) && mysql_column_can_page(&columns[at]);
    g_array_append_val(key->columns, at);
    return NULL;
}

typedef struct {
    arena *memory;
    source_table *table;
} description;

static tarn_error *keep_fields(void *context, const MYSQL_FIELD *fields, size_t count) {
    const description *into = context;
    source_column *columns = arena_alloc(into->memory, count * sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i].name = arena_strdup(into->memory, fields[i].name);
        mysql_type_assign_field(&fields[i], into->memory, &columns[i]);
    }
    into->table->columns = columns;
    into->table->column_count = count;
    return NULL;
}

static tarn_error *describe_columns(mysql_link *link, const char *list, const char *from,
                                    arena *memory, source_table *out) {
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s LIMIT 0", list, from);
    description into = {memory, out};
    // So each field tells its own character set. After a failure the session is a new one.
    TRY(mysql_link_query(link, "SET character_set_results = NULL", &(mysql_receiver){0}));
    TRY(mysql_link_query(link, sql, &(mysql_receiver){.columns = keep_fields, .context = &into}));
    return mysql_link_query(link, "SET character_set_results = utf8mb4", &(mysql_receiver){0});
}

tarn_error *mysql_catalog_describe(mysql_link *link, const char *from, arena *memory,
                                   source_table *out) {
    return describe_columns(link, "*", from, memory, out);
}

tarn_error *mysql_catalog_find_edition(mysql_link *link, const source_table *table, char **out) {
    if (table->edition || !table->name) {
        *out = g_strdup(table->edition);
        return NULL;
    }
    g_autofree char *name = text_hex(table->name, strlen(table->name));
    g_autofree char *schema_name =
        table->schema ? text_hex(table->schema, strlen(table->schema)) : NULL;
    g_autofree char *scope =
        schema_name ? g_strdup_printf("_utf8mb4 X'%s'", schema_name) : g_strdup("DATABASE()");
    g_autofree char *sql =
        g_strdup_printf("SELECT MAX(create_time) FROM information_schema.tables "
                        "WHERE table_schema = %s AND table_name = _utf8mb4 X'%s'",
                        scope, name);
    return mysql_link_query_text(link, sql, out);
}

// MariaDB lists a json column as longtext, and tells the difference only in a result.
static tarn_error *find_json_columns(const discovery *d, table_draft *draft) {
    for (guint i = 0; i < draft->maybe_json->len; i++) {
        source_column *field = &g_array_index(draft->columns, source_column,
                                              g_array_index(draft->maybe_json, guint, i));
        g_autoptr(GString) name = g_string_new(NULL);
        text_append_quoted(name, '`', field->name);
        source_table result = {0};
        TRY(describe_columns(d->link, name->str, draft->quoted_name, d->memory, &result));
        if (result.column_count == 1 && result.columns[0].type.kind == TYPE_JSON)
            *field = result.columns[0];
    }
    return NULL;
}

static void choose_key(const discovery *d, const table_draft *draft) {
    for (guint i = 0; i < draft->candidates->len; i++) {
        const key_candidate *key = draft->candidates->pdata[i];
        if (key->is_unfit)
            continue;
        draft->table->key = arena_copy_array(d->memory, key->columns);
        draft->table->key_count = key->columns->len;
        draft->table->can_resume = key->is_ordered;
        draft->table->detail = key->is_ordered ? key->name : NULL;
        return;
    }
}

static tarn_error *finish_table(const discovery *d, table_draft *draft) {
    source_table *table = draft->table;
    g_autoptr(tarn_error) error = find_json_columns(d, draft);
    if (error && error->kind != TARN_FAILED)
        return g_steal_pointer(&error);
    if (error)
        table->unreadable = arena_strdup(d->memory, error->message);
    if (draft->columns->len == 0)
        table->unreadable =
            "the account may SELECT none of its columns, or the server cannot open it";
    table->columns = arena_copy_array(d->memory, draft->columns);
    table->column_count = draft->columns->len;
    choose_key(d, draft);
    return NULL;
}

static const char *scope_of(const discovery *d) {
    return d->database ? "table_schema = DATABASE()"
                       : "table_schema NOT IN ('mysql', 'sys', 'information_schema', "
                         "'performance_schema')";
}

static tarn_error *list_drafts(discovery *d) {
    const char *scope = scope_of(d);
    TRY(mysql_link_query(d->link, arena_printf(d->memory, TABLES_SQL, scope),
                         &(mysql_receiver){.row = add_table, .context = d}));
    TRY(mysql_link_query(d->link, arena_printf(d->memory, COLUMNS_SQL, scope),
                         &(mysql_receiver){.row = add_column, .context = d}));
    return mysql_link_query(d->link, arena_printf(d->memory, KEYS_SQL, scope),
                            &(mysql_receiver){.row = add_key_part, .context = d});
}

typedef struct {
    arena *memory;
    const char **texts;
    size_t count;
} trace_list;

static tarn_error *add_trace(void *context, char *const *cells,
                             G_GNUC_UNUSED const unsigned long *sizes) {
    trace_list *traces = context;
    if (traces->count <= TRACED_TABLES)
        traces->texts[traces->count++] = arena_strdup(traces->memory, cells[0]);
    return NULL;
}

// Only MySQL has an id that lives with the data. A MariaDB is the same while it stays in its place,
// or keeps one of its oldest tables: a new container changes the one, and a migration the other.
static tarn_error *identify(const discovery *d, source_catalog *out) {
    g_autofree char *server = NULL;
    TRY(mysql_link_query_text(d->link, "SHOW VARIABLES LIKE 'server_uuid'", &server));
    out->identity =
        arena_printf(d->memory, "%s/%s", server ? server : "", d->database ? d->database : "");
    if (server)
        return NULL;
    trace_list traces = {d->memory, arena_alloc(d->memory, (TRACED_TABLES + 2) * sizeof(char *)),
                         0};
    out->traces = traces.texts;
    mysql_receiver receiver = {.row = add_trace, .context = &traces};
    TRY(mysql_link_query(d->link, PLACE_SQL, &receiver));
    return mysql_link_query(
        d->link, arena_printf(d->memory, OLDEST_SQL, scope_of(d), TRACED_TABLES), &receiver);
}

tarn_error *mysql_catalog_discover(mysql_link *link, const char *database, arena *memory,
                                   source_catalog *out) {
    g_autoptr(GTree) drafts = g_tree_new_full(text_compare, NULL, NULL, table_draft_free);
    discovery d = {.link = link, .memory = memory, .database = database, .drafts = drafts};
    TRY(identify(&d, out));
    TRY_AS(list_drafts(&d), "listing the tables");
    for (GTreeNode *node = g_tree_node_first(drafts); node; node = g_tree_node_next(node)) {
        table_draft *draft = g_tree_node_value(node);
        TRY(finish_table(&d, draft));
        g_ptr_array_add(out->tables, draft->table);
    }
    return NULL;
}
