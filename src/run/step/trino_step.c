#include "run/step/trino_step.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "lake/read/scratch_table.h"

#define NAME_PREFIX "tarn_"
#define ABANDONED_AFTER_US (2 * DAY_US)
#define KNOWN_TIMES_TABLE "tarn_time_zone_check"
#define TIDYING_US (5 * SECOND_US)

enum {
    RANDOM_BYTES = 6
};

struct trino_step {
    lake *lake;
    const trino_server *server;
    char *root; // The engine's folder in the lake.
    char *name; // Of the schema, and of its folder under `root`. It tells when it was made.
    bool has_schema;
    bool has_timestamps; // In any input.
    trino_query *query;
    schema *result;
};

static tarn_error *drop_schema(job *j, const trino_step *s, const char *name) {
    g_autofree char *sql = g_strdup_printf("DROP SCHEMA IF EXISTS %s CASCADE", name);
    return trino_execute(j, s->server, NULL, sql);
}

static tarn_error *remove_folder(const trino_step *s, const char *name) {
    g_autofree char *folder = g_strconcat(s->root, "/", name, "/", NULL);
    return s->lake->store->ops->remove(s->lake->store, folder);
}

// Removes the scratch schemas of runs that were killed.
static tarn_error *remove_abandoned(const trino_step *s) {
    g_autoptr(GPtrArray) folders = NULL;
    TRY(s->lake->store->ops->list(s->lake->store, s->root, false, &folders));
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *name = g_path_get_basename(((store_object *)folders->pdata[i])->key);
        if (!g_regex_match_simple("^" NAME_PREFIX "[0-9]+_[0-9a-f]+$", name, 0, 0) ||
            g_ascii_strtoll(name + strlen(NAME_PREFIX), NULL, 10) >
                clock_now_us() - ABANDONED_AFTER_US)
            continue;
        TRY(drop_schema(s->lake->job, s, name));
        TRY(remove_folder(s, name));
    }
    return NULL;
}

static tarn_error *register_table(const trino_step *s, const char *name, const char *folder) {
    g_autofree char *place = lake_location(s->lake, folder);
    g_autofree char *url = g_strconcat(place[0] == '/' ? "file://" : "", place, NULL);
    g_autofree char *lower = g_utf8_strdown(name, -1);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CALL system.register_table('%s', ", s->name);
    text_append_quoted(sql, '\'', lower);
    text_append_quoted(g_string_append(sql, ", "), '\'', url);
    return trino_execute(s->lake->job, s->server, NULL, g_string_append_c(sql, ')')->str);
}

static tarn_error *register_input(trino_step *s, const query_input *input, size_t index) {
    g_autoptr(schema) columns = NULL;
    TRY(query_input_columns(input, &columns));
    for (size_t i = 0; i < columns->column_count; i++)
        s->has_timestamps |= columns->columns[i].type.kind == TYPE_TIMESTAMP;
    g_autofree char *folder = g_strdup_printf("%s/%s/%zu", s->root, s->name, index);
    TRY(scratch_table_write(s->lake, folder, input->table, columns));
    return register_table(s, input->name, folder);
}

// No zone but UTC agrees with it at all of these: not London in summer, nor Reykjavik in 1900.
static const struct {
    int64_t instant_us;
    const char *text;
} known_times[] = {
    {INT64_C(-2208988799999999), "1900-01-01 00:00:00.000001"},
    {INT64_C(1767225600000001), "2026-01-01 00:00:00.000001"},
    {INT64_C(1782864000000001), "2026-07-01 00:00:00.000001"},
};

static tarn_error *register_known_times(const trino_step *s) {
    g_autoptr(schema) columns = schema_new();
    schema_add_column(columns, "known", (column_type){.kind = TYPE_TIMESTAMP}, true);
    batch *rows = batch_new(columns, G_N_ELEMENTS(known_times));
    for (; rows->count < G_N_ELEMENTS(known_times); rows->count++)
        batch_set(rows, 0, rows->count, (value){.timestamp = known_times[rows->count].instant_us});
    g_autofree char *folder = g_strconcat(s->root, "/", s->name, "/" KNOWN_TIMES_TABLE, NULL);
    TRY(scratch_table_write_rows(s->lake, folder, rows));
    return register_table(s, KNOWN_TIMES_TABLE, folder);
}

// Scratch tables declare no zone, over files that say UTC. Trino 434 reads such a value as it is.
// Later versions move it into the catalog's delta.parquet.time-zone, which is the JVM's unless set,
// and which no query shows. So Trino is given some known times to read back.
static tarn_error *check_time_zone(const trino_step *s) {
    TRY(register_known_times(s));
    g_autoptr(trino_query) q = NULL;
    TRY(trino_start(s->lake->job, s->server, s->name,
                    "SELECT known FROM " KNOWN_TIMES_TABLE " ORDER BY 1", &q));
    g_autoptr(json) read = json_new_array();
    const json *rows = NULL;
    do {
        TRY(trino_next(q, &rows));
        for (size_t i = 0; i < json_count(rows); i++)
            json_push(read, json_copy(json_at(json_at(rows, i), 0)));
    } while (rows);
    for (size_t i = G_N_ELEMENTS(known_times); i-- > 0;) {
        const char *text = json_text(json_at(read, i)) ?: "nothing";
        if (!g_str_equal(text, known_times[i].text))
            return error_hint(
                error_new(TARN_INVALID,
                          "Trino would shift the inputs' timestamps: it reads %s UTC as %.32s",
                          known_times[i].text, text),
                "set delta.parquet.time-zone=UTC in the properties of its catalog %s",
                s->server->catalog);
    }
    return NULL;
}

static char *without_semicolon(const char *written) {
    char *sql = g_strchomp(g_strdup(written));
    if (g_str_has_suffix(sql, ";"))
        *strrchr(sql, ';') = '\0';
    return sql;
}

static tarn_error *start_query(trino_step *s, const char *written) {
    g_autofree char *sql = without_semicolon(written);
    // Only a query is valid in the brackets, so no other kind of statement is ever run.
    g_autofree char *trial = g_strdup_printf("EXPLAIN (TYPE VALIDATE) (%s\n)", sql);
    TRY(trino_execute(s->lake->job, s->server, s->name, trial));
    TRY(trino_start(s->lake->job, s->server, s->name, sql, &s->query));
    return trino_result_schema(s->query, &s->result);
}

tarn_error *trino_step_open(lake *l, const step_def *step, const query_input *inputs,
                            trino_step **out) {
    g_autoptr(trino_step) s = g_new0(trino_step, 1);
    g_autofree char *random = text_random_hex(RANDOM_BYTES);
    s->lake = l;
    s->server = &step->engine->server;
    s->root = g_strconcat(".tarn/engines/", step->engine->def.id, NULL);
    s->name = g_strdup_printf(NAME_PREFIX "%" PRId64 "_%s", clock_now_us(), random);
    TRY(remove_abandoned(s));
    g_autofree char *create = g_strconcat("CREATE SCHEMA ", s->name, NULL);
    TRY(trino_execute(l->job, s->server, NULL, create));
    s->has_schema = true;
    for (size_t i = 0; i < step->input_count; i++)
        TRY_AS(register_input(s, &inputs[i], i), "input %s", inputs[i].dataset_id);
    if (s->has_timestamps)
        TRY(check_time_zone(s));
    TRY(start_query(s, step->sql));
    *out = g_steal_pointer(&s);
    return NULL;
}

// The folder goes last, since it is how a later run finds a schema that was left.
static tarn_error *tidy(const trino_step *s) {
    g_autoptr(job) j = job_new(&(job_settings){0}); // The run's may be cancelled.
    job_set_time_limit(j, TIDYING_US);
    TRY(drop_schema(j, s, s->name));
    return remove_folder(s, s->name);
}

void trino_step_close(trino_step *s) {
    if (!s)
        return;
    trino_free(s->query);
    g_autoptr(tarn_error) e = s->has_schema ? tidy(s) : NULL;
    if (e)
        job_warn(s->lake->job, "the scratch tables %s stay for now: %s", s->name, e->message);
    schema_unref(s->result);
    g_free(s->root);
    g_free(s->name);
    g_free(s);
}

const schema *trino_step_result(const trino_step *s) {
    return s->result;
}

tarn_error *trino_step_load(trino_step *s, batch_sink *sink) {
    return trino_load(s->lake->job, s->query, "result", sink);
}

// As Trino reads a scratch table's column.
static void write_type(GString *sql, column_type type) {
    static const char *const names[] = {
        [TYPE_STRING] = "varchar",
        [TYPE_BOOLEAN] = "boolean",
        [TYPE_INT64] = "bigint",
        [TYPE_FLOAT64] = "double",
        [TYPE_DATE] = "date",
        [TYPE_TIMESTAMP] = "timestamp(6)",
        [TYPE_JSON] = "varchar",
        [TYPE_BINARY] = "varbinary",
        [TYPE_FILE_REF] = ("row(digest varchar, size bigint, file_name varchar, "
                           "media_type varchar, logical_path varchar)"),
    };
    if (type.kind == TYPE_DECIMAL)
        g_string_append_printf(sql, "decimal(%d,%d)", type.precision, type.scale);
    else
        g_string_append(sql, names[type.kind]);
}

static void write_name(GString *sql, const char *name) {
    g_autofree char *lower = g_utf8_strdown(name, -1);
    text_append_quoted(sql, '"', lower);
}

static void write_stand_in(GString *sql, const query_input *input) {
    write_name(sql, input->name);
    for (size_t i = 0; i < input->schema->column_count; i++) {
        g_string_append(sql, i ? ", CAST(NULL AS " : " AS (SELECT CAST(NULL AS ");
        write_type(sql, input->schema->columns[i].type);
        write_name(g_string_append(sql, ") AS "), input->schema->columns[i].name);
    }
    g_string_append_c(sql, ')');
}

tarn_error *trino_step_bind(job *j, const step_def *step, const query_input *inputs, schema **out) {
    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t i = 0; i < step->input_count; i++)
        write_stand_in(g_string_append(sql, i ? ", " : "WITH "), &inputs[i]);
    // All on the first line, so that faults keep the line numbers of the step's own SQL.
    g_autofree char *written = without_semicolon(step->sql);
    g_string_append_printf(sql, " SELECT * FROM (%s\n) LIMIT 0", written);
    g_autoptr(trino_query) q = NULL;
    tarn_error *error = trino_start(j, &step->engine->server, "information_schema", sql->str, &q);
    if (!error)
        error = trino_result_schema(q, out);
    if (!error || error->kind == TARN_INVALID)
        return error;
    return error_wrap(error, "step %s: engine %s", step->def.id, step->engine->def.id);
}
