#include "project/load/settings.h"

#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "db/postgres.h"
#include "store/s3/variables.h"

#define OWN_FOLDER ".tarn"

enum {
    MOST_THREADS = 1024
};

const char *const project_setting_keys[] = {
    "project", "lake", "state", "limits", "retention", "secret_key", "sql_types", "folders", NULL};

static const char *read_id(project *p, const options *source, tarn_error **faults) {
    const char *id = options_text(source, "project", NULL, faults);
    if (id) {
        error_add(faults, options_place(options_get(source, "project"), id_check(id)));
        return id;
    }
    g_autofree char *name = g_path_get_basename(p->settings.folder);
    return arena_strdup(p->memory,
                        g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-", '_'));
}

static const char *absolute_path(project *p, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, p->settings.folder);
    return arena_strdup(p->memory, absolute);
}

static const char *read_state(project *p, const options *source, tarn_error **faults) {
    const char *text = options_text(source, "state", OWN_FOLDER "/state.db", faults);
    if (pg_is_url(text)) {
        error_add(faults, options_place(options_get(source, "state"), pg_check_address(text)));
        return arena_strdup(p->memory, text);
    }
    if (!*text || strstr(text, "://")) {
        tarn_error *fault = options_fault(options_get(source, "state"),
                                          "state must be a local path or a postgresql:// URL");
        error_add(faults, error_hint(fault, "leave it out to use " OWN_FOLDER "/state.db"));
    }
    return absolute_path(p, text);
}

static const char *read_lake(project *p, const options *source, tarn_error **faults) {
    const char *text = options_text(source, "lake", OWN_FOLDER "/lake", faults);
    if (g_str_has_prefix(text, "s3://"))
        return text;
    if (!*text || strstr(text, "://")) {
        tarn_error *fault = options_fault(options_get(source, "lake"),
                                          "lake must be a local path or s3://bucket/prefix");
        error_add(faults, error_hint(fault, "leave it out to use " OWN_FOLDER "/lake"));
    }
    return absolute_path(p, text);
}

void project_set_aws_variables(project *p, const char *const *saved) {
    size_t count = g_strv_length((char **)saved);
    const char **list = arena_alloc(p->memory, (count + 2) * sizeof *list);
    list[0] = arena_printf(p->memory, S3_FOLDER_VARIABLE "=%s", p->settings.folder);
    memcpy(list + 1, saved, (count + 1) * sizeof *list);
    p->settings.aws_variables = list;
}

static void read_limits(project_settings *s, const options *limits, tarn_error **faults) {
    options_allow(limits, NAMES("memory", "threads"), faults);
    s->threads = (int)options_int(limits, "threads", 0, 1, MOST_THREADS, faults);
    s->memory_bytes = (size_t)options_bytes(limits, "memory", DEFAULT_MEMORY_BYTES, faults);
    if (s->memory_bytes >= LIMIT_LEAST_MEMORY_BYTES)
        return;
    size_t least = LIMIT_LEAST_MEMORY_BYTES / MIB;
    tarn_error *fault = options_fault(options_get(limits, "memory"),
                                      "limits.memory must be at least %zu MiB", least);
    error_add(faults, error_hint(fault, "write %zuMiB or more", least));
}

static void read_retention(project_settings *s, const options *retention, tarn_error **faults) {
    options_allow(retention, NAMES("versions", "runs", "grace"), faults);
    s->retention.versions_us = options_duration_us(retention, "versions", 7 * DAY_US, faults);
    s->retention.runs_us = options_duration_us(retention, "runs", 90 * DAY_US, faults);
    s->retention.grace_us = options_duration_us(retention, "grace", DAY_US, faults);
    s->tail_retention.versions_us =
        options_get(retention, "versions") ? s->retention.versions_us : HOUR_US;
    s->tail_retention.grace_us = options_get(retention, "grace") ? s->retention.grace_us : HOUR_US;
}

static const char *const *read_folders(project *p, const options *source, tarn_error **faults) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++)
        if (p->sections[kind]->folder_is_optional)
            g_ptr_array_add(known, (char *)p->sections[kind]->heading);
    g_ptr_array_add(known, NULL);
    g_autoptr(GPtrArray) nodes = options_text_nodes(source, "folders", faults);
    const char **names = arena_alloc(p->memory, (nodes->len + 1) * sizeof *names);
    for (guint i = 0; i < nodes->len; i++) {
        names[i] = ((const options *)nodes->pdata[i])->text;
        if (!g_strv_contains((const char *const *)known->pdata, names[i]))
            error_add(faults, options_unknown(nodes->pdata[i], "optional folder",
                                              (const char *const *)known->pdata));
    }
    return names;
}

void project_configure(project *p, const options *source, tarn_error **faults) {
    project_settings *s = &p->settings;
    s->id = read_id(p, source, faults);
    s->lake_location = read_lake(p, source, faults);
    s->state_location = read_state(p, source, faults);
    s->scratch_root = absolute_path(p, OWN_FOLDER "/tmp");
    s->secret_key_path = absolute_path(p, OWN_FOLDER "/secret_key");
    if (options_expect(options_get(source, "secret_key"), OPTIONS_TEXT, faults))
        s->secret_key = options_get(source, "secret_key");
    s->keeps_sql_types =
        options_choice(source, "sql_types", NAMES("keep", "stored"), 1, faults) == 0;
    s->folders = read_folders(p, source, faults);
    read_limits(s, options_get(source, "limits"), faults);
    read_retention(s, options_get(source, "retention"), faults);
}
