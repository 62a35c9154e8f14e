// DuckDB's instances, connections and errors, for engine/ alone.
#pragma once

#include "base/job/job.h"
#include "engine/library/library.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_result, duckdb()->destroy_result)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_prepared_statement, duckdb()->destroy_prepare)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_logical_type, duckdb()->destroy_logical_type)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_data_chunk, duckdb()->destroy_data_chunk)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_value, duckdb()->destroy_value)

// An instance in memory, in UTC, that loads no extension and spills nowhere. Whatever runs in it is
// interrupted once the job is cancelled. Thread-safe, and counted by reference.
typedef struct instance instance;

// With one thread, each statement runs wholly on its caller's.
MUST_USE tarn_error *instance_open(job *j, int threads, instance **out);
// Its connections keep it alive until they are closed too. Accepts NULL.
void instance_close(instance *i);

// From here on nothing interrupts it, and its job may be freed.
void instance_forget_job(instance *i);
// Hands one that has no connection and is not locked to another job, and gives it that job's
// threads.
MUST_USE tarn_error *instance_adopt(instance *i, job *j);

typedef struct call_thread call_thread;

// Runs one statement at a time.
typedef struct {
    instance *instance;
    job *job;
    duckdb_connection handle;
    duckdb_prepared_statement parsing; // For syntax_parse(), once it has been called.
    bool may_abandon;                  // Set by its owner: see call.h.
    call_thread *caller;               // Makes its calls then. NULL before the first.
    bool abandoned;                    // That is still at a call which nobody waits for.
    bool has_failed;                   // DuckDB has reported an error on it.
    bool has_small_buffer;
} connection;

MUST_USE tarn_error *connection_open(instance *i, connection **out);
void connection_close(connection *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(connection, connection_close)
// Call it before a result is streamed.
MUST_USE tarn_error *connection_ready_for_streams(connection *c);
MUST_USE tarn_error *connection_set_time_zone(connection *c, const char *name);

// Failures of these two are TARN_FAILED.
MUST_USE tarn_error *connection_run(connection *c, const char *statements);
// For a statement that gives one BIGINT.
MUST_USE tarn_error *connection_count(connection *c, const char *statement, int64_t *out);
// For one that gives a BIGINT in each row, and no null. Appends them.
MUST_USE tarn_error *connection_list(connection *c, const char *statement, GArray *numbers);
// For a statement that a user wrote. A failure is TARN_INVALID and names its line.
MUST_USE tarn_error *connection_run_users(connection *c, const char *statement);
// If `is_users`, a failure is TARN_INVALID and names its line. The caller always destroys `*out`.
MUST_USE tarn_error *connection_prepare(connection *c, const char *statement, bool is_users,
                                        duckdb_prepared_statement *out);
// Appends to `out` the one text that `statement` gives for `argument`, its $1. It is prepared on
// first use, as `*prepared`, which the caller destroys.
MUST_USE tarn_error *connection_apply(connection *c, const char *statement,
                                      duckdb_prepared_statement *prepared, const char *argument,
                                      GString *out);
// A failure as DuckDB reported it, or the job's cancellation if that caused it.
MUST_USE tarn_error *connection_error(connection *c, const char *report);

// These two hold for the whole instance.
// Gives it half of the job's memory, and if `may_spill` a scratch folder for the rest.
MUST_USE tarn_error *connection_limit_memory(connection *c, bool may_spill);
// From here on no setting changes, and no file opens but `paths` and those below `folders`. Either
// may be NULL. If it `leaves_time_zone`, each connection may still set its own.
MUST_USE tarn_error *connection_lock(connection *c, const GPtrArray *paths,
                                     const GPtrArray *folders, bool leaves_time_zone);

void quote_text(GString *sql, const char *text);
void quote_name(GString *sql, const char *name);

int line_at_offset(const char *text, size_t offset_bytes);
// Puts "line N of the SQL: " before the message.
MUST_USE tarn_error *error_at_line(tarn_error *error, int line);
// The reverse: the line, or 1 if the message names none, and the message without it.
int error_take_line(const char *message, char **rest);
