#include "connectors/postgres/capture/changes.h"

#include "connectors/postgres/read/catalog.h"
#include "connectors/postgres/read/values.h"

#define WITHOUT_KEY "the log has changes without the primary key"

// A record is one of these, and then a cell for each selected column, as COPY would frame it.
typedef enum {
    RECORD_UPSERT,
    RECORD_DELETE,
    RECORD_MOVED, // An upsert of the row that the record before it deleted.
} record_kind;

typedef struct {
    const table_plan *plan;
    lsn from;
    // From the table's last relation message: how many columns it has, and the index among them of
    // each selected column.
    guint width, *places;
    const char *mismatch; // Why rows that follow that message cannot be used, or NULL.
    table_backlog *records;
} table_changes;

struct pg_changes {
    job *job;
    GHashTable *tables; // By oid.
    lsn committed_at;
    table_changes *described; // By the message just before this one, or NULL.
    backlog *records;
    GString *buffer;
};

static void table_changes_free(void *self) {
    table_changes *t = self;
    g_free(t->places);
    g_free(t);
}

pg_changes *pg_changes_new(job *j) {
    pg_changes *c = g_new0(pg_changes, 1);
    c->job = j;
    c->tables = g_hash_table_new_full(NULL, NULL, NULL, table_changes_free);
    c->records = backlog_new(j);
    c->buffer = g_string_new(NULL);
    return c;
}

void pg_changes_free(pg_changes *c) {
    if (!c)
        return;
    g_hash_table_unref(c->tables);
    backlog_free(c->records);
    g_string_free(c->buffer, TRUE);
    g_free(c);
}

backlog *pg_changes_backlog(const pg_changes *c) {
    return c->records;
}

void pg_changes_keep(pg_changes *c, const table_plan *plan, lsn from) {
    table_changes *t = g_new(table_changes, 1);
    *t = (table_changes){.plan = plan,
                         .from = from,
                         .places = g_new0(guint, plan->column_count),
                         .mismatch = "the log did not describe the table",
                         .records = backlog_add_table(c->records, plan)};
    g_hash_table_insert(c->tables, GUINT_TO_POINTER(pg_table_of(plan->table)->oid), t);
}

static table_changes *find_table(const pg_changes *c, uint32_t oid) {
    return g_hash_table_lookup(c->tables, GUINT_TO_POINTER(oid));
}

bool pg_changes_keeps(const pg_changes *c, const table_plan *plan, lsn from) {
    const table_changes *t = find_table(c, pg_table_of(plan->table)->oid);
    return t && t->from == from;
}

static const char *place_column(table_changes *t, size_t index, const GArray *columns) {
    const source_column *wanted = t->plan->columns[index];
    const pg_column *type = wanted->detail;
    for (guint i = 0; i < columns->len; i++) {
        const log_column *found = &g_array_index(columns, log_column, i);
        if (strcmp(found->name, wanted->name) != 0)
            continue;
        t->places[index] = i;
        if (found->type_oid != type->oid || found->modifier != type->modifier)
            return "the log has a column in another type";
        return NULL;
    }
    return "the log has changes without one of the columns";
}

// The log names columns as they were named when the row was written. If those names are not the
// table's present ones, in their order, then a name may have meant another column.
static bool has_present_names(const table_changes *t, const GArray *columns) {
    const char *const *name = pg_table_of(t->plan->table)->column_names;
    for (guint i = 0; i < columns->len; i++, name++) {
        while (*name && strcmp(*name, g_array_index(columns, log_column, i).name) != 0)
            name++;
        if (!*name)
            return false;
    }
    return true;
}

// Whether each column of the table's key is in the replica identity of the relation described.
static bool identity_has_key(const table_plan *plan, const GArray *columns) {
    size_t found = 0;
    for (guint i = 0; i < columns->len; i++) {
        const log_column *field = &g_array_index(columns, log_column, i);
        for (size_t k = 0; field->in_identity && k < plan->schema->key_count; k++)
            found += strcmp(field->name, plan->columns[plan->schema->key[k]]->name) == 0;
    }
    return found >= plan->schema->key_count;
}

static const char *find_mismatch(table_changes *t, const GArray *columns) {
    for (size_t i = 0; i < t->plan->column_count; i++) {
        const char *mismatch = place_column(t, i, columns);
        if (mismatch)
            return mismatch;
    }
    if (!has_present_names(t, columns))
        return "the log has changes from a time when it had other columns";
    return identity_has_key(t->plan, columns) ? NULL : WITHOUT_KEY;
}

// The log describes a partition just after its parent. One that is unknown may have come and gone
// since the last run, and the log does not tell that its rows went with it.
static void check_partition(table_changes *parent, const log_message *m) {
    if (!pg_numbers_have(pg_table_of(parent->plan->table)->partitions, m->table_oid))
        backlog_set_gap(parent->records, "its partitions have changed");
    else if (!identity_has_key(parent->plan, m->columns))
        backlog_set_gap(parent->records, WITHOUT_KEY);
}

static void describe(pg_changes *c, const log_message *m) {
    table_changes *parent = c->described, *t = find_table(c, m->table_oid);
    if (parent && pg_table_of(parent->plan->table)->is_partitioned &&
        c->committed_at >= parent->from)
        check_partition(parent, m);
    c->described = t;
    if (!t)
        return;
    t->width = m->columns->len;
    t->mismatch = find_mismatch(t, m->columns);
}

// A table is described just before its own change, unless it is a partition of the changed table.
static void check_described(pg_changes *c, const log_message *m) {
    table_changes *t = g_steal_pointer(&c->described);
    if (t && pg_table_of(t->plan->table)->oid != m->table_oid && c->committed_at >= t->from)
        backlog_set_gap(t->records, "it was a partition of another table for a time");
}

static pg_cell cell_of(const table_changes *t, const GArray *row, size_t index) {
    return g_array_index(row, pg_cell, t->places[index]);
}

// An update omits large (TOASTed) values that did not change. Its old row may have them.
static pg_cell new_cell(const table_changes *t, const log_message *m, size_t index) {
    pg_cell cell = cell_of(t, m->new_row, index);
    bool old_has_it = m->old_row->len && cell_of(t, m->old_row, index).data;
    return cell.size == CELL_KEPT && old_has_it ? cell_of(t, m->old_row, index) : cell;
}

static bool key_has_changed(const table_changes *t, const log_message *m) {
    const schema *s = t->plan->schema;
    for (size_t i = 0; m->old_row->len && i < s->key_count; i++) {
        pg_cell old = cell_of(t, m->old_row, s->key[i]), now = new_cell(t, m, s->key[i]);
        if (old.size != now.size || (old.size > 0 && memcmp(old.data, now.data, old.size) != 0))
            return true;
    }
    return false;
}

static void add_record(table_changes *t, record_kind kind, const log_message *m, GString *out) {
    g_string_append_c(out, (char)kind);
    for (size_t i = 0; i < t->plan->column_count; i++) {
        bool in_key = schema_in_key(t->plan->schema, i);
        pg_cell cell = {.size = CELL_NULL};
        if (kind != RECORD_DELETE)
            cell = new_cell(t, m, i);
        else if (in_key)
            cell = cell_of(t, m->old_row, i);
        if (in_key && !cell.data)
            backlog_set_gap(t->records, WITHOUT_KEY);
        uint32_t size = GUINT32_TO_BE((uint32_t)cell.size);
        g_string_append_len(out, (const char *)&size, sizeof size);
        if (cell.data)
            g_string_append_len(out, cell.data, cell.size);
    }
}

static bool has_right_width(const table_changes *t, const log_message *m) {
    bool needs_old = m->kind == MESSAGE_DELETE || m->old_row->len;
    return (!needs_old || m->old_row->len == t->width) &&
           (m->kind == MESSAGE_DELETE || m->new_row->len == t->width);
}

static tarn_error *add_change(pg_changes *c, const log_message *m) {
    table_changes *t = find_table(c, m->table_oid);
    if (!t || c->committed_at < t->from)
        return NULL;
    backlog_set_gap(t->records, t->mismatch);
    if (!t->mismatch && !has_right_width(t, m))
        backlog_set_gap(t->records,
                        "the log has rows that do not fit its description of the table");
    if (backlog_gap(t->records))
        return NULL;
    GString *out = g_string_truncate(c->buffer, 0);
    bool has_moved = m->kind == MESSAGE_UPDATE && key_has_changed(t, m);
    if (has_moved || m->kind == MESSAGE_DELETE)
        add_record(t, RECORD_DELETE, m, out);
    if (m->kind != MESSAGE_DELETE)
        add_record(t, has_moved ? RECORD_MOVED : RECORD_UPSERT, m, out);
    return backlog_append(t->records, out);
}

static void note_truncation(pg_changes *c, const log_message *m) {
    for (guint i = 0; i < m->truncated->len; i++) {
        table_changes *t = find_table(c, g_array_index(m->truncated, uint32_t, i));
        if (t && c->committed_at >= t->from)
            backlog_set_gap(t->records, "it was truncated");
    }
}

tarn_error *pg_changes_add(pg_changes *c, const log_message *m) {
    switch (m->kind) {
    case MESSAGE_BEGIN:
        c->committed_at = m->committed_at;
        c->described = NULL;
        return NULL;
    case MESSAGE_RELATION:
        describe(c, m);
        return NULL;
    case MESSAGE_TRUNCATE:
        c->described = NULL;
        note_truncation(c, m);
        return NULL;
    case MESSAGE_INSERT:
    case MESSAGE_UPDATE:
    case MESSAGE_DELETE:
        check_described(c, m);
        return add_change(c, m);
    case MESSAGE_COMMIT:
        break;
    }
    return NULL;
}

static tarn_error *replay_record(pg_decoder *d, const table_plan *plan, wire *w, int64_t place) {
    record_kind kind = wire_8(w);
    builder_begin(d->rows, kind == RECORD_DELETE ? CHANGE_DELETE : CHANGE_UPSERT, place);
    g_autoptr(json) patch = NULL;
    for (size_t i = 0; i < plan->column_count; i++) {
        pg_cell cell = wire_cell(w);
        if (cell.data)
            pg_decode_text(d, i, plan->columns[i]->detail, cell);
        if (cell.size != CELL_KEPT)
            continue;
        if (!patch) {
            patch = json_new_object();
            json_add(patch, "kept", json_new_array());
            json_add(patch, "moved", json_new_boolean(kind == RECORD_MOVED));
        }
        json_push(json_get(patch, "kept"), json_new_string(d->schema->columns[i].name));
    }
    g_autofree char *text = patch ? json_to_text(patch) : NULL;
    if (text)
        builder_json_text(d->rows, plan->column_count, text, strlen(text));
    return builder_end(d->rows, NULL, 0);
}

typedef struct {
    pg_decoder *decoder;
    const table_plan *plan;
    int64_t place;
} replay;

static tarn_error *replay_records(void *context, const char *records, size_t size) {
    replay *r = context;
    for (wire w = {.at = records, .end = records + size}; w.at < w.end;)
        TRY(replay_record(r->decoder, r->plan, &w, ++r->place));
    return NULL;
}

tarn_error *pg_changes_replay(pg_changes *c, const table_plan *plan, batch_sink *sink) {
    const table_changes *t = find_table(c, pg_table_of(plan->table)->oid);
    g_autoptr(pg_decoder) d = pg_decoder_new(c->job, sink, sink->open_lane(sink));
    g_autofree char *name = g_strdup_printf("the changes to %s", plan->table->name);
    g_autoptr(origin) from = origin_new(name, true);
    TRY(builder_set_origin(d->rows, from));
    TRY(backlog_read(t->records, replay_records, &(replay){d, plan, 0}));
    return builder_finish(d->rows);
}
