#include "run/step/delete_warnings.h"

#include "project/ingest/source.h"

// Whether the definition says that rows leave its dataset. Any snapshot's may.
static bool removes_rows(const definition *writer) {
    if (writer->kind == DEFINITION_STEP)
        return ((const step_def *)writer)->policy.mode == MODE_SNAPSHOT ||
               ((const step_def *)writer)->deleted_when;
    const sync_def *sync = writer->kind == DEFINITION_SYNC ? (const sync_def *)writer : NULL;
    return sync && options_get(sync->read, "deleted_when");
}

static const definition *find_remover(const step_def *step, const dataset_def *dataset) {
    for (guint i = 0; i < dataset->writers->len; i++)
        if (dataset->writers->pdata[i] != step && removes_rows(dataset->writers->pdata[i]))
            return dataset->writers->pdata[i];
    return NULL;
}

// A column of the output's key that the input has outside its own, or NULL. One that the input
// lacks may be its key under another name.
static const char *find_other_key(const schema *input, const schema *output) {
    const char *other = NULL;
    size_t shared = 0;
    for (size_t i = 0; i < output->key_count; i++) {
        const char *name = output->columns[output->key[i]].name;
        int at = schema_find(input, name);
        if (at < 0)
            return NULL;
        if (schema_in_key(input, (size_t)at))
            shared++;
        else
            other = name;
    }
    return shared < input->key_count ? other : NULL;
}

void step_warn_of_deletes(job *j, const project *p, const step_def *step, const step_input *input,
                          const schema *input_columns, const schema *output_columns) {
    if (step->policy.mode != MODE_MERGE || !input->only_changes || input->has_old_rows)
        return;
    const char *id = input->dataset->def.id;
    const definition *remover = find_remover(step, input->dataset);
    if (remover)
        job_warn(j,
                 "step %s: rows that %s deletes from %s stay in %s, since `changes: true` shows no "
                 "delete; write `changes: all` with `deleted_when`, or the plain query with "
                 "`incremental: true`",
                 step->def.id, remover->id, id, step->output->def.id);
    if (!project_source_of(p, id) || !input_columns || !output_columns)
        return;
    const char *other = find_other_key(input_columns, output_columns);
    if (step->deleted_when && other)
        job_warn(
            j,
            "step %s: %s is not the key of %s, so a row that is marked as deleted also removes "
            "a live one with the same %s that an earlier run has read; the plain query with "
            "`incremental: true` keeps it",
            step->def.id, other, id, other);
    if (!step->deleted_when && schema_find(output_columns, DELETED_COLUMN) < 0)
        job_warn(j,
                 "step %s: rows that are marked as deleted in %s stay in %s; select " DELETED_COLUMN
                 " and give it `deleted_when`, with `changes: true` or `changes: all`, or write "
                 "the plain query with `incremental: true`",
                 step->def.id, id, step->output->def.id);
}
