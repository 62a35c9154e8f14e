#include "connectors/mysql/capture/changes.h"

#include "connectors/mysql/capture/records.h"

#define BY_XA "an XA transaction may have changed it"

typedef struct {
    const logged_table *table;
    table_backlog *part;
    binlog_place from;
    bool is_described;   // The part's last description is the present one, unless it is empty.
    bool is_touched;     // By the open transaction.
    cell_decoder *cells; // Made on first need.
} kept_table;

typedef struct {
    kept_table *table;
    int column; // As in cascade_cause.
} dependent;

// A table whose rows in the log matter.
typedef struct {
    const table_definition *definition;
    kept_table *kept;     // NULL if only its cascades do.
    GArray *dependents;   // What its changes may cascade to.
    GString *description; // From its last table map.
    row_layout *layout;   // NULL if that does not fit its definition.
} watched_table;

typedef struct {
    uint64_t id;
    watched_table *table; // May be NULL.
} mapped_table;

struct mysql_changes {
    const mysql_server *server;
    const log_settings *settings;
    backlog *backlog;
    GHashTable *kept, *watched; // By plan, and by name_table().
    GHashTable *charsets;
    binlog_place discovered;
    bool is_outdated;
    bool is_live;         // What comes was written while the stream was open.
    GHashTable *prepared; // From the id of an XA transaction to the tables that it touched.
    GString *scratch;

    // Of the open transaction.
    GArray *mapped;
    GPtrArray *touched;
    bool is_in_xa;
    GBytes *xa_id;
};

static void kept_table_free(void *self) {
    cell_decoder_free(((kept_table *)self)->cells);
    g_free(self);
}

static void watched_table_free(void *self) {
    watched_table *w = self;
    g_array_unref(w->dependents);
    g_string_free(w->description, TRUE);
    row_layout_free(w->layout);
    g_free(w);
}

mysql_changes *mysql_changes_new(const mysql_server *s, const log_settings *settings,
                                 binlog_place discovered) {
    mysql_changes *c = g_new(mysql_changes, 1);
    *c = (mysql_changes){
        .server = s,
        .settings = settings,
        .backlog = backlog_new(s->job),
        .kept = g_hash_table_new_full(NULL, NULL, NULL, kept_table_free),
        .watched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watched_table_free),
        .charsets = mysql_charsets_new(),
        .discovered = discovered,
        .prepared =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                  (GDestroyNotify)g_ptr_array_unref),
        .scratch = g_string_new(NULL),
        .mapped = g_array_new(FALSE, FALSE, sizeof(mapped_table)),
        .touched = g_ptr_array_new()};
    return c;
}

void mysql_changes_free(mysql_changes *c) {
    if (!c)
        return;
    backlog_free(c->backlog);
    g_hash_table_unref(c->kept);
    g_hash_table_unref(c->watched);
    g_hash_table_unref(c->charsets);
    g_hash_table_unref(c->prepared);
    g_string_free(c->scratch, TRUE);
    g_array_unref(c->mapped);
    g_ptr_array_unref(c->touched);
    g_bytes_unref(c->xa_id);
    g_free(c);
}

// The result lasts until the scratch is used again. No name in UTF-8 has the byte between the two.
static const char *name_table(const mysql_changes *c, const char *database, const char *name) {
    g_string_assign(c->scratch, database);
    if (!c->settings->folds_names || !g_utf8_validate(database, -1, NULL) ||
        !g_utf8_validate(name, -1, NULL))
        return g_string_append(g_string_append_c(c->scratch, '\xff'), name)->str;
    g_autofree char *first = g_utf8_strdown(database, -1), *second = g_utf8_strdown(name, -1);
    g_string_printf(c->scratch, "%s\xff%s", first, second);
    return c->scratch->str;
}

static watched_table *watch(mysql_changes *c, const table_definition *d) {
    const char *name = name_table(c, d->database, d->name);
    watched_table *w = g_hash_table_lookup(c->watched, name);
    if (w)
        return w;
    w = g_new(watched_table, 1);
    *w = (watched_table){.definition = d,
                         .dependents = g_array_new(FALSE, FALSE, sizeof(dependent)),
                         .description = g_string_new(NULL)};
    g_hash_table_insert(c->watched, g_strdup(name), w);
    return w;
}

table_backlog *mysql_changes_keep(mysql_changes *c, const logged_table *t, binlog_place from) {
    kept_table *k = g_new(kept_table, 1);
    *k = (kept_table){.table = t, .part = backlog_add_table(c->backlog, t->plan), .from = from};
    g_hash_table_insert(c->kept, (table_plan *)t->plan, k);
    watch(c, t->definition)->kept = k;
    for (size_t i = 0; i < t->cause_count; i++)
        g_array_append_val(watch(c, t->causes[i].in)->dependents,
                           ((dependent){k, t->causes[i].column}));
    return k->part;
}

void mysql_changes_keep_from_now(mysql_changes *c) {
    c->is_live = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, c->kept);
    for (void *k; g_hash_table_iter_next(&each, NULL, &k);)
        ((kept_table *)k)->from = (binlog_place){0};
}

static void doubt(const kept_table *k, binlog_place place, const char *why) {
    if (binlog_place_is_before(k->from, place))
        backlog_set_gap(k->part, why);
}

static void doubt_each(const GPtrArray *tables, binlog_place place, const char *why) {
    for (guint i = 0; i < tables->len; i++)
        doubt(tables->pdata[i], place, why);
}

static void doubt_all(const mysql_changes *c, binlog_place place, const char *why) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, c->kept);
    for (void *k; g_hash_table_iter_next(&each, NULL, &k);)
        doubt(k, place, why);
}

static void outdate(mysql_changes *c, binlog_place place) {
    c->is_outdated |= binlog_place_is_before(c->discovered, place);
}

static void touch(const mysql_changes *c, kept_table *k) {
    if (!k->is_touched)
        g_ptr_array_add(c->touched, k);
    k->is_touched = true;
}

static void forget_transaction(mysql_changes *c) {
    for (guint i = 0; i < c->touched->len; i++)
        ((kept_table *)c->touched->pdata[i])->is_touched = false;
    g_ptr_array_set_size(c->touched, 0);
    g_array_set_size(c->mapped, 0);
    c->is_in_xa = false;
    g_clear_pointer(&c->xa_id, g_bytes_unref);
}

void mysql_changes_doubt_all(mysql_changes *c, const char *why) {
    doubt_all(c, (binlog_place){UINT32_MAX, UINT64_MAX}, why);
    forget_transaction(c);
    g_hash_table_remove_all(c->prepared);
}

static void describe(watched_table *w, binlog_bytes description) {
    if (bytes_equal(description, bytes_of(w->description)))
        return;
    g_string_append_len(g_string_truncate(w->description, 0), description.data,
                        (gssize)description.size);
    g_clear_pointer(&w->layout, row_layout_free);
    error_free(row_layout_read(description, &w->layout));
    if (w->layout && !(w->kept ? records_fit(w->kept->table, w->layout)
                               : table_definition_has_width(w->definition, w->layout->width)))
        g_clear_pointer(&w->layout, row_layout_free);
    if (w->kept)
        w->kept->is_described = false;
}

static mapped_table *find_mapped(const mysql_changes *c, uint64_t id) {
    for (guint i = c->mapped->len; i--;)
        if (g_array_index(c->mapped, mapped_table, i).id == id)
            return &g_array_index(c->mapped, mapped_table, i);
    return NULL;
}

static void add_table_map(const mysql_changes *c, const binlog_message *m) {
    mapped_table entry = {
        m->table_id, g_hash_table_lookup(c->watched, name_table(c, m->map.database, m->map.table))};
    mapped_table *known = find_mapped(c, m->table_id);
    if (known)
        *known = entry;
    else
        g_array_append_val(c->mapped, entry);
    if (entry.table)
        describe(entry.table, m->map.description);
}

static bool fits_layout(const watched_table *w, const binlog_message *m) {
    return w->layout && w->layout->width == m->rows.width;
}

static bool may_cascade(const watched_table *w, int cause, const binlog_message *m) {
    if (cause == CAUSE_DELETE || m->rows.kind < ROWS_UPDATED)
        return cause == CAUSE_DELETE && m->rows.kind == ROWS_DELETED;
    if (!m->rows.is_whole || !fits_layout(w, m))
        return true;
    for (wire images = wire_over(m->rows.images); images.at < images.end;)
        if (!row_layout_split(w->layout, m->rows.kind, &images) ||
            row_layout_has_changed(w->layout, (size_t)cause))
            return true;
    return false;
}

static void add_cascades(const mysql_changes *c, const watched_table *w, const binlog_message *m) {
    for (guint i = 0; i < w->dependents->len; i++) {
        dependent d = g_array_index(w->dependents, dependent, i);
        if (!may_cascade(w, d.column, m))
            continue;
        touch(c, d.table);
        if (m->rows.is_in_xa || backlog_gap(d.table->part))
            continue;
        g_string_printf(c->scratch,
                        "the binary log leaves out what a foreign key did to it when %s changed",
                        w->definition->name);
        doubt(d.table, m->place, c->scratch->str);
    }
}

static tarn_error *keep_rows(mysql_changes *c, const watched_table *w, const binlog_message *m) {
    kept_table *k = w->kept;
    touch(c, k);
    if (m->rows.is_in_xa || !binlog_place_is_before(k->from, m->place))
        return NULL;
    if (!fits_layout(w, m)) {
        outdate(c, m->place);
        backlog_set_gap(k->part, "the binary log has its rows with other columns");
    } else if (!m->rows.is_whole) {
        backlog_set_gap(k->part, "a session has logged only some columns of its rows, since its "
                                 "binlog_row_image was not FULL");
    }
    GString *records = g_string_truncate(c->scratch, 0);
    if (!k->is_described || backlog_is_empty(k->part))
        records_add_description(records, bytes_of(w->description));
    k->is_described = true;
    records_add_rows(records, m->rows.kind, m->rows.images);
    return backlog_append(k->part, records);
}

static tarn_error *add_rows(mysql_changes *c, const binlog_message *m) {
    const mapped_table *entry = find_mapped(c, m->table_id);
    if (!entry)
        return binlog_unreadable("rows without a table map");
    c->is_in_xa = m->rows.is_in_xa;
    if (entry->table && !m->rows.has_cascades)
        add_cascades(c, entry->table, m);
    return entry->table && entry->table->kept ? keep_rows(c, entry->table, m) : NULL;
}

// A table that passes cascades on may have had other foreign keys until it was altered.
static void add_alteration(mysql_changes *c, const binlog_message *m) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, c->watched);
    for (void *found; g_hash_table_iter_next(&each, NULL, &found);) {
        const watched_table *w = found;
        if (!binlog_statement_may_change(&m->statement, w->definition->database,
                                         w->definition->name))
            continue;
        outdate(c, m->place);
        if (w->kept)
            doubt(w->kept, m->place, "a statement may have altered, truncated or replaced it");
        for (guint i = 0; i < w->dependents->len; i++)
            doubt(g_array_index(w->dependents, dependent, i).table, m->place,
                  "a statement may have altered a table whose changes cascade to it");
    }
}

// The rows of an XA transaction are logged when it is prepared, which may be before the pass.
static void end_xa(const mysql_changes *c, const binlog_message *m) {
    g_autoptr(GBytes) id = g_bytes_new(m->statement.rest.data, m->statement.rest.size);
    const GPtrArray *touched = g_hash_table_lookup(c->prepared, id);
    if (m->statement.kind == STATEMENT_XA_COMMIT && touched)
        doubt_each(touched, m->place, BY_XA);
    else if (m->statement.kind == STATEMENT_XA_COMMIT)
        doubt_all(c, m->place, BY_XA);
    g_hash_table_remove(c->prepared, id);
}

static void add_statement(mysql_changes *c, const binlog_message *m) {
    const char *database = c->server->url.database;
    switch (m->statement.kind) {
    case STATEMENT_UNKNOWN:
        outdate(c, m->place);
        doubt_all(c, m->place,
                  "a session has logged a statement in place of its rows, since its "
                  "binlog_format was not ROW");
        return;
    case STATEMENT_ALTERS:
    case STATEMENT_DROPS_DATABASE:
        add_alteration(c, m);
        G_GNUC_FALLTHROUGH;
    case STATEMENT_ADDS:
        if (!database || binlog_statement_concerns(&m->statement, database))
            outdate(c, m->place);
        return;
    case STATEMENT_ROLLBACK:
    case STATEMENT_ROLLBACK_TO:
        if (!c->is_in_xa)
            doubt_each(c->touched, m->place, "the binary log has changes to it that were undone");
        return;
    case STATEMENT_XA_END:
        g_bytes_unref(c->xa_id);
        c->xa_id = g_bytes_new(m->statement.rest.data, m->statement.rest.size);
        return;
    case STATEMENT_XA_COMMIT:
    case STATEMENT_XA_ROLLBACK:
        end_xa(c, m);
        return;
    default:
        return;
    }
}

tarn_error *mysql_changes_add(void *self, const binlog_message *m) {
    mysql_changes *c = self;
    switch (m->kind) {
    case BINLOG_TABLE_MAP:
        add_table_map(c, m);
        break;
    case BINLOG_ROWS:
        return add_rows(c, m);
    case BINLOG_STATEMENT:
        add_statement(c, m);
        break;
    case BINLOG_PREPARED:
        if (c->xa_id)
            g_hash_table_insert(c->prepared, g_steal_pointer(&c->xa_id),
                                g_ptr_array_copy(c->touched, NULL, NULL));
        forget_transaction(c);
        break;
    case BINLOG_END:
        if (c->is_in_xa) // It was committed in one phase.
            doubt_each(c->touched, m->place, BY_XA);
        forget_transaction(c);
        break;
    case BINLOG_CRASH:
        if (c->is_live) // A crash would have ended the stream.
            return error_new(TARN_CURSOR_GAP, "the server's binary log was reset");
        if (!c->settings->is_durable)
            doubt_all(
                c, m->place,
                "the server has crashed, and its tables may differ from its binary log, since "
                "sync_binlog or innodb_flush_log_at_trx_commit is not 1");
        break;
    case BINLOG_LOSS:
        doubt_all(c, m->place, m->loss);
        break;
    }
    return NULL;
}

backlog *mysql_changes_backlog(const mysql_changes *c) {
    return c->backlog;
}

bool mysql_changes_outdate_discovery(const mysql_changes *c) {
    return c->is_outdated;
}

tarn_error *mysql_changes_replay(mysql_changes *c, const table_plan *plan, batch_sink *sink) {
    kept_table *k = g_hash_table_lookup(c->kept, plan);
    if (!k->cells)
        k->cells = cell_decoder_new(plan, c->server->link, c->charsets);
    return records_replay(c->server->job, k->table, k->part, k->cells, sink);
}
