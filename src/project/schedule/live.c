#include "project/schedule/live.h"

#include "project/ingest/source.h"
#include "project/schedule/schedule.h"
#include "project/transform/order.h"

static bool has_followed_source(const GPtrArray *definitions) {
    for (guint i = 0; i < definitions->len; i++) {
        const definition *d = definitions->pdata[i];
        if (d->kind == DEFINITION_SOURCE && ((const source_def *)d)->follows)
            return true;
    }
    return false;
}

static bool reads_followed_source(const project *p, const definition *d) {
    if (!has_followed_source(project_definitions(p, DEFINITION_SOURCE)))
        return false;
    g_autoptr(GPtrArray) needed = project_needed(d);
    return has_followed_source(needed);
}

static bool awaits_rows(const definition *d) {
    for (guint i = 0; d->triggers && i < d->triggers->schedules->len; i++) {
        schedule_type type = ((const schedule_def *)d->triggers->schedules->pdata[i])->type;
        if (type == SCHEDULE_DATASET_UPDATED || type == SCHEDULE_PIPELINE_SUCCEEDED ||
            type == SCHEDULE_SYNC_SUCCEEDED)
            return true;
    }
    return false;
}

bool definition_is_live(const project *p, const definition *d) {
    return (d->kind == DEFINITION_PIPELINE || d->kind == DEFINITION_PROJECTION ||
            d->kind == DEFINITION_EXPORT) &&
           awaits_rows(d) && reads_followed_source(p, d);
}

static bool step_is_live(const project *p, const step_def *step) {
    for (guint i = 0; i < step->pipelines->len; i++)
        if (awaits_rows(step->pipelines->pdata[i]))
            return reads_followed_source(p, &step->def);
    return false;
}

bool dataset_is_live(const project *p, const char *dataset_id) {
    const dataset_def *dataset =
        (const dataset_def *)project_get(p, DEFINITION_DATASET, dataset_id);
    for (guint i = 0; dataset && i < dataset->writers->len; i++) {
        const definition *writer = dataset->writers->pdata[i];
        if (writer->kind == DEFINITION_STEP && step_is_live(p, (const step_def *)writer))
            return true;
    }
    return false;
}
