// Tarn as a library: typed, versioned datasets, kept fresh by your own code.
//
// Errors. What can fail returns `tarn_error *`: NULL, or an error that the caller frees or passes
// on. The library never prints or exits, and installs no signal handler.
//
// Ownership. Tarn copies what it is given, before the call returns. Only `client` and `context`
// pointers are borrowed: they must last until the project is closed and its host has stopped. What
// Tarn hands out through an `out` argument is the caller's, and is NULL after an error. What a
// function returns as `const` is borrowed from its first argument. Whatever frees accepts NULL.
// Text is UTF-8.
//
// Threads. A project, a host and a cancellation may be used by any number of threads at once. Rows
// and a read belong to one thread at a time. A handler runs on the thread that asked for the run,
// or on one of the host's. Two runs of one definition wait for each other, but those of different
// definitions may share a client at the same time. Do not use a project across fork().
//
// Growth. Structs that you fill end in `reserved`, where later releases put new fields. Use an
// initialiser, so that what you leave out is zero, which always means the default. Structs that
// Tarn fills only grow at their end. tarn_column, tarn_input, tarn_check_def and tarn_value never
// change.
#ifndef TARN_H
#define TARN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <initializer_list>
extern "C" {
#endif

#define TARN_API __attribute__((visibility("default")))
#define TARN_CHECKED TARN_API __attribute__((warn_unused_result))

TARN_API const char *tarn_version(void); // Such as "0.1.0".
TARN_API void tarn_free(char *text);     // For text that came through an `out` argument.

// Errors

typedef enum {
    TARN_TRANSIENT, // Worth a retry. The rest are permanent.
    TARN_REFUSED,   // Bad data.
    TARN_INVALID,   // Bad usage or definitions.
    TARN_CURSOR_GAP,
    TARN_CANCELLED,
    TARN_FAILED,
} tarn_error_kind;

typedef struct tarn_error tarn_error;

TARN_CHECKED tarn_error *tarn_error_new(tarn_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
TARN_API tarn_error_kind tarn_error_kind_of(const tarn_error *error);
TARN_API const char *tarn_error_message(const tarn_error *error);
TARN_API const char *tarn_error_hint(const tarn_error *error); // The way out, or NULL.
// Faults that are found together form a chain. NULL after the last.
TARN_API const tarn_error *tarn_error_next(const tarn_error *error);
TARN_API void tarn_error_free(tarn_error *error); // The whole chain.

#define TARN_TRY(call)                                                                             \
    do {                                                                                           \
        tarn_error *tarn_error_ = (call);                                                          \
        if (tarn_error_)                                                                           \
            return tarn_error_;                                                                    \
    } while (0)

// Projects

typedef struct tarn_project tarn_project;

// Each takes the place of the same setting in tarn.yaml.
typedef struct {
    const char *project, *lake, *state;
    void *reserved[8];
} tarn_open_options;

// Opens the project in `folder`, which must exist. If it holds a tarn.yaml, the definitions of its
// files are part of the project. Here and below, `options` may be NULL.
TARN_CHECKED tarn_error *tarn_open(const char *folder, const tarn_open_options *options,
                                   tarn_project **out);
// No other call on it may be under way. Its rows and its host stay usable.
TARN_API void tarn_close(tarn_project *project);

// Definitions
//
// They may come in any order, and name those of the YAML files or be named by them. They are
// checked together when the project is next used. Fields are named after the keys of the YAML, and
// `${VARIABLES}` work in them as they do there.

typedef struct {
    const char *name;
    const char *type; // Such as "int64" or "decimal(12,2)?".
} tarn_column;

typedef struct {
    const char *name, *dataset;
} tarn_input;

typedef struct {
    const char *name, *condition;
} tarn_check_def;

// A list ends with an entry whose first field is NULL. These macros add it.
#ifdef __cplusplus
// In C++ their entries must be constants.
#define TARN_LIST(type, ...)                                                                       \
    ([] {                                                                                          \
        static type const list[] = {__VA_ARGS__, {}};                                              \
        return list;                                                                               \
    }())
#define TARN_NAMES(...) TARN_LIST(const char *, __VA_ARGS__)
#else
#define TARN_LIST(type, ...) ((const type[]){__VA_ARGS__, {0}})
#define TARN_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#endif
#define TARN_COLUMNS(...) TARN_LIST(tarn_column, __VA_ARGS__)
#define TARN_INPUTS(...) TARN_LIST(tarn_input, __VA_ARGS__)
#define TARN_CHECKS(...) TARN_LIST(tarn_check_def, __VA_ARGS__)

typedef enum {
    TARN_SNAPSHOT,
    TARN_APPEND,
    TARN_MERGE,
} tarn_mode;

// One attempt to produce the rows of a sync, a step or a write. It ends when its handler returns.
typedef struct tarn_read tarn_read;
// Returning NULL commits the rows and the checkpoint together. Tarn takes the error; after one
// that is TARN_TRANSIENT it may call the handler again, from the stored checkpoint.
typedef tarn_error *(*tarn_handler)(void *client, tarn_read *read);

// In each definition `more` may hold any of its other keys, as a mapping in YAML or JSON.

typedef struct {
    void *client;     // For the read handlers of its syncs.
    const char *type; // NULL if only handlers read from it. Else such as "postgres".
    const char *more;
    void *reserved[8];
} tarn_connector_def;

typedef struct {
    const char *description;
    const tarn_column *columns;
    const char *const *primary_key;
    const char *sequence_by;
    const char *const *partition_by;
    const tarn_check_def *checks;
    const char *more;
    void *reserved[8];
} tarn_dataset_def;

typedef struct {
    const char *cron, *timezone, *every;
    const char *const *dataset_updated;
    const char *more;
    void *reserved[8];
} tarn_schedule_def;

typedef struct {
    tarn_mode mode;
    const char *const *when;
    const tarn_column *checkpoint; // For any JSON value, put `checkpoint: true` in `more`.
    const char *from;
    tarn_handler read; // NULL to have the connector read, by the `read` options in `more`.
    const char *into;
    const char *on_bad_row, *timeout;
    const char *more;
    void *reserved[8];
} tarn_sync_def;

typedef struct {
    tarn_mode mode;
    const tarn_input *inputs;
    const char *output;
    const char *sql;
    tarn_handler run; // In place of SQL.
    void *client;     // For `run`.
    const char *on_bad_row, *timeout;
    const char *more;
    void *reserved[8];
} tarn_step_def;

typedef struct {
    const char *const *when;
    const char *const *steps;
    const char *more;
    void *reserved[8];
} tarn_pipeline_def;

TARN_CHECKED tarn_error *tarn_define_connector(tarn_project *project, const char *id,
                                               const tarn_connector_def *def);
TARN_CHECKED tarn_error *tarn_define_dataset(tarn_project *project, const char *id,
                                             const tarn_dataset_def *def);
TARN_CHECKED tarn_error *tarn_define_schedule(tarn_project *project, const char *id,
                                              const tarn_schedule_def *def);
TARN_CHECKED tarn_error *tarn_define_sync(tarn_project *project, const char *id,
                                          const tarn_sync_def *def);
TARN_CHECKED tarn_error *tarn_define_step(tarn_project *project, const char *id,
                                          const tarn_step_def *def);
TARN_CHECKED tarn_error *tarn_define_pipeline(tarn_project *project, const char *id,
                                              const tarn_pipeline_def *def);
// Definitions of any kind, and settings, written as in tarn.yaml or as JSON.
TARN_CHECKED tarn_error *tarn_define(tarn_project *project, const char *text);
// Finds now all that is wrong with the definitions, as `tarn check` does.
TARN_CHECKED tarn_error *tarn_check(tarn_project *project);

// Values

typedef enum {
    TARN_TYPE_NULL,
    TARN_TYPE_STRING,    // In `text`.
    TARN_TYPE_BOOLEAN,   // In `integer`.
    TARN_TYPE_INT64,     // In `integer`.
    TARN_TYPE_FLOAT64,   // In `real`.
    TARN_TYPE_DECIMAL,   // Its digits, in `text`.
    TARN_TYPE_DATE,      // Days since 1970, in `integer`.
    TARN_TYPE_TIMESTAMP, // Microseconds since 1970, in `integer`.
    TARN_TYPE_JSON,      // In `text`.
    TARN_TYPE_BINARY,    // `size` bytes at `text`.
    TARN_TYPE_FILE_REF,  // As JSON, in `text`.
} tarn_type;

// Going in, a value is converted to its column's type where that loses nothing. A NULL `text` is a
// null, and except in binary a `size` of 0 stands for strlen(). Coming out, a NUL follows `text`.
typedef struct {
    const char *column;
    tarn_type type;
    int64_t integer;
    double real;
    const char *text;
    size_t size;
} tarn_value;

// clang-format off
#define TARN_STRING(column, text) {column, TARN_TYPE_STRING, 0, 0, text, 0}
#define TARN_BOOLEAN(column, truth) {column, TARN_TYPE_BOOLEAN, truth, 0, NULL, 0}
#define TARN_INT64(column, number) {column, TARN_TYPE_INT64, number, 0, NULL, 0}
#define TARN_FLOAT64(column, number) {column, TARN_TYPE_FLOAT64, 0, number, NULL, 0}
#define TARN_DECIMAL(column, digits) {column, TARN_TYPE_DECIMAL, 0, 0, digits, 0}
#define TARN_DATE(column, days) {column, TARN_TYPE_DATE, days, 0, NULL, 0}
#define TARN_TIMESTAMP(column, us) {column, TARN_TYPE_TIMESTAMP, us, 0, NULL, 0}
#define TARN_JSON(column, text) {column, TARN_TYPE_JSON, 0, 0, text, 0}
#define TARN_BINARY(column, bytes, size) {column, TARN_TYPE_BINARY, 0, 0, bytes, size}
#define TARN_FILE_REF(column, text) {column, TARN_TYPE_FILE_REF, 0, 0, text, 0}
// clang-format on
#ifdef __cplusplus
// In C++ it lasts until the end of the statement.
#define TARN_VALUES(...) (std::initializer_list<tarn_value>{__VA_ARGS__, {}}.begin())
#else
#define TARN_VALUES(...) TARN_LIST(tarn_value, __VA_ARGS__)
#endif

// Of the Arrow C stream interface. Take its definition from the Arrow library that you use. A
// function that reads a stream releases it, also when it fails.
struct ArrowArrayStream;

// Running

typedef struct tarn_cancellation tarn_cancellation;

TARN_API tarn_cancellation *tarn_cancellation_new(void);
// Stops all work that was given it, now and later. Safe in a signal handler.
TARN_API void tarn_cancel(tarn_cancellation *cancellation);
// Only once the work that was given it has ended.
TARN_API void tarn_cancellation_free(tarn_cancellation *cancellation);

typedef enum {
    TARN_LOG_INFO,
    TARN_LOG_WARNING,
    TARN_LOG_ERROR,
} tarn_log_level;
// Called for one line at a time, from any thread.
typedef void (*tarn_log_handler)(void *context, tarn_log_level level, const char *line);

typedef struct {
    const char *run_id, *id;
    const char *status; // "succeeded", "failed" or "cancelled".
    int64_t rows_read, inserted, updated, deleted, rejected;
    int64_t version; // The dataset's current one, or -1.
    bool new_version;
    const char *json; // All of it, with warnings and steps, as `tarn run --json` prints it.
    bool up_to_date;  // A step that was not run, since nothing had changed.
} tarn_result;

TARN_API void tarn_result_free(tarn_result *result);

typedef struct {
    bool full, allow_shrink, dry_run;
    const int64_t *expect_version; // -1 expects none.
    const char *table;             // The only one that a source is to read.
    const tarn_cancellation *cancellation;
    tarn_log_handler on_log;
    void *context;         // For `on_log`.
    tarn_result **result;  // Receives that of a run that failed too. NULL if it did not start.
    bool force;            // Runs also the models that are up to date.
    const char *from, *to; // Make a sync's run a backfill of this range. Either may be NULL.
    void *reserved[5];
} tarn_run_options;

// Runs a sync, a source, a pipeline, a step or a projection, and returns why it failed.
TARN_CHECKED tarn_error *tarn_run(tarn_project *project, const char *id,
                                  const tarn_run_options *options);

// These write to a declared dataset, in one commit, and are never retried.
TARN_CHECKED tarn_error *tarn_write(tarn_project *project, const char *dataset, tarn_mode mode,
                                    tarn_handler handler, void *client,
                                    const tarn_run_options *options);
// JSON Lines, as `tarn write` takes them.
TARN_CHECKED tarn_error *tarn_write_json(tarn_project *project, const char *dataset, tarn_mode mode,
                                         const char *lines, const tarn_run_options *options);
TARN_CHECKED tarn_error *tarn_write_arrow(tarn_project *project, const char *dataset,
                                          tarn_mode mode, struct ArrowArrayStream *stream,
                                          const tarn_run_options *options);

// Reading

typedef struct tarn_rows tarn_rows;

typedef struct {
    const char *at; // A time, at which each dataset is read.
    const tarn_cancellation *cancellation;
    void *reserved[8];
} tarn_query_options;

typedef struct {
    const int64_t *version; // NULL for the current one.
    const char *const *columns;
    int64_t offset;
    int64_t limit; // 0 for none.
    void *reserved[8];
} tarn_rows_options;

// Rows are streamed, from versions that later commits do not change.
TARN_CHECKED tarn_error *tarn_query(tarn_project *project, const char *sql,
                                    const tarn_query_options *options, tarn_rows **out);
TARN_CHECKED tarn_error *tarn_dataset_rows(tarn_project *project, const char *dataset,
                                           const tarn_rows_options *options, tarn_rows **out);
TARN_API const tarn_column *tarn_rows_columns(const tarn_rows *rows);
// The next row, or NULL at the end. It is borrowed until the next call. A list of values has one
// for each column, in order.
TARN_CHECKED tarn_error *tarn_rows_next(tarn_rows *rows, const tarn_value **values);
TARN_CHECKED tarn_error *tarn_rows_next_json(tarn_rows *rows, const char **object);
// Fills `stream` with the rows that are left. Takes `rows`, also when it fails.
TARN_CHECKED tarn_error *tarn_rows_to_arrow(tarn_rows *rows, struct ArrowArrayStream *stream);
TARN_API void tarn_rows_free(tarn_rows *rows);

// Inside a handler
//
// A wrong row is no error of the call that gives it: it fails the run, or is quarantined. Once a
// call that gives rows or a checkpoint has failed, the run fails whatever the handler returns.

typedef struct {
    const char *id, *slot, *account_id;
    const char *account_name; // May be NULL.
} tarn_connection;

typedef struct {
    tarn_project *project;
    const char *project_id;
    const char *id; // Of the sync or the step; for a write, of the dataset.
    const char *run_id;
    const char *pipeline_id; // May be NULL.
    const char *read;        // A sync's `read` options, as JSON. May be NULL.
    bool full;
    // The account to read, if the connector uses OAuth. The handler is called once for each.
    const tarn_connection *connection;
    // As JSON, and as a program is given them. Each may be NULL.
    const char *config;    // The `config` of a sync's connector.
    const char *inputs;    // Of a step: for each name its `dataset`, `version` and `location`.
    const char *from, *to; // The range that a backfill asks for. Each may be NULL.
} tarn_context;

TARN_API const tarn_context *tarn_context_of(const tarn_read *read);
// A current token of the connection. `rejected` is one that the server has refused, or NULL.
TARN_CHECKED tarn_error *tarn_access_token(tarn_read *read, const char *rejected, char **out);
// An error once the run is cancelled or past its time limit. Call it while you wait.
TARN_CHECKED tarn_error *tarn_check_cancelled(const tarn_read *read);
TARN_API void tarn_log(tarn_read *read, tarn_log_level level, const char *line);

// An upsert is a whole row; outside merge mode it is simply a row. A delete has the key's columns,
// and the `sequence_by` column if there is one. In JSON a decimal is a string.
TARN_CHECKED tarn_error *tarn_upsert(tarn_read *read, const tarn_value *values);
TARN_CHECKED tarn_error *tarn_delete(tarn_read *read, const tarn_value *values);
TARN_CHECKED tarn_error *tarn_upsert_json(tarn_read *read, const char *object);
TARN_CHECKED tarn_error *tarn_delete_json(tarn_read *read, const char *object);
TARN_CHECKED tarn_error *tarn_upsert_arrow(tarn_read *read, struct ArrowArrayStream *stream);
// Vouches that the read was of everything, as a sync must when it is `full`.
TARN_API void tarn_complete(tarn_read *read);

// The checkpoint as the read found it; NULL or the fallback at first. Decimals, dates and
// timestamps are strings.
TARN_API const char *tarn_checkpoint_string(const tarn_read *read, const char *field);
TARN_API int64_t tarn_checkpoint_int64(const tarn_read *read, const char *field, int64_t fallback);
TARN_API const char *tarn_checkpoint_json(const tarn_read *read);
// Fields that are not set keep their values. It is held to its declaration when the handler ends.
TARN_CHECKED tarn_error *tarn_set_checkpoint_string(tarn_read *read, const char *field,
                                                    const char *text);
TARN_CHECKED tarn_error *tarn_set_checkpoint_int64(tarn_read *read, const char *field,
                                                   int64_t number);
TARN_CHECKED tarn_error *tarn_set_checkpoint_json(tarn_read *read, const char *text);

// A step's input at its pinned version, so `options` names none. Free the rows before the handler
// returns.
TARN_CHECKED tarn_error *tarn_input_rows(tarn_read *read, const char *name,
                                         const tarn_rows_options *options, tarn_rows **out);
TARN_API int64_t tarn_input_version(const tarn_read *read, const char *name); // Or -1.

// Blobs

typedef struct {
    const char *path; // A file to stream. Else the `size` bytes at `bytes`.
    const void *bytes;
    size_t size;
    const char *file_name, *media_type, *logical_path;
    void *reserved[8];
} tarn_blob;

// Stores it, and gives the value for a `file_ref` column.
TARN_CHECKED tarn_error *tarn_blob_put(tarn_read *read, const tarn_blob *blob, char **out);
// Writes the bytes to `fd`, and checks them. `reference` is a `file_ref` or a digest.
TARN_CHECKED tarn_error *tarn_blob_get(tarn_project *project, const char *reference, int fd);

// Hosting

typedef struct tarn_host tarn_host;

typedef struct {
    bool without_scheduler, without_workers;
    int concurrency; // Runs at once for each kind of worker. By default 4.
    tarn_log_handler on_log;
    void (*on_run)(void *context, const tarn_result *ended); // One at a time, from any thread.
    void *context;
    void *reserved[8];
} tarn_host_options;

// Starts the scheduler and the workers on threads of their own, with the definitions so far.
TARN_CHECKED tarn_error *tarn_host_start(tarn_project *project, const tarn_host_options *options,
                                         tarn_host **out);
// Cancels its runs, which go back in the queue, waits for their handlers, and frees the host. Not
// to be called from one of its callbacks.
TARN_API void tarn_host_stop(tarn_host *host);
// Asks the workers for a run of a sync, a source or a pipeline. `out` is for its id, or NULL.
TARN_CHECKED tarn_error *tarn_enqueue(tarn_project *project, const char *id, char **out);

#ifdef __cplusplus
}
#endif

#endif
