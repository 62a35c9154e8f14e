#include "lake/table/table.h"

#include <inttypes.h>

#include "base/text.h"
#include "lake/table/foreign.h"
#include "lake/table/head.h"

tarn_error *table_open_own(lake *l, const char *dataset_id, table **out) {
    g_autoptr(table) t = NULL;
    TRY(table_open_head(l, dataset_id, &t));
    TRY(foreign_choose_files(t));
    *out = g_steal_pointer(&t);
    return NULL;
}

static tarn_error *open_under(const lake *branch, const char *dataset_id, table **out) {
    g_autoptr(table) head = NULL;
    TRY(table_open_own(branch->under, dataset_id, &head));
    const json *pin = json_get(branch->pins, dataset_id);
    int64_t version = pin ? json_int(pin, NO_VERSION) : head->version.number;
    if (pin && version == NO_VERSION)
        table_forget_version(head);
    if (version != head->version.number)
        return table_find_version(head, version, out);
    *out = g_steal_pointer(&head);
    return NULL;
}

tarn_error *table_open(lake *l, const char *dataset_id, table **out) {
    g_autoptr(table) own = NULL;
    TRY(table_open_own(l, dataset_id, &own));
    if (l->under && !own->state)
        return open_under(l, dataset_id, out);
    *out = g_steal_pointer(&own);
    return NULL;
}

tarn_error *table_open_earlier(const table *later, int64_t state_id, table **out) {
    TRY(table_open_state(later->lake, later->id, state_id, out));
    (*out)->horizon = later->horizon;
    if (table_former_ids(later)) // Records of any age may name it by those.
        json_set((*out)->state, "former_ids", json_copy(table_former_ids(later)));
    json_free((*out)->kept);
    (*out)->kept = json_copy(later->kept);
    return NULL;
}

// `link` has a `state` and its `entry`, or is NULL.
static tarn_error *follow_link(const table *t, const json *link, table **out) {
    *out = NULL;
    if (json_int(json_get(link, "entry"), -1) < t->horizon)
        return NULL;
    return table_open_earlier(t, json_int(json_get(link, "state"), -1), out);
}

tarn_error *table_open_previous(const table *t, table **out) {
    return follow_link(t, json_get(t->state, "previous"), out);
}

tarn_error *table_open_flushed(const table *t, table **out) {
    // Where another engine has cleaned the log, upkeep keeps only the last state of each version.
    g_autoptr(tarn_error) e = follow_link(t, json_get(t->state, "flushed"), out);
    return error_is(e, CAUSE_DAMAGE) ? NULL : g_steal_pointer(&e);
}

// The record of the newest version up to `number` that is kept beyond the horizon, or NULL.
static const json *find_kept(const table *t, int64_t number) {
    for (size_t i = json_count(t->kept); i-- > 0;)
        if (json_int(json_get(json_at(t->kept, i), "version"), INT64_MAX) <= number)
            return json_at(t->kept, i);
    return NULL;
}

tarn_error *table_open_older(const table *t, table **out) {
    TRY(table_open_previous(t, out));
    const json *kept = *out ? NULL : find_kept(t, t->version.number - 1);
    return kept ? table_open_earlier(t, json_int(json_get(kept, "state"), -1), out) : NULL;
}

// Replaces `*t` by the version before it, or by NULL.
static tarn_error *step_back(table **t) {
    g_autoptr(table) later = g_steal_pointer(t);
    return table_open_previous(later, t);
}

// Each version's number is that of its entry, so the log is a shortcut to the version after
// `number`. `*out` stays NULL if that is not found among the next few entries.
static tarn_error *find_successor(const table *head, int64_t number, table **out) {
    enum {
        ENTRIES_TRIED = 8
    };
    delta_log log = table_log(head->lake, head->id);
    bool is_far = number >= 0 && number + ENTRIES_TRIED < head->version.number;
    for (int64_t at = MAX(number + 1, head->horizon), end = at + ENTRIES_TRIED; is_far && at < end;
         at++) {
        g_autoptr(json) entry = NULL;
        g_autoptr(table) t = NULL;
        TRY(delta_read_entry(&log, at, &entry));
        if (entry_state_id(entry) >= 0)
            TRY(table_open_earlier(head, entry_state_id(entry), &t));
        if (t && t->version.number > number) {
            *out = g_steal_pointer(&t);
            break;
        }
    }
    return NULL;
}

// Gives version `number`, or else the newest before it, or NULL.
static tarn_error *walk_back_to(const table *head, int64_t number, table **t) {
    const json *kept = find_kept(head, number);
    if (kept && json_int(json_get(kept, "version"), NO_VERSION) == number)
        return table_open_earlier(head, json_int(json_get(kept, "state"), -1), t);
    g_autoptr(table) successor = NULL;
    g_autoptr(tarn_error) missed = find_successor(head, number, &successor);
    if (missed && !error_is(missed, CAUSE_DAMAGE))
        return g_steal_pointer(&missed);
    g_autoptr(tarn_error) broken = table_open_previous(successor ? successor : head, t);
    while (!broken && *t && (*t)->version.number > number)
        broken = step_back(t);
    if (!error_is(broken, CAUSE_DAMAGE) || number < head->horizon)
        return g_steal_pointer(&broken);
    // A damaged state breaks the chain of versions, but each version's own entry names it too.
    delta_log log = table_log(head->lake, head->id);
    g_autoptr(json) entry = NULL;
    TRY(delta_read_entry(&log, number, &entry));
    if (entry_state_id(entry) < 0)
        return g_steal_pointer(&broken);
    return table_open_earlier(head, entry_state_id(entry), t);
}

static GPtrArray *list_row_files(const table *t) {
    GPtrArray *files = data_files_new();
    if (t) {
        data_files_extend(files, t->content.files);
        data_files_extend(files, t->content.tail.files);
    }
    return files;
}

tarn_error *table_check_files(const table *t, const table *whole) {
    g_autoptr(GPtrArray) own = list_row_files(t), known = list_row_files(whole);
    g_autoptr(GPtrArray) files = data_files_without(own, known);
    file_layout layout = table_layout(t);
    const char *missing = NULL;
    TRY(data_files_find_missing(&layout, files, &missing));
    if (!missing)
        return NULL;
    tarn_error *e = error_new(
        TARN_INVALID,
        "version %" PRId64 " of %s can no longer be read: something other than Tarn has removed %s",
        t->version.number, t->id, missing);
    return error_hint(e, "bring the file back from a backup; have other engines' vacuum keep files "
                         "as long as retention.versions");
}

tarn_error *table_find_version(const table *head, int64_t number, table **out) {
    g_autoptr(table) t = NULL;
    if (head->version.number == number && number != NO_VERSION)
        TRY(table_open_earlier(head, head->state_id, &t));
    else if (head->version.number > number)
        TRY(walk_back_to(head, number, &t));
    if (t && t->version.number == number) {
        // Another engine's vacuum may have removed files that only old versions have.
        TRY(table_check_files(t, head));
        *out = g_steal_pointer(&t);
        return NULL;
    }
    tarn_error *e = error_new(
        TARN_INVALID, "%s has no version %" PRId64 "%s", head->id, number,
        number >= 0 && number < head->horizon ? ": retention has removed all that is so old" : "");
    return error_hint(e, "tarn versions %s lists those that it has", head->id);
}

tarn_error *table_open_version(lake *l, const char *dataset_id, int64_t number, table **out) {
    g_autoptr(table) head = NULL;
    TRY(table_open(l, dataset_id, &head));
    if (number == NO_VERSION || head->version.number != number)
        return table_find_version(head, number, out);
    *out = g_steal_pointer(&head);
    return NULL;
}

int64_t table_row_order_id(const table *t) {
    return t->has_foreign_files ? -t->entry : t->state_id;
}

tarn_error *table_open_in_order(lake *l, const char *dataset_id, int64_t number,
                                int64_t row_order_id, table **out) {
    g_autoptr(table) t = NULL;
    TRY(table_open_version(l, dataset_id, number, &t));
    if (table_row_order_id(t) != row_order_id) {
        l = t->lake; // It may be the one under a branch.
        g_clear_pointer(&t, table_free);
        g_autofree char *name = state_file_name(row_order_id);
        g_autofree char *key = g_strconcat(dataset_id, "/", name, NULL);
        g_autoptr(store_object) state = NULL;
        TRY(l->store->ops->stat(l->store, key, &state));
        if (state)
            TRY(table_open_state(l, dataset_id, row_order_id, &t));
    }
    if (!t || t->version.number != number)
        return error_new(TARN_INVALID, "the rows of %s are no longer kept in that order",
                         dataset_id);
    *out = g_steal_pointer(&t);
    return NULL;
}

void table_forget_version(table *t) {
    content_clear(&t->content);
    t->content = content_empty();
    t->has_foreign_files = false;
    t->version = (version_info){.number = NO_VERSION};
}

tarn_error *table_open_at(lake *l, const char *dataset_id, int64_t instant_us, table **out) {
    g_autoptr(table) t = NULL;
    TRY(table_open(l, dataset_id, &t));
    while (t && t->version.created_us > instant_us && t->version.number != NO_VERSION) {
        if (json_kind_of(json_get(t->state, "previous")) == JSON_OBJECT) {
            TRY(step_back(&t));
        } else { // That was before its first version.
            table_forget_version(t);
        }
    }
    if (!t) {
        g_autofree char *instant = timestamp_to_text(instant_us);
        tarn_error *e =
            error_new(TARN_INVALID, "retention has removed the version that %s had at %s",
                      dataset_id, instant);
        return error_hint(e, "tarn versions %s lists those that it has", dataset_id);
    }
    *out = g_steal_pointer(&t);
    return NULL;
}

lake *table_lake(const table *t) {
    return t->lake;
}

const char *table_id(const table *t) {
    return t->id;
}

const char *table_identity(const table *t) {
    return json_text_at(t->state, "table_id");
}

const json *table_former_ids(const table *t) {
    return json_get(t->state, "former_ids");
}

bool table_answers_to(const table *t, const char *dataset_id) {
    return text_same_name(t->id, dataset_id) || json_lists(table_former_ids(t), dataset_id);
}

const char *table_key_in(const table *t, const char *dataset_id, const json *by_id) {
    const json *former = t && !json_get(by_id, dataset_id) ? table_former_ids(t) : NULL;
    for (size_t i = 0; i < json_count(former); i++) {
        const char *id = json_text(json_at(former, i));
        if (id && json_get(by_id, id))
            return id;
    }
    return dataset_id;
}

reshape_info table_last_reshape(const table *t) {
    const json *record = json_get(t->state, "reshaped");
    return (reshape_info){json_int(json_get(record, "version"), NO_VERSION),
                          json_int(json_get(record, "rows_of"), NO_VERSION),
                          json_text_at(record, "recipe")};
}

const json *table_erased(const table *t) {
    return json_get(t->state, "erased");
}

GPtrArray *table_input_ids(const table *t) {
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    const json *writers = json_get(t->state, "writers");
    for (size_t i = 0; i < json_count(writers); i++) {
        const json *inputs = json_get(json_at(writers, i), "inputs");
        for (size_t k = 0; json_kind_of(inputs) == JSON_OBJECT && k < json_count(inputs); k++)
            g_ptr_array_add(ids, g_strdup(json_key_at(inputs, k)));
    }
    return ids;
}

const schema *table_schema(const table *t) {
    return t->schema;
}

const schema *table_columns(const table *t, const schema *declared) {
    return t && (t->version.number != NO_VERSION || !declared) ? t->schema : declared;
}

const version_info *table_version(const table *t) {
    return &t->version;
}

static int64_t sum_sizes(const GPtrArray *files) {
    int64_t size = 0;
    for (guint i = 0; i < files->len; i++)
        size += data_files_at(files, i)->size;
    return size;
}

int64_t table_size_bytes(const table *t) {
    return sum_sizes(t->content.files);
}

tail_info table_tail(const table *t) {
    const stored_tail *own = &t->content.tail;
    return (tail_info){.base_version = tail_is_empty(own) ? t->version.number : own->base_version,
                       .changes = own->totals.changes,
                       .files = own->files->len,
                       .size_bytes = sum_sizes(own->files),
                       .since_us = own->since_us};
}

size_t table_file_count(const table *t) {
    return t->content.files->len;
}

tarn_error *table_files(const table *t, version_files **out) {
    TRY(foreign_check_reading(t));
    file_layout layout = table_layout(t);
    return content_fetch(&t->content, &layout, out);
}
