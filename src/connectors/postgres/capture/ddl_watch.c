#include "connectors/postgres/capture/ddl_watch.h"

#include "connectors/postgres/read/catalog_stamp.h"

enum {
    PAUSE_PER_LOOK = 50 // Times as long as the look took.
};

tarn_error *ddl_watch_start(ddl_watch *w, const pg_publication *p) {
    ddl_watch_clear(w);
    *w = (ddl_watch){.publication = p};
    return pg_publication_stamp(p, &w->publication_stamp);
}

void ddl_watch_clear(ddl_watch *w) {
    g_clear_pointer(&w->publication_stamp, g_free);
}

// Takes `now`, and tells whether it differs.
static bool replace_stamp(char **stamp, char *now) {
    g_autofree char *before = *stamp;
    *stamp = now;
    return g_strcmp0(before, now) != 0;
}

tarn_error *ddl_watch_look(ddl_watch *w, bool is_quiet, bool is_urgent, bool *has_changed) {
    int64_t began_us = g_get_monotonic_time();
    w->is_owed |= !is_quiet;
    *has_changed = false;
    if (!w->is_owed || (began_us < w->due_us && !is_urgent))
        return NULL;
    pg_server *s = w->publication->server;
    char *stamp = NULL;
    TRY(pg_catalog_stamp(s, &stamp));
    *has_changed = replace_stamp(&s->catalog_stamp, stamp);
    TRY(pg_publication_stamp(w->publication, &stamp));
    *has_changed |= replace_stamp(&w->publication_stamp, stamp);
    w->is_owed = false;
    w->due_us = began_us + PAUSE_PER_LOOK * (g_get_monotonic_time() - began_us);
    return NULL;
}
