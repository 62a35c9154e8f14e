#include "run/core/check_memory.h"

#include <inttypes.h>

#include "engine/sql/parser.h"
#include "run/core/open_dataset.h"
#include "state/runs/check_passes.h"

struct check_memory {
    workspace *workspace;
    lake *lake;
    cut_pins *cuts;
    const char *dataset_id;
    GHashTable *versions; // Another dataset's definition to describe_version()'s text, or to NULL.
    GHashTable *grounds;  // Check to find_grounds()'s text, or to NULL.
    GPtrArray *passed;
    json *stored; // Check's name to digest. NULL until it is read.
};

check_memory *check_memory_new(workspace *w, lake *l, cut_pins *cuts, const char *dataset_id) {
    check_memory *m = g_new(check_memory, 1);
    *m = (check_memory){.workspace = w,
                        .lake = l,
                        .cuts = cuts,
                        .dataset_id = dataset_id,
                        .versions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        .grounds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        .passed = g_ptr_array_new()};
    return m;
}

void check_memory_free(check_memory *m) {
    if (!m)
        return;
    g_hash_table_unref(m->versions);
    g_hash_table_unref(m->grounds);
    g_ptr_array_unref(m->passed);
    json_free(m->stored);
    g_free(m);
}

// NULL without a version.
static char *describe_version(const table *t) {
    int64_t number = t ? table_version(t)->number : NO_VERSION;
    return number == NO_VERSION ? NULL : g_strdup_printf("%s %" PRId64, table_identity(t), number);
}

static const char *version_of(check_memory *m, const dataset_def *other) {
    if (!g_hash_table_contains(m->versions, other)) {
        g_autoptr(table) t = NULL;
        g_autoptr(tarn_error) fault = dataset_open(m->lake, m->cuts, other, &t);
        g_hash_table_insert(m->versions, (dataset_def *)other, fault ? NULL : describe_version(t));
    }
    return g_hash_table_lookup(m->versions, other);
}

// All that the check's outcome follows from, but its own dataset. NULL if that cannot be said.
static char *find_grounds(check_memory *m, const check_def *check) {
    g_auto(sql_facts) facts = {0};
    g_autoptr(tarn_error) fault =
        check->users_sql ? sql_find_facts(m->lake->engine, check->users_sql, &facts) : NULL;
    if (fault || facts.unstable || check->uses_time || check->reads_undefined)
        return NULL;
    g_autoptr(json) grounds = json_new_array();
    json_push(grounds, json_new_string(TARN_VERSION));
    json_push(grounds, json_new_boolean(
                           project_settings_of(workspace_project(m->workspace))->keeps_sql_types));
    json_push(grounds, json_new_string(check->query));
    json_push(grounds, json_new_string(facts.globals));
    for (guint i = 0; i < check->reads->len; i++) {
        const char *version = version_of(m, check->reads->pdata[i]);
        if (!version)
            return NULL;
        json_push(grounds, json_new_string(version));
    }
    return json_to_text(grounds);
}

void check_memory_begin(check_memory *m, const check_def *check) {
    if (m && !g_hash_table_contains(m->grounds, check))
        g_hash_table_insert(m->grounds, (check_def *)check, find_grounds(m, check));
}

// NULL if no pass of it can be kept.
static char *digest_of(const check_memory *m, const check_def *check, const table *own) {
    const char *grounds = g_hash_table_lookup(m->grounds, check);
    g_autofree char *version = describe_version(own);
    if (!grounds || !version)
        return NULL;
    g_autofree char *text = g_strconcat(grounds, version, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static json *stored_passes(check_memory *m) {
    if (m->stored)
        return m->stored;
    g_autofree char *text = NULL;
    error_free(check_passes_read(workspace_state(m->workspace), m->dataset_id, &text));
    if (text)
        error_free(json_parse(text, strlen(text), &m->stored));
    if (json_kind_of(m->stored) != JSON_OBJECT) {
        json_free(m->stored);
        m->stored = json_new_object();
    }
    return m->stored;
}

bool check_memory_has_pass(check_memory *m, const check_def *check, const table *own) {
    check_memory_begin(m, check);
    g_autofree char *digest = m ? digest_of(m, check, own) : NULL;
    return digest && json_says(stored_passes(m), check->name, digest);
}

void check_memory_note_pass(check_memory *m, const check_def *check) {
    if (m && g_hash_table_lookup(m->grounds, check))
        g_ptr_array_add(m->passed, (check_def *)check);
}

void check_memory_save(check_memory *m, const table *own) {
    if (!m || m->passed->len == 0 || table_version(own)->number == NO_VERSION)
        return;
    for (guint i = 0; i < m->passed->len; i++) {
        const check_def *check = m->passed->pdata[i];
        g_autofree char *digest = digest_of(m, check, own);
        json_set(stored_passes(m), check->name, json_new_string(digest));
    }
    g_autofree char *text = json_to_text(stored_passes(m));
    error_free(check_passes_save(workspace_state(m->workspace), m->dataset_id, text));
}
