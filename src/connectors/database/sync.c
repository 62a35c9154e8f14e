// A database as a sync reads it: one table or query, through the field options, perhaps by cursor.
#include "base/text.h"
#include "codec/typed/mapped_sink.h"
#include "connectors/common/repeats.h"
#include "connectors/database/cursor_trust.h"

void database_check_read(const options *sync, const options *read, const schema *into,
                         write_mode mode, tarn_error **faults) {
    tarn_error *unknown = NULL;
    options_allow(read, NAMES("table", "query", "cursor", "lookback", MAPPING_KEYS), &unknown);
    if (!unknown && !options_get(read, "table") == !options_get(read, "query"))
        unknown = error_hint(
            options_fault(read ? read : sync, "read needs exactly one of table and query"),
            "write read: {table: NAME}");
    error_add(faults, unknown);
    for (const char *const *key = NAMES("table", "query", "cursor"); *key; key++)
        options_text(read, *key, NULL, faults);
    options_duration_us(read, "lookback", 0, faults);
    cursor_check_options(read, mode, faults);
    mapping_free(mapping_new(read, into, mode, faults));
}

// Up to a dot. In double quotes or backticks, a name may hold one.
static const char *take_name(const char **text, arena *memory) {
    g_autoptr(GString) name = g_string_new(NULL);
    char quote = **text == '"' || **text == '`' ? *(*text)++ : '\0';
    for (; **text && (quote || **text != '.'); (*text)++) {
        if (**text == quote && (*text)[1] != quote)
            quote = '\0';
        else
            g_string_append_c(name, **text == quote ? *++*text : **text);
    }
    return arena_strdup(memory, name->str);
}

static const char *name_table(const database *d, const char *text, arena *memory,
                              source_table *table) {
    g_autoptr(GString) from = g_string_new(NULL);
    for (;; text++) {
        table->schema = table->name;
        table->name = take_name(&text, memory);
        text_append_quoted(from, d->dialect->name_quote, table->name);
        if (!*text)
            return arena_strdup(memory, from->str);
        g_string_append_c(from, '.');
    }
}

static const char *enclose_query(const char *query, arena *memory) {
    size_t size = strlen(query);
    while (size > 0 && (query[size - 1] == ';' || g_ascii_isspace(query[size - 1])))
        size--;
    return arena_printf(memory, "(%.*s\n) AS query", (int)size, query);
}

// One read, once its columns are known.
typedef struct {
    const database *database;
    arena *memory;
    source_table table;
    database_select select;
    const source_column *cursor; // May be NULL.
} sync_select;

static tarn_error *find_cursor(sync_select *s, const options *name) {
    for (size_t i = 0; i < s->table.column_count; i++) {
        const source_column *field = &s->table.columns[i];
        if (g_str_equal(field->name, name->text) ||
            (!s->cursor && text_same_name(field->name, name->text)))
            s->cursor = field;
    }
    return s->cursor ? NULL
                     : options_unknown(name, "column", source_column_names(&s->table, s->memory));
}

static tarn_error *describe(sync_select *s, const options *read) {
    const options *named = options_get(read, "table");
    const char *table = named ? named->text : NULL;
    s->table.estimated_rows = -1;
    s->select = (database_select){
        .table = &s->table,
        .origin = table ? table : "query",
        .from = table ? name_table(s->database, table, s->memory, &s->table)
                      : enclose_query(options_get(read, "query")->text, s->memory),
    };
    TRY(s->database->dialect->describe(s->database->connection, s->select.from, s->memory,
                                       &s->table));
    return options_get(read, "cursor") ? find_cursor(s, options_get(read, "cursor")) : NULL;
}

// Has the database fill the dataset's columns itself, if no field option stands in the way.
static bool select_directly(sync_select *s, const mapping *m, const GArray *links, bool appends) {
    g_autofree int *sources = mapping_plain_sources(m, links);
    size_t count = m->schema->column_count;
    const source_column **columns = arena_alloc(s->memory, count * sizeof(source_column *));
    // Appended rows are told apart by what is selected, and that must include their cursor.
    bool lacks_cursor = appends && s->cursor, has_any = false;
    for (size_t i = 0; sources && i < count; i++) {
        columns[i] = sources[i] < 0 ? NULL : &s->table.columns[sources[i]];
        lacks_cursor &= columns[i] != s->cursor;
        has_any |= columns[i] != NULL;
    }
    s->select.columns = columns;
    s->select.column_count = count;
    return has_any && !lacks_cursor;
}

// A field that fills a column as it is, is read in that column's type. Returns that column, or -1.
static int choose_type(const mapping *m, size_t field, column_type *type) {
    for (size_t i = 0; i < m->schema->column_count; i++) {
        if (m->columns[i].field != field || m->columns[i].format != FIELD_FORMAT_NONE ||
            mapping_field(m, field)->has_children)
            continue;
        if (!type->zoneless)
            *type = m->schema->columns[i].type;
        return (int)i;
    }
    return -1;
}

// Selects the columns that the mapping uses, and renumbers the links to match.
static schema *select_fields(sync_select *s, const mapping *m, GArray *links) {
    schema *fields = schema_new();
    const source_column **columns =
        arena_alloc(s->memory, (links->len + 1) * sizeof(source_column *));
    const source_column *extra = s->cursor || links->len ? s->cursor : s->table.columns;
    for (guint i = 0; i < links->len; i++) {
        table_link *link = &g_array_index(links, table_link, i);
        columns[i] = &s->table.columns[link->position];
        extra = extra == columns[i] ? NULL : extra;
        link->position = i;
        column_type type = columns[i]->type;
        int target = choose_type(m, link->field, &type);
        schema_add_column(fields, columns[i]->name, type, true);
        if (target >= 0 && schema_in_key(m->schema, (size_t)target))
            schema_add_key(fields, i);
    }
    if (extra) {
        columns[links->len] = extra;
        schema_add_column(fields, extra->name, extra->type, true);
    }
    s->select.columns = columns;
    s->select.column_count = fields->column_count;
    return fields;
}

static tarn_error *stream_where(const cursor *c, const char *where, batch_sink *sink) {
    database_select select = *c->select;
    select.where = where;
    return c->database->dialect->stream(c->database->connection, &select, sink);
}

static tarn_error *stream(const cursor *c, const json *from, const json *until, batch_sink *sink) {
    g_autofree char *where = NULL;
    TRY(cursor_condition(c, from, until, &where));
    return stream_where(c, where, sink);
}

static tarn_error *read_range(const cursor *c, cursor_range range, batch_sink *sink) {
    g_autofree char *where = NULL;
    TRY(cursor_range_condition(c, range, &where));
    // An order is what a log of changes needs, and there later ones may have undone the range's.
    if (range.to && sink->mode == MODE_MERGE && sink->schema->sequence < 0 &&
        !c->select->table->name && database_query_is_ordered(c->select->from))
        job_warn(c->database->job,
                 "if the query lists several changes of a key, rows are now as they were at --to; "
                 "run it again without --to, or give the dataset a sequence_by");
    return stream_where(c, where, sink);
}

// The server tells which rows lie at or above the new mark, since only it knows their order.
static tarn_error *append_new_rows(const cursor *c, const json *before, batch_sink *sink,
                                   json **after) {
    TRY(cursor_advance_for_append(c, before, after));
    g_autoptr(repeats) known = NULL;
    TRY(repeats_open(before, sink->schema, &known));
    g_autoptr(relay) r = relay_new(sink, repeats_drop, known);
    if (cursor_has_moved(before, *after))
        TRY(stream(c, before, *after, &r->sink));
    repeats_start_keeping(known);
    TRY(stream(c, *after, NULL, &r->sink));
    repeats_save(known, *after);
    return NULL;
}

static tarn_error *merge_changed_rows(const cursor *c, const json *before, batch_sink *sink,
                                      json **after) {
    bool must_read_all = false;
    TRY(cursor_advance_for_merge(c, before, after, &must_read_all));
    return stream(c, must_read_all ? NULL : before, NULL, sink);
}

static tarn_error *read_rows(const sync_select *s, const read_request *request, batch_sink *sink) {
    if (!s->cursor)
        return s->database->dialect->stream(s->database->connection, &s->select, sink);
    g_autoptr(tarn_error) checked = NULL;
    int64_t lookback_us = options_duration_us(request->read, "lookback", 0, &checked);
    g_auto(cursor) c = {0};
    TRY(cursor_init(s->database, &s->select, s->cursor, sink->schema, NULL, lookback_us, &c));
    if (cursor_range_is_given(request->range))
        return read_range(&c, request->range, sink);
    const json *before = request->checkpoint->value;
    g_autoptr(json) after = NULL;
    TRY(sink->mode == MODE_APPEND ? append_new_rows(&c, before, sink, &after)
                                  : merge_changed_rows(&c, before, sink, &after));
    return checkpoint_set(request->checkpoint, after);
}

tarn_error *database_read(void *self, const read_request *request, batch_sink *sink) {
    g_autoptr(arena) memory = arena_new();
    sync_select s = {.database = self, .memory = memory};
    TRY(describe(&s, request->read));
    tarn_error *faults = NULL;
    g_autoptr(mapping) m = mapping_new(request->read, sink->schema, sink->mode, &faults);
    TRY(faults);
    g_autoptr(GArray) links = NULL;
    TRY_AS(
        mapping_link_table(m, source_column_names(&s.table, memory), s.table.column_count, &links),
        "%s", s.select.origin);
    if (!database_query_is_ordered(s.table.name ? "" : s.select.from))
        *request->repeats = REPEATS_WARN;
    if (select_directly(&s, m, links, sink->mode == MODE_APPEND))
        return read_rows(&s, request, sink);
    g_autoptr(schema) fields = select_fields(&s, m, links);
    g_autoptr(mapped_sink) mapped = mapped_sink_new(s.database->job, m, links, fields, sink);
    return read_rows(&s, request, mapped_sink_input(mapped));
}
