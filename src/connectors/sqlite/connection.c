#include "connectors/sqlite/connection.h"

#include "base/clock.h"
#include "base/file.h"

#define PATH_HINT "the connector's path must name a SQLite file that you may read"
#define BUSY_PAUSE_US (10 * MILLISECOND_US)
enum {
    BUSY_PAUSES = 1000,
    STEPS_BETWEEN_CHECKS = 100000,
};

void sqlite_file_close(void *self) {
    connection *c = self;
    if (!c)
        return;
    sqlite3_close(c->file);
    g_free(c->shown);
    g_free(c);
}

tarn_error *sqlite_file_fault(const connection *c) {
    TRY(job_check(c->job));
    int code = sqlite3_errcode(c->file);
    bool is_busy = code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_PROTOCOL;
    tarn_error *e = error_new(is_busy ? TARN_TRANSIENT : TARN_FAILED, "%s: %s", c->shown,
                              sqlite3_errmsg(c->file));
    if (is_busy)
        return error_hint(e, "with journal_mode WAL, its writers do not keep readers waiting");
    if (code == SQLITE_CANTOPEN || code == SQLITE_NOTADB)
        return error_hint(e, PATH_HINT);
    return e;
}

tarn_error *sqlite_file_prepare(const connection *c, const char *sql, sqlite3_stmt **out) {
    return sqlite3_prepare_v2(c->file, sql, -1, out, NULL) ? sqlite_file_fault(c) : NULL;
}

static int is_stopped(void *self) {
    g_autoptr(tarn_error) stop = job_check(((connection *)self)->job);
    return stop != NULL;
}

static int wait_for_writer(void *self, int pauses) {
    g_autoptr(tarn_error) stop = job_sleep(((connection *)self)->job, BUSY_PAUSE_US);
    return !stop && pauses < BUSY_PAUSES;
}

tarn_error *sqlite_file_open(const connector_context *context, const options *config, file_use use,
                             connection **out) {
    const options *written = options_get(config, "path");
    g_autofree char *path = g_canonicalize_filename(written->text, context->project_folder);
    g_autofree char *shown = options_shown(written), *folder = g_path_get_dirname(path);
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    // SQLite would wait without end to open a named pipe.
    if (exists && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_hint(error_new(TARN_FAILED, "%s is not a regular file", shown), PATH_HINT);
    if (use == FILE_WRITTEN)
        TRY(file_make_folder(folder));
    int mode =
        use == FILE_WRITTEN ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    connection *c = g_new(connection, 1);
    *c = (connection){.job = context->job, .shown = g_steal_pointer(&shown)};
    if (sqlite3_open_v2(use == FILE_REHEARSED && !exists ? ":memory:" : path, &c->file,
                        mode | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_handler(c->file, wait_for_writer, c) ||
        sqlite3_exec(c->file, "SELECT 1 FROM sqlite_schema LIMIT 1", NULL, NULL, NULL)) {
        tarn_error *fault = sqlite_file_fault(c);
        sqlite_file_close(c);
        return fault;
    }
    sqlite3_progress_handler(c->file, STEPS_BETWEEN_CHECKS, is_stopped, c);
    *out = c;
    return NULL;
}
