#include "run/test/row_sink.h"

struct row_sink {
    batch_lane lane; // First, so that a pointer to it is one to the whole. All readers share it.
    batch_sink input;
    GMutex lock;
    batch_handler handle;
    void *context;
};

static tarn_error *put(batch_lane *lane, batch *taken) {
    row_sink *sink = (row_sink *)lane;
    g_autoptr(batch) b = taken;
    if (b->refusals && b->refusals->len > 0) {
        const refusal *first = &g_array_index(b->refusals, refusal, 0);
        g_autofree char *place = origin_describe(b->origin, first->place);
        return error_wrap(refusal_to_error(first), "%s", place);
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sink->lock);
    return sink->handle(sink->context, g_steal_pointer(&b));
}

static tarn_error *close_lane(G_GNUC_UNUSED batch_lane *lane) {
    return NULL;
}

static batch_lane *open_lane(batch_sink *input) {
    return (batch_lane *)((char *)input - offsetof(row_sink, input));
}

row_sink *row_sink_new(const schema *s, batch_handler handle, void *context) {
    row_sink *sink = g_new(row_sink, 1);
    *sink = (row_sink){.lane = {put, close_lane},
                       .input = {.schema = s, .mode = MODE_SNAPSHOT, .open_lane = open_lane},
                       .handle = handle,
                       .context = context};
    g_mutex_init(&sink->lock);
    return sink;
}

batch_sink *row_sink_input(row_sink *sink) {
    return &sink->input;
}

void row_sink_free(row_sink *sink) {
    g_mutex_clear(&sink->lock);
    g_free(sink);
}
