#include "run/consumers/step_position.h"

static producer writer_of(const step_def *step) {
    return (producer){.kind = "step", .id = step->def.id};
}

static const json *recorded_positions(const step_def *step, const table *output) {
    producer writer = writer_of(step);
    return json_get(table_writer_provenance(output, &writer), "positions");
}

step_position step_position_find(const step_def *step, const table *output, const char *input_id) {
    producer writer = writer_of(step);
    int64_t read = json_int(json_get(table_writer_inputs(output, &writer), input_id), NO_VERSION);
    const json *recorded = json_get(recorded_positions(step, output), input_id);
    int64_t version = recorded ? json_int(json_get(recorded, "version"), NO_VERSION) : read;
    return (step_position){version, json_text_at(recorded, "table"), version != read};
}

void step_positions_record(const step_def *step, const query_input *inputs, const json *versions,
                           const table *output, bool rebuilds, json *provenance) {
    const json *earlier = rebuilds ? NULL : recorded_positions(step, output);
    g_autoptr(json) positions = earlier ? json_copy(earlier) : json_new_object();
    for (size_t i = 0; i < step->input_count; i++) {
        if (!step->inputs[i].only_changes)
            continue;
        json *position = json_set(positions, inputs[i].dataset_id, json_new_object());
        json_add(position, "version", json_copy(json_get(versions, inputs[i].dataset_id)));
        json_add(position, "table",
                 json_new_string(inputs[i].table ? table_identity(inputs[i].table) : NULL));
    }
    if (json_count(positions))
        json_add(provenance, "positions", g_steal_pointer(&positions));
}
