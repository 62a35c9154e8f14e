#include "db/mysql_errors.h"

#include <errmsg.h>
#include <mysqld_error.h>

#define CODE_FORMAT " (error %u)"

static bool is_transient(unsigned code) {
    switch (code) {
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_UNKNOWN_HOST:
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_ERR_NET_READ:
    case CR_ERR_NET_WRITE:
    case ER_CON_COUNT_ERROR:
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_SERVER_SHUTDOWN:
    case ER_CONNECTION_KILLED:
    case ER_QUERY_INTERRUPTED:
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case ER_TABLE_DEF_CHANGED:
        return true;
    default:
        return false;
    }
}

static const char *hint_for(unsigned code) {
    switch (code) {
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_UNKNOWN_HOST:
        return "check the host and port in the URL, and that the server is running";
    case CR_SSL_CONNECTION_ERROR:
        return "check the host, ssl-mode and ssl-ca in the URL against the server's certificate";
    case CR_PLUGIN_NOT_ALLOWED:
        return "a password is sent as it is only with ssl-mode=verify_identity in the URL";
    case ER_ACCESS_DENIED_ERROR:
        return "check the user and password in the URL, and whether the account requires TLS";
    case ER_BAD_DB_ERROR:
    case ER_NO_DB_ERROR:
        return "name the database in the URL, after the host";
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
        return "check the name, and have the owner run: GRANT SELECT ON database.* TO user";
    case ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
        return "Tarn only reads: take out of the query what writes";
    default:
        return NULL;
    }
}

tarn_error *mysql_error_from(unsigned code, const char *words) {
    tarn_error_kind kind = is_transient(code) ? TARN_TRANSIENT : TARN_FAILED;
    if (code == ER_MASTER_FATAL_ERROR_READING_BINLOG)
        kind = TARN_CURSOR_GAP;
    g_autofree char *valid = g_utf8_make_valid(words, -1);
    tarn_error *error = error_new(kind, "%s" CODE_FORMAT, valid, code);
    return hint_for(code) ? error_hint(error, "%s", hint_for(code)) : error;
}

bool mysql_error_is_denial(const tarn_error *error) {
    static const unsigned codes[] = {ER_ACCESS_DENIED_ERROR, ER_DBACCESS_DENIED_ERROR,
                                     ER_TABLEACCESS_DENIED_ERROR, ER_SPECIFIC_ACCESS_DENIED_ERROR};
    for (size_t i = 0; error && i < G_N_ELEMENTS(codes); i++) {
        g_autofree char *ending = g_strdup_printf(CODE_FORMAT, codes[i]);
        if (g_str_has_suffix(error->message, ending))
            return true;
    }
    return false;
}
