#include "run/projection/projection.h"

#include <inttypes.h>

#include "base/text.h"
#include "run/consumers/projection_record.h"
#include "run/projection/projection_sql.h"
#include "run/projection/telemetry.h"

enum {
    PROJECTION_RETRIES = 2
};

typedef struct {
    const runner *runner;
    const projection_def *projection;
    run_record *record;
    int64_t skipped;
} projecting;

// A column that is declared and not yet stored reads as null.
static tarn_error *check_columns(const projection_def *d, const table *t) {
    g_autoptr(schema) evolved = NULL;
    if (d->dataset->schema)
        error_free(schema_evolve(table_schema(t), d->dataset->schema, &evolved));
    TRY_AS(projection_check_columns(d, evolved ? evolved : table_schema(t)), "dataset %s",
           table_id(t));
    return NULL;
}

// The columns of the one row that the query of write_id_counts() gives.
enum {
    COUNTS_ROWS,
    COUNTS_BLANK,
    COUNTS_REPEATS,
    COUNTS_REPEATED_ID,
};

static void write_id_counts(projection_sql *sql, const projection_def *d, const table *t) {
    bool is_link_table = d->form == PROJECTS_LINKS;
    g_string_append(sql->text, "select ");
    projection_sql_row_count(sql, t); // The version's own count leaves out a tail.
    g_string_append(sql->text, ", coalesce(sum(n) filter (id is null), 0)::bigint, "
                               "count(id) filter (n > 1), min(id) filter (n > 1) from (select ");
    if (is_link_table) {
        g_string_append(sql->text, "case when ");
        projection_sql_id(sql, t, d->to_column);
        g_string_append(sql->text, " is not null then ");
    }
    projection_sql_id(sql, t, d->id_column);
    g_string_append(sql->text,
                    is_link_table ? " end as id, count(*) as n" : " as id, count(*) as n");
    projection_sql_from(sql, t);
    g_string_append(sql->text, " group by 1)");
}

static tarn_error *repeated_id(const projection_def *d, const table *t, const batch *counts) {
    value id = batch_get(counts, COUNTS_REPEATED_ID, 0);
    g_autofree char *shown = text_excerpt(id.bytes.data, id.bytes.size);
    int64_t others = batch_get(counts, COUNTS_REPEATS, 0).int64 - 1;
    g_autofree char *more = g_strdup_printf(", with %" PRId64 " more", others);
    tarn_error *e =
        error_new(TARN_REFUSED, "%s version %" PRId64 ": column %s: the id %s is repeated%s",
                  table_id(t), table_version(t)->number, d->id_column, shown, others ? more : "");
    return error_hint(e, "each %s needs one row; until then they stay as they were", d->name);
}

static tarn_error *check_ids(projecting *p, projection_sql *sql, const table *t) {
    write_id_counts(sql, p->projection, t);
    g_autoptr(sql_query) q = NULL;
    TRY(projection_sql_open(sql, p->runner->lake, &q));
    g_autoptr(batch) counts = NULL;
    TRY(sql_next(q, &counts));
    p->record->result.rows_read = batch_get(counts, COUNTS_ROWS, 0).int64;
    p->skipped = batch_get(counts, COUNTS_BLANK, 0).int64;
    bool has_repeats = batch_has(counts, COUNTS_REPEATED_ID, 0);
    return has_repeats && p->projection->form == PROJECTS_OBJECTS
               ? repeated_id(p->projection, t, counts)
               : NULL;
}

static tarn_error *record_checked(projecting *p, record_log *log, const table *t) {
    if (!p->runner->options.dry_run)
        TRY(projection_record_save(log, p->projection, t));
    p->record->result.version = table_version(t)->number;
    return NULL;
}

// Opens the log, and then the version to check. `*out` is NULL if the dataset has none.
static tarn_error *open_newest(const projecting *p, record_log **log, table **out) {
    lake *l = p->runner->lake;
    const char *id = p->projection->dataset->def.id;
    TRY(projection_record_open(l, p->projection, log));
    g_autoptr(table) head = NULL;
    TRY(table_open_at_cut(l, NULL, id, &head));
    if (table_version(head)->number != NO_VERSION && !p->runner->options.dry_run)
        TRY(projection_record_pin(*log, head));
    g_autoptr(table) held = NULL;
    TRY(table_open_at_cut(l, NULL, id, &held));
    if (table_version(held)->number == NO_VERSION) {
        job_warn(l->job, "%s has no version yet, so there is nothing to project", id);
        return NULL;
    }
    TRY(check_columns(p->projection, held));
    *out = g_steal_pointer(&held);
    return NULL;
}

static tarn_error *project_rows(void *context) {
    projecting *p = context;
    g_autoptr(record_log) log = NULL;
    table *t = NULL;
    TRY(open_newest(p, &log, &t));
    if (!t)
        return NULL;
    g_auto(projection_sql) sql = projection_sql_new();
    TRY(check_ids(p, &sql, projection_sql_keep(&sql, t)));
    return record_checked(p, log, t);
}

// The transaction begins before the log is read, so a run that has been overtaken cannot put older
// points over newer ones. One that dies before it saves the log is repeated, to the same effect.
static tarn_error *project_points(void *context) {
    projecting *p = context;
    g_autoptr(telemetry_write) points = NULL;
    TRY(telemetry_begin(p->runner, p->projection, &points));
    g_autoptr(record_log) log = NULL;
    g_autoptr(table) t = NULL;
    TRY(open_newest(p, &log, &t));
    if (!t)
        return NULL;
    int64_t since =
        p->runner->options.full ? NO_VERSION : projection_checked_version(log, p->projection, t);
    TRY(telemetry_commit(points, t, since, &p->record->result, &p->skipped));
    return record_checked(p, log, t);
}

tarn_error *projection_run(const runner *r, const projection_def *d, run_record *record) {
    projecting p = {.runner = r, .projection = d, .record = record};
    bool is_telemetry = d->form == PROJECTS_TELEMETRY;
    TRY(load_retry(r->lake->job, PROJECTION_RETRIES, is_telemetry ? project_points : project_rows,
                   &p));
    if (p.skipped)
        job_warn(r->lake->job, "skipped %" PRId64 " %s with a blank id%s", p.skipped,
                 p.skipped == 1 ? "row" : "rows", is_telemetry ? ", instant or value" : "");
    return NULL;
}
