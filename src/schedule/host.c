#include "schedule/host.h"

#include "base/clock.h"
#include "project/load/load.h"
#include "run/check.h"
#include "run/core/load.h"

#define LONGEST_NAP_US (200 * MILLISECOND_US)
#define REPEAT_FAULT_US MINUTE_US

struct host {
    host_settings settings;
    project *first;
    state_db *state;
    project_files *watched; // As the last load found them, whether or not it succeeded.

    GMutex project_lock;
    project *current;

    GRecMutex note_lock; // Guards the observers, and all below.
    char *last_fault;
    int64_t last_fault_us;
};

// With a lake of its own, since it is called from any thread.
static bool find_commit(void *context, run_record *r) {
    const host *h = context;
    g_autoptr(workspace) w = NULL;
    bool committed = false;
    g_autoptr(tarn_error) error = workspace_open(h->first, NULL, &w);
    if (!error)
        error = load_find_commit(workspace_lake(w), r, &committed);
    return committed;
}

host *host_new(const project *p, const host_settings *settings) {
    host *h = g_new0(host, 1);
    h->settings = *settings;
    h->first = project_ref(p);
    h->current = project_ref(p);
    h->watched = project_files_ref(project_files_of(p));
    h->state = state_new(project_settings_of(p)->state_location);
    state_set_commit_finder(h->state, find_commit, h);
    g_mutex_init(&h->project_lock);
    g_rec_mutex_init(&h->note_lock);
    return h;
}

void host_free(host *h) {
    if (!h)
        return;
    state_free(h->state);
    project_files_unref(h->watched);
    project_free(h->current);
    project_free(h->first);
    g_free(h->last_fault);
    g_rec_mutex_clear(&h->note_lock);
    g_mutex_clear(&h->project_lock);
    g_free(h);
}

const host_settings *host_settings_of(const host *h) {
    return &h->settings;
}

project *host_project(host *h) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&h->project_lock);
    return project_ref(h->current);
}

tarn_error *host_check_state(host *h) {
    return state_check_in_place(host_state(h));
}

state_db *host_state(host *h) {
    return h->state;
}

static tarn_error *check_project(const host *h, const project *p) {
    g_autoptr(workspace) w = NULL;
    TRY(workspace_open(
        p, &(workspace_settings){.cancelled = h->settings.stopping, .only_reads = true}, &w));
    return workspace_check(w, false, NULL);
}

// A damaged dataset is no fault of the definitions, however many of them read it.
static size_t count_faults(const tarn_error *faults) {
    size_t count = 0;
    for (; faults; faults = faults->next)
        count += !error_is(faults, CAUSE_DAMAGE);
    return count;
}

// Faults that the running definitions have too must not bar every edit.
static tarn_error *check_edit(const host *h, const project *edited) {
    const project_settings *old = project_settings_of(h->first), *new = project_settings_of(edited);
    if (!g_str_equal(old->lake_location, new->lake_location) ||
        !g_str_equal(old->state_location, new->state_location))
        return error_hint(error_new(TARN_INVALID, "lake and state cannot change while Tarn runs"),
                          "stop it, and start it again");
    g_autoptr(tarn_error) faults = check_project(h, edited);
    g_autoptr(tarn_error) earlier_faults = faults ? check_project(h, h->current) : NULL;
    return count_faults(faults) > count_faults(earlier_faults) ? g_steal_pointer(&faults) : NULL;
}

static tarn_error *load_again(host *h) {
    project_files_unref(h->watched);
    h->watched = project_files_new();
    g_autoptr(project) edited = NULL;
    TRY(project_load_from(h->watched, project_settings_of(h->first)->folder, &edited));
    TRY(check_edit(h, edited));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&h->project_lock);
    project_free(h->current);
    h->current = g_steal_pointer(&edited);
    return NULL;
}

void host_reload(host *h) {
    if (!project_files_have_changed(h->watched))
        return;
    // An editor may have emptied a file that it is about to fill.
    if (!host_pause(h, LONGEST_NAP_US / 2))
        return;
    g_autoptr(tarn_error) faults = load_again(h);
    if (!faults) {
        host_note(h, LOG_INFO, "reloaded the definitions");
        return;
    }
    g_autofree char *text = error_describe(faults);
    host_note(h, LOG_ERROR, "%s", text);
    host_note(h, LOG_WARNING, "the definitions from before this edit go on running");
}

void host_note(host *h, log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&h->note_lock);
    if (h->settings.on_note)
        h->settings.on_note(h->settings.context, level, line);
}

void host_note_fault(host *h, tarn_error *fault) {
    g_autoptr(tarn_error) taken = fault;
    if (!taken || taken->kind == TARN_CANCELLED)
        return;
    g_autofree char *text = error_describe(taken);
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&h->note_lock);
    int64_t now_us = g_get_monotonic_time();
    if (g_strcmp0(text, h->last_fault) == 0 && now_us - h->last_fault_us < REPEAT_FAULT_US)
        return;
    host_note(h, LOG_ERROR, "%s", text);
    g_free(h->last_fault);
    h->last_fault = g_steal_pointer(&text);
    h->last_fault_us = now_us;
}

void host_note_run(host *h, const run_record *ended) {
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&h->note_lock);
    if (h->settings.on_run)
        h->settings.on_run(h->settings.context, ended);
}

bool host_pause(host *h, int64_t duration_us) {
    for (int64_t left = duration_us; left > 0 && !*h->settings.stopping; left -= LONGEST_NAP_US)
        g_usleep(MIN(left, LONGEST_NAP_US));
    return !*h->settings.stopping;
}
