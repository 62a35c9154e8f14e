#include "run/consumers/step_position.h"

static producer writer_of(const step_def *step) {
    return (producer){.kind = "step", .id = step->def.id};
}

static const json *recorded_positions(const step_def *step, const table *output) {
    producer writer = writer_of(step);
    return json_get(table_writer_provenance(output, &writer), "positions");
}

// The id under which `positions` has this very table, or NULL.
static const char *find_table(const json *positions, const table *input) {
    for (size_t i = 0; input && table_identity(input) && i < json_count(positions); i++)
        if (json_says(json_at(positions, i), "table", table_identity(input)) &&
            table_answers_to(input, json_key_at(positions, i)))
            return json_key_at(positions, i);
    return NULL;
}

step_position step_position_find(const step_def *step, const table *output, const char *input_id,
                                 const table *input) {
    producer writer = writer_of(step);
    const json *inputs = table_writer_inputs(output, &writer);
    const json *positions = recorded_positions(step, output);
    const char *id = find_table(positions, input) ?: table_key_in(input, input_id, inputs);
    int64_t read = json_int(json_get(inputs, id), NO_VERSION);
    const json *recorded = json_get(positions, id);
    int64_t version = recorded ? json_int(json_get(recorded, "version"), NO_VERSION) : read;
    return (step_position){version, json_text_at(recorded, "table"), version != read, id};
}

bool step_position_precedes_reshape(const table *input, step_position since) {
    return input && since.version != NO_VERSION &&
           table_last_reshape(input).version > since.version &&
           (!since.table_id || g_str_equal(since.table_id, table_identity(input)));
}

void step_positions_record(const step_def *step, const query_input *inputs, const json *versions,
                           const table *output, bool rebuilds, json *provenance) {
    const json *earlier = rebuilds ? NULL : recorded_positions(step, output);
    g_autoptr(json) positions = earlier ? json_copy(earlier) : json_new_object();
    for (size_t i = 0; i < step->input_count; i++) {
        if (!step->inputs[i].only_changes)
            continue;
        g_autofree char *id_before = g_strdup(find_table(positions, inputs[i].table));
        if (id_before && !g_str_equal(id_before, inputs[i].dataset_id))
            json_remove(positions, id_before);
        json *position = json_set(positions, inputs[i].dataset_id, json_new_object());
        json_add(position, "version", json_copy(json_get(versions, inputs[i].dataset_id)));
        json_add(position, "table",
                 json_new_string(inputs[i].table ? table_identity(inputs[i].table) : NULL));
    }
    if (json_count(positions))
        json_add(provenance, "positions", g_steal_pointer(&positions));
}
