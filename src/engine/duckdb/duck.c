#include "engine/duckdb/duck.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/duckdb/call.h"
#include "engine/duckdb/castable_function.h"

struct instance {
    job *job;
    duckdb_database database;
    GThread *watcher;

    GMutex lock; // Guards all below.
    GCond closed;
    bool is_closing;
    GPtrArray *connections;
};

// DuckDB forgets an interrupt that comes before a statement has begun, so this keeps sending them.
static void *watch_for_cancellation(void *self) {
    instance *i = self;
    g_mutex_lock(&i->lock);
    while (!i->is_closing) {
        g_autoptr(tarn_error) stop = job_check(i->job);
        for (guint k = 0; stop && k < i->connections->len; k++)
            duckdb()->interrupt(i->connections->pdata[k]);
        g_cond_wait_until(&i->closed, &i->lock,
                          g_get_monotonic_time() + JOB_POLL_MS * MILLISECOND_US);
    }
    g_mutex_unlock(&i->lock);
    return NULL;
}

static void watch_job(instance *i, job *j) {
    i->job = j;
    i->is_closing = false;
    i->watcher = g_thread_new("tarn-watch", watch_for_cancellation, i);
}

static tarn_error *open_database(int threads, duckdb_database *out) {
    TRY(duckdb_load());
    g_autofree char *thread_count = g_strdup_printf("%d", threads);
    const char *const settings[][2] = {
        {"threads", thread_count},
        {"pin_threads", "off"},
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"enable_external_file_cache", "false"},
        {"temp_directory", ""},
    };
    duckdb_config config = NULL;
    duckdb()->create_config(&config);
    for (size_t k = 0; k < G_N_ELEMENTS(settings); k++)
        duckdb()->set_config(config, settings[k][0], settings[k][1]);
    char *report = NULL;
    tarn_error *error = NULL;
    if (duckdb()->open_ext(NULL, out, config, &report) != DuckDBSuccess)
        error = error_new(TARN_FAILED, "cannot start DuckDB: %s", report);
    duckdb()->free(report);
    duckdb()->destroy_config(&config);
    return error;
}

static tarn_error *set_up(instance *i) {
    g_autoptr(connection) c = NULL;
    TRY(connection_open(i, &c));
    TRY(castable_function_register(c));
    return connection_run(c, "SET GLOBAL errors_as_json = true; SET GLOBAL TimeZone = 'UTC'; "
                             "SET GLOBAL Calendar = 'gregorian'");
}

tarn_error *instance_open(job *j, int threads, instance **out) {
    duckdb_database database = NULL;
    TRY(open_database(threads, &database));
    instance *i = g_atomic_rc_box_new(instance);
    *i = (instance){.database = database, .connections = g_ptr_array_new()};
    g_mutex_init(&i->lock);
    g_cond_init(&i->closed);
    watch_job(i, j);
    tarn_error *error = set_up(i);
    if (error)
        instance_close(i);
    else
        *out = i;
    return error;
}

void instance_forget_job(instance *i) {
    if (!i->watcher)
        return;
    g_mutex_lock(&i->lock);
    i->is_closing = true;
    g_cond_signal(&i->closed);
    g_mutex_unlock(&i->lock);
    g_thread_join(g_steal_pointer(&i->watcher));
}

tarn_error *instance_adopt(instance *i, job *j) {
    instance_forget_job(i);
    watch_job(i, j);
    g_autoptr(connection) c = NULL;
    TRY(connection_open(i, &c));
    g_autofree char *sql = g_strdup_printf("SET threads = %d", job_threads(j));
    return connection_run(c, sql);
}

static void instance_clear(void *last_reference) {
    instance *i = last_reference;
    instance_forget_job(i);
    duckdb()->close(&i->database);
    g_ptr_array_unref(i->connections);
    g_cond_clear(&i->closed);
    g_mutex_clear(&i->lock);
}

void instance_close(instance *i) {
    if (i)
        g_atomic_rc_box_release_full(i, instance_clear);
}

tarn_error *connection_open(instance *i, connection **out) {
    duckdb_connection handle = NULL;
    if (duckdb()->connect(i->database, &handle) != DuckDBSuccess)
        return error_new(TARN_FAILED, "cannot connect to DuckDB");
    connection *c = g_new(connection, 1);
    *c = (connection){.instance = g_atomic_rc_box_acquire(i), .job = i->job, .handle = handle};
    g_mutex_lock(&i->lock);
    g_ptr_array_add(i->connections, handle);
    g_mutex_unlock(&i->lock);
    *out = c;
    return NULL;
}

// DuckDB counts any string as 16 bytes against this buffer. A larger one would let it read ahead by
// many large rows.
tarn_error *connection_ready_for_streams(connection *c) {
    if (!c->has_small_buffer)
        TRY(connection_run(c, "SET streaming_buffer_size = '16 bytes'"));
    c->has_small_buffer = true;
    return NULL;
}

tarn_error *connection_set_time_zone(connection *c, const char *name) {
    g_autoptr(GString) sql = g_string_new("SET SESSION TimeZone = ");
    quote_text(sql, name);
    return connection_run_users(c, sql->str);
}

void connection_close(connection *c) {
    if (!c)
        return;
    g_mutex_lock(&c->instance->lock);
    g_ptr_array_remove_fast(c->instance->connections, c->handle);
    g_mutex_unlock(&c->instance->lock);
    call_thread_stop(c->caller);
    duckdb()->destroy_prepare(&c->parsing);
    duckdb()->disconnect(&c->handle);
    instance_close(c->instance);
    g_free(c);
}

// NULL for the few reports that are plain text.
static json *parse_report(const char *report) {
    const char *start = strchr(report, '{');
    json *fields = NULL;
    // A report may quote bytes that are not UTF-8.
    g_autofree char *valid = start ? g_utf8_make_valid(start, -1) : NULL;
    if (valid)
        error_free(json_parse(valid, strlen(valid), &fields));
    return fields;
}

// DuckDB's first line says what is wrong, and any others what to do.
static tarn_error *error_from_message(tarn_error_kind kind, const char *message) {
    g_auto(GStrv) parts = g_strsplit(message, "\n", 2);
    tarn_error *error = error_new(kind, "%s", parts[0] ? parts[0] : "DuckDB gave no reason");
    if (!parts[0] || !parts[1] || !*g_strstrip(parts[1]))
        return error;
    return error_hint(error, "%s", g_strdelimit(parts[1], "\n\t", ' '));
}

static const char *sqlstate_of(const json *report) {
    static const char *const states[][3] = {
        {"error_subtype", "COLUMN_NOT_FOUND", "42703"},
        {"error_subtype", "NO_MATCHING_FUNCTION", "42883"},
        {"type", "Scalar Function", "42883"},
        {"exception_type", "Catalog", "42704"},
        {"exception_type", "Parser", "42601"},
        {"exception_type", "Conversion", "22P02"},
        {"exception_type", "Out of Range", "22003"},
        {"exception_type", "Divide by Zero", "22012"},
        {"exception_type", "Invalid Input", "22023"},
        {"exception_type", "Not implemented", "0A000"},
        {"exception_type", "IO", "58030"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (json_says(report, states[i][0], states[i][1]))
            return states[i][2];
    return "";
}

// `text` is the statement if the error is to name a line in it, else NULL.
static tarn_error *error_from_report(connection *c, tarn_error_kind kind, const char *report,
                                     const char *text) {
    c->has_failed = true;
    TRY(job_check(c->job));
    g_autoptr(json) fields = parse_report(report ? report : "");
    const char *message = json_text_at(fields, "exception_message");
    if (!message)
        return error_from_message(kind, report ? report : "");
    if (json_says(fields, "exception_type", "Out of Memory")) {
        tarn_error *e =
            error_new(TARN_FAILED, "out of memory: %.*s", (int)strcspn(message, "\n"), message);
        return error_hint(error_sqlstate(e, "53200"), "raise limits.memory, which is %zuMiB",
                          job_memory_bytes(c->job) / MIB);
    }
    tarn_error *error = error_sqlstate(error_from_message(kind, message), sqlstate_of(fields));
    const char *position = json_text_at(fields, "position");
    if (!text || !position)
        return error;
    return error_at_line(error, line_at_offset(text, g_ascii_strtoull(position, NULL, 10)));
}

tarn_error *connection_error(connection *c, const char *report) {
    return error_from_report(c, TARN_FAILED, report, NULL);
}

static tarn_error *execute(connection *c, const char *statements, duckdb_result *out) {
    duck_call call = {.kind = CALL_QUERY, .text = statements};
    TRY(connection_call(c, &call));
    *out = call.result;
    return call.has_failed ? connection_error(c, duckdb()->result_error(out)) : NULL;
}

tarn_error *connection_run(connection *c, const char *statements) {
    g_auto(duckdb_result) result = {0};
    return execute(c, statements, &result);
}

tarn_error *connection_run_users(connection *c, const char *statement) {
    duck_call call = {.kind = CALL_QUERY, .text = statement};
    TRY(connection_call(c, &call));
    g_auto(duckdb_result) result = call.result;
    if (!call.has_failed)
        return NULL;
    return error_from_report(c, TARN_INVALID, duckdb()->result_error(&result), statement);
}

tarn_error *connection_count(connection *c, const char *statement, int64_t *out) {
    g_auto(duckdb_result) result = {0};
    TRY(execute(c, statement, &result));
    g_auto(duckdb_data_chunk) chunk = duckdb()->fetch_chunk(result);
    if (!chunk)
        return error_new(TARN_FAILED, "DuckDB returned no count");
    *out = *(const int64_t *)duckdb()->vector_get_data(duckdb()->data_chunk_get_vector(chunk, 0));
    return NULL;
}

tarn_error *connection_list(connection *c, const char *statement, GArray *numbers) {
    g_auto(duckdb_result) result = {0};
    TRY(execute(c, statement, &result));
    if (duckdb()->column_type(&result, 0) != DUCKDB_TYPE_BIGINT)
        return error_new(TARN_FAILED, "DuckDB returned no numbers");
    for (;;) {
        g_auto(duckdb_data_chunk) chunk = duckdb()->fetch_chunk(result);
        if (!chunk)
            return NULL;
        g_array_append_vals(numbers,
                            duckdb()->vector_get_data(duckdb()->data_chunk_get_vector(chunk, 0)),
                            (guint)duckdb()->data_chunk_get_size(chunk));
    }
}

tarn_error *connection_prepare(connection *c, const char *statement, bool is_users,
                               duckdb_prepared_statement *out) {
    duck_call call = {.kind = CALL_PREPARE, .text = statement};
    TRY(connection_call(c, &call));
    *out = call.statement;
    if (!call.has_failed)
        return NULL;
    return error_from_report(c, is_users ? TARN_INVALID : TARN_FAILED,
                             duckdb()->prepare_error(*out), is_users ? statement : NULL);
}

tarn_error *connection_apply(connection *c, const char *statement,
                             duckdb_prepared_statement *prepared, const char *argument,
                             GString *out) {
    if (!*prepared)
        TRY(connection_prepare(c, statement, false, prepared));
    duckdb()->bind_varchar(*prepared, 1, argument);
    duck_call call = {.kind = CALL_EXECUTE, .statement = *prepared};
    TRY(connection_call(c, &call));
    g_auto(duckdb_result) result = call.result;
    if (call.has_failed)
        return connection_error(c, duckdb()->result_error(&result));
    g_auto(duckdb_data_chunk) chunk = duckdb()->fetch_chunk(result);
    duckdb_string_t *cell = duckdb()->vector_get_data(duckdb()->data_chunk_get_vector(chunk, 0));
    g_string_append_len(out, duckdb()->string_t_data(cell), duckdb()->string_t_length(*cell));
    return NULL;
}

tarn_error *connection_limit_memory(connection *c, bool may_spill) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SET memory_limit = '%zu bytes'", job_memory_bytes(c->job) / 2);
    g_autofree char *folder = NULL;
    // Where nothing can be written, whatever fits in memory still works.
    if (may_spill)
        error_free(job_scratch_path(c->job, ".spill", &folder));
    if (folder) {
        g_string_append(sql, "; SET temp_directory = ");
        quote_text(sql, folder);
    }
    return connection_run(c, sql->str);
}

static void write_list(GString *sql, const char *setting, const GPtrArray *texts) {
    g_string_append_printf(sql, "SET %s = [", setting);
    for (guint k = 0; texts && k < texts->len; k++) {
        quote_text(sql, texts->pdata[k]);
        g_string_append_c(sql, ',');
    }
    g_string_append(sql, "]; ");
}

tarn_error *connection_lock(connection *c, const GPtrArray *paths, const GPtrArray *folders,
                            bool leaves_time_zone) {
    g_autoptr(GString) sql = g_string_new(NULL);
    write_list(sql, "allowed_paths", paths);
    if (folders)
        write_list(sql, "allowed_directories", folders);
    // For connection_ready_for_streams() and connection_set_time_zone().
    g_string_append_printf(sql, "SET allowed_configs = ['streaming_buffer_size'%s]; ",
                           leaves_time_zone ? ", 'TimeZone'" : "");
    g_string_append(sql, "SET enable_external_access = false; SET lock_configuration = true");
    return connection_run(c, sql->str);
}

void quote_text(GString *sql, const char *text) {
    text_append_quoted(sql, '\'', text);
}

void quote_name(GString *sql, const char *name) {
    text_append_quoted(sql, '"', name);
}

int line_at_offset(const char *text, size_t offset_bytes) {
    int line = 1;
    for (size_t at = 0; at < offset_bytes && text[at]; at++)
        line += text[at] == '\n' && text[at + 1];
    return line;
}

#define LINE_BEFORE "line "
#define LINE_AFTER " of the SQL"

tarn_error *error_at_line(tarn_error *error, int line) {
    return error_wrap(error, LINE_BEFORE "%d" LINE_AFTER, line);
}

int error_take_line(const char *message, char **rest) {
    char *end = NULL;
    long line = g_str_has_prefix(message, LINE_BEFORE)
                    ? strtol(message + strlen(LINE_BEFORE), &end, 10)
                    : 0;
    bool has_line = line > 0 && g_str_has_prefix(end, LINE_AFTER ": ");
    *rest = g_strdup(has_line ? end + strlen(LINE_AFTER ": ") : message);
    return has_line ? (int)line : 1;
}
