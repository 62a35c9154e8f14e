#include "run/step/survey.h"

#include "project/transform/order.h"
#include "run/core/open_dataset.h"
#include "run/step/binder.h"
#include "run/step/provenance.h"

// What is true of one step by itself.
typedef struct {
    char *why_outdated;
    bool is_known_to_bind;
} finding;

struct survey {
    const project *project;
    lake *lake;
    cut_pins *cuts;
    GHashTable *tables;   // Dataset to table.
    GHashTable *findings; // Step to finding.
    GHashTable *reasons;  // Step to what survey_why_outdated() has given.
    tarn_error *outage;   // Once the lake has not answered, it is not asked again.
};

static void finding_free(void *f) {
    g_free(((finding *)f)->why_outdated);
    g_free(f);
}

survey *survey_new(const project *p, lake *l) {
    survey *s = g_new(survey, 1);
    *s = (survey){.project = p,
                  .lake = l,
                  .cuts = cut_pins_new(),
                  .tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)table_free),
                  .findings = g_hash_table_new_full(NULL, NULL, NULL, finding_free),
                  .reasons = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return s;
}

void survey_free(survey *s) {
    g_hash_table_unref(s->reasons);
    g_hash_table_unref(s->findings);
    g_hash_table_unref(s->tables);
    cut_pins_free(s->cuts);
    error_free(s->outage);
    g_free(s);
}

static tarn_error *open_once(survey *s, const dataset_def *dataset, const table **out) {
    *out = g_hash_table_lookup(s->tables, dataset);
    if (*out)
        return NULL;
    TRY(error_copy(s->outage));
    table *opened = NULL;
    tarn_error *e = dataset_open(s->lake, s->cuts, dataset, &opened);
    if (e && e->kind == TARN_TRANSIENT)
        s->outage = error_copy(e);
    TRY(e);
    g_hash_table_insert(s->tables, (dataset_def *)dataset, opened);
    *out = opened;
    return NULL;
}

// A step that adds to its output does not run again for what others did to that, nor for an
// upgrade.
static bool calls_for_run(const step_def *step, rebuild_reason reason) {
    if (reason == REBUILD_OUTPUT || reason == REBUILD_UNRECORDED || reason == REBUILD_TARN_VERSION)
        return step->policy.mode == MODE_SNAPSHOT;
    return reason != REBUILD_NONE && reason != REBUILD_UNSTABLE;
}

static tarn_error *examine(survey *s, const step_def *step, finding *out) {
    const table *output = NULL;
    TRY(open_once(s, step->output, &output));
    g_autofree query_input *inputs = g_new0(query_input, step->input_count);
    bool reads_changes = false; // Their columns are not in the provenance.
    for (size_t i = 0; i < step->input_count; i++) {
        const dataset_def *dataset = step->inputs[i].dataset;
        TRY(open_once(s, dataset, &inputs[i].table));
        inputs[i].dataset_id = dataset->def.id;
        inputs[i].schema = dataset->schema ?: table_schema(inputs[i].table);
        reads_changes |= step->inputs[i].only_changes;
    }
    g_autoptr(json) now = provenance_describe(s->lake->engine, s->project, step, inputs);
    rebuild_reason reason = provenance_compare(now, step, output);
    bool is_same = reason == REBUILD_NONE || reason == REBUILD_OUTPUT || reason == REBUILD_UNSTABLE;
    out->is_known_to_bind = is_same && !reads_changes && !step->engine;
    const char *moved = provenance_find_moved_input(step, inputs, output);
    if (calls_for_run(step, reason))
        out->why_outdated = g_strdup(rebuild_reason_text(reason));
    else if (moved)
        out->why_outdated = g_strdup_printf("its input %s has changed", moved);
    return NULL;
}

// The definition of a step whose variables are not set here is not known.
static const finding *examine_once(survey *s, const step_def *step) {
    finding *f = g_hash_table_lookup(s->findings, step);
    if (f)
        return f;
    f = g_new0(finding, 1);
    g_hash_table_insert(s->findings, (step_def *)step, f);
    g_autoptr(tarn_error) unusable = definition_check_usable(&step->def);
    g_autoptr(tarn_error) fault = unusable ? NULL : examine(s, step, f);
    if (fault)
        f->why_outdated = g_strdup("its output or an input cannot be read");
    return f;
}

bool survey_is_known_to_bind(survey *s, const step_def *step) {
    return examine_once(s, step)->is_known_to_bind;
}

static char *describe_outdated_input(survey *s, const step_def *step) {
    g_autoptr(GPtrArray) writers = step_input_writers(step);
    for (guint i = 0; i < writers->len; i++) {
        const definition *writer = writers->pdata[i];
        if (writer->kind == DEFINITION_STEP && survey_why_outdated(s, (const step_def *)writer))
            return g_strdup_printf("it depends on %s, which is outdated", writer->id);
    }
    return NULL;
}

const char *survey_why_outdated(survey *s, const step_def *step) {
    void *known = NULL;
    if (g_hash_table_lookup_extended(s->reasons, step, NULL, &known))
        return known;
    g_hash_table_insert(s->reasons, (step_def *)step, NULL); // Ends a cycle.
    char *reason =
        g_strdup(examine_once(s, step)->why_outdated) ?: describe_outdated_input(s, step);
    g_hash_table_insert(s->reasons, (step_def *)step, reason);
    return reason;
}
