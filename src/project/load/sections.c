#include "project/load/sections.h"

#include "project/dataset/outline.h"
#include "project/ingest/history.h"
#include "project/ingest/sync.h"
#include "project/quality/check_order.h"
#include "project/schedule/triggers.h"
#include "project/transform/short_step.h"

const section *const sections[DEFINITION_KINDS] = {
    [DEFINITION_CONNECTOR] = &connector_section,
    [DEFINITION_DATASET] = &dataset_section,
    [DEFINITION_SYNC] = &sync_section,
    [DEFINITION_SOURCE] = &source_section,
    [DEFINITION_HISTORY] = &history_section,
    [DEFINITION_ENGINE] = &engine_section,
    [DEFINITION_STEP] = &step_section,
    [DEFINITION_PIPELINE] = &pipeline_section,
    [DEFINITION_SCHEDULE] = &schedule_section,
    [DEFINITION_ALERT] = &alert_section,
    [DEFINITION_WEBHOOK] = &webhook_section,
    [DEFINITION_ROLE] = &role_section,
    [DEFINITION_PROJECTION] = &projection_section,
    [DEFINITION_TEST] = &test_section,
    [DEFINITION_SUBJECT] = &subject_section,
    [DEFINITION_EXPORT] = &export_section,
};

tarn_error *project_finish(project *p) {
    short_steps_declare_outputs(p);
    for (int kind = 0; kind < DEFINITION_KINDS; kind++) {
        for (guint i = 0; i < p->definitions[kind]->len; i++) {
            tarn_error *faults = NULL;
            sections[kind]->build(p, p->definitions[kind]->pdata[i], &faults);
            fault_list_add(p->faults, faults);
        }
        if (kind == DEFINITION_SOURCE)
            histories_declare(p);
        if (kind == DEFINITION_HISTORY)
            syncs_link_parents(p);
        if (kind == DEFINITION_STEP) {
            checks_read(p);
            checks_order_steps(p);
        }
    }
    checks_order_loads(p);
    outlines_check(p);
    triggers_link(p);
    return fault_list_sorted(p->faults);
}
