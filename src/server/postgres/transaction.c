#include "server/postgres/transaction.h"

#include "base/text.h"
#include "pgwire/error.h"
#include "server/postgres/statement.h"

enum {
    MOST_SAVEPOINTS = 10000,
    LONGEST_NAME = 255,
};

typedef struct {
    char *name; // NULL for the beginning.
    json *settings, *lasting_settings;
} savepoint;

static void savepoint_free(void *self) {
    savepoint *p = self;
    json_free(p->settings);
    json_free(p->lasting_settings);
    g_free(p->name);
    g_free(p);
}

GPtrArray *savepoints_new(void) {
    return g_ptr_array_new_with_free_func(savepoint_free);
}

static void add_savepoint(session *s, const char *name) {
    savepoint *p = g_new(savepoint, 1);
    *p = (savepoint){g_strndup(name, LONGEST_NAME), json_copy(s->settings),
                     json_copy(s->lasting_settings)};
    g_ptr_array_add(s->savepoints, p);
}

void transaction_begin(session *s) {
    add_savepoint(s, NULL);
}

static void replace(json **settings, const json *with) {
    json_free(*settings);
    *settings = json_copy(with);
}

static void restore_settings(session *s, const savepoint *p) {
    replace(&s->settings, p->settings);
    replace(&s->lasting_settings, p->lasting_settings);
}

static gboolean ends_with_transaction(G_GNUC_UNUSED void *name, void *each, void *commits) {
    portal *p = each;
    p->is_committed |= p->is_held && *(bool *)commits;
    p->savepoints = 0;
    return !p->is_committed;
}

void transaction_end(session *s, bool commits) {
    if (!commits && transaction_is_open(s))
        restore_settings(s, s->savepoints->pdata[0]);
    replace(&s->settings, s->lasting_settings);
    g_ptr_array_set_size(s->savepoints, 0);
    s->has_failed = false;
    g_hash_table_foreach_remove(s->portals, ends_with_transaction, &commits);
    query_session_end_transaction(s->queries);
}

static tarn_error *need_transaction(const session *s) {
    if (transaction_is_open(s))
        return NULL;
    return error_hint(pgwire_error("25P01", "savepoints exist only in a transaction"), "BEGIN one");
}

tarn_error *transaction_save(session *s, const char *name) {
    TRY(need_transaction(s));
    if (s->savepoints->len > MOST_SAVEPOINTS)
        return error_hint(
            pgwire_error("54000", "the transaction has its %d savepoints", MOST_SAVEPOINTS),
            "RELEASE some");
    add_savepoint(s, name);
    return NULL;
}

static tarn_error *find_savepoint(const session *s, const char *name, guint *index) {
    TRY(need_transaction(s));
    for (*index = s->savepoints->len - 1; *index > 0; --*index)
        if (strncmp(((savepoint *)s->savepoints->pdata[*index])->name, name, LONGEST_NAME) == 0)
            return NULL;
    g_autofree char *shown = text_excerpt(name, strlen(name));
    return pgwire_error("3B001", "there is no savepoint %s", shown);
}

static void hand_to_outer(G_GNUC_UNUSED void *name, void *each, void *count) {
    portal *p = each;
    p->savepoints = MIN(p->savepoints, *(guint *)count);
}

tarn_error *transaction_release(session *s, const char *name) {
    guint index = 0;
    TRY(find_savepoint(s, name, &index));
    g_ptr_array_set_size(s->savepoints, (int)index);
    g_hash_table_foreach(s->portals, hand_to_outer, &index);
    return NULL;
}

static gboolean is_made_after(G_GNUC_UNUSED void *name, void *each, void *index) {
    return ((portal *)each)->savepoints > *(guint *)index;
}

tarn_error *transaction_return_to(session *s, const char *name) {
    guint index = 0;
    TRY(find_savepoint(s, name, &index));
    restore_settings(s, s->savepoints->pdata[index]);
    g_ptr_array_set_size(s->savepoints, (int)index + 1);
    g_hash_table_foreach_remove(s->portals, is_made_after, &index);
    s->has_failed = false;
    return NULL;
}
