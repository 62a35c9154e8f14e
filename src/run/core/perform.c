#include "run/core/perform.h"

#include "base/job/turn.h"
#include "state/database/commit_lock.h"

tarn_error *run_perform(workspace *w, const run_plan *plan, const run_options *asked,
                        run_record **out) {
    g_autoptr(job) j = workspace_new_job(w);
    job_excuse_turn_waits(j);
    g_autoptr(lake) l = NULL;
    TRY(workspace_open_lake(w, j, &l));
    lake_share_engine(l, true);
    g_autoptr(commit_lock) lock = state_commit_lock_new(workspace_state(w), j);
    g_autoptr(cut_pins) cuts = cut_pins_new();
    runner r = {
        .workspace = w,
        .lake = l,
        .lock = lock,
        .options = asked ? *asked : (run_options){0},
        .host = load_host(w, l),
        .cuts = cuts,
    };

    const char *trigger = r.options.trigger ? r.options.trigger : "manual";
    g_autoptr(run_record) record = run_record_new(r.options.claim ? r.options.claim->run_id : NULL,
                                                  plan->kind, plan->id, trigger);
    run_record_set_dataset(record, plan->dataset_id);
    record->dry_run = r.options.dry_run;
    journal *log = NULL;
    TRY(journal_open(w, j, r.options.claim, record, &log));
    journal_close(log, plan->body(&r, log, plan->subject, record));
    *out = g_steal_pointer(&record);
    return NULL;
}
