#include "connectors/target/table_target.h"

#include "connectors/target/position.h"
#include "connectors/target/shape.h"
#include "connectors/target/statements.h"

typedef struct {
    const target_dialect *dialect;
    connector_context context;
    const options *write;
    void *link;
} database_target;

typedef struct {
    target_table table;
    const export_request *request;
    txn_result *result;
    table_position stored;
} sending;

void table_target_check(G_GNUC_UNUSED const options *export, const options *write,
                        tarn_error **faults) {
    options_allow(write, NAMES("schema"), faults);
    if (!*options_text(write, "schema", "public", faults))
        error_add(faults, error_hint(options_fault(write, "schema is empty"), "leave it out"));
}

static const char *table_name_of(const char *dataset_id) {
    return strrchr(dataset_id, '.') ? strrchr(dataset_id, '.') + 1 : dataset_id;
}

char *table_target_place(const options *write, const char *dataset_id) {
    const options *in = options_get(write, "schema");
    return in ? g_strconcat(in->written ?: in->text, ".", table_name_of(dataset_id), NULL)
              : g_strdup(table_name_of(dataset_id));
}

tarn_error *table_target_open(const target_dialect *dialect, const connector_context *context,
                              const options *config, const options *write, void **out) {
    database_target made = {dialect, *context, write, NULL};
    TRY(dialect->connect(context, config, &made.link));
    *out = g_memdup2(&made, sizeof made);
    return NULL;
}

void table_target_close(void *self) {
    database_target *target = self;
    target->dialect->close(target->link);
    g_free(target);
}

static tarn_error *find_schema(const database_target *target, target_table *t) {
    const options *written = options_get(target->write, "schema");
    t->schema_name = written ? written->text : NULL;
    if (written || !t->dialect->current_schema_sql)
        return NULL;
    TRY(target_query_text(t, t->dialect->current_schema_sql, &t->schema_name));
    return t->schema_name ? NULL
                          : error_hint(error_new(TARN_FAILED, "the connection has no schema"),
                                       "name one under write, as {schema: analytics}");
}

static tarn_error *check_owner(const sending *s, const char *project_id) {
    const target_table *t = &s->table;
    const table_position *p = &s->stored;
    const export_feed *feed = s->request->feed;
    if (g_ascii_strcasecmp(t->name, POSITIONS_TABLE) == 0 ||
        (t->exists && !t->is_own &&
         (t->dialect->shares_identity || g_strcmp0(p->identity, t->identity) != 0)))
        return error_hint(
            error_new(TARN_FAILED, "%s is there already, and no export has made it", t->quoted),
            "rename or drop it, or export to another schema");
    if (!t->exists || !p->dataset_id || g_str_equal(p->at.table_id, feed->position.table_id) ||
        (g_str_equal(p->project_id, project_id) && g_str_equal(p->dataset_id, feed->dataset_id)))
        return NULL;
    return error_hint(error_new(TARN_FAILED, "%s is filled from %s, of the project %s", t->quoted,
                                p->dataset_id, p->project_id),
                      "export to another schema; or, to take it over, delete its row from %s",
                      target_sibling(t, POSITIONS_TABLE));
}

static tarn_error *find_any_row(const target_table *t, bool *out) {
    const char *one = NULL;
    TRY(target_query_text(t, arena_printf(t->memory, "SELECT 1 FROM %s LIMIT 1", t->quoted), &one));
    *out = one != NULL;
    return NULL;
}

static tarn_error *count_rows(void *count, batch *b) {
    *(int64_t *)count += (int64_t)b->count;
    batch_free(b);
    return NULL;
}

static tarn_error *count_part(export_feed *feed, export_part part, int64_t *out) {
    g_autoptr(schema) one =
        schema_project(feed->schema, feed->schema->key_count ? feed->schema->key : &(size_t){0}, 1);
    return feed->read(feed, part, one, count_rows, out);
}

// The changes fill a column that is new in the dataset, but not one that the table has lost.
static bool has_lost_column(const target_table *t, const schema *sent) {
    for (size_t i = 0; i < sent->column_count; i++)
        if (!target_find_column(t, sent->columns[i].name))
            return true;
    return false;
}

// Sets `*out` to why all rows have to be sent. Else the feed's changes are open.
static tarn_error *find_cause_of_load(const sending *s, const char **out) {
    const target_table *t = &s->table;
    export_feed *feed = s->request->feed;
    bool has_rows = false;
    const schema *sent = NULL;
    int64_t removed = 0;
    *out = !t->exists              ? "the table is not there"
           : s->request->full      ? "the run is full"
           : !s->stored.dataset_id ? "the table has no position"
           : !shape_fits(t)        ? "the table has other types or another key"
           : !g_str_equal(s->stored.identity, t->identity) ? "the table was altered or put back"
                                                           : NULL;
    if (*out)
        return NULL;
    TRY(find_any_row(t, &has_rows));
    if (has_rows == s->stored.has_rows)
        TRY(feed->open_changes(feed, s->stored.at, &sent));
    if (sent && !t->columns->key_count)
        TRY(count_part(feed, EXPORT_REMOVED, &removed));
    *out = has_rows != s->stored.has_rows ? "somebody else has emptied or filled the table"
           : !sent                    ? "the version that it holds is gone, or has another shape"
           : has_lost_column(t, sent) ? "the table has lost a column"
           : removed                  ? "rows have gone, and it has no key"
                                      : NULL;
    return NULL;
}

static tarn_error *check_values(const target_table *t, const batch *b) {
    for (size_t i = 0; i < b->schema->column_count; i++) {
        for (size_t row = 0; row < b->count; row++) {
            const char *cause = batch_has(b, i, row)
                                    ? t->dialect->find_obstacle(t->columns, i, batch_get(b, i, row))
                                    : NULL;
            if (cause)
                return target_refuse(t, b, row, b->schema->columns[i].name, cause);
        }
    }
    return NULL;
}

static tarn_error *insert_batch(void *self, batch *taken) {
    const sending *s = self;
    g_autoptr(batch) b = taken;
    TRY(job_check(s->table.job));
    TRY(check_values(&s->table, b));
    s->result->inserted += (int64_t)b->count;
    job_add_rows(s->table.job, (int64_t)b->count);
    return s->request->dry_run ? NULL : s->table.dialect->insert(&s->table, b);
}

static tarn_error *insert_part(sending *s, export_part part) {
    export_feed *feed = s->request->feed;
    TRY(feed->read(feed, part, NULL, insert_batch, s));
    s->result->rows_read += s->result->inserted;
    return s->table.dialect->end_inserts ? s->table.dialect->end_inserts(&s->table) : NULL;
}

typedef struct {
    const target_table *table;
    int64_t *count;
} removal;

// A key that the table cannot hold is not in it.
static tarn_error *remove_batch(void *context, batch *taken) {
    const removal *r = context;
    const target_table *t = r->table;
    g_autoptr(batch) keys = taken;
    bool fits[BATCH_ROWS];
    for (size_t row = 0; row < keys->count; row++) {
        fits[row] = true;
        for (size_t i = 0; i < t->columns->key_count; i++)
            fits[row] &=
                !t->dialect->find_obstacle(t->columns, t->columns->key[i], batch_get(keys, i, row));
    }
    batch_keep(keys, fits);
    return t->dialect->remove(t, keys, r->count);
}

// A changed row is deleted and inserted, which no unique index of the target's can refuse midway.
static tarn_error *apply_changes(sending *s) {
    export_feed *feed = s->request->feed;
    txn_result *n = s->result;
    g_autoptr(schema) key = schema_of_key(feed->schema);
    if (key->column_count && !s->request->dry_run) {
        TRY(feed->read(feed, EXPORT_ADDED, key, remove_batch, &(removal){&s->table, &n->updated}));
        TRY(feed->read(feed, EXPORT_REMOVED, key, remove_batch,
                       &(removal){&s->table, &n->deleted}));
    } else {
        TRY(count_part(feed, EXPORT_REMOVED, &n->deleted));
    }
    TRY(insert_part(s, EXPORT_ADDED));
    n->inserted -= n->updated;
    n->rows_read += n->deleted;
    return NULL;
}

// MySQL commits at each change of a table, so all of them come before the first row, and a table
// that needs all rows has no position meanwhile.
static tarn_error *prepare_table(sending *s, bool loads, bool rebuilds) {
    target_table *t = &s->table;
    if (loads)
        TRY(position_forget(t));
    TRY(rebuilds ? t->dialect->rebuild(t) : target_add_missing_columns(t));
    TRY(shape_set_comments(t, rebuilds));
    if (!loads || rebuilds)
        return NULL;
    // After a TRUNCATE, a transaction that began earlier would see no rows.
    return t->dialect->run(t->link, arena_printf(t->memory, "DELETE FROM %s", t->quoted), NULL,
                           NULL, &s->result->deleted);
}

static tarn_error *save_position(sending *s, const char *project_id, const char *shared_identity) {
    target_table *t = &s->table;
    const export_feed *feed = s->request->feed;
    TRY(shape_find_table(t));
    table_position now = {project_id, feed->dataset_id, feed->position, t->identity, false};
    TRY(find_any_row(t, &now.has_rows));
    TRY(positions_follow(t, shared_identity, t->identity));
    return position_write(t, &now);
}

static tarn_error *send_in_transaction(sending *s, const char *project_id) {
    target_table *t = &s->table;
    bool writes = !s->request->dry_run;
    const char *cause = NULL, *shared_identity = NULL;
    TRY(shape_describe(t));
    TRY(position_read(t, writes && (!t->exists || t->is_own), &s->stored));
    TRY(check_owner(s, project_id));
    if (t->dialect->shares_identity)
        TRY(positions_identity(t, &shared_identity));
    TRY(find_cause_of_load(s, &cause));
    if (cause)
        job_log(t->job, LOG_INFO, "%s gets all rows, since %s", t->quoted, cause);
    bool rebuilds = !shape_fits(t);
    if (writes)
        TRY(prepare_table(s, cause != NULL, rebuilds));
    TRY(cause ? insert_part(s, EXPORT_ALL) : apply_changes(s));
    s->result->new_version = cause || s->result->rows_read > 0;
    if (writes && rebuilds && t->dialect->finish)
        TRY(t->dialect->finish(t));
    return writes ? save_position(s, project_id, shared_identity) : NULL;
}

tarn_error *table_target_send(void *self, const export_request *request, txn_result *result) {
    const database_target *target = self;
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(target_column));
    sending s = {{target->dialect, target->link, target->context.job, memory,
                  .name = table_name_of(request->feed->dataset_id),
                  .columns = request->feed->schema, .found = found},
                 request,
                 .result = result};
    target_table *t = &s.table;
    TRY(find_schema(target, t));
    TRY(shape_check_names(t));
    t->quoted = t->filled = target_sibling(t, t->name);
    TRY(t->dialect->begin(t, !request->dry_run));
    TRY(send_in_transaction(&s, target->context.project_id));
    return target_execute(t, "COMMIT");
}
