#include "lake/records/cut_pins.h"

#include "lake/records/cut.h"

struct cut_pins {
    GHashTable *cuts;   // By source.
    GHashTable *pinned; // A set of those cuts.
};

cut_pins *cut_pins_new(void) {
    cut_pins *pins = g_new(cut_pins, 1);
    pins->cuts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)cut_free);
    pins->pinned = g_hash_table_new(NULL, NULL);
    return pins;
}

void cut_pins_free(cut_pins *pins) {
    if (!pins)
        return;
    g_hash_table_unref(pins->pinned);
    g_hash_table_unref(pins->cuts);
    g_free(pins);
}

void cut_pins_release(cut_pins *pins) {
    g_hash_table_remove_all(pins->pinned);
}

static tarn_error *pin(cut_pins *pins, lake *l, const char *source_id, cut **out) {
    *out = g_hash_table_lookup(pins->cuts, source_id);
    if (!*out) {
        TRY(cut_open(l, source_id, out));
        g_hash_table_insert(pins->cuts, g_strdup(source_id), *out);
    } else if (!g_hash_table_contains(pins->pinned, *out)) {
        TRY(cut_refresh(*out));
    }
    g_hash_table_add(pins->pinned, *out);
    return NULL;
}

// Any table of a source pins its cut, since a follower may commit to it and to the next one that
// is opened in between. The cut may then be newer than `head`.
tarn_error *cut_find_version(cut_pins *pins, const table *head, int64_t *out) {
    const version_info *current = table_version(head);
    *out = current->number;
    if (g_strcmp0(current->producer.kind, "source") != 0 || !current->producer.id)
        return NULL;
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(head, &current->producer, stored));
    const json *since = json_get(stored->value, FOLLOWED_SINCE);
    if (!pins && !since)
        return NULL;
    g_autoptr(cut_pins) own = pins ? NULL : cut_pins_new();
    cut *c = NULL;
    TRY(pin(pins ?: own, table_lake(head), current->producer.id, &c));
    // A source that still has a renamed table's old id may have taken it out of the cut.
    if (table_former_ids(head) && cut_version_of(c, head) == NO_VERSION)
        return NULL;
    if (cut_is_stored(c)) // Else the dataset was copied without its source's records.
        *out = MAX(cut_version_of(c, head), json_int(since, current->number));
    return NULL;
}

tarn_error *table_open_at_cut(lake *l, cut_pins *pins, const char *dataset_id, table **out) {
    g_autoptr(table) head = NULL;
    TRY(table_open(l, dataset_id, &head));
    int64_t version = NO_VERSION;
    TRY(cut_find_version(pins, head, &version));
    if (version > table_version(head)->number) {
        g_clear_pointer(&head, table_free);
        TRY(table_open(l, dataset_id, &head));
    }
    if (version == NO_VERSION)
        table_forget_version(head);
    // In a copy of the lake that was made while a follower ran, the cut may stay ahead.
    if (version < table_version(head)->number)
        return table_find_version(head, version, out);
    *out = g_steal_pointer(&head);
    return NULL;
}
