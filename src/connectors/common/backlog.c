#include "connectors/common/backlog.h"

// A counted reference to a spill.
typedef spill *shared_spill;

struct table_backlog {
    backlog *owner;
    shared_spill *file; // NULL while it has no records.
    spill_queue records;
    char *gap;
};

struct backlog {
    job *job;
    GHashTable *tables; // By plan.
    int64_t gap_count;
    shared_spill *file; // For tables that get their first record. May be NULL.
};

static void close_spill(void *shared) {
    spill_free(*(shared_spill *)shared);
}

static void release_spill(shared_spill *shared) {
    g_rc_box_release_full(shared, close_spill);
}

static void drop_records(table_backlog *t) {
    spill_queues_clear(&t->records, 1);
    t->records = (spill_queue){0};
    g_clear_pointer(&t->file, release_spill);
}

void backlog_clear(table_backlog *t) {
    drop_records(t);
    g_clear_pointer(&t->gap, g_free);
}

static void table_backlog_free(void *self) {
    backlog_clear(self);
    g_free(self);
}

backlog *backlog_new(job *j) {
    backlog *b = g_new(backlog, 1);
    *b = (backlog){.job = j, .tables = g_hash_table_new_full(NULL, NULL, NULL, table_backlog_free)};
    return b;
}

void backlog_free(backlog *b) {
    if (!b)
        return;
    g_hash_table_unref(b->tables);
    g_clear_pointer(&b->file, release_spill);
    g_free(b);
}

table_backlog *backlog_find(const backlog *b, const table_plan *plan) {
    return b ? g_hash_table_lookup(b->tables, plan) : NULL;
}

table_backlog *backlog_add_table(backlog *b, const table_plan *plan) {
    table_backlog *t = backlog_find(b, plan);
    if (t)
        return t;
    t = g_new(table_backlog, 1);
    *t = (table_backlog){.owner = b};
    g_hash_table_insert(b->tables, (table_plan *)plan, t);
    return t;
}

void backlog_change_file(backlog *b) {
    g_clear_pointer(&b->file, release_spill);
}

int64_t backlog_count_gaps(const backlog *b) {
    return b->gap_count;
}

tarn_error *backlog_append(table_backlog *t, const GString *records) {
    if (t->gap)
        return NULL;
    backlog *b = t->owner;
    if (!t->file && !b->file)
        b->file = g_rc_box_dup(sizeof(shared_spill), &(shared_spill){spill_new(b->job)});
    if (!t->file)
        t->file = g_rc_box_acquire(b->file);
    return spill_add(*t->file, &t->records, records);
}

void backlog_set_gap(table_backlog *t, const char *why) {
    if (t->gap || !why)
        return;
    t->gap = g_strdup(why);
    t->owner->gap_count++;
    drop_records(t);
}

const char *backlog_gap(const table_backlog *t) {
    return t->gap;
}

bool backlog_is_empty(const table_backlog *t) {
    return !t->gap && !t->file;
}

tarn_error *backlog_read(const table_backlog *t, spill_reader read, void *context) {
    if (t->gap)
        return error_new(TARN_CURSOR_GAP, "%s", t->gap);
    return t->file ? spill_read(*t->file, &t->records, read, context) : NULL;
}
