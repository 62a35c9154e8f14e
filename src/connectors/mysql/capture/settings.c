#include "connectors/mysql/capture/settings.h"

#include "base/json.h"
#include "base/text.h"
#include "db/mysql_errors.h"

#define VARIABLES_SQL                                                                              \
    "SHOW GLOBAL VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format', "                   \
    "'binlog_row_image', 'gtid_mode', 'server_id', 'server_uuid', 'log_slave_updates', "           \
    "'log_replica_updates', 'lower_case_table_names', 'sync_binlog', "                             \
    "'innodb_flush_log_at_trx_commit', 'gtid_slave_pos', 'wsrep_on')"

enum {
    VERSION_WITH_REPLICA = 80022, // MySQL's, from which on its statements have newer names.
    VERSION_WITH_LOG_STATUS = 80200
};

static bool is_mysql_since(const mysql_server *s, unsigned long version) {
    return !mysql_link_is_mariadb(s->link) && mysql_link_version(s->link) >= version;
}

static tarn_error *query_status(const mysql_server *s, const mysql_receiver *receiver) {
    bool is_new = is_mysql_since(s, VERSION_WITH_LOG_STATUS);
    return mysql_link_query(s->link, is_new ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS",
                            receiver);
}

static tarn_error *keep_end(void *context, char *const *cells,
                            G_GNUC_UNUSED const unsigned long *sizes) {
    log_end *end = context;
    g_strlcpy(end->file, cells[0], sizeof end->file);
    end->place = binlog_place_in(cells[0], g_ascii_strtoull(cells[1], NULL, 10));
    return NULL;
}

tarn_error *log_end_find(const mysql_server *s, log_end *out) {
    *out->file = '\0';
    TRY(query_status(s, &(mysql_receiver){.row = keep_end, .context = out}));
    return *out->file ? NULL : error_new(TARN_FAILED, "the server has stopped its binary log");
}

static tarn_error *keep_variable(void *variables, char *const *cells,
                                 G_GNUC_UNUSED const unsigned long *sizes) {
    json_set(variables, cells[0], json_new_string(cells[1]));
    return NULL;
}

static tarn_error *keep_filters(void *variables, char *const *cells,
                                G_GNUC_UNUSED const unsigned long *sizes) {
    json_set(variables, "binlog_do_db", json_new_string(cells[2]));
    json_set(variables, "binlog_ignore_db", json_new_string(cells[3]));
    return NULL;
}

tarn_error *log_right_missing(const mysql_server *s, const char *right) {
    return error_hint(error_new(TARN_FAILED, "cdc needs an account with the right %s", right),
                      "have the owner run: GRANT %s ON *.* TO %s", right,
                      s->url.user ? s->url.user : "user");
}

static void require(const json *variables, const char *name, const char *wanted,
                    tarn_error **faults) {
    const char *found = json_text_at(variables, name);
    if (!found || g_str_equal(found, wanted))
        return;
    error_add(faults,
              error_hint(error_new(TARN_FAILED, "cdc needs a server with %s = %s, not %s", name,
                                   wanted, found),
                         "set it in the server's configuration and restart the server, or remove "
                         "cdc from the source"));
}

static tarn_error *is_replica(const mysql_server *s, const json *variables, bool *out) {
    const char *sql =
        is_mysql_since(s, VERSION_WITH_REPLICA) ? "SHOW REPLICA STATUS"
        : mysql_link_is_mariadb(s->link)
            ? "SHOW GLOBAL STATUS WHERE variable_name = 'Slaves_running' AND value > 0"
            : "SHOW SLAVE STATUS";
    g_autofree char *any = NULL;
    TRY(mysql_link_query_text(s->link, sql, &any));
    *out = any || json_says(variables, "wsrep_on", "ON");
    return NULL;
}

static tarn_error *check_replica(const mysql_server *s, const json *variables, log_settings *out) {
    const char *name =
        json_get(variables, "log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
    if (json_says(variables, name, "ON"))
        return NULL;
    bool replicates = false;
    TRY(is_replica(s, variables, &replicates));
    if (replicates)
        require(variables, name, "ON", &out->faults);
    if (json_get(variables, "gtid_slave_pos"))
        out->unlogged = arena_strdup(s->memory, json_text_at(variables, "gtid_slave_pos"));
    return NULL;
}

static const char *keep(const mysql_server *s, const json *variables, const char *name) {
    const char *text = json_text_at(variables, name);
    return arena_strdup(s->memory, text ? text : "");
}

tarn_error *log_settings_read(mysql_server *s, log_settings *out) {
    g_autoptr(json) v = json_new_object();
    TRY(mysql_link_query(s->link, VARIABLES_SQL,
                         &(mysql_receiver){.row = keep_variable, .context = v}));
    g_autoptr(tarn_error) error =
        query_status(s, &(mysql_receiver){.row = keep_filters, .context = v});
    if (error && !mysql_error_is_denial(error))
        return g_steal_pointer(&error);
    bool is_mariadb = mysql_link_is_mariadb(s->link);
    *out = (log_settings){.id = keep(s, v, is_mariadb ? "server_id" : "server_uuid"),
                          .is_mariadb = is_mariadb,
                          .has_gtids = is_mariadb || json_says(v, "gtid_mode", "ON"),
                          .folds_names = !json_says(v, "lower_case_table_names", "0"),
                          .is_durable = json_says(v, "sync_binlog", "1") &&
                                        json_says(v, "innodb_flush_log_at_trx_commit", "1"),
                          .unlogged = "",
                          .only_databases = keep(s, v, "binlog_do_db"),
                          .ignored_databases = keep(s, v, "binlog_ignore_db")};
    require(v, "log_bin", "ON", &out->faults);
    require(v, "binlog_format", "ROW", &out->faults);
    require(v, "binlog_row_image", "FULL", &out->faults);
    if (s->url.database && log_settings_omit(out, s->url.database))
        error_add(&out->faults,
                  error_hint(error_new(TARN_FAILED,
                                       "cdc needs the database %s in the binary log, but "
                                       "binlog_do_db or binlog_ignore_db leaves it out",
                                       s->url.database),
                             "change that and restart the server, or remove cdc from the source"));
    if (error)
        error_add(&out->faults, log_right_missing(s, "REPLICATION CLIENT"));
    tarn_error *failure = error ? NULL : check_replica(s, v, out);
    if (failure)
        g_clear_pointer(&out->faults, error_free);
    return failure;
}

static bool lists(const log_settings *settings, const char *list, const char *database) {
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++)
        if (settings->folds_names ? text_same_name(*name, database) : g_str_equal(*name, database))
            return true;
    return false;
}

bool log_settings_omit(const log_settings *settings, const char *database) {
    return *settings->only_databases ? !lists(settings, settings->only_databases, database)
                                     : lists(settings, settings->ignored_databases, database);
}
