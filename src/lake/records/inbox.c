#include "lake/records/inbox.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"

#define OBJECT_SUFFIX ".jsonl"
// The least time between two puts. Each object must later be read and removed, so even on a fast
// disk it pays to group deliveries.
#define LEAST_GAP_US (3 * MILLISECOND_US)
#define FULL_GROUP_BYTES (8 * MIB)
enum {
    RANDOM_BYTES = 8
};

// The deliveries of one object. Counted by reference: each of their threads has one.
typedef struct {
    GString *lines;
    bool is_settled;
    tarn_error *error;
    GCond settled;
} group;

struct inbox_writer {
    store *store;
    char *folder;
    GMutex lock; // Guards all below, and the groups.
    GCond turn_over;
    group *open; // The group that new deliveries join. May be NULL.
    uint64_t groups_begun, groups_settled;
    // Only the thread whose turn it is uses these.
    int64_t named_us, began_put_us;
};

static char *folder_of(const char *webhook_id) {
    return g_strconcat(".tarn/inbox/", webhook_id, NULL);
}

inbox_writer *inbox_writer_new(store *s, const char *webhook_id) {
    inbox_writer *w = g_new0(inbox_writer, 1);
    w->store = s;
    w->folder = folder_of(webhook_id);
    g_mutex_init(&w->lock);
    g_cond_init(&w->turn_over);
    return w;
}

void inbox_writer_free(inbox_writer *w) {
    if (!w)
        return;
    g_mutex_clear(&w->lock);
    g_cond_clear(&w->turn_over);
    g_free(w->folder);
    g_free(w);
}

static void group_clear(void *self) {
    group *g = self;
    g_string_free(g->lines, TRUE);
    error_free(g->error);
    g_cond_clear(&g->settled);
}

// A failed put is not repeated: it may have landed, and been committed and removed since.
static tarn_error *put_object(inbox_writer *w, const GString *lines) {
    w->named_us = MAX(clock_now_us(), w->named_us + 1);
    g_autofree char *random = text_random_hex(RANDOM_BYTES);
    g_autofree char *key =
        g_strdup_printf("%s/%018" PRId64 "-%s" OBJECT_SUFFIX, w->folder, w->named_us, random);
    g_autoptr(GBytes) bytes = g_bytes_new_static(lines->str, lines->len);
    bool created = false;
    w->began_put_us = g_get_monotonic_time();
    return w->store->ops->put_if_absent(w->store, key, bytes, &created);
}

// The first to join a group puts it, after all earlier groups. Called with the lock held.
static void put_group(inbox_writer *w, group *g) {
    uint64_t turn = w->groups_begun++;
    while (w->groups_settled != turn)
        g_cond_wait(&w->turn_over, &w->lock);
    while (g_cond_wait_until(&w->turn_over, &w->lock, w->began_put_us + LEAST_GAP_US))
        continue;
    if (w->open == g)
        w->open = NULL;
    g_mutex_unlock(&w->lock);
    tarn_error *error = put_object(w, g->lines);
    g_mutex_lock(&w->lock);
    g->error = error;
    g->is_settled = true;
    w->groups_settled++;
    g_cond_broadcast(&g->settled);
    g_cond_broadcast(&w->turn_over);
}

static GString *line_of(const char *id, const char *body, size_t size) {
    GString *line = g_string_new("{");
    if (id) {
        g_string_append(line, "\"id\":");
        json_write_string(line, id, strlen(id));
        g_string_append_c(line, ',');
    }
    g_string_append(line, "\"body\":");
    json_write_string(line, body, size);
    return g_string_append(line, "}\n");
}

tarn_error *inbox_writer_put(inbox_writer *w, const char *id, const char *body, size_t size) {
    g_autoptr(GString) line = line_of(id, body, size);
    g_mutex_lock(&w->lock);
    bool leads = !w->open || w->open->lines->len >= FULL_GROUP_BYTES;
    group *g = leads ? g_rc_box_new0(group) : g_rc_box_acquire(w->open);
    if (leads) {
        g->lines = g_steal_pointer(&line);
        g_cond_init(&g->settled);
        w->open = g;
        put_group(w, g);
    } else {
        g_string_append_len(g->lines, line->str, (gssize)line->len);
    }
    while (!g->is_settled)
        g_cond_wait(&g->settled, &w->lock);
    tarn_error *error = g->error ? error_copy(g->error) : NULL;
    g_rc_box_release_full(g, group_clear);
    g_mutex_unlock(&w->lock);
    return error;
}

tarn_error *inbox_list(store *s, const char *webhook_id, GPtrArray **out) {
    g_autofree char *folder = folder_of(webhook_id);
    g_autoptr(GPtrArray) all = NULL;
    TRY(s->ops->list(s, folder, false, &all));
    *out = g_ptr_array_new_with_free_func((GDestroyNotify)store_object_free);
    for (guint i = 0; i < all->len; i++) {
        const store_object *found = all->pdata[i];
        if (g_str_has_suffix(found->key, OBJECT_SUFFIX)) {
            store_object *object = g_memdup2(found, sizeof *found);
            object->key = g_path_get_basename(found->key);
            object->tag = g_strdup(found->tag);
            g_ptr_array_add(*out, object);
        } else if (g_str_has_suffix(found->key, ".tmp") &&
                   found->modified_us < clock_now_us() - DAY_US) {
            error_free(s->ops->remove(s, found->key)); // Of a put that a crash cut short.
        }
    }
    return NULL;
}

static const char *last_name(const GPtrArray *objects) {
    return objects->len ? ((const store_object *)objects->pdata[objects->len - 1])->key : "";
}

// Whatever came before the first listing's last object was there before the second began.
tarn_error *inbox_list_without_gaps(store *s, const char *webhook_id, GPtrArray **out) {
    g_autoptr(GPtrArray) first = NULL;
    TRY(inbox_list(s, webhook_id, &first));
    TRY(inbox_list(s, webhook_id, out));
    while (strcmp(last_name(*out), last_name(first)) > 0)
        g_ptr_array_remove_index(*out, (*out)->len - 1);
    return NULL;
}

static char *key_of(const char *webhook_id, const char *name) {
    g_autofree char *folder = folder_of(webhook_id);
    return g_strconcat(folder, "/", name, NULL);
}

static tarn_error *parse_lines(const char *at, size_t size, json *deliveries) {
    for (const char *end = at + size; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        if (!line_end)
            return error_new(TARN_REFUSED, "its last line is cut off");
        json *line = NULL;
        TRY(json_parse(at, (size_t)(line_end - at), &line));
        if (json_kind_of(json_get(json_push(deliveries, line), "body")) != JSON_STRING)
            return error_new(TARN_REFUSED, "a line has no body");
        at = line_end + 1;
    }
    return NULL;
}

tarn_error *inbox_read(store *s, const char *webhook_id, const char *name, json *deliveries) {
    g_autofree char *key = key_of(webhook_id, name);
    g_autoptr(GBytes) bytes = NULL;
    TRY(s->ops->get(s, key, &bytes));
    if (!bytes)
        return error_new(TARN_TRANSIENT, "another run has taken %s", key);
    g_autoptr(tarn_error) fault =
        parse_lines(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), deliveries);
    if (!fault)
        return NULL;
    return error_hint(
        error_new(TARN_FAILED, "%s/%s is damaged: %s", s->location, key, fault->message),
        "mend the file or move it away; later deliveries wait behind it");
}

tarn_error *inbox_remove(store *s, const char *webhook_id, const json *names) {
    for (size_t i = 0; i < json_count(names); i++) {
        g_autofree char *key = key_of(webhook_id, json_text(json_at(names, i)));
        if (!g_str_has_suffix(key, OBJECT_SUFFIX))
            continue;
        // A removal makes those before it in the folder durable too, so the last is never skipped.
        g_autoptr(store_object) found = NULL;
        TRY(s->ops->stat(s, key, &found));
        if (found || i + 1 == json_count(names))
            TRY(s->ops->remove(s, key));
    }
    return NULL;
}
