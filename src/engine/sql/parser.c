#include "engine/sql/parser.h"

#include "engine/duckdb/call.h"
#include "engine/duckdb/lease.h"
#include "engine/parse/user_sql.h"

static void release(lease *l) {
    lease_end(l, NULL);
    connection_free_owner(l->connection, (GDestroyNotify)connection_close, l->connection);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(lease, release)

tarn_error *sql_find_facts(engine *e, const char *text, sql_facts *out) {
    g_auto(lease) l = {0};
    // The engine has taken over the instance of the project's parser, which would start another.
    if (!globals_have_parsed(e->globals, text) && (!e->globals || engine_has_shared_instance(e)))
        TRY(lease_open(e, LEASE_TEMPORARY, &l));
    g_auto(user_sql) u = {0};
    TRY(user_sql_read(e->globals, l.connection, text, &u));
    *out = (sql_facts){.tables = g_array_ref(u.syntax->tables),
                       .globals = user_sql_describe_globals(&u),
                       .unstable = user_sql_find_unstable(&u)};
    return NULL;
}

tarn_error *sql_find_condition_facts(engine *e, const char *condition, sql_facts *out) {
    g_autofree char *select = g_strdup_printf("SELECT (%s\n)", condition);
    return sql_find_facts(e, select, out);
}

void sql_facts_clear(sql_facts *f) {
    g_clear_pointer(&f->tables, g_array_unref);
    g_clear_pointer(&f->globals, g_free);
    g_clear_pointer(&f->unstable, g_free);
}

static tarn_error *check_macro(engine *e, const sql_macro *m) {
    g_auto(lease) l = {0};
    TRY(lease_open(e, LEASE_TEMPORARY, &l));
    TRY(lease_lock(&l, NULL, false));
    g_auto(user_sql) u = {0};
    TRY(user_sql_read(e->globals, l.connection, m->text, &u));
    // A fault of one that it calls is reported for that one.
    g_autoptr(tarn_error) of_others = user_sql_define_macros(&u, l.connection);
    return of_others ? NULL : user_sql_define_macro(&u, m, l.connection);
}

tarn_error *sql_check_macros(engine *e) {
    const GPtrArray *macros = globals_macros(e->globals);
    tarn_error *faults = NULL;
    for (guint i = 0; i < macros->len; i++)
        error_add(&faults, check_macro(e, macros->pdata[i]));
    return faults;
}

tarn_error *sql_place_faults(tarn_error *faults, const char *file, int first_line,
                             const char *step_id) {
    for (tarn_error *e = faults; e && file; e = e->next) {
        g_autofree char *message = e->message;
        g_autofree char *rest = NULL;
        int line = error_take_line(message, &rest);
        e->message =
            g_strdup_printf("%s:%d: step %s: %s", file, first_line + line - 1, step_id, rest);
    }
    return faults;
}
