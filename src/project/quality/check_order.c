#include "project/quality/check_order.h"

#include "project/transform/order.h"

static void follow(definition *writer, const GPtrArray *earlier) {
    for (guint i = 0; i < earlier->len; i++) {
        const definition *other = earlier->pdata[i];
        g_autofree char *cycle = order_describe_cycle(writer, other);
        if (!cycle && other != writer)
            g_ptr_array_add(writer->after, (definition *)other);
    }
}

static void order_writers(const dataset_def *dataset, bool of_steps) {
    for (guint i = 0; dataset->compared && i < dataset->compared->len; i++) {
        const dataset_def *other = dataset->compared->pdata[i];
        g_autoptr(GPtrArray) earlier =
            of_steps ? g_ptr_array_ref(other->writers) : order_runs_that_write(other);
        for (guint k = 0; k < dataset->writers->len; k++) {
            definition *writer = dataset->writers->pdata[k];
            if ((writer->kind == DEFINITION_STEP) == of_steps)
                follow(writer, earlier);
        }
    }
}

// Whether the step reads the dataset, at whatever remove. A source's other tables do not count.
static bool is_fed_by(const step_def *step, const dataset_def *dataset) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_add(waiting, (step_def *)step);
    while (waiting->len > 0) {
        const step_def *next = g_ptr_array_steal_index(waiting, waiting->len - 1);
        bool has_inputs = next->def.kind == DEFINITION_STEP || next->def.kind == DEFINITION_HISTORY;
        if (!has_inputs || !g_hash_table_add(seen, (step_def *)next))
            continue;
        for (size_t i = 0; i < next->input_count; i++) {
            const dataset_def *input = next->inputs[i].dataset;
            if (input == dataset)
                return true;
            if (input)
                g_ptr_array_extend(waiting, input->writers, NULL, NULL);
        }
    }
    return false;
}

// Of two models whose checks read each other, one has to come later too.
static bool comes_later(const definition *step, const dataset_def *dataset) {
    for (guint i = 0; i < dataset->writers->len; i++) {
        const definition *writer = dataset->writers->pdata[i];
        if (writer->kind == DEFINITION_STEP && !g_ptr_array_find(writer->after, step, NULL))
            return true;
    }
    return is_fed_by((const step_def *)step, dataset);
}

static void find_later_steps(check_def *check) {
    g_autoptr(GPtrArray) later = g_ptr_array_new();
    for (guint i = 0; i < check->reads->len; i++) {
        const dataset_def *other = check->reads->pdata[i];
        for (guint k = 0; k < other->writers->len; k++) {
            definition *writer = other->writers->pdata[k];
            if (writer->kind == DEFINITION_STEP && !g_ptr_array_find(later, writer, NULL) &&
                comes_later(writer, check->dataset))
                g_ptr_array_add(later, writer);
        }
    }
    if (later->len == 0)
        return;
    g_ptr_array_extend_and_steal(check->later_steps, order_steps(later));
    // The last stays the last in every order that Tarn chooses.
    follow(check->later_steps->pdata[check->later_steps->len - 1], check->later_steps);
}

void checks_order_steps(project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++)
        order_writers(datasets->pdata[i], true);
    for (guint i = 0; i < datasets->len; i++) {
        const GPtrArray *checks = ((dataset_def *)datasets->pdata[i])->checks;
        for (guint k = 0; checks && k < checks->len; k++)
            find_later_steps(checks->pdata[k]);
    }
}

void checks_order_loads(project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++)
        order_writers(datasets->pdata[i], false);
}

static const step_def *last_later_step(const check_def *check) {
    const GPtrArray *later = check->later_steps;
    return later->len ? later->pdata[later->len - 1] : NULL;
}

// The place of the last of the pipeline's steps that writes what the check reads, counted from 1.
// 0 if none does, or without a pipeline.
static size_t find_last_read(const check_def *check, const pipeline_def *pipeline) {
    size_t place = pipeline && check->reads->len ? pipeline->step_count : 0;
    while (place > 0 && (pipeline->steps[place - 1]->def.kind != DEFINITION_STEP ||
                         !g_ptr_array_find(check->reads, pipeline->steps[place - 1]->output, NULL)))
        place--;
    return place;
}

const step_def *check_awaited_step(const check_def *check, check_place at) {
    size_t last = find_last_read(check, at.pipeline);
    for (size_t i = 0; i + 1 < last && !last_later_step(check); i++)
        if (at.pipeline->steps[i] == at.step)
            return at.pipeline->steps[last - 1];
    return last_later_step(check);
}

bool check_follows_step(const check_def *check, check_place at) {
    const step_def *late = last_later_step(check);
    if (late && !(at.pipeline && g_ptr_array_find(late->pipelines, at.pipeline, NULL)))
        return at.step == late;
    size_t last = find_last_read(check, at.pipeline);
    if (last == 0 || at.pipeline->steps[last - 1] != at.step)
        return false;
    for (size_t i = 0; i + 1 < last; i++)
        if (at.pipeline->steps[i]->output == check->dataset)
            return true;
    return late != NULL;
}
