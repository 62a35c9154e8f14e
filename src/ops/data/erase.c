#include "ops/data/erase.h"

#include "ops/internal.h"
#include "run/erase/erase.h"

tarn_error *ops_erase(ops_context *ops, const erase_order *order, json **report) {
    const definition *subject = project_get(ops->project, DEFINITION_SUBJECT, order->subject_id);
    if (ops_is_local(ops))
        TRY(project_find(ops->project, DEFINITION_SUBJECT, order->subject_id, &subject));
    if (!subject || !ops_may(ops, GRANT_ERASE_SUBJECT, subject->id))
        return ops_not_found("subject", order->subject_id);
    erase_request request = {(const subject_def *)subject, order->value, order->is_confirmed,
                             order->may_rebuild, ops_is_local(ops) ? NULL : "api"};
    return erase_run(ops->workspace, &request, report);
}
