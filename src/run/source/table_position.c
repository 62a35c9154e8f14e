// Where a mirrored table stands: its checkpoint, and the position from which it goes on.
#include "base/clock.h"
#include "run/source/survey.h"
#include "state/runs/sweeps.h"

enum {
    KEY_MARK_DIGITS = 8
};

char *mirroring_key_mark(const survey *s, const mirrored_table *t) {
    if (!*t->hashed || !s->secret_key)
        return NULL;
    char *mark = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)s->secret_key,
                                           strlen(s->secret_key), "key_mark", -1);
    mark[KEY_MARK_DIGITS] = '\0';
    return mark;
}

// Rows that the source has deleted are never read again, so only a rebuild hides their values.
static bool hides_other_columns(const mirrored_table *t) {
    return !g_strv_equal(t->hashed, t->checkpoint.hashed) ||
           (*t->emptied && !g_strv_equal(t->emptied, t->checkpoint.emptied));
}

bool mirroring_checkpoint_holds(const survey *s, const mirrored_table *t) {
    return !(s->runner->options.full && t->plan.is_due) && !t->needs_rebuild &&
           g_strcmp0(t->checkpoint.shape, t->shape) == 0;
}

tarn_error *mirroring_find_next_sweep(const survey *s, const mirrored_table *t, int64_t *out) {
    bool has_own = t->override && t->override->sweep_us != NOT_SET;
    int64_t sweep_us = has_own ? t->override->sweep_us : s->source->sweep_us, last_us = 0;
    *out = INT64_MAX;
    if (sweep_us == SWEEP_NEVER)
        return NULL;
    TRY(sweeps_last(workspace_state(s->runner->workspace), t->dataset_id, &last_us));
    *out = last_us > clock_now_us() ? clock_now_us() : last_us + MIN(sweep_us, INT64_MAX - last_us);
    return NULL;
}

json *position_moved(const json *position, const json *pass_position) {
    json *moved = json_copy(position);
    for (size_t i = 0; moved && i < json_count(pass_position); i++) {
        const json *member = json_at(pass_position, i);
        if (json_kind_of(member) == JSON_NULL)
            json_remove(moved, json_key_at(pass_position, i));
        else
            json_set(moved, json_key_at(pass_position, i), json_copy(member));
    }
    return moved;
}

void mirroring_set_position(mirrored_table *t, const json *position) {
    g_autoptr(json) replaced = t->position;
    t->plan.position = t->position = json_copy(position);
}

void mirroring_find_position(const survey *s, mirrored_table *t) {
    const json *in_cut = s->cut ? cut_position_of(s->cut, t->stored, t->stored_checkpoint) : NULL;
    g_autoptr(json) position = position_moved(t->checkpoint.position, in_cut);
    mirroring_set_position(t, position);
}

void mirroring_take_checkpoint(mirrored_table *t, json *stored) {
    json_free(t->stored_checkpoint);
    arena_free(t->checkpoint_memory);
    t->stored_checkpoint = stored;
    t->checkpoint_memory = arena_new();
    t->checkpoint = mirror_checkpoint_parse(stored, t->checkpoint_memory);
}

bool mirroring_knows_checkpoint(const mirrored_table *t, const json *stored) {
    return stored && t->stored_checkpoint ? json_equal(stored, t->stored_checkpoint)
                                          : !stored && !t->stored_checkpoint;
}

static tarn_error *read_checkpoint(const survey *s, const table *from, json **out) {
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(from, &(producer){.kind = "source", .id = s->source->def.id}, stored));
    *out = g_steal_pointer(&stored->value);
    return NULL;
}

tarn_error *mirroring_prepare(const survey *s, mirrored_table *t) {
    json *stored = NULL;
    TRY(read_checkpoint(s, t->stored, &stored));
    mirroring_take_checkpoint(t, stored);
    t->version = table_version(t->stored)->number;
    if (t->stored_checkpoint && t->version != NO_VERSION)
        t->needs_rebuild |= hides_other_columns(t);
    t->plan.method = READ_COMPLETE;
    mirroring_set_position(t, NULL);
    if (!mirroring_checkpoint_holds(s, t))
        return NULL;
    mirroring_find_position(s, t);
    if (!t->plan.position || t->checkpoint.is_unfinished)
        return NULL;
    int64_t sweep_us = 0;
    TRY(mirroring_find_next_sweep(s, t, &sweep_us));
    t->plan.method = clock_now_us() >= sweep_us ? READ_COMPLETE : t->plan.follows;
    return NULL;
}

tarn_error *mirroring_reload(const survey *s, mirrored_table *t) {
    table *stored = NULL;
    TRY(table_open(s->runner->lake, t->dataset_id, &stored));
    table_free(t->stored);
    t->stored = stored;
    t->needs_rebuild = layout_needs_rebuild(t);
    return mirroring_prepare(s, t);
}

tarn_error *mirroring_is_overtaken(const survey *s, const mirrored_table *t, bool *out) {
    g_autoptr(table) now = NULL;
    TRY(table_open(s->runner->lake, t->dataset_id, &now));
    g_autoptr(json) stored = NULL;
    TRY(read_checkpoint(s, now, &stored));
    *out = table_version(now)->number != t->version || !mirroring_knows_checkpoint(t, stored) ||
           g_strcmp0(table_identity(now), table_identity(t->stored)) != 0;
    return NULL;
}

mirrored_table mirrored_table_without_stored(const mirrored_table *t) {
    mirrored_table copy = *t;
    copy.stored = NULL;
    copy.plan.position = copy.position = copy.stored_checkpoint = NULL;
    copy.checkpoint_memory = NULL;
    copy.checkpoint = (mirror_checkpoint){0};
    return copy;
}

void mirrored_table_forget_stored(mirrored_table *t) {
    table_free(t->stored);
    json_free(t->position);
    json_free(t->stored_checkpoint);
    arena_free(t->checkpoint_memory);
    *t = mirrored_table_without_stored(t);
}
