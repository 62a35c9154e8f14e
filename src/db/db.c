#include "db/db.h"

void db_close(db *d) {
    if (d)
        d->ops->close(d);
}

tarn_error *db_query(db *d, const db_statement *statement, db_row_handler handler, void *context) {
    return d->ops->query(d, statement, handler, context);
}

tarn_error *db_execute(db *d, const db_statement *statement) {
    return db_query(d, statement, NULL, NULL);
}

tarn_error *db_keep_number(void *out, const db_value *cells) {
    *(int64_t *)out = cells[0].number;
    return NULL;
}

tarn_error *db_query_number(db *d, const db_statement *statement, int64_t *out) {
    return db_query(d, statement, db_keep_number, out);
}

tarn_error *db_has_table(db *d, const char *name, bool *out) {
    int64_t count = 0;
    TRY(db_query_number(d, DB_SQL_WITH(d->ops->count_tables_named, DB_TEXT(name)), &count));
    *out = count > 0;
    return NULL;
}

tarn_error *db_transact(db *d, db_work work, void *context) {
    TRY(d->ops->begin(d));
    tarn_error *error = work(d, context);
    if (!error)
        error = d->ops->end(d, true);
    if (error)
        error_free(d->ops->end(d, false)); // Some faults have rolled back already.
    return error;
}
