#include "schedule/worker.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job/process_group.h"
#include "base/job/turn.h"
#include "project/ingest/source.h"
#include "project/load/load.h"
#include "project/schedule/schedule.h"
#include "project/transform/export.h"
#include "state/history.h"
#include "state/queue/followers.h"

#define IDLE_POLL_US (200 * MILLISECOND_US)
#define BUSY_POLL_US (40 * MILLISECOND_US)
#define LONGEST_RENEWAL_US (2 * SECOND_US)
// What a child is handed: its claim's token, the project's folder, and the project's files.
#define ASSIGNMENT_TYPE "(say" PROJECT_FILES_TYPE ")"
// In the same file before that, and mapped by both: how long the run has waited for its turns.
#define WAITED_BYTES sizeof(int64_t)

const char *const worker_kind_names[] = {"sync", "pipeline", "projection", NULL};

// Instants are of the monotonic clock, and 0 where there is none.
typedef struct {
    claim *claim;
    worker_kind kind;        // WORKER_KINDS for a follower, which has a slot of its own.
    project *followed_under; // A follower's definitions. It starts again when they are reloaded.
    process_group *process;  // Or else a thread, which has what follows.
    GThread *thread;
    host *host;
    atomic_bool is_cancelled, has_ended;
    int64_t renewed_us;
    int64_t overdue_us;         // If it never waits for a turn.
    _Atomic int64_t *waited_us; // Its process adds to this.
    int64_t asked_to_stop_us;
} child;

typedef struct {
    host *host;
    const worker_settings *settings;
    GPtrArray *children;
} worker;

static void child_free(void *context) {
    child *c = context;
    if (c->thread)
        g_thread_join(c->thread);
    process_group_free(c->process);
    if (c->waited_us)
        munmap(c->waited_us, WAITED_BYTES);
    project_free(c->followed_under);
    claim_free(c->claim);
    g_free(c);
}

// How long a run has to stop once it is asked to. By default this is longer than the ten seconds
// that programs get.
static int64_t grace_us(const worker *w) {
    return w->settings->lease_us / 2;
}

// A pipeline has a limit only if each of its steps has one.
static int64_t time_limit_us(const project *p, const claim *c) {
    const definition *d = NULL;
    g_autoptr(tarn_error) unknown = project_find_triggered(p, c->id, &d);
    if (unknown || !g_str_equal(definition_kind_name(d->kind), c->kind))
        return 0;
    if (d->kind == DEFINITION_SYNC)
        return ((const sync_def *)d)->policy.timeout_us;
    if (d->kind == DEFINITION_SOURCE)
        return ((const source_def *)d)->policy.timeout_us;
    if (d->kind == DEFINITION_EXPORT)
        return ((const export_def *)d)->policy.timeout_us;
    const pipeline_def *pipeline = d->kind == DEFINITION_PIPELINE ? (const pipeline_def *)d : NULL;
    int64_t sum_us = 0;
    for (size_t i = 0; pipeline && i < pipeline->step_count; i++) {
        if (!pipeline->steps[i]->policy.timeout_us)
            return 0;
        sum_us += pipeline->steps[i]->policy.timeout_us;
    }
    return sum_us;
}

static tarn_error *map_waited(int fd, _Atomic int64_t **out) {
    void *shared = mmap(NULL, WAITED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return error_from_errno("cannot share memory between a worker and its run");
    *out = shared;
    return NULL;
}

// The child's input holds the secrets of `.env`, so it is a file in memory.
static tarn_error *start_process(const worker *w, const project *p, child *c) {
    const char *folder = project_settings_of(p)->folder;
    g_autoptr(GVariant) assignment =
        g_variant_ref_sink(g_variant_new("(s^ay@" PROJECT_FILES_TYPE ")", c->claim->token, folder,
                                         project_files_pack(project_files_of(p))));
    g_auto(descriptor) input = memfd_create("tarn-order", MFD_CLOEXEC);
    if (input < 0)
        return error_from_errno("cannot make a file in memory");
    TRY(descriptor_write(input, "the order", &(int64_t){0}, WAITED_BYTES));
    TRY(map_waited(input, &c->waited_us));
    TRY(descriptor_write(input, "the order", g_variant_get_data(assignment),
                         g_variant_get_size(assignment)));
    g_auto(GStrv) environment = g_get_environ();
    // The run's id is there for those who read the list of processes.
    const char *const *command =
        NAMES(host_settings_of(w->host)->tarn_bin, WORKER_CHILD_COMMAND, c->claim->run_id);
    return process_group_start(command, folder, (const char *const *)environment,
                               (int[]){input, STDERR_FILENO, STDERR_FILENO}, &c->process);
}

// Does a claimed run in this process, and stores its end. After a fault that may pass, the run is
// left for its worker to try again.
static tarn_error *do_claimed_run(workspace *w, const claim *c) {
    g_autoptr(run_record) record = NULL;
    g_autoptr(tarn_error) error = run_claimed(w, c, &record);
    if (!error || error->kind == TARN_TRANSIENT)
        return g_steal_pointer(&error);
    return queue_fail(workspace_state(w), c, error);
}

static tarn_error *do_in_thread(child *c) {
    g_autoptr(project) p = host_project(c->host);
    workspace_settings settings = {.cancelled = &c->is_cancelled,
                                   .tarn_bin = host_settings_of(c->host)->tarn_bin};
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(p, &settings, &w));
    return do_claimed_run(w, c->claim);
}

static void *run_thread(void *context) {
    child *c = context;
    host_note_fault(c->host, do_in_thread(c));
    c->has_ended = true;
    return NULL;
}

// Takes the claim.
static tarn_error *start_child(worker *w, worker_kind kind, claim *taken) {
    child *c = g_new(child, 1);
    *c = (child){.claim = taken, .kind = kind, .renewed_us = g_get_monotonic_time()};
    g_autoptr(project) p = host_project(w->host);
    c->followed_under = kind == WORKER_KINDS ? project_ref(p) : NULL;
    if (w->settings->in_threads) {
        c->host = w->host;
        c->thread = g_thread_new("tarn-run", run_thread, c);
        g_ptr_array_add(w->children, c);
        return NULL;
    }
    int64_t limit_us = c->followed_under ? 0 : time_limit_us(p, taken);
    c->overdue_us = limit_us ? c->renewed_us + limit_us + grace_us(w) : 0;
    tarn_error *error = start_process(w, p, c);
    if (!error) {
        g_ptr_array_add(w->children, c);
        return NULL;
    }
    // It is taken over when its lease runs out, which gives the fault time to pass.
    error = error_wrap(error, "%s: cannot start a process for run %s", taken->id, taken->run_id);
    child_free(c);
    return error;
}

static tarn_error *start_runs(worker *w, worker_kind kind, const char *const *run_kind_names,
                              int slots) {
    for (; slots > 0; slots--) {
        claim *taken = NULL;
        TRY(queue_claim(host_state(w->host), run_kind_names, w->settings->lease_us, &taken));
        if (!taken)
            return NULL;
        TRY(start_child(w, kind, taken));
    }
    return NULL;
}

static tarn_error *fill_slots(worker *w, worker_kind kind) {
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    for (const run_kind *k = run_kinds; k->name; k++)
        if (k->worker == kind)
            g_ptr_array_add(kinds, (char *)k->name);
    g_ptr_array_add(kinds, NULL);
    int slots = w->settings->concurrency;
    for (guint i = 0; i < w->children->len; i++)
        slots -= ((const child *)w->children->pdata[i])->kind == kind;
    TRY(start_runs(w, kind, (const char *const *)kinds->pdata, slots));
    return kind == WORKER_SYNC ? start_runs(w, WORKER_KINDS, NAMES(FOLLOW_TRIGGER), 1) : NULL;
}

static void ask_to_stop(child *c) {
    if (c->asked_to_stop_us)
        return;
    c->asked_to_stop_us = g_get_monotonic_time();
    c->is_cancelled = true;
    if (c->process)
        process_group_ask_to_stop(c->process);
}

static tarn_error *keep_lease(const worker *w, child *c) {
    int64_t now_us = g_get_monotonic_time();
    if (now_us - c->renewed_us < MIN(w->settings->lease_us / 4, LONGEST_RENEWAL_US))
        return NULL;
    c->renewed_us = now_us;
    TRY(queue_renew(host_state(w->host), c->claim, w->settings->lease_us));
    claim_status status = CLAIM_HELD;
    TRY(queue_check(host_state(w->host), c->claim, &status));
    if (status != CLAIM_HELD)
        ask_to_stop(c);
    return NULL;
}

static bool is_overdue(const child *c) {
    return c->overdue_us && g_get_monotonic_time() > c->overdue_us + *c->waited_us;
}

// A child that has stored its run's end has given up the claim, and then this changes nothing.
static tarn_error *end_claim(const worker *w, const child *c, bool was_killed) {
    g_autoptr(tarn_error) why = NULL;
    if (c->asked_to_stop_us)
        why = error_new(TARN_CANCELLED, "cancelled");
    else if (was_killed)
        why = error_hint(error_new(TARN_FAILED, "killed, since it did not stop at its time limit"),
                         "raise timeout if the work needs longer");
    return why ? queue_fail(host_state(w->host), c->claim, why)
               : queue_release(host_state(w->host), c->claim);
}

static tarn_error *finish_child(const worker *w, child *c) {
    bool has_ended = c->thread || process_group_has_ended(c->process);
    g_autofree char *failure = c->process && has_ended ? process_group_failure(c->process) : NULL;
    g_clear_pointer(&c->process, process_group_free);
    if (failure && !c->asked_to_stop_us)
        host_note(w->host, LOG_WARNING, "%s: the process of run %s %s", c->claim->id,
                  c->claim->run_id, failure);
    TRY(end_claim(w, c, !has_ended));
    g_autoptr(run_record) record = NULL;
    TRY(state_find_run(host_state(w->host), c->claim->run_id, &record));
    if (record && run_has_ended(record))
        host_note_run(w->host, record);
    else if (record && record->status == RUN_QUEUED)
        host_note(w->host, LOG_INFO, "%s: run %s is back in the queue", record->id, record->run_id);
    return NULL;
}

static void poll_children(worker *w) {
    g_autoptr(project) p = host_project(w->host);
    for (guint i = w->children->len; i > 0; i--) {
        child *c = w->children->pdata[i - 1];
        if (c->followed_under && c->followed_under != p)
            ask_to_stop(c);
        bool ignores_stop =
            c->asked_to_stop_us && g_get_monotonic_time() - c->asked_to_stop_us > grace_us(w);
        if (c->thread ? c->has_ended
                      : process_group_has_ended(c->process) || ignores_stop || is_overdue(c)) {
            host_note_fault(w->host, finish_child(w, c));
            g_ptr_array_remove_index(w->children, i - 1);
        } else {
            host_note_fault(w->host, keep_lease(w, c));
        }
    }
}

void worker_run(host *h, const worker_settings *settings) {
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(child_free);
    worker w = {.host = h, .settings = settings, .children = children};
    do {
        poll_children(&w);
        for (worker_kind kind = 0; kind < WORKER_KINDS; kind++)
            if (settings->takes[kind])
                host_note_fault(h, fill_slots(&w, kind));
    } while (host_pause(h, children->len ? BUSY_POLL_US : IDLE_POLL_US));

    for (guint i = 0; i < children->len; i++)
        ask_to_stop(children->pdata[i]);
    for (; children->len > 0; g_usleep(BUSY_POLL_US))
        poll_children(&w);
}

static tarn_error *read_assignment(GVariant **out) {
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(STDIN_FILENO, FALSE, NULL);
    if (!file || g_mapped_file_get_length(file) <= WAITED_BYTES)
        return error_hint(error_new(TARN_INVALID, "only a worker starts this command"),
                          "to run something now, use `tarn run`");
    g_autoptr(GBytes) whole = g_mapped_file_get_bytes(file);
    g_autoptr(GBytes) bytes =
        g_bytes_new_from_bytes(whole, WAITED_BYTES, g_bytes_get_size(whole) - WAITED_BYTES);
    *out =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(ASSIGNMENT_TYPE), bytes, FALSE));
    return NULL;
}

tarn_error *worker_serve_child(const workspace_settings *settings) {
    g_autoptr(GVariant) assignment = NULL;
    TRY(read_assignment(&assignment));
    _Atomic int64_t *waited_us = NULL;
    TRY(map_waited(STDIN_FILENO, &waited_us));
    turn_waits_report_to(waited_us);
    g_autofree char *token = NULL;
    g_autofree char *folder = NULL;
    g_autoptr(GVariant) packed = NULL;
    g_variant_get(assignment, "(s^ay@" PROJECT_FILES_TYPE ")", &token, &folder, &packed);
    g_autoptr(project_files) files = project_files_unpack(packed);
    g_autoptr(project) p = NULL;
    TRY(project_load_from(files, folder, &p));
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(p, settings, &w));
    g_autoptr(claim) c = NULL;
    TRY(queue_find_claim(workspace_state(w), token, &c));
    return c ? do_claimed_run(w, c) : NULL;
}
