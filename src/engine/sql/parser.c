#include "engine/sql/parser.h"

#include "engine/sql/syntax.h"

struct sql_parser {
    job *job;
    instance *instance;
    connection *connection;
};

sql_parser *sql_parser_new(void) {
    sql_parser *p = g_new0(sql_parser, 1);
    p->job = job_new(&(job_settings){0});
    return p;
}

tarn_error *sql_parser_tables(sql_parser *p, const char *text, GArray **out) {
    if (!p->instance)
        TRY(instance_open(p->job, 1, &p->instance));
    if (!p->connection)
        TRY(connection_open(p->instance, &p->connection));
    return syntax_check(p->connection, text, out, NULL);
}

void sql_parser_free(sql_parser *p) {
    if (!p)
        return;
    connection_close(p->connection);
    instance_close(p->instance);
    job_free(p->job);
    g_free(p);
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
