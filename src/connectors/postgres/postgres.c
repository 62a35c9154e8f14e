#include "connectors/postgres/postgres.h"

#include "base/text.h"
#include "connectors/postgres/capture/capture.h"
#include "connectors/postgres/read/catalog.h"
#include "connectors/postgres/read/catalog_stamp.h"
#include "connectors/postgres/read/edition.h"
#include "connectors/postgres/read/fingerprint.h"
#include "connectors/postgres/read/stream.h"
#include "connectors/postgres/target.h"

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "url"), faults);
    const options *node = options_need(config, "url", faults);
    const char *url = options_text(config, "url", NULL, faults);
    if (url)
        error_add(faults, options_place(node, pg_check_address(url)));
}

static void close_server(void *self) {
    pg_server *s = self;
    pg_capture_free(s->capture);
    pg_close(s->client);
    g_free(s->catalog_stamp);
    g_free(s->url);
    g_free(s);
}

static tarn_error *connect_server(const connector_context *context, const options *config,
                                  void **out) {
    pg_server *s = g_new0(pg_server, 1);
    s->job = context->job;
    s->project_id = context->project_id;
    s->url = g_strdup(options_get(config, "url")->text);
    tarn_error *fault = pg_server_connect(s, &s->client);
    if (fault)
        close_server(s);
    else
        *out = s;
    return fault;
}

// A literal without a type takes that of the column which it is compared with.
static void write_literal(GString *out, const source_column *field, value v) {
    pg_form form = ((const pg_column *)field->detail)->form;
    g_autoptr(GString) text = g_string_new(NULL);
    if (form == FORM_BYTES) {
        g_autofree char *hex = text_hex(v.bytes.data, v.bytes.size);
        g_string_printf(text, "\\x%s", hex);
    } else {
        value_write_text(text, field->type, v);
    }
    pg_write_literal(out, text->str);
    if (form == FORM_MONEY)
        g_string_append(out, "::numeric::money");
    if (form == FORM_OTHER) // The server has quoted the name.
        g_string_append_printf(out, "::%s", field->source_type);
}

static tarn_error *discover(void *self, const source_request *request, arena *memory,
                            source_catalog *out) {
    pg_server *s = self;
    g_clear_pointer(&s->catalog_stamp, g_free);
    if (request->is_followed)
        TRY(pg_catalog_stamp(s, &s->catalog_stamp));
    TRY(pg_discover(s, memory, out));
    g_clear_pointer(&s->capture, pg_capture_free);
    return pg_capture_open(s, request, memory, out, &s->capture);
}

static tarn_error *describe(void *self, const char *from, arena *memory, source_table *out) {
    return pg_describe_from(self, from, memory, out);
}

static tarn_error *stream(void *self, const database_select *select, batch_sink *sink) {
    return pg_stream(self, select, sink);
}

static tarn_error *find_edition(void *self, const database_select *select,
                                const source_column *field, json **out) {
    return pg_edition_find(self, select, field, out);
}

static tarn_error *read_clock(void *self, int64_t *now_us) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(self, "select (extract(epoch from clock_timestamp()) * 1e6)::int8 as now",
                        NULL, &rows));
    *now_us = pg_int(rows, 0, "now");
    return NULL;
}

// Every transaction locks its own virtual id from its start, before it has written, and keeps that
// id when it is prepared. Those of other databases and of autovacuum cannot add rows.
static const char open_transactions_sql[] =
    "select distinct virtualtransaction as id from pg_locks l "
    "where pid is distinct from pg_backend_pid() and mode <> 'SIReadLock' and not exists ("
    "  select from pg_stat_activity a"
    "  where a.pid = l.pid and (a.datname <> current_database() or a.usesysid is null)) "
    "  and (pid is not null or"
    "    database = (select oid from pg_database where datname = current_database())) "
    "order by 1";

static tarn_error *open_transactions(void *self, json *out) {
    g_autoptr(PGresult) rows = NULL;
    TRY(pg_server_query(self, open_transactions_sql, NULL, &rows));
    for (int i = 0; i < PQntuples(rows); i++)
        json_push(out, json_new_string(pg_text(rows, i, "id")));
    return NULL;
}

static const database_dialect dialect = {
    .connect = connect_server,
    .close = close_server,
    .name_quote = '"',
    .write_literal = write_literal,
    .write_table = pg_write_table,
    .discover = discover,
    .describe = describe,
    .stream = stream,
    .find_edition = find_edition,
    .compare_editions = pg_edition_compare,
    .clock = read_clock,
    .open_transactions = open_transactions,
};

static tarn_error *open_connector(const connector_context *context, const options *config,
                                  void **out) {
    return database_open(&dialect, context, config, out);
}

static pg_capture *capture_of(void *self) {
    return ((pg_server *)database_connection(self))->capture;
}

static void review(void *self, table_plan *plan) {
    if (plan->follows == READ_LOG)
        pg_capture_review(capture_of(self), plan);
}

static tarn_error *check_rights(void *self) {
    return capture_of(self) ? pg_capture_check_rights(capture_of(self)) : NULL;
}

static tarn_error *begin(void *self, source_session *session) {
    return capture_of(self) ? pg_capture_begin(capture_of(self), session) : NULL;
}

static tarn_error *read_table(void *self, table_read_request *request, batch_sink *sink) {
    if (request->method == READ_LOG)
        return pg_capture_read(capture_of(self), request, sink);
    if (request->plan->follows != READ_LOG || request->resume)
        return database_read_table(self, request, sink);
    const json *start = request->plan->start;
    request->next_position =
        start ? json_copy(start) : pg_capture_start(capture_of(self), request->plan);
    TRY(database_read_table(self, request, sink));
    // Row security came after discovery, so the log cannot go on from what was read.
    if (!request->chunk_rows && request->coverage != SAW_ALL && request->next_position)
        pg_fingerprint_set(json_get(request->next_position, "fingerprint"), "security", "");
    return start ? NULL : pg_capture_end(capture_of(self), request);
}

static tarn_error *finish(void *self, source_session *session) {
    if (capture_of(self))
        pg_capture_finish(capture_of(self), session);
    return NULL;
}

static tarn_error *confirm(void *self, const source_session *session) {
    return capture_of(self) ? pg_capture_confirm(capture_of(self), session) : NULL;
}

static tarn_error *next_pass(void *self, G_GNUC_UNUSED source_session *session) {
    return pg_capture_next_pass(capture_of(self));
}

static json *start_position(void *self, const table_plan *plan) {
    return pg_capture_start_beside(capture_of(self), plan);
}

static const source_ops source = {
    .keys = NAMES("cdc"),
    .check = pg_capture_check,
    .takes_cursor = true,
    .takes_where = true,
    .sends_patches = true,
    .discover = database_discover,
    .review = review,
    .check_rights = check_rights,
    .begin = begin,
    .read = read_table,
    .fetch = database_fetch,
    .finish = finish,
    .confirm = confirm,
    .next_pass = next_pass,
    .start_position = start_position,
};

const connector_ops postgres_connector = {.type = "postgres",
                                          .check_config = check_config,
                                          .open = open_connector,
                                          .source = &source,
                                          .target = &postgres_target,
                                          DATABASE_OPS};
