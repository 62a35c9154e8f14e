#include "run/core/erasures.h"

#include "auth/secret.h"
#include "base/clock.h"

static tarn_error *open_list(lake *l, record_log **out) {
    TRY_AS(record_log_open(lake_base(l), ".tarn/", "erasures", out), "the list of erasures");
    return NULL;
}

static char *fingerprint_of(const char *secret_key) {
    return erased_digest(secret_key, "", "fingerprint");
}

static tarn_error *check_key(const json *record, const char *secret_key) {
    g_autofree char *fingerprint = fingerprint_of(secret_key);
    if (!json_get(record, "key") || json_says(record, "key", fingerprint))
        return NULL;
    return error_hint(
        error_new(TARN_FAILED, "people were erased from this lake under another secret_key, so "
                               "their rows could not be kept out"),
        "give this project that key: the setting secret_key, or the file .tarn/secret_key");
}

tarn_error *erasures_load_key(const project *p, lake *l, char **out) {
    g_autoptr(record_log) log = NULL;
    TRY(open_list(l, &log));
    TRY(secret_key_load(project_settings_of(p), out));
    return check_key(log->record, *out);
}

static const json *noted_columns(const table *t) {
    return json_get(table_erased(t), "columns");
}

json *erasures_columns(const project *p, const char *subject_id, const table *t) {
    const subject_def *subject =
        (const subject_def *)project_get(p, DEFINITION_SUBJECT, subject_id);
    const subject_entry *entry = subject ? subject_find(subject, table_id(t)) : NULL;
    if (!entry)
        return json_copy(json_get(noted_columns(t), subject_id));
    return *entry->columns ? json_new_texts(entry->columns) : NULL;
}

static bool is_covered(const project *p, const table *t) {
    const GPtrArray *subjects = project_definitions(p, DEFINITION_SUBJECT);
    for (guint i = 0; i < subjects->len; i++)
        if (subject_find(subjects->pdata[i], table_id(t)))
            return true;
    return noted_columns(t) != NULL;
}

// Each erasure notes its number in the datasets that are stored, so a run reads the list once.
static tarn_error *refresh(const table *t) {
    lake *l = table_lake(t);
    int64_t noted = json_int(json_get(table_erased(t), "count"), 0);
    if (l->erasures.known && table_identity(t) &&
        (int64_t)json_count(json_get(l->erasures.known, "erasures")) >= noted)
        return NULL;
    g_autoptr(record_log) log = NULL;
    TRY(open_list(l, &log));
    if ((int64_t)json_count(json_get(log->record, "erasures")) < noted)
        return error_hint(error_new(TARN_FAILED,
                                    "people were erased from %s, and the lake's " ERASURES_FOLDER
                                    " does not list them all",
                                    table_id(t)),
                          "bring that folder back from a backup, or from the lake that the dataset "
                          "was copied from");
    json_free(l->erasures.known);
    l->erasures.known = g_steal_pointer(&log->record);
    return NULL;
}

static void add_people(erased *people, const json *list, const char *subject_id) {
    for (size_t i = 0; i < json_count(list); i++) {
        const json *digests = json_get(json_at(list, i), "digests");
        for (size_t k = 0; k < json_count(digests); k++)
            if (json_says(json_at(list, i), "subject", subject_id) &&
                json_text(json_at(digests, k)))
                erased_add(people, json_text(json_at(digests, k)));
    }
}

static tarn_error *find_erased(const void *context, const table *t, erased **out) {
    static GMutex lock; // Of what the lakes know.
    const project *p = context;
    if (!is_covered(p, t))
        return NULL;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    TRY(refresh(t));
    const json *record = table_lake(t)->erasures.known, *list = json_get(record, "erasures");
    if (json_count(list) == 0)
        return NULL;
    g_autofree char *secret_key = NULL;
    TRY(secret_key_load(project_settings_of(p), &secret_key));
    TRY(check_key(record, secret_key));
    g_autoptr(erased) people = erased_new(secret_key);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_count(list); i++) {
        const char *subject_id = json_text_at(json_at(list, i), "subject");
        g_autoptr(json) columns = subject_id && g_hash_table_add(seen, (char *)subject_id)
                                      ? erasures_columns(p, subject_id, t)
                                      : NULL;
        if (!columns)
            continue;
        erased_add_subject(people, subject_id, columns);
        add_people(people, list, subject_id);
    }
    *out = erased_count(people) ? g_steal_pointer(&people) : NULL;
    return NULL;
}

void erasures_attach(const project *p, lake *l) {
    l->erasures.find = find_erased;
    l->erasures.context = p;
}

static json *now_to_json(void) {
    g_autofree char *now = timestamp_to_text(clock_now_us());
    return json_new_string(now);
}

tarn_error *erasures_add(lake *l, const char *secret_key, const char *subject_id,
                         char *const *spellings, const char *run_id, int64_t *count) {
    g_autoptr(record_log) log = NULL;
    TRY(open_list(l, &log));
    TRY(check_key(log->record, secret_key));
    g_autofree char *fingerprint = fingerprint_of(secret_key);
    json_set(log->record, "key", json_new_string(fingerprint));
    json *list =
        json_get(log->record, "erasures") ?: json_add(log->record, "erasures", json_new_array());
    json *erasure = json_push(list, json_new_object());
    json_add(erasure, "subject", json_new_string(subject_id));
    json_add(erasure, "run_id", json_new_string(run_id));
    json_add(erasure, "started_at", now_to_json());
    json *digests = json_add(erasure, "digests", json_new_array());
    for (; *spellings; spellings++) {
        g_autofree char *digest = erased_digest(secret_key, subject_id, *spellings);
        json_push(digests, json_new_string(digest));
    }
    *count = (int64_t)json_count(list);
    return record_log_save(log);
}

tarn_error *erasures_finish(lake *l, int64_t number) {
    g_autoptr(record_log) log = NULL;
    TRY(open_list(l, &log));
    json *erasure = json_at(json_get(log->record, "erasures"), (size_t)number - 1);
    if (json_kind_of(erasure) != JSON_OBJECT)
        return error_new(TARN_FAILED, "the lake's " ERASURES_FOLDER " has lost this erasure");
    json_set(erasure, "finished_at", now_to_json());
    return record_log_save(log);
}
