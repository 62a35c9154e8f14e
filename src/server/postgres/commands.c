#include "server/postgres/commands.h"

#include <inttypes.h>

#include "base/text.h"
#include "pgwire/error.h"
#include "pgwire/types.h"
#include "server/postgres/reply.h"
#include "server/postgres/settings.h"
#include "server/postgres/transaction.h"

#define ALL_SETTINGS                                                                               \
    "SELECT name, setting, short_desc AS description FROM pg_settings ORDER BY lower(name)"

// A command as it is read.
typedef struct {
    session *session;
    portal *portal; // NULL while it is only described.
    const sql_token *verb, *at;
} reading;

typedef struct session_command {
    const char *verbs; // Each with a space before and after.
    tarn_error *(*run)(reading *r);
    tarn_error *(*describe)(reading *r, json **columns); // NULL if it gives no rows.
} session_command;

static bool take(reading *r, const char *words) {
    return tokens_take(&r->at, words);
}

static tarn_error *refuse_syntax(const reading *r) {
    g_autofree char *shown = text_excerpt(r->at->text, r->at->size);
    return pgwire_error("42601", "syntax error at %s",
                        r->at->size ? shown : "the end of the statement");
}

static tarn_error *expect_end(const reading *r) {
    return r->at->kind == TOKEN_END ? NULL : refuse_syntax(r);
}

static tarn_error *read_name(reading *r, char **out) {
    if (!token_is_name(r->at))
        return refuse_syntax(r);
    *out = token_value(r->at++);
    return NULL;
}

static tarn_error *read_last_name(reading *r, char **out) {
    return read_name(r, out) ?: expect_end(r);
}

static tarn_error *complete(const reading *r, const char *tag) {
    reply_complete(session_out(r->session), "%s", tag);
    return NULL;
}

// Transactions.

// Every transaction reads pinned versions and writes nothing, whatever it asks for.
static tarn_error *skip_modes(reading *r) {
    while (token_is_any(r->at,
                        " isolation level serializable repeatable read committed uncommitted "
                        "write only not deferrable , "))
        r->at++;
    return expect_end(r);
}

static void skip_noise(reading *r) {
    r->at += token_is_any(r->at, " work transaction ");
}

static tarn_error *run_begin(reading *r) {
    skip_noise(r);
    TRY(skip_modes(r));
    if (transaction_is_open(r->session))
        reply_warning(session_out(r->session), "25001", "a transaction is open already");
    else
        transaction_begin(r->session);
    return complete(r, token_is(r->verb, "start") ? "START TRANSACTION" : "BEGIN");
}

static tarn_error *run_end(reading *r) {
    session *s = r->session;
    skip_noise(r);
    if (token_is(r->verb, "rollback") && take(r, "to")) {
        g_autofree char *name = NULL;
        take(r, "savepoint");
        return read_last_name(r, &name) ?: transaction_return_to(s, name) ?: complete(r, "ROLLBACK");
    }
    bool chains = !take(r, "and no chain") && take(r, "and chain");
    TRY(expect_end(r));
    if (!transaction_is_open(s))
        reply_warning(session_out(s), "25P01", "no transaction is open");
    bool commits = token_is_any(r->verb, " commit end ") && !s->has_failed;
    transaction_end(s, commits);
    if (chains)
        transaction_begin(s);
    return complete(r, commits ? "COMMIT" : "ROLLBACK");
}

static tarn_error *run_savepoint(reading *r) {
    g_autofree char *name = NULL;
    return read_last_name(r, &name) ?: transaction_save(r->session, name) ?: complete(r, "SAVEPOINT");
}

static tarn_error *run_release(reading *r) {
    g_autofree char *name = NULL;
    take(r, "savepoint");
    return read_last_name(r, &name) ?: transaction_release(r->session, name) ?: complete(r, "RELEASE");
}

// Settings.

static tarn_error *read_setting_name(reading *r, char **out) {
    static const char *const phrases[][2] = {
        {"time zone", "TimeZone"},
        {"transaction isolation level", "transaction_isolation"},
        {"names", "client_encoding"},
        {"schema", "search_path"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++) {
        if (take(r, phrases[i][0])) {
            *out = g_strdup(phrases[i][1]);
            return NULL;
        }
    }
    return read_name(r, out);
}

// The items of a list are joined by commas. A schema keeps its quotes.
static tarn_error *read_setting_value(reading *r, bool are_names, GString *out) {
    do {
        g_string_append(out, out->len ? ", " : "");
        g_string_append(out, take(r, "-") ? "-" : "");
        if (r->at->kind == TOKEN_END || r->at->kind == TOKEN_SYMBOL)
            return refuse_syntax(r);
        g_autofree char *text = token_value(r->at++);
        if (are_names && text[strspn(text, G_CSET_a_2_z G_CSET_DIGITS "_")])
            text_append_quoted(out, '"', text);
        else
            g_string_append(out, text);
    } while (take(r, ","));
    return NULL;
}

static tarn_error *change(session *s, const char *name, const char *text, bool is_local) {
    TRY(settings_set(s->settings, s->initial_settings, name, text));
    return is_local ? NULL : settings_set(s->lasting_settings, s->initial_settings, name, text);
}

static tarn_error *run_set(reading *r) {
    bool is_local = !take(r, "session") && take(r, "local");
    if (take(r, "characteristics as transaction") || take(r, "transaction"))
        return skip_modes(r) ?: complete(r, "SET");
    if (take(r, "authorization default"))
        return expect_end(r) ?: complete(r, "SET");
    g_autofree char *name = NULL;
    TRY(read_setting_name(r, &name));
    r->at += token_is_any(r->at, " to = ");
    g_autoptr(GString) text = g_string_new(NULL);
    bool resets = take(r, "default") || take(r, "local");
    if (!resets)
        TRY(read_setting_value(r, g_str_equal(name, "search_path"), text));
    TRY(expect_end(r));
    return change(r->session, name, resets ? NULL : text->str, is_local) ?: complete(r, "SET");
}

static void reset_all(session *s) {
    json_free(s->settings);
    json_free(s->lasting_settings);
    s->settings = json_copy(s->initial_settings);
    s->lasting_settings = json_copy(s->initial_settings);
}

static tarn_error *run_reset(reading *r) {
    g_autofree char *name = NULL;
    TRY(read_setting_name(r, &name) ?: expect_end(r));
    if (g_str_equal(name, "all"))
        reset_all(r->session);
    else
        TRY(change(r->session, name, NULL, false));
    return complete(r, "RESET");
}

static tarn_error *read_shown(reading *r, const char **spelled, const char **text) {
    g_autofree char *name = NULL;
    TRY(read_setting_name(r, &name) ?: expect_end(r));
    return settings_show(r->session->settings, name, spelled, text);
}

static tarn_error *describe_show(reading *r, json **columns) {
    const char *name = NULL, *text = NULL;
    TRY(read_shown(r, &name, &text));
    g_autoptr(schema) result = schema_new();
    schema_add_column(result, name, (column_type){.kind = TYPE_STRING}, true);
    pgwire_columns(result, *columns = json_new_array());
    return NULL;
}

static tarn_error *run_show(reading *r) {
    const char *name = NULL, *text = NULL;
    TRY(read_shown(r, &name, &text));
    reply_text_row(session_out(r->session), text);
    return complete(r, "SHOW");
}

// Cursors and prepared statements.

static tarn_error *refuse_scrolling(void) {
    return error_hint(pgwire_error("0A000", "a cursor moves only forward"),
                      "use FETCH with a count, NEXT or ALL");
}

static tarn_error *run_declare(reading *r) {
    g_autofree char *name = NULL;
    TRY(read_name(r, &name));
    bool is_binary = false;
    while (take(r, "no scroll") || take(r, "insensitive") || take(r, "asensitive") ||
           take(r, "binary"))
        is_binary |= token_is(r->at - 1, "binary");
    if (take(r, "scroll"))
        return refuse_scrolling();
    bool is_held = take(r, "cursor with hold for");
    if (!is_held && !take(r, "cursor for") && !take(r, "cursor without hold for"))
        return refuse_syntax(r);
    if (!is_held && !transaction_is_open(r->session))
        return error_hint(pgwire_error("25P01", "a cursor lasts only as long as its transaction"),
                          "BEGIN one, or declare it WITH HOLD");
    portal *cursor = NULL;
    TRY(portal_declare(r->portal, name, &cursor));
    cursor->is_held = is_held;
    cursor->binary_results = g_byte_array_append(g_byte_array_new(), &(guint8){is_binary}, 1);
    return complete(r, "DECLARE CURSOR");
}

static tarn_error *read_fetch(reading *r, portal **cursor, int64_t *count) {
    if (token_is_any(r->at, " prior first last absolute relative backward - "))
        return refuse_scrolling();
    r->at += token_is_any(r->at, " forward next ");
    *count = take(r, "all") ? INT64_MAX : 1;
    if (r->at->kind == TOKEN_NUMBER)
        *count = g_ascii_strtoll(r->at++->text, NULL, 10);
    if (*count == 0 && token_is(r->verb, "fetch"))
        return refuse_scrolling();
    r->at += token_is_any(r->at, " from in ");
    g_autofree char *name = NULL;
    return read_last_name(r, &name) ?: portal_find(r->session, name, cursor);
}

static tarn_error *describe_fetch(reading *r, json **columns) {
    portal *cursor = NULL;
    TRY(read_fetch(r, &cursor, &(int64_t){0}));
    *columns = json_copy(cursor->columns);
    return NULL;
}

static tarn_error *run_fetch(reading *r) {
    portal *cursor = NULL;
    int64_t most = 0, count = 0;
    TRY(read_fetch(r, &cursor, &most));
    bool sends = token_is(r->verb, "fetch");
    TRY(portal_fetch(cursor, sends ? cursor->columns : NULL,
                     r->portal->binary_results ?: cursor->binary_results, most, &count));
    reply_complete(session_out(r->session), "%s %" PRId64, sends ? "FETCH" : "MOVE", count);
    return NULL;
}

static tarn_error *run_close(reading *r) {
    if (take(r, "all")) {
        g_hash_table_remove_all(r->session->portals);
        return expect_end(r) ?: complete(r, "CLOSE CURSOR ALL");
    }
    g_autofree char *name = NULL;
    TRY(read_last_name(r, &name) ?: portal_find(r->session, name, &(portal *){NULL}));
    g_hash_table_remove(r->session->portals, name);
    return complete(r, "CLOSE CURSOR");
}

bool session_forget_statement(session *s, const char *name) {
    const statement *st = g_hash_table_lookup(s->statements, name);
    s->statement_bytes -= st ? st->kept_bytes : 0;
    return g_hash_table_remove(s->statements, name);
}

static void forget_statements(session *s) {
    g_hash_table_remove_all(s->statements);
    s->statement_bytes = 0;
}

static tarn_error *run_deallocate(reading *r) {
    take(r, "prepare");
    if (take(r, "all")) {
        forget_statements(r->session);
        return expect_end(r) ?: complete(r, "DEALLOCATE ALL");
    }
    g_autofree char *name = NULL;
    TRY(read_last_name(r, &name));
    if (session_forget_statement(r->session, name))
        return complete(r, "DEALLOCATE");
    return pgwire_error("26000", "there is no prepared statement %s", name);
}

static tarn_error *run_discard(reading *r) {
    g_autofree char *what = NULL;
    TRY(read_last_name(r, &what));
    if (!g_str_equal(what, "all"))
        return complete(r, "DISCARD");
    if (transaction_is_open(r->session))
        return pgwire_error("25001", "DISCARD ALL cannot run in a transaction");
    g_hash_table_remove_all(r->session->portals);
    forget_statements(r->session);
    reset_all(r->session);
    return complete(r, "DISCARD ALL");
}

// Pools send it when they take a connection back.
static tarn_error *run_unlisten(reading *r) {
    return complete(r, "UNLISTEN");
}

static tarn_error *refuse_write(reading *r) {
    g_autofree char *verb = g_ascii_strup(r->verb->text, (gssize)r->verb->size);
    return error_hint(pgwire_error("25006", "%s cannot run here: the server only reads", verb),
                      "rows enter a dataset by a sync, a step or `tarn write`");
}

static tarn_error *refuse_unsupported(reading *r) {
    g_autofree char *verb = g_ascii_strup(r->verb->text, (gssize)r->verb->size);
    if (token_is(r->verb, "copy") && token_is_name(r->at))
        for (; r->at->kind != TOKEN_END; r->at++)
            if (token_is(r->at, "from"))
                return refuse_write(r);
    return error_hint(pgwire_error("0A000", "%s is not supported", verb),
                      "send a query; a driver's own prepared statements and cursors work");
}

static const session_command commands[] = {
    {" begin start ", .run = run_begin},
    {" commit end rollback abort ", .run = run_end},
    {" savepoint ", .run = run_savepoint},
    {" release ", .run = run_release},
    {" set ", .run = run_set},
    {" reset ", .run = run_reset},
    {" show ", run_show, describe_show},
    {" declare ", .run = run_declare},
    {" fetch ", run_fetch, describe_fetch},
    {" move ", .run = run_fetch},
    {" close ", .run = run_close},
    {" deallocate ", .run = run_deallocate},
    {" discard ", .run = run_discard},
    {" unlisten ", .run = run_unlisten},
    {" insert update delete merge truncate create alter drop grant revoke comment refresh reindex "
     "cluster vacuum analyze lock import ",
     .run = refuse_write},
    {" copy explain prepare execute listen notify do call load install attach detach use pragma "
     "export checkpoint ",
     .run = refuse_unsupported},
};

void session_command_recognize(statement *st) {
    const sql_token *first = (void *)st->tokens->data, *at = first;
    if (tokens_take(&at, "show all") && at->kind == TOKEN_END) {
        st->query = ALL_SETTINGS;
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (token_is_any(first, commands[i].verbs))
            st->command = &commands[i];
    if (!st->command && first->kind != TOKEN_END)
        st->query = st->text;
    for (at = first; token_is(first, "declare") && at->kind != TOKEN_END && !st->query; at++)
        if (token_is(at, "for"))
            st->query = at->text + at->size;
}

tarn_error *session_command_check_allowed(const session *s, const statement *st) {
    if (!s->has_failed || (st->command ? st->command->run == run_end : !st->query))
        return NULL;
    return error_hint(pgwire_error("25P02", "the transaction has failed, and runs nothing more"),
                      "ROLLBACK ends it");
}

static reading begin_reading(session *s, const statement *st, portal *p) {
    const sql_token *verb = (void *)st->tokens->data;
    return (reading){.session = s, .portal = p, .verb = verb, .at = verb + 1};
}

tarn_error *session_command_describe(session *s, const statement *st, json **columns) {
    reading r = begin_reading(s, st, NULL);
    return st->command->describe ? st->command->describe(&r, columns) : NULL;
}

const GByteArray *session_command_cursor_formats(portal *p) {
    if (!p->statement->command || p->statement->command->run != run_fetch)
        return NULL;
    reading r = begin_reading(p->session, p->statement, p);
    portal *cursor = NULL;
    error_free(read_fetch(&r, &cursor, &(int64_t){0}));
    return cursor ? cursor->binary_results : NULL;
}

tarn_error *session_command_run(portal *p) {
    g_autoptr(portal) kept = portal_ref(p); // It may close itself.
    reading r = begin_reading(p->session, p->statement, p);
    return p->statement->command->run(&r);
}
