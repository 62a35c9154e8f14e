#include "support/collector.h"

#include <inttypes.h>

#include "support/intake.h"

typedef struct {
    batch_lane lane;
    GPtrArray *batches;
    bool closed;
} kept_lane;

static void free_batch(void *b) {
    batch_free(b);
}

static void free_lane(void *lane) {
    g_ptr_array_unref(((kept_lane *)lane)->batches);
    g_free(lane);
}

static tarn_error *keep_batch(batch_lane *self, batch *b) {
    g_ptr_array_add(((kept_lane *)self)->batches, b);
    return NULL;
}

static tarn_error *close_lane(batch_lane *self) {
    ((kept_lane *)self)->closed = true;
    return NULL;
}

static batch_lane *open_lane(batch_sink *self) {
    kept_lane *lane = g_new0(kept_lane, 1);
    lane->lane = (batch_lane){.put = keep_batch, .close = close_lane};
    lane->batches = g_ptr_array_new_with_free_func(free_batch);
    g_ptr_array_add(((collector *)self)->lanes, lane);
    return &lane->lane;
}

collector *collector_new(const char *columns, write_mode mode) {
    collector *c = g_new0(collector, 1);
    c->sink = (batch_sink){.schema = schema_of(columns), .mode = mode, .open_lane = open_lane};
    c->lanes = g_ptr_array_new_with_free_func(free_lane);
    return c;
}

void collector_free(collector *c) {
    g_ptr_array_unref(c->lanes);
    schema_unref((schema *)c->sink.schema);
    g_free(c);
}

// Describes the refusals from `*next` on that lie at or before `place`.
static void describe_refusals(GString *out, const batch *b, int64_t place, guint *next) {
    for (; b->refusals && *next < b->refusals->len; ++*next) {
        const refusal *r = &g_array_index(b->refusals, refusal, *next);
        if (r->place > place)
            return;
        g_string_append_printf(out, "%" PRId64 " refused%s: %s\n", b->origin->base + r->place,
                               r->has_key ? " with key" : "", r->cause);
    }
}

static void describe_batch(GString *out, const batch *b) {
    guint next_refusal = 0;
    for (size_t row = 0; row < b->count; row++) {
        describe_refusals(out, b, b->places[row], &next_refusal);
        if (b->changes[row] == CHANGE_SEEN)
            continue;
        g_string_append_printf(out, "%" PRId64 " %s", b->origin->base + b->places[row],
                               b->changes[row] == CHANGE_DELETE ? "delete " : "");
        batch_write_json(out, b, row);
        g_string_append_c(out, '\n');
    }
    describe_refusals(out, b, INT64_MAX, &next_refusal);
}

char *collector_describe(const collector *c) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < c->lanes->len; i++) {
        const kept_lane *lane = c->lanes->pdata[i];
        assert_true(lane->closed);
        for (guint k = 0; k < lane->batches->len; k++)
            describe_batch(out, lane->batches->pdata[k]);
    }
    return g_string_free(out, FALSE);
}
