#include "run/follow/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "run/source/table_commit.h"

#define STATUS_US SECOND_US
// Each cut announces its versions at once. Its success and its checks' warnings, which start runs
// and alerts too, are told at most this often.
#define REPORT_US (10 * SECOND_US)
#define READ_TIMES_US MINUTE_US
#define LOG_WINDOW_US (10 * MINUTE_US)
enum {
    LINES_PER_WINDOW = 100,
    KEPT_WARNINGS = 100, // In the run's record. Its log has the others too.
};

typedef struct {
    txn_result total;
    int64_t shown, announced, reported; // Versions.
    // Those of its last commit that had any, until a clean one follows their announcement.
    GPtrArray *warnings;
    bool has_announced_warnings;
    bool is_in_cut;
    int64_t read_us, stored_read_us;
} table_progress;

// Instants that pace the work are of the monotonic clock.
struct follow_progress {
    const runner *runner;
    run_record *record;
    int64_t status_us, report_us, read_times_us; // When each is next due.
    bool was_well, had_trouble;
    int64_t told_as_of_us;

    GMutex lock; // Of all below.
    GHashTable *tables;
    follower_status status;
    bool is_news;
    GHashTable *recent_lines;
    int64_t window_end_us;
};

static void table_progress_free(void *self) {
    g_ptr_array_unref(((table_progress *)self)->warnings);
    g_free(self);
}

follow_progress *progress_new(const runner *r, run_record *record) {
    follow_progress *p = g_new(follow_progress, 1);
    *p = (follow_progress){
        .runner = r,
        .record = record,
        .tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, table_progress_free),
        .status.retained_bytes = -1,
        .is_news = true,
        .recent_lines = text_set_new()};
    g_mutex_init(&p->lock);
    return p;
}

void progress_free(follow_progress *p) {
    g_hash_table_unref(p->tables);
    g_hash_table_unref(p->recent_lines);
    follower_status_clear(&p->status);
    g_mutex_clear(&p->lock);
    g_free(p);
}

static bool is_due(int64_t *due_us, int64_t interval_us) {
    if (g_get_monotonic_time() < *due_us)
        return false;
    *due_us = g_get_monotonic_time() + interval_us;
    return true;
}

// How many lines the window has with this one, or 0 if it is dropped. Lines that differ only in
// their closing brackets, where counts stand, are the same.
static guint admit_line(follow_progress *p, const char *line) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    if (is_due(&p->window_end_us, LOG_WINDOW_US))
        g_hash_table_remove_all(p->recent_lines);
    if (g_hash_table_size(p->recent_lines) == LINES_PER_WINDOW)
        return 0;
    const char *count = g_str_has_suffix(line, ")") ? strrchr(line, '(') : NULL;
    char *key = count ? g_strndup(line, (size_t)(count - line)) : g_strdup(line);
    return g_hash_table_add(p->recent_lines, key) ? g_hash_table_size(p->recent_lines) : 0;
}

void progress_log(follow_progress *p, log_level level, const char *subject, const char *line) {
    g_autofree char *text = g_strconcat(subject ?: "", subject ? ": " : "", line, NULL);
    job *j = p->runner->lake->job;
    guint place = admit_line(p, text);
    if (place && level == LOG_WARNING)
        job_warn(j, "%s", text);
    else if (place)
        job_log(j, level, "%s", text);
    if (place == LINES_PER_WINDOW)
        job_warn(j, "it has much to say, so its log leaves out some minutes");
}

static table_progress *find_table(follow_progress *p, const char *dataset_id) {
    table_progress *t = g_hash_table_lookup(p->tables, dataset_id);
    if (t)
        return t;
    t = g_new(table_progress, 1);
    *t = (table_progress){.shown = NO_VERSION,
                          .announced = NO_VERSION,
                          .reported = NO_VERSION,
                          .warnings = g_ptr_array_new()};
    g_hash_table_insert(p->tables, g_strdup(dataset_id), t);
    return t;
}

void progress_add_commit(follow_progress *p, const char *dataset_id, const txn_result *result,
                         GPtrArray *warnings) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    table_progress *t = find_table(p, dataset_id);
    table_commit_add_result(&t->total, result);
    if (warnings->len || (result->new_version && t->has_announced_warnings)) {
        g_ptr_array_unref(t->warnings);
        t->warnings = g_ptr_array_ref(warnings);
        t->has_announced_warnings = false;
    }
    job_add_rows(p->runner->lake->job, result->rows_read);
}

void progress_show_version(follow_progress *p, const char *dataset_id, int64_t version,
                           bool is_in_cut) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    table_progress *t = find_table(p, dataset_id);
    t->shown = version;
    p->is_news = true;
    t->is_in_cut = is_in_cut;
    if (!is_in_cut)
        t->read_us = clock_now_us();
}

void progress_leave_cut(follow_progress *p, const char *dataset_id) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    find_table(p, dataset_id)->is_in_cut = false;
}

void progress_set_trouble(follow_progress *p, const char *trouble) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    g_free(p->status.trouble);
    p->status.trouble = g_strdup(trouble);
    p->is_news = true;
}

void progress_set_status(follow_progress *p, const follower_status *status) {
    progress_set_trouble(p, status->trouble);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    p->status.as_of_us = MAX(p->status.as_of_us, status->as_of_us);
    p->status.retained_bytes = status->retained_bytes;
    p->status.tables_behind = status->tables_behind;
    p->is_news = true;
}

static void take_warnings(follow_progress *p) {
    g_autoptr(GPtrArray) fresh = job_take_warnings(p->runner->lake->job);
    GPtrArray *kept = p->record->warnings;
    for (guint i = 0; i < fresh->len && kept->len < KEPT_WARNINGS; i++)
        if (!g_ptr_array_find_with_equal_func(kept, fresh->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(kept, g_strdup(fresh->pdata[i]));
}

static void describe_table(const table_progress *t, run_record *record) {
    record->result = t->total;
    record->result.version = t->shown;
    for (guint i = 0; i < t->warnings->len; i++)
        g_ptr_array_add(record->warnings, g_strdup(t->warnings->pdata[i]));
}

static run_record *report_table(const follow_progress *p, const char *dataset_id,
                                table_progress *t) {
    run_record *record = run_record_new(p->record->run_id, "table", dataset_id, p->record->trigger);
    record->dataset = g_strdup(dataset_id);
    describe_table(t, record);
    run_record_finish(record, NULL);
    t->reported = t->shown;
    t->has_announced_warnings = true;
    return record;
}

static void list_tables(follow_progress *p, GPtrArray *reports, json *versions, json *read_times) {
    bool may_report = g_get_monotonic_time() >= p->report_us;
    bool tells_all_times = is_due(&p->read_times_us, READ_TIMES_US);
    GHashTableIter each;
    g_hash_table_iter_init(&each, p->tables);
    for (void *id, *found; g_hash_table_iter_next(&each, &id, &found);) {
        table_progress *t = found;
        if (t->shown != t->announced)
            json_add(versions, id, json_new_int(t->announced = t->shown));
        bool is_new = may_report && t->shown != t->reported;
        if (is_new)
            g_ptr_array_add(reports, report_table(p, id, t));
        if (t->is_in_cut)
            t->read_us = MAX(t->read_us, p->status.as_of_us);
        if (t->read_us > t->stored_read_us && (is_new || tells_all_times || !t->stored_read_us))
            json_add(read_times, id, json_new_int(t->stored_read_us = t->read_us));
    }
    if (reports->len)
        p->report_us = g_get_monotonic_time() + REPORT_US;
}

// A follower has no end to tell of, so it fails when a trouble begins, and succeeds when it is well
// again or has new versions.
static void choose_event(follow_progress *p, int64_t stale_after_us, follower_news *news) {
    const follower_status *status = &news->status;
    bool is_well = !status->trouble && !status->tables_behind && status->as_of_us &&
                   (!stale_after_us || clock_now_us() - status->as_of_us <= stale_after_us);
    news->has_failed = status->trouble && !p->had_trouble;
    news->has_succeeded = is_well && (!p->was_well || news->reports->len);
    p->was_well = is_well;
    p->had_trouble = status->trouble != NULL;
}

static bool gather_news(follow_progress *p, int64_t stale_after_us, follower_news *news) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    bool is_news = p->is_news;
    p->is_news = false;
    news->status = p->status;
    news->status.trouble = g_strdup(p->status.trouble);
    list_tables(p, news->reports, news->versions, news->read_times);
    choose_event(p, stale_after_us, news);
    return is_news || news->has_succeeded || news->reports->len || json_count(news->versions) ||
           json_count(news->read_times);
}

static void forget_announcement(G_GNUC_UNUSED void *id, void *t, G_GNUC_UNUSED void *unused) {
    ((table_progress *)t)->announced = ((table_progress *)t)->reported = NO_VERSION;
}

void progress_store(follow_progress *p, int64_t stale_after_us) {
    take_warnings(p);
    g_mutex_lock(&p->lock);
    bool is_news = p->is_news;
    g_mutex_unlock(&p->lock);
    if (!is_due(&p->status_us, STATUS_US) && !is_news)
        return;
    g_autoptr(GPtrArray) reports = run_records_new();
    g_autoptr(json) versions = json_new_object(), read_times = json_new_object();
    follower_news news = {
        .run = p->record, .reports = reports, .versions = versions, .read_times = read_times};
    g_autoptr(tarn_error) fault = gather_news(p, stale_after_us, &news)
                                      ? followers_tell(workspace_state(p->runner->workspace), &news)
                                      : NULL;
    // A scheduler may have found the source stale while this process stood still.
    if (stale_after_us && p->told_as_of_us && clock_now_us() - p->told_as_of_us > stale_after_us)
        p->was_well = false;
    p->told_as_of_us = news.status.as_of_us;
    follower_status_clear(&news.status);
    if (!fault)
        return;
    progress_log(p, LOG_WARNING, "its status was not stored", fault->message);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&p->lock);
    g_hash_table_foreach(p->tables, forget_announcement, NULL);
    p->was_well = p->had_trouble = false;
}

void progress_finish(follow_progress *p, journal *log) {
    take_warnings(p);
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(p->tables), (GCompareFunc)strcmp);
    for (const GList *id = ids; id; id = id->next) {
        const table_progress *t = g_hash_table_lookup(p->tables, id->data);
        if (t->shown == NO_VERSION)
            continue;
        run_record *record = journal_begin_step(log, id->data, id->data);
        record->started_us = MAX(t->read_us, p->record->started_us);
        describe_table(t, record);
        journal_end_step(log, NULL);
    }
}
