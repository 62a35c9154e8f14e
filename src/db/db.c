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

tarn_error *db_transact(db *d, db_work work, void *context) {
    TRY(d->ops->begin(d));
    tarn_error *error = work(d, context);
    if (!error)
        error = db_execute(d, DB_SQL("commit"));
    if (error)
        error_free(db_execute(d, DB_SQL("rollback"))); // Some faults have rolled back already.
    return error;
}
