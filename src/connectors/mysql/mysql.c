#include "connectors/mysql/mysql.h"

#include <string.h>

#include "connectors/mysql/capture/capture.h"
#include "connectors/mysql/read/catalog.h"
#include "connectors/mysql/read/rows.h"
#include "connectors/mysql/read/types.h"
#include "connectors/mysql/target.h"

static void server_close(void *self) {
    mysql_server *s = self;
    mysql_capture_free(s->capture);
    mysql_link_close(s->link);
    arena_free(s->memory);
    g_free(s);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mysql_server, server_close)

static void check_config(const options *config, tarn_error **faults) {
    options_allow(config, NAMES("type", "url"), faults);
    const options *node = options_need(config, "url", faults);
    const char *text = options_text(config, "url", NULL, faults);
    g_autoptr(arena) memory = arena_new();
    if (text)
        error_add(faults, options_place(node, mysql_url_parse(text, "/", memory, &(mysql_url){0})));
}

static tarn_error *server_connect(const connector_context *context, const options *config,
                                  void **out) {
    tarn_error *faults = NULL;
    const char *url = options_text(config, "url", "", &faults);
    TRY(faults);
    g_autoptr(mysql_server) s = g_new(mysql_server, 1);
    *s = (mysql_server){.job = context->job, .memory = arena_new()};
    TRY(mysql_url_parse(url, context->project_folder, s->memory, &s->url));
    TRY(mysql_link_open(s->job, &s->url, &s->link));
    *out = g_steal_pointer(&s);
    return NULL;
}

static tarn_error *discover(void *self, const source_request *request, arena *memory,
                            source_catalog *out) {
    mysql_server *s = self;
    g_clear_pointer(&s->capture, mysql_capture_free);
    TRY(mysql_capture_open(s, request, memory, &s->capture));
    TRY(mysql_catalog_discover(s->link, s->url.database, memory, out));
    for (guint i = 0; s->capture && i < out->tables->len; i++)
        ((source_table *)out->tables->pdata[i])->has_log = true;
    return NULL;
}

static tarn_error *describe(void *self, const char *from, arena *memory, source_table *out) {
    return mysql_catalog_describe(((mysql_server *)self)->link, from, memory, out);
}

// MariaDB drops the ORDER BY of a query in brackets unless it has a LIMIT. One that will not take a
// LIMIT has its own.
static tarn_error *keep_query_order(const mysql_server *s, GString *from) {
    const char *bracket = strrchr(from->str, ')');
    if (!bracket || !mysql_link_is_mariadb(s->link) || !database_query_is_ordered(from->str))
        return NULL;
    g_autoptr(GString) limited = g_string_new(from->str);
    g_string_insert(limited, bracket - from->str, "\nLIMIT 18446744073709551615");
    g_autoptr(tarn_error) error =
        mysql_catalog_describe(s->link, limited->str, s->memory, &(source_table){0});
    if (!error)
        g_string_assign(from, limited->str);
    return error && error->kind != TARN_FAILED ? g_steal_pointer(&error) : NULL;
}

// A sort looks only at the start of a long key, so only the index gives its true order.
static void keep_key_order(const source_table *table, GString *from) {
    text_append_quoted(g_string_append(from, " FORCE INDEX ("), '`', table->detail);
    g_string_append_c(from, ')');
}

static tarn_error *stream(void *self, const database_select *select, batch_sink *sink) {
    const mysql_server *s = self;
    g_autoptr(GString) from = g_string_new(select->from);
    if (!select->table->name)
        TRY(keep_query_order(s, from));
    else if (select->is_in_key_order && select->table->can_resume)
        keep_key_order(select->table, from);

    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t i = 0; i < select->column_count; i++)
        if (select->columns[i])
            mysql_column_write_selected(g_string_append(sql, sql->len ? ", " : "SELECT "),
                                        select->columns[i]);
    database_select ordered = *select;
    ordered.from = from->str;
    database_write_clauses(sql, &ordered);
    return mysql_rows_stream(s->job, s->link, sql->str, select, sink);
}

static tarn_error *find_cursor_flaw(G_GNUC_UNUSED void *self,
                                    G_GNUC_UNUSED const database_select *select,
                                    const source_column *field, const char **out) {
    if (mysql_column_is_listed(field))
        *out = "an enum or a set sorts in one order and compares in another";
    return NULL;
}

static tarn_error *find_edition(void *self, const database_select *select,
                                G_GNUC_UNUSED const source_column *field, json **out) {
    g_autofree char *text = NULL;
    TRY(mysql_catalog_find_edition(((mysql_server *)self)->link, select->table, &text));
    *out = text ? json_new_string(text) : NULL;
    return NULL;
}

static tarn_error *read_clock(void *self, int64_t *now_us) {
    g_autofree char *text = NULL;
    TRY(mysql_link_query_text(((mysql_server *)self)->link, "SELECT UTC_TIMESTAMP(6)", &text));
    return timestamp_from_text(text ? text : "", now_us);
}

static const database_dialect dialect = {
    .connect = server_connect,
    .close = server_close,
    .has_zero_dates = true,
    .name_quote = '`',
    .write_literal = mysql_column_write_literal,
    .discover = discover,
    .describe = describe,
    .stream = stream,
    .find_cursor_flaw = find_cursor_flaw,
    .find_edition = find_edition,
    .clock = read_clock,
};

static tarn_error *open_mysql(const connector_context *context, const options *config, void **out) {
    return database_open(&dialect, context, config, out);
}

static void check_source(const options *definition, tarn_error **faults) {
    options_boolean(definition, "cdc", false, faults);
}

static mysql_capture *capture_of(void *self) {
    return ((mysql_server *)database_connection(self))->capture;
}

static tarn_error *has_taken_over(void *self, const json *memory, bool *out) {
    return capture_of(self) ? mysql_capture_has_taken_over(capture_of(self), memory, out) : NULL;
}

static void review(void *self, table_plan *plan) {
    if (plan->follows == READ_LOG)
        mysql_capture_review(capture_of(self), plan);
}

static tarn_error *check_rights(void *self) {
    return capture_of(self) ? mysql_capture_check_rights(capture_of(self)) : NULL;
}

static tarn_error *begin(void *self, source_session *session) {
    return capture_of(self) ? mysql_capture_begin(capture_of(self), session) : NULL;
}

static tarn_error *read_table(void *self, table_read_request *request, batch_sink *sink) {
    if (request->method == READ_LOG)
        return mysql_capture_read(capture_of(self), request, sink);
    if (request->plan->follows != READ_LOG)
        return database_read_table(self, request, sink);
    return mysql_capture_read_completely(self, request, sink);
}

static tarn_error *next_pass(void *self, G_GNUC_UNUSED source_session *session) {
    return mysql_capture_next_pass(capture_of(self));
}

static json *start_position(void *self, const table_plan *plan) {
    return mysql_capture_position(capture_of(self), plan);
}

static const source_ops source = {
    .takes_cursor = true,
    .takes_where = true,
    .discover = database_discover,
    .fetch = database_fetch,
    .keys = NAMES("cdc"),
    .check = check_source,
    .has_taken_over = has_taken_over,
    .review = review,
    .check_rights = check_rights,
    .begin = begin,
    .read = read_table,
    .next_pass = next_pass,
    .start_position = start_position,
};

const connector_ops mysql_connector = {
    .type = "mysql",
    .check_config = check_config,
    .open = open_mysql,
    .source = &source,
    .target = &mysql_target,
    DATABASE_OPS,
};
