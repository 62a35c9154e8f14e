#include "run/sync/ingest.h"

#include "base/limits.h"
#include "lake/records/inbox.h"
#include "lake/write/id_set.h"
#include "run/core/due_checks.h"
#include "run/core/open_dataset.h"

#define CONSUMED_KEY "consumed"
#define MOST_INGESTED_BYTES ((int64_t)(32 * MIB))
enum {
    MOST_INGESTED_OBJECTS = 2000,
    RETRIES = 2,
};

// A delivery's place is its index, plus one.
typedef struct {
    const json *id, *body;
    char *conflict; // Why it is quarantined, or NULL.
    // A conflict found in this attempt, and the place of the other delivery in it, or 0.
    char *new_conflict;
    int64_t rival;
} delivery_entry;

typedef struct {
    const runner *runner;
    const webhook_def *hook;
    producer writer;

    // The checkpoint that the first attempt found, the one to commit, and the deliveries as read.
    json *from, *position, *lines;
    GArray *deliveries; // Of delivery_entry, without repeats.
    GPtrArray *ids;

    GMutex lock; // Guards the conflicts found in this attempt.
    bool has_new_conflicts;
    bool is_probe; // The attempt commits nothing, and takes only the first `probed` deliveries.
    guint probed;
} ingestion;

static void entry_clear(void *self) {
    delivery_entry *entry = self;
    g_free(entry->conflict);
    g_free(entry->new_conflict);
}

static void ingestion_clear(ingestion *in) {
    json_free(in->from);
    json_free(in->position);
    json_free(in->lines);
    g_array_unref(in->deliveries);
    g_ptr_array_unref(in->ids);
    g_mutex_clear(&in->lock);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ingestion, ingestion_clear)

static delivery_entry *entry_at(const ingestion *in, int64_t index) {
    return &g_array_index(in->deliveries, delivery_entry, index);
}

// Only what the lake says was consumed is ever removed, whatever this run believes of its commit.
static tarn_error *remove_consumed(const ingestion *in) {
    lake *l = in->runner->lake;
    g_autoptr(table) t = NULL;
    TRY(table_open(l, in->hook->into->def.id, &t));
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(t, &in->writer, stored));
    return inbox_remove(l->store, in->hook->def.id, json_get(stored->value, CONSUMED_KEY));
}

static tarn_error *read_objects(const ingestion *in, json *names, json *lines) {
    store *s = in->runner->lake->store;
    g_autoptr(GPtrArray) objects = NULL;
    TRY(inbox_list_without_gaps(s, in->hook->def.id, &objects));
    int64_t size = 0;
    for (guint i = 0; i < MIN(objects->len, MOST_INGESTED_OBJECTS) && size < MOST_INGESTED_BYTES;
         i++) {
        const store_object *object = objects->pdata[i];
        TRY(inbox_read(s, in->hook->def.id, object->key, lines));
        json_push(names, json_new_string(object->key));
        size += object->size;
    }
    return NULL;
}

static void drop_repeats(ingestion *in, const id_set *taken) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t now_us = clock_now_us();
    for (size_t i = 0; i < json_count(in->lines); i++) {
        const json *line = json_at(in->lines, i);
        delivery_entry entry = {.id = json_get(line, "id"), .body = json_get(line, "body")};
        char *id = (char *)json_text(entry.id);
        if (id && (!g_hash_table_add(seen, id) || id_set_has(taken, id, now_us)))
            continue;
        if (id)
            g_ptr_array_add(in->ids, id);
        g_array_append_val(in->deliveries, entry);
    }
    job_log(in->runner->lake->job, LOG_INFO, "deliveries: %u new, %zu repeated",
            in->deliveries->len, json_count(in->lines) - in->deliveries->len);
}

// The transaction has begun, so what is read here can be committed only if the checkpoint is still
// `from`.
static tarn_error *read_inbox(ingestion *in, const json *from) {
    lake *l = in->runner->lake;
    TRY(inbox_remove(l->store, in->hook->def.id, json_get(from, CONSUMED_KEY)));
    g_autoptr(json) position = json_new_object(), lines = json_new_array();
    TRY(read_objects(in, json_add(position, CONSUMED_KEY, json_new_array()), lines));
    g_autoptr(table) t = NULL;
    TRY(table_open(l, in->hook->into->def.id, &t));
    g_autoptr(id_set) taken = NULL;
    TRY(id_set_open(t, &in->writer, &taken));
    in->from = from ? json_copy(from) : json_new_null();
    in->position = g_steal_pointer(&position);
    in->lines = g_steal_pointer(&lines);
    drop_repeats(in, taken);
    return NULL;
}

static void note_conflict(void *context, int64_t place, int64_t rival, const char *cause) {
    ingestion *in = context;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&in->lock);
    delivery_entry *entry = entry_at(in, place - 1);
    if (entry->conflict || (entry->new_conflict && entry->rival <= rival))
        return;
    g_free(entry->new_conflict);
    entry->new_conflict = g_strdup(cause);
    entry->rival = rival;
    in->has_new_conflicts = true;
}

static tarn_error *put_delivery(ingestion *in, delivery_decoder *decoder, guint index) {
    const delivery_entry *entry = entry_at(in, index);
    const char *body = json_text(entry->body);
    size_t size = json_text_size(entry->body);
    if (entry->conflict)
        return in->is_probe
                   ? NULL
                   : delivery_decoder_refuse(decoder, body, size, index + 1, entry->conflict);
    g_autoptr(tarn_error) unfit = NULL; // The definitions have changed since it was accepted.
    TRY(delivery_decoder_put(decoder, body, size, index + 1, &unfit));
    if (unfit)
        note_conflict(in, index + 1, 0, unfit->message);
    return NULL;
}

static tarn_error *read_deliveries(void *context, batch_sink *sink, checkpoint *position) {
    ingestion *in = context;
    if (!in->from)
        TRY(read_inbox(in, position->value));
    g_autoptr(json) none = json_new_null();
    if (!json_equal(in->from, position->value ? position->value : none))
        return error_hint(error_new(TARN_FAILED, "overtaken: another run has folded the inbox"),
                          "nothing is lost; what is left of it is folded next");
    g_autoptr(origin) from = origin_new("delivery", false);
    g_autoptr(delivery_decoder) decoder = NULL;
    TRY(delivery_decoder_new(in->runner->lake->job, &in->hook->layout, sink, from, &decoder));
    for (guint i = 0; i < (in->is_probe ? in->probed : in->deliveries->len); i++)
        TRY(put_delivery(in, decoder, i));
    TRY(delivery_decoder_finish(decoder));
    if (in->has_new_conflicts) // Their other rows are staged, and must not go in.
        return error_new(TARN_REFUSED, "a delivery does not fit");
    bool is_empty = json_count(json_get(in->position, CONSUMED_KEY)) == 0;
    return is_empty ? NULL : checkpoint_set(position, in->position);
}

static tarn_error *try_ingest(ingestion *in, run_record *record) {
    runner r = *in->runner;
    r.options.dry_run |= in->is_probe;
    load l = {
        .into = in->hook->into,
        .policy = {.mode = in->hook->mode, .quarantine = true, .retries = RETRIES},
        .checkpoint = {.any = true},
        .taken_ids = in->ids,
        .conflicts = {note_conflict, in},
        .read = read_deliveries,
        .context = in,
    };
    g_ptr_array_unref(job_take_warnings(r.lake->job)); // The next attempt finds them again.
    return load_run(&r, &l, record);
}

static void quarantine_delivery(delivery_entry *entry, const char *cause) {
    const char *id = json_text(entry->id);
    entry->conflict = id ? g_strdup_printf("delivery %s: %s", id, cause) : g_strdup(cause);
}

// Quarantines the deliveries with a new conflict. One whose `rival` has a conflict too is tried
// again, since it may fit once the rival is out.
static void quarantine_conflicts(ingestion *in) {
    for (guint i = in->deliveries->len; i-- > 0;) {
        delivery_entry *entry = entry_at(in, i);
        g_autofree char *new_conflict = g_steal_pointer(&entry->new_conflict);
        if (new_conflict && !(entry->rival && entry_at(in, entry->rival - 1)->new_conflict))
            quarantine_delivery(entry, new_conflict);
    }
    in->has_new_conflicts = false;
}

// `*refused` is NULL if the first `count` deliveries could be committed.
static tarn_error *probe(ingestion *in, guint count, run_record *record, tarn_error **refused) {
    in->is_probe = true;
    in->probed = count;
    tarn_error *error = try_ingest(in, record);
    in->is_probe = false;
    if (error && error->kind != TARN_REFUSED)
        return error;
    *refused = error;
    return NULL;
}

// A check that is a query judges the whole version and names no row. So this searches for the first
// delivery with which it fails, after the `*passing` that are known to be fine.
static tarn_error *find_failing_delivery(ingestion *in, const tarn_error *of_all, guint *passing,
                                         run_record *record) {
    g_autofree char *cause = g_strdup(of_all->message);
    guint failing = in->deliveries->len;
    for (guint stride = 1; *passing + 1 < failing; stride = MIN(2 * stride, failing)) {
        guint count = *passing + MIN(stride, (failing - *passing) / 2);
        g_autoptr(tarn_error) refused = NULL;
        TRY(probe(in, count, record, &refused));
        *(refused ? &failing : passing) = count;
        if (refused) {
            g_free(cause);
            cause = g_strdup(refused->message);
        }
    }
    if (*passing == failing || entry_at(in, *passing)->conflict)
        return error_copy(of_all); // No delivery is to blame.
    quarantine_delivery(entry_at(in, (*passing)++), cause);
    return NULL;
}

// A query may find rows whatever is delivered, as when another dataset has changed. Each delivery
// would then be blamed in turn.
static tarn_error *check_stored_version(const ingestion *in) {
    const load l = {.into = in->hook->into};
    g_auto(stored_version) stored = {0};
    TRY(stored_version_open(in->runner->lake, NULL, l.into, &stored));
    TRY(stored_version_fetch(&stored));
    g_auto(commit_checks) checks = commit_checks_new(in->runner, &l);
    tarn_error *error = commit_checks_judge(&checks, stored.columns, stored.files);
    if (!error || error->kind != TARN_REFUSED)
        return error;
    return error_hint(error_wrap(error, "even without the deliveries"),
                      "they wait in the inbox until the stored rows pass the check");
}

static tarn_error *commit_what_fits(ingestion *in, run_record *record) {
    for (guint passing = 0;;) {
        g_autoptr(tarn_error) error = try_ingest(in, record);
        if (!error || error->kind != TARN_REFUSED)
            return g_steal_pointer(&error);
        if (in->has_new_conflicts) {
            quarantine_conflicts(in);
            continue;
        }
        if (passing == 0)
            TRY(check_stored_version(in));
        TRY(find_failing_delivery(in, error, &passing, record));
    }
}

tarn_error *inbox_ingest(const runner *r, const webhook_def *hook, run_record *record) {
    g_auto(ingestion) in = {.runner = r,
                            .hook = hook,
                            .writer = {.kind = INBOX_RUN_KIND, .id = hook->def.id},
                            .deliveries = g_array_new(FALSE, FALSE, sizeof(delivery_entry)),
                            .ids = g_ptr_array_new()};
    g_array_set_clear_func(in.deliveries, entry_clear);
    g_mutex_init(&in.lock);
    TRY(commit_what_fits(&in, record));
    g_autoptr(tarn_error) left = remove_consumed(&in);
    if (left)
        job_warn(r->lake->job, "the next run has to tidy the inbox: %s", left->message);
    return NULL;
}
