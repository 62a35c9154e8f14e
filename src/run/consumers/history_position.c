#include "run/consumers/history_position.h"

#include "project/ingest/history.h"

producer history_writer(const char *history_id) {
    return (producer){.kind = "step", .id = history_id};
}

tarn_error *history_position_read(const table *history, arena *memory, history_position *out) {
    producer writer = history_writer(table_id(history));
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(history, &writer, stored));
    const json *j = stored->value;
    *out = (history_position){.input_identity = arena_strdup(memory, json_text_at(j, "history_of")),
                              .version = json_int(json_get(j, "version"), NO_VERSION),
                              .time_us = json_int(json_get(j, "time_us"), 0),
                              .hidden = {json_to_texts(json_get(j, "hashed"), memory),
                                         json_to_texts(json_get(j, "emptied"), memory)},
                              .ever_hashed = json_to_texts(json_get(j, "ever_hashed"), memory)};
    return NULL;
}

json *history_position_to_json(const history_position *at) {
    json *object = json_new_object();
    json_add(object, "history_of", json_new_string(at->input_identity));
    json_add(object, "version", json_new_int(at->version));
    json_add(object, "time_us", json_new_int(at->time_us));
    json_add(object, "hashed", json_new_texts(at->hidden.hashed));
    json_add(object, "emptied", json_new_texts(at->hidden.emptied));
    json_add(object, "ever_hashed", json_new_texts(at->ever_hashed));
    return object;
}

int64_t history_position_in(const history_position *at, const table *input) {
    return g_strcmp0(at->input_identity, table_identity(input)) == 0 ? at->version : NO_VERSION;
}

tarn_error *history_oldest_needed(const table *input, int64_t *version) {
    g_autofree char *id = g_strconcat(HISTORY_PREFIX, table_id(input), NULL);
    g_autoptr(table) history = NULL;
    TRY_AS(table_open(table_lake(input), id, &history),
           "cannot tell which versions of %s its history needs", table_id(input));
    g_autoptr(arena) memory = arena_new();
    history_position at;
    TRY(history_position_read(history, memory, &at));
    *version = MIN(*version, history_position_in(&at, input));
    return NULL;
}

tarn_error *history_refuse_change(const table *t) {
    if (!g_str_has_prefix(table_id(t), HISTORY_PREFIX))
        return NULL;
    g_autoptr(arena) memory = arena_new();
    history_position at;
    TRY(history_position_read(t, memory, &at));
    if (!at.input_identity)
        return NULL;
    const char *input_id = table_id(t) + strlen(HISTORY_PREFIX);
    tarn_error *e = error_new(TARN_INVALID, "%s is the history of %s, and would lose states",
                              table_id(t), input_id);
    return error_hint(e, "change %s itself; only `tarn drop %s` removes its history", input_id,
                      table_id(t));
}
