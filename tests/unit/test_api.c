// The public interface, used as a program would.
#include <signal.h>

#include "api/arrow.h"
#include "base/file.h"
#include "support/unit.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(tarn_project, tarn_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tarn_result, tarn_result_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tarn_rows, tarn_rows_free)

#define TABLE "datasets: {t: {columns: {id: int64, note: 'string?'}, primary_key: id}}"

static tarn_project *open_with(void **state, const char *definitions) {
    tarn_project *p = NULL;
    assert_ok(tarn_open(((sandbox *)*state)->folder, NULL, &p));
    assert_ok(tarn_define(p, definitions));
    return p;
}

// Takes the rows.
static void assert_rows(tarn_rows *rows, const char *wanted) {
    g_autoptr(GString) found = g_string_new(NULL);
    for (const char *row = ""; row; assert_ok(tarn_rows_next_json(rows, &row)))
        g_string_append(found, row);
    tarn_rows_free(rows);
    assert_string_equal(g_strdelimit(found->str, "\"", '\''), wanted);
}

static void assert_dataset(tarn_project *p, const char *id, const char *wanted) {
    tarn_rows *rows = NULL;
    assert_ok(tarn_dataset_rows(p, id, NULL, &rows));
    assert_rows(rows, wanted);
}

static void define_sync(tarn_project *p, tarn_handler read, void *client, const char *more) {
    assert_ok(tarn_define_sync(
        p, "s",
        &(tarn_sync_def){
            .mode = TARN_MERGE, .from = "c", .read = read, .into = "t", .more = more}));
    assert_ok(tarn_define_connector(p, "c", &(tarn_connector_def){.client = client}));
}

typedef struct {
    const char *cursor, *invoice, *key;
} erp_change;

typedef struct {
    const erp_change *changes;
    size_t count;
    int faults;
} erp_client;

static tarn_error *read_invoices(void *client, tarn_read *read) {
    erp_client *erp = client;
    const char *cursor = tarn_checkpoint_string(read, "cursor");
    for (const erp_change *c = erp->changes; c < erp->changes + erp->count; c++) {
        if (g_strcmp0(c->cursor, cursor) <= 0)
            continue;
        TARN_TRY(c->key ? tarn_delete_json(read, c->key) : tarn_upsert_json(read, c->invoice));
        TARN_TRY(tarn_set_checkpoint_string(read, "cursor", c->cursor));
    }
    return erp->faults-- > 0 ? tarn_error_new(TARN_TRANSIENT, "%s", "it is busy") : NULL;
}

static void a_sync_goes_on_from_its_checkpoint_which_a_failure_leaves_alone(void **state) {
    const erp_change changes[] = {{"1", "{\"id\":\"a\",\"amount\":\"1.50\"}", NULL},
                                  {"2", "{\"id\":\"b\",\n\"amount\":\"2\"}", NULL},
                                  {"3", NULL, "{\"id\":\"a\"}"}};
    erp_client erp = {changes, 2, .faults = 1};
    g_autoptr(tarn_project) p = open_with(state, "");
    assert_ok(tarn_define_dataset(
        p, "t",
        &(tarn_dataset_def){.columns = TARN_COLUMNS({"id", "string"}, {"amount", "decimal"}),
                            .primary_key = TARN_NAMES("id")}));
    define_sync(p, read_invoices, &erp, "{checkpoint: {cursor: string}, retries: 0}");
    assert_error(tarn_run(p, "s", NULL), TARN_TRANSIENT, "s: it is busy");
    assert_dataset(p, "t", "");
    assert_ok(tarn_run(p, "s", NULL));
    erp.count = 3;
    g_autoptr(tarn_result) result = NULL;
    assert_ok(tarn_run(p, "s", &(tarn_run_options){.result = &result}));
    assert_true(result->rows_read == 1 && result->deleted == 1 && result->version == 1);
    assert_dataset(p, "t", "{'id':'b','amount':'2'}");
    assert_error(tarn_run(p, "s", &(tarn_run_options){.full = true}), TARN_FAILED, "tarn_complete");
}

static tarn_error *give_range(G_GNUC_UNUSED void *client, tarn_read *read) {
    const tarn_context *c = tarn_context_of(read);
    g_autofree char *range = g_strdup_printf("%s to %s", c->from, c->to ?: "the end");
    return tarn_upsert(read, TARN_VALUES(TARN_STRING("id", range)));
}

static void a_handler_gets_the_range_of_a_backfill(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "");
    assert_ok(tarn_define_dataset(p, "t",
                                  &(tarn_dataset_def){.columns = TARN_COLUMNS({"id", "string"}),
                                                      .primary_key = TARN_NAMES("id")}));
    define_sync(p, give_range, NULL, "{checkpoint: true}");
    assert_ok(tarn_run(p, "s", &(tarn_run_options){.from = "a"}));
    assert_dataset(p, "t", "{'id':'a to the end'}");
}

// Keeps its whole context as its checkpoint.
static tarn_error *remember_context(G_GNUC_UNUSED void *client, tarn_read *read) {
    const tarn_context *c = tarn_context_of(read);
    const char *before = tarn_checkpoint_json(read);
    TARN_TRY(tarn_upsert(read, TARN_VALUES(TARN_INT64("id", 1), TARN_STRING("note", before))));
    g_autofree char *text =
        g_strdup_printf("[\"%s\",\"%s\",%s,%s]", c->project_id, c->id, c->config, c->read);
    return tarn_set_checkpoint_json(read, text);
}

static tarn_error *copy_inputs_text(G_GNUC_UNUSED void *client, tarn_read *read) {
    return tarn_upsert(read, TARN_VALUES(TARN_JSON("inputs", tarn_context_of(read)->inputs)));
}

static void a_handler_has_the_context_of_a_program(void **state) {
    g_autoptr(tarn_project) p = NULL;
    assert_ok(tarn_open(((sandbox *)*state)->folder,
                        &(tarn_open_options){.project = "acme", .lake = "pond"}, &p));
    assert_ok(tarn_define(p, TABLE));
    assert_ok(tarn_define(p, "datasets: {u: {columns: {inputs: json}}}"));
    assert_ok(tarn_define_connector(p, "c", &(tarn_connector_def){.more = "config: {a: 1}"}));
    assert_ok(tarn_define_sync(p, "s",
                               &(tarn_sync_def){.from = "c",
                                                .read = remember_context,
                                                .into = "t",
                                                .more = "{checkpoint: true, read: {b: 2}}"}));
    assert_ok(tarn_define_step(p, "u",
                               &(tarn_step_def){.inputs = TARN_INPUTS({"in", "t"}),
                                                .run = copy_inputs_text,
                                                .output = "u"}));
    for (const char *const *id = TARN_NAMES("s", "s", "u"); *id; id++)
        assert_ok(tarn_run(p, *id, NULL));
    tarn_rows *rows = NULL;
    assert_ok(tarn_query(
        p,
        "select note::json as c, inputs ->> '$.in.dataset' as d, "
        "inputs ->> '$.in.version' as v, (inputs ->> '$.in.location') like '%/pond/t' as l "
        "from t, u",
        NULL, &rows));
    assert_rows(rows, "{'c':['acme','s',{'a':1},{'b':2}],'d':'t','v':'1','l':true}");
}

static void a_dry_run_counts_and_an_expected_version_guards(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    g_autoptr(tarn_result) result = NULL;
    assert_ok(tarn_write_json(p, "t", TARN_APPEND, "{\"id\":1}",
                              &(tarn_run_options){.dry_run = true, .result = &result}));
    assert_true(result->inserted == 1 && result->version == -1);
    tarn_run_options first = {.expect_version = &(int64_t){-1}};
    assert_ok(tarn_write_json(p, "t", TARN_APPEND, "{\"id\":2}", &first));
    assert_error(tarn_write_json(p, "t", TARN_APPEND, "{\"id\":3}", &first), TARN_FAILED,
                 "version");
    assert_dataset(p, "t", "{'id':2,'note':null}");
}

static void faults_come_as_a_chain_with_their_kind_and_hint(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "datasets: {t: {columns: {a: strng, b: int46}}}");
    g_autoptr(tarn_error) faults = tarn_check(p);
    assert_int_equal(tarn_error_kind_of(faults), TARN_INVALID);
    assert_non_null(strstr(tarn_error_hint(faults), "string"));
    assert_non_null(strstr(tarn_error_message(tarn_error_next(faults)), "int46"));
    assert_true(g_regex_match_simple("^\\d+\\.\\d+\\.\\d+$", tarn_version(), 0, 0));
}

static tarn_error *give_json(void *object, tarn_read *read) {
    return tarn_upsert_json(read, object);
}

static tarn_error *give_values(void *values, tarn_read *read) {
    return tarn_upsert(read, values);
}

static tarn_error *delete_json(void *object, tarn_read *read) {
    return tarn_delete_json(read, object);
}

static tarn_error *copy_input(G_GNUC_UNUSED void *client, tarn_read *read) {
    tarn_rows *rows = NULL;
    arrow_stream stream;
    TARN_TRY(tarn_input_rows(read, "in", NULL, &rows));
    TARN_TRY(tarn_rows_to_arrow(rows, &stream));
    TARN_TRY(tarn_upsert_arrow(read, &stream));
    return tarn_upsert(read, TARN_VALUES(TARN_INT64("id", 100 + tarn_input_version(read, "in")),
                                         TARN_STRING("note", tarn_context_of(read)->pipeline_id)));
}

static void yaml_and_c_definitions_name_each_other(void **state) {
    g_autofree char *path = g_build_filename(((sandbox *)*state)->folder, "tarn.yaml", NULL);
    assert_true(g_file_set_contents(path, TABLE "\npipelines: {p: {steps: [copy, n]}}", -1, NULL));
    g_autoptr(tarn_project) p =
        open_with(state, "{\"datasets\":{\"u\":{\"derive\":{\"from\":\"t\"}}}}");
    assert_error(tarn_check(p), TARN_INVALID, "tarn.yaml:2: unknown step");
    assert_ok(tarn_define_step(p, "n", &(tarn_step_def){.sql = "select sum(id) as s from u"}));
    assert_ok(tarn_define_step(
        p, "copy",
        &(tarn_step_def){.inputs = TARN_INPUTS({"in", "t"}), .run = copy_input, .output = "u"}));
    assert_ok(tarn_check(p));
    assert_ok(tarn_write_json(p, "t", TARN_MERGE, "{\"id\":1}\n{\"id\":2,\"note\":\"x\"}", NULL));
    assert_ok(tarn_run(p, "p", NULL));
    assert_dataset(p, "u", "{'id':1,'note':null}{'id':2,'note':'x'}{'id':100,'note':'p'}");
    assert_dataset(p, "n", "{'s':'103'}");
}

static void c_definitions_meet_the_checks_of_yaml(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "");
    assert_ok(
        tarn_define_dataset(p, "t", &(tarn_dataset_def){.columns = TARN_COLUMNS({"id", "int64"})}));
    define_sync(p, give_json, NULL, NULL);
    assert_error(tarn_run(p, "s", NULL), TARN_INVALID, "sync s: cannot merge into t");
    assert_error(tarn_define_step(p, "a", &(tarn_step_def){.sql = "x", .more = "sql: y"}),
                 TARN_INVALID, "step a: sql is given twice");
    assert_error(tarn_define(p, "datasets: ["), TARN_INVALID, "tarn_define:");

    g_autoptr(tarn_project) other = open_with(state, TABLE);
    define_sync(other, NULL, NULL, NULL);
    assert_error(tarn_check(other), TARN_INVALID, "set its read handler");
}

static void a_later_definition_replaces_a_variable(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "{vars: {n: 1}, macros: {f(a): a + $n}}");
    assert_ok(tarn_define(p, "vars: {n: 5}"));
    tarn_rows *rows = NULL;
    assert_ok(tarn_query(p, "select f($n) as n", NULL, &rows));
    assert_rows(rows, "{'n':10}");
}

static void values_of_every_type_come_back_as_they_went_in(void **state) {
    g_autoptr(tarn_project) p = open_with(
        state, "datasets: {t: {columns: {s: string, b: boolean, i: int64, f: float64, n: decimal, "
               "d: date, t: timestamp, j: json, x: binary, none: 'string?'}}}");
    const tarn_value *given =
        TARN_VALUES(TARN_STRING("s", "longer than a cell"), TARN_BOOLEAN("b", 1),
                    TARN_INT64("i", INT64_MIN), TARN_FLOAT64("f", 0.1), TARN_DECIMAL("n", "-1.25"),
                    TARN_DATE("d", -1), TARN_TIMESTAMP("t", 1), TARN_JSON("j", "{\"a\":[1]}"),
                    TARN_BINARY("x", "\xff\0a", 3), {.column = "none"});
    assert_ok(tarn_write(p, "t", TARN_APPEND, give_values, (void *)given, NULL));
    g_autoptr(tarn_rows) rows = NULL;
    assert_ok(tarn_dataset_rows(p, "t", NULL, &rows));
    g_clear_pointer(&p, tarn_close);
    assert_string_equal(tarn_rows_columns(rows)[9].type, "string?");
    const tarn_value *found = NULL;
    assert_ok(tarn_rows_next(rows, &found));
    for (; given->column; given++, found++) {
        assert_string_equal(found->column, given->column);
        assert_true(found->type == given->type && found->integer == given->integer &&
                    found->real == given->real);
        if (given->text)
            assert_memory_equal(found->text, given->text, found->size + 1);
    }
    assert_ok(tarn_rows_next(rows, &found));
    assert_null(found);
}

static tarn_error *overlook_a_failure(G_GNUC_UNUSED void *client, tarn_read *read) {
    TARN_TRY(tarn_upsert_json(read, "{\"id\":1}"));
    tarn_error_free(tarn_upsert_json(read, NULL));
    return NULL;
}

static tarn_error *set_wrong_checkpoint(G_GNUC_UNUSED void *client, tarn_read *read) {
    TARN_TRY(tarn_upsert_json(read, "{\"id\":1}"));
    return tarn_set_checkpoint_string(read, "page", "last");
}

static void a_wrong_row_or_checkpoint_commits_nothing(void **state) {
    const struct {
        tarn_handler handler;
        const void *client;
        const char *words;
    } cases[] = {
        {give_json, "{\"id\":", "handler: row 1"},
        {give_json, "", "handler: row 1"},
        {give_json, "{\"$delete\":{\"id\":1}}", "begins with $"},
        {delete_json, "1", "not a JSON object"},
        {delete_json, "{\"id\":1,\"note\":\"x\"}", "not a column of the key"},
        {give_values, TARN_VALUES(TARN_INT64("id", 1), TARN_STRING("nite", "x")), "note"},
        {give_values, TARN_VALUES(TARN_INT64("id", 1), TARN_STRING("note", "\xff")), "not UTF-8"},
        {give_values, TARN_VALUES(TARN_JSON("id", "[")), "not JSON"},
        {give_values, TARN_VALUES(TARN_FLOAT64("id", 1.5)), "column id"},
    };
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_error(
            tarn_write(p, "t", TARN_MERGE, cases[i].handler, (void *)cases[i].client, NULL),
            TARN_REFUSED, cases[i].words);
    assert_error(tarn_write(p, "t", TARN_MERGE, overlook_a_failure, NULL, NULL), TARN_INVALID,
                 "object is NULL");
    define_sync(p, set_wrong_checkpoint, NULL, "checkpoint: {page: int64}");
    assert_error(tarn_run(p, "s", NULL), TARN_REFUSED, "checkpoint field page");
    assert_dataset(p, "t", "");
}

static void rows_are_read_by_version_column_and_range(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    assert_ok(tarn_write_json(p, "t", TARN_APPEND, "{\"id\":1}\n{\"id\":2}\n{\"id\":3}", NULL));
    assert_ok(tarn_write_json(p, "t", TARN_SNAPSHOT, "{\"id\":9}", NULL));
    tarn_rows *rows = NULL;
    tarn_rows_options page = {
        .version = &(int64_t){0}, .columns = TARN_NAMES("id"), .offset = 1, .limit = 1};
    assert_ok(tarn_dataset_rows(p, "t", &page, &rows));
    assert_rows(rows, "{'id':2}");
    assert_ok(tarn_query(p, "select id from t", NULL, &rows));
    assert_rows(rows, "{'id':9}");
    assert_ok(tarn_query(p, "from t", &(tarn_query_options){.at = "2001-01-01T00:00:00Z"}, &rows));
    assert_rows(rows, "");
}

static void a_large_query_streams_into_a_dataset_through_arrow(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "limits: {threads: 2}\n" TABLE);
    tarn_rows *rows = NULL;
    const char *first = NULL;
    arrow_stream stream;
    assert_ok(
        tarn_query(p, "select range as id, if(id % 2, 'é' || id, null) as note from range(70000)",
                   NULL, &rows));
    assert_ok(tarn_rows_next_json(rows, &first));
    assert_ok(tarn_rows_to_arrow(rows, &stream));
    assert_ok(tarn_write_arrow(p, "t", TARN_SNAPSHOT, &stream, NULL));
    assert_error(tarn_write_arrow(p, "t", TARN_SNAPSHOT, &stream, NULL), TARN_INVALID, "released");
    assert_ok(tarn_query(p, "select count(*) n, count(if(note = 'é' || id, 1, null)) odd from t",
                         NULL, &rows));
    assert_rows(rows, "{'n':69999,'odd':35000}");
}

static tarn_error *store_blob(void *reference, tarn_read *read) {
    TARN_TRY(tarn_blob_put(read, &(tarn_blob){.bytes = "a\0b", .size = 3}, reference));
    return tarn_upsert(read, TARN_VALUES(TARN_FILE_REF("f", *(char **)reference)));
}

static void a_blob_comes_back_by_its_reference(void **state) {
    g_autoptr(tarn_project) p = open_with(state, "datasets: {t: {columns: {f: file_ref}}}");
    g_autofree char *reference = NULL;
    assert_ok(tarn_write(p, "t", TARN_APPEND, store_blob, &reference, NULL));
    g_auto(descriptor) fd = -1;
    assert_ok(job_scratch_file(((sandbox *)*state)->job, &fd));
    assert_ok(tarn_blob_get(p, reference, fd));
    char bytes[3];
    assert_ok(descriptor_read_at(fd, "the copy", bytes, sizeof bytes, 0));
    assert_memory_equal(bytes, "a\0b", sizeof bytes);
}

static tarn_error *cancel_and_go_on(void *cancellation, tarn_read *read) {
    TARN_TRY(tarn_upsert_json(read, "{\"id\":1}"));
    tarn_log(read, TARN_LOG_INFO, "leaving");
    tarn_cancel(cancellation);
    return NULL;
}

static void keep_line(void *log, G_GNUC_UNUSED tarn_log_level level, const char *line) {
    g_string_append(log, line);
}

static void a_cancelled_run_commits_nothing(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    tarn_cancellation *stop = tarn_cancellation_new();
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(tarn_result) result = NULL;
    tarn_run_options asked = {
        .cancellation = stop, .on_log = keep_line, .context = log, .result = &result};
    assert_error(tarn_write(p, "t", TARN_MERGE, cancel_and_go_on, stop, &asked), TARN_CANCELLED,
                 "cancelled");
    tarn_cancellation_free(stop);
    assert_string_equal(result->status, "cancelled");
    assert_non_null(strstr(log->str, "leaving"));
    assert_dataset(p, "t", "");
}

typedef struct {
    GAsyncQueue *news;
    atomic_int calls;
} watcher;

static void tell_end(void *context, const tarn_result *ended) {
    g_async_queue_push(((watcher *)context)->news, g_strjoin(" ", ended->id, ended->status, NULL));
}

static tarn_error *hang_at_first(void *context, tarn_read *read) {
    watcher *w = context;
    if (w->calls++ > 0)
        return tarn_upsert_json(read, "{\"id\":1}");
    g_async_queue_push(w->news, g_strdup("hanging"));
    for (;; g_usleep(1000))
        TARN_TRY(tarn_check_cancelled(read));
}

static void await(const watcher *w, const char *wanted) {
    for (;;) {
        g_autofree char *next = g_async_queue_timeout_pop(w->news, 60 * G_USEC_PER_SEC);
        assert_non_null(next);
        if (g_str_equal(next, wanted))
            return;
    }
}

static void a_host_puts_back_what_it_stops_and_follows_events(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    g_autoptr(GAsyncQueue) news = g_async_queue_new_full(g_free);
    watcher w = {.news = news};
    define_sync(p, hang_at_first, &w, NULL);
    assert_ok(
        tarn_define_schedule(p, "e", &(tarn_schedule_def){.dataset_updated = TARN_NAMES("t")}));
    assert_ok(tarn_define_step(p, "u", &(tarn_step_def){.sql = "select id from t"}));
    assert_ok(tarn_define_pipeline(
        p, "p", &(tarn_pipeline_def){.when = TARN_NAMES("e"), .steps = TARN_NAMES("u")}));
    tarn_host *h = NULL;
    tarn_host_options hosting = {.on_run = tell_end, .context = &w};
    assert_ok(tarn_enqueue(p, "s", NULL));
    assert_ok(tarn_host_start(p, &hosting, &h));
    await(&w, "hanging");
    tarn_host_stop(h);
    assert_ok(tarn_host_start(p, &hosting, &h));
    await(&w, "p succeeded");
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGPIPE, SIGCHLD, 0}; *number;
         number++) {
        struct sigaction now;
        sigaction(*number, NULL, &now);
        assert_true(now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN);
    }
    tarn_host_stop(h);
    assert_dataset(p, "u", "{'id':1}");
}

enum {
    CALLERS = 4
};

static tarn_error *add_next_row(void *counter, tarn_read *read) {
    g_autofree char *row = g_strdup_printf("{\"id\":%d}", (*(atomic_int *)counter)++);
    return tarn_upsert_json(read, row);
}

static tarn_error *run_queue_and_query(tarn_project *p) {
    TARN_TRY(tarn_enqueue(p, "s", NULL));
    TARN_TRY(tarn_run(p, "s", NULL));
    g_autoptr(tarn_rows) rows = NULL;
    TARN_TRY(tarn_query(p, "select count(*) from t", NULL, &rows));
    const char *row = NULL;
    return tarn_rows_next_json(rows, &row);
}

static void *call_from_thread(void *p) {
    return run_queue_and_query(p);
}

static void threads_and_a_host_share_a_project(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    atomic_int calls = 0;
    define_sync(p, add_next_row, &calls, NULL);
    tarn_host *h = NULL;
    assert_ok(tarn_host_start(p, NULL, &h));
    GThread *callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        callers[i] = g_thread_new("caller", call_from_thread, p);
    for (int i = 0; i < CALLERS; i++)
        assert_ok(g_thread_join(callers[i]));
    tarn_host_stop(h);
    tarn_rows *rows = NULL;
    g_autofree char *sql = g_strdup_printf("select count(*) >= %d as all_ran from t", CALLERS);
    assert_ok(tarn_query(p, sql, NULL, &rows));
    assert_rows(rows, "{'all_ran':true}");
}

static void wrong_arguments_are_errors(void **state) {
    g_autoptr(tarn_project) p = open_with(state, TABLE);
    tarn_project *other = NULL;
    tarn_rows *rows = NULL;
    tarn_error *errors[] = {
        tarn_open(NULL, NULL, &other),
        tarn_open("/no/such/folder", NULL, &other),
        tarn_open(".", NULL, NULL),
        tarn_define(p, NULL),
        tarn_define(p, "\xff"),
        tarn_define(p, "[]"),
        tarn_define_sync(p, "s", NULL),
        tarn_define_sync(p, "\xff", &(tarn_sync_def){0}),
        tarn_define_sync(p, "s", &(tarn_sync_def){.mode = 9}),
        tarn_define_sync(p, "s", &(tarn_sync_def){.from = "\xff"}),
        tarn_define_sync(p, "s", &(tarn_sync_def){.reserved[7] = p}),
        tarn_check(NULL),
        tarn_run(NULL, "s", NULL),
        tarn_run(p, "\xff", NULL),
        tarn_write(p, "t", TARN_MERGE, NULL, NULL, NULL),
        tarn_write_json(p, "t", -1, "", NULL),
        tarn_write_json(p, "nope", TARN_MERGE, "", NULL),
        tarn_write_arrow(p, "t", TARN_MERGE, NULL, NULL),
        tarn_query(p, "select '\xff'", NULL, &rows),
        tarn_query(p, "from t", &(tarn_query_options){.at = "soon"}, &rows),
        tarn_dataset_rows(p, "../t", NULL, &rows),
        tarn_dataset_rows(p, "t", &(tarn_rows_options){.offset = -1}, &rows),
        tarn_dataset_rows(p, "t", &(tarn_rows_options){.columns = TARN_NAMES("x")}, &rows),
        tarn_rows_next(NULL, NULL),
        tarn_rows_to_arrow(NULL, NULL),
        tarn_upsert(NULL, NULL),
        tarn_upsert_arrow(NULL, NULL),
        tarn_set_checkpoint_json(NULL, "1"),
        tarn_input_rows(NULL, "in", NULL, &rows),
        tarn_blob_get(p, "nope", 1),
        tarn_host_start(p, NULL, NULL),
        tarn_enqueue(p, "nope", NULL),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++)
        assert_error(errors[i], TARN_INVALID, "");
    assert_ok(tarn_check(p));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(a_sync_goes_on_from_its_checkpoint_which_a_failure_leaves_alone),
        sandbox_test(a_handler_gets_the_range_of_a_backfill),
        sandbox_test(a_handler_has_the_context_of_a_program),
        sandbox_test(a_dry_run_counts_and_an_expected_version_guards),
        sandbox_test(faults_come_as_a_chain_with_their_kind_and_hint),
        sandbox_test(yaml_and_c_definitions_name_each_other),
        sandbox_test(c_definitions_meet_the_checks_of_yaml),
        sandbox_test(a_later_definition_replaces_a_variable),
        sandbox_test(values_of_every_type_come_back_as_they_went_in),
        sandbox_test(a_wrong_row_or_checkpoint_commits_nothing),
        sandbox_test(rows_are_read_by_version_column_and_range),
        sandbox_test(a_large_query_streams_into_a_dataset_through_arrow),
        sandbox_test(a_blob_comes_back_by_its_reference),
        sandbox_test(a_cancelled_run_commits_nothing),
        sandbox_test(a_host_puts_back_what_it_stops_and_follows_events),
        sandbox_test(threads_and_a_host_share_a_project),
        sandbox_test(wrong_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
