#include "run/sync/new_rows.h"

#include "lake/keys/row_set.h"
#include "lake/read/version_reader.h"
#include "lake/table/file_writer.h"
#include "model/batch/relay_sink.h"
#include "model/batch/row_hash.h"
#include "model/builder/builder.h"

// An entry has a row's hash as its key.
#define STORED_ROW ENTRY_STORED
#define COMING_ROW ENTRY_TOMBSTONE
#define HELD_ROW ENTRY_UPSERT
#define NARROWED_ROW ENTRY_SEEN // A held one, without its last columns.

struct new_rows {
    const table *stored;
    batch_sink *sink;
    file_layout layout;
    schema *identity; // The columns that tell rows apart.
    relay *range, *next_run;
    GMutex lock;
    file_writer *writer;
    GPtrArray *files; // Of the held rows.
    key_buckets *known, *held;
    key_buckets_part *coming;
    bool *is_stored_width; // By n: a stored row's last value is in its nth column.
    row_set *is_repeat, *is_coming, *is_widened;
};

// One pass over some rows.
typedef struct {
    new_rows *all;
    key_buckets_part *part;
    entry_kind kind;
    int64_t first_row; // Of the batch in hand.
    builder *builder;
} pass;

static tarn_error *add_hashes(const pass *p, const batch *b, const schema *columns) {
    g_autoptr(batch) chosen = batch_copy_as(b, columns, NULL);
    g_autoptr(row_hasher) hasher = row_hasher_new(columns);
    for (size_t row = 0; row < b->count; row++) {
        int64_t number = p->first_row + (int64_t)row;
        if (b->changes[row] != CHANGE_UPSERT ||
            (p->kind == NARROWED_ROW && row_set_has(p->all->is_repeat, number)))
            continue;
        uint128 hash = row_hasher_row(hasher, chosen, row);
        TRY(key_buckets_part_add(
            p->part, &(key_entry){p->kind, {(const uint8_t *)&hash, sizeof hash}, .row = number}));
    }
    return NULL;
}

static tarn_error *hold(void *context, batch **passing) {
    new_rows *n = context;
    batch *b = *passing;
    bool is_row[BATCH_ROWS], is_refused[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++) {
        is_row[row] = b->changes[row] == CHANGE_UPSERT;
        is_refused[row] = !is_row[row];
    }
    g_autoptr(batch) rows = batch_copy_as(b, b->schema, is_row);
    batch_keep(b, is_refused);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&n->lock);
    return rows->count ? file_writer_put(n->writer, g_steal_pointer(&rows)) : NULL;
}

static tarn_error *note_coming(void *context, batch **passing) {
    new_rows *n = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&n->lock);
    return add_hashes(&(pass){n, n->coming, .kind = COMING_ROW}, *passing, n->identity);
}

new_rows *new_rows_open(lake *l, const table *stored, batch_sink *sink) {
    const schema *s = sink->schema;
    new_rows *n = g_new(new_rows, 1);
    *n = (new_rows){
        .stored = stored,
        .sink = sink,
        .layout = {l, table_id(stored), .schema = s},
        .identity = s->key_count ? schema_project(s, s->key, s->key_count) : schema_ref(s),
        .range = relay_new(sink, hold, n),
        .next_run = relay_new(NULL, note_coming, n),
        .files = data_files_new(),
        .known = key_buckets_new(l->job, false),
        .held = key_buckets_new(l->job, false),
        .is_stored_width = g_new0(bool, s->column_count + 1),
    };
    g_mutex_init(&n->lock);
    n->writer = file_writer_new(&n->layout, false);
    n->coming = key_buckets_add_part(n->known);
    n->next_run->sink.schema = s;
    n->next_run->sink.mode = n->range->sink.mode = MODE_APPEND;
    return n;
}

void new_rows_free(new_rows *n) {
    if (!n)
        return;
    g_free(n->is_widened);
    g_free(n->is_coming);
    g_free(n->is_repeat);
    g_free(n->is_stored_width);
    key_buckets_free(n->held);
    key_buckets_free(n->known);
    g_ptr_array_unref(n->files);
    file_writer_free(n->writer);
    g_mutex_clear(&n->lock);
    relay_free(n->next_run);
    relay_free(n->range);
    schema_unref(n->identity);
    g_free(n);
}

batch_sink *new_rows_of_range(new_rows *n) {
    return &n->range->sink;
}

batch_sink *new_rows_of_next_run(new_rows *n) {
    return &n->next_run->sink;
}

static tarn_error *hash_stored(void *context, batch *taken) {
    const pass *p = context;
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++) {
        size_t width = b->schema->column_count;
        while (width > 0 && !batch_has(b, width - 1, row))
            width--;
        p->all->is_stored_width[width] = true;
    }
    return add_hashes(p, b, p->all->identity);
}

static tarn_error *hash_held(void *context, batch *taken) {
    pass *p = context;
    g_autoptr(batch) b = taken;
    const new_rows *n = p->all;
    g_autofree size_t *indexes = g_new(size_t, b->schema->column_count);
    for (size_t width = 1; p->kind == NARROWED_ROW && width < b->schema->column_count; width++) {
        indexes[width - 1] = width - 1;
        g_autoptr(schema) narrow =
            n->is_stored_width[width] ? schema_project(b->schema, indexes, width) : NULL;
        if (narrow)
            TRY(add_hashes(p, b, narrow));
    }
    if (p->kind == HELD_ROW)
        TRY(add_hashes(p, b, n->identity));
    p->first_row += (int64_t)b->count;
    return NULL;
}

// Of the known rows with one hash, those that no held row has matched.
typedef struct {
    int64_t stored, coming;
} unmatched;

static void match(void *context, void *state, const key_entry *entry) {
    const new_rows *n = context;
    unmatched *left = state;
    if (entry->kind == STORED_ROW || entry->kind == COMING_ROW) {
        ++*(entry->kind == STORED_ROW ? &left->stored : &left->coming);
    } else if (entry->kind == NARROWED_ROW) {
        if (left->stored > 0)
            row_set_add(n->is_widened, entry->row);
    } else if (left->stored > 0) {
        left->stored--;
        row_set_add(n->is_repeat, entry->row);
    } else if (left->coming > 0) {
        left->coming--;
        row_set_add(n->is_repeat, entry->row);
        row_set_add(n->is_coming, entry->row);
    }
}

static tarn_error *match_held(new_rows *n, entry_kind kind) {
    pass p = {n, key_buckets_add_part(n->held), .kind = kind};
    TRY(data_files_read(&n->layout, n->files, NULL, hash_held, &p));
    TRY(key_buckets_part_close(p.part));
    key_reducer reducer = {.state_size = sizeof(unmatched), .step = match, .workers = n};
    return key_buckets_reduce(n->known, n->held, &reducer);
}

// Rows from before a column was added are null there, so they would all seem to be missing.
static tarn_error *check_not_widened(new_rows *n, int64_t count) {
    if (!memchr(n->is_stored_width, true, n->identity->column_count))
        return NULL;
    TRY(match_held(n, NARROWED_ROW));
    int64_t widened = row_set_count(n->is_widened, 0, count);
    if (widened == 0)
        return NULL;
    return error_hint(error_new(TARN_REFUSED,
                                "%s has no key, and %" G_GINT64_FORMAT " of the rows read differ "
                                "from stored ones only in last columns that those lack",
                                table_id(n->stored), widened),
                      "to fill those columns, give it a primary_key and `tarn reshape %s` first, "
                      "or read all again with --full",
                      table_id(n->stored));
}

static tarn_error *put_unmatched(void *context, batch *taken) {
    pass *p = context;
    g_autoptr(batch) b = taken;
    bool is_new[BATCH_ROWS];
    int64_t first_place = p->first_row + 1;
    for (size_t row = 0; row < b->count; row++)
        is_new[row] = !row_set_has(p->all->is_repeat, p->first_row++);
    batch_keep(b, is_new);
    g_autofree int *sources = g_new(int, b->schema->column_count);
    for (size_t i = 0; i < b->schema->column_count; i++)
        sources[i] = (int)i;
    return b->count ? builder_add_batch(p->builder, g_steal_pointer(&b), sources, first_place)
                    : NULL;
}

static tarn_error *put_new(new_rows *n) {
    static const value_syntax no_syntax = {0};
    g_autoptr(builder) b =
        builder_new(n->layout.lake->job, n->sink, n->sink->open_lane(n->sink), &no_syntax);
    g_autoptr(origin) o = origin_new("the range", true);
    TRY(builder_set_origin(b, o));
    TRY(data_files_read(&n->layout, n->files, NULL, put_unmatched, &(pass){n, .builder = b}));
    return builder_finish(b);
}

static void report(const new_rows *n, int64_t count) {
    job *j = n->layout.lake->job;
    int64_t coming = row_set_count(n->is_coming, 0, count);
    int64_t stored = row_set_count(n->is_repeat, 0, count) - coming;
    if (stored > 0)
        job_log(j, LOG_INFO, "%" G_GINT64_FORMAT " of the range's rows were there already", stored);
    if (coming > 0)
        job_warn(j,
                 "%" G_GINT64_FORMAT " of the range's rows were left for the next run to append, "
                 "since the checkpoint has not passed them",
                 coming);
}

tarn_error *new_rows_pass_on(new_rows *n) {
    TRY(file_writer_finish(n->writer, n->files));
    int64_t count = data_files_rows(n->files);
    if (count == 0)
        return NULL;
    n->is_repeat = row_set_new(count);
    n->is_coming = row_set_new(count);
    n->is_widened = row_set_new(count);
    TRY(key_buckets_part_close(n->coming));
    pass stored = {n, key_buckets_add_part(n->known), .kind = STORED_ROW};
    if (n->sink->schema->key_count == 0 && table_schema(n->stored))
        TRY(table_read(n->stored, n->identity, 0, -1, hash_stored, &stored));
    TRY(key_buckets_part_close(stored.part));
    TRY(match_held(n, HELD_ROW));
    TRY(check_not_widened(n, count));
    report(n, count);
    return put_new(n);
}
