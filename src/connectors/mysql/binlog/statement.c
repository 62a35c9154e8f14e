#include "connectors/mysql/binlog/statement.h"

// The first whose words begin the statement counts.
static const struct {
    const char *words;
    statement_kind kind;
} openings[] = {
    {"BEGIN", STATEMENT_BEGIN},
    {"COMMIT", STATEMENT_COMMIT},
    {"ROLLBACK TO", STATEMENT_ROLLBACK_TO},
    {"ROLLBACK", STATEMENT_ROLLBACK},
    {"SAVEPOINT", STATEMENT_HARMLESS},
    {"XA START", STATEMENT_XA_START},
    {"XA END", STATEMENT_XA_END},
    {"XA COMMIT", STATEMENT_XA_COMMIT},
    {"XA ROLLBACK", STATEMENT_XA_ROLLBACK},
    {"CREATE OR REPLACE DATABASE", STATEMENT_DROPS_DATABASE},
    {"CREATE OR REPLACE SCHEMA", STATEMENT_DROPS_DATABASE},
    {"CREATE OR REPLACE", STATEMENT_ALTERS},
    {"CREATE", STATEMENT_ADDS},
    {"DROP DATABASE", STATEMENT_DROPS_DATABASE},
    {"DROP SCHEMA", STATEMENT_DROPS_DATABASE},
    {"DROP TEMPORARY", STATEMENT_HARMLESS},
    {"DROP", STATEMENT_ALTERS},
    {"ALTER", STATEMENT_ALTERS},
    {"RENAME", STATEMENT_ALTERS},
    {"TRUNCATE", STATEMENT_ALTERS},
    {"REPAIR", STATEMENT_ALTERS},
    {"GRANT", STATEMENT_ADDS},
    {"REVOKE", STATEMENT_ADDS},
    {"ANALYZE", STATEMENT_HARMLESS},
    {"OPTIMIZE", STATEMENT_HARMLESS},
    {"FLUSH", STATEMENT_HARMLESS},
    {"SET PASSWORD", STATEMENT_HARMLESS},
    {"SET DEFAULT ROLE", STATEMENT_HARMLESS},
    // Hosted servers write such heartbeats as statements, whatever binlog_format says.
    {"INSERT INTO mysql .", STATEMENT_ALTERS},
    {"DELETE FROM mysql .", STATEMENT_ALTERS},
};

static bool is_in_word(char c) {
    return g_ascii_isalnum(c) || c == '_';
}

static bool skip_text(wire *w, const char *text, size_t size) {
    bool is_there = size <= (size_t)(w->end - w->at) && g_ascii_strncasecmp(w->at, text, size) == 0;
    w->at += is_there ? size : 0;
    return is_there;
}

static void skip_past(wire *w, const char *text) {
    const char *found = memmem(w->at, (size_t)(w->end - w->at), text, strlen(text));
    w->at = found ? found + strlen(text) : w->end;
}

// The server runs what a comment with a version holds, and logs it as a plain comment if it did
// not.
static void skip_blanks(wire *w) {
    while (w->at < w->end && !is_in_word(*w->at)) {
        if (g_ascii_isspace(*w->at))
            w->at++;
        else if (wire_skip(w, "/*!") || wire_skip(w, "/*M!"))
            while (w->at < w->end && g_ascii_isdigit(*w->at))
                w->at++;
        else if (wire_skip(w, "/*"))
            skip_past(w, "*/");
        else if (wire_skip(w, "#") || wire_skip(w, "--"))
            skip_past(w, "\n");
        else if (!wire_skip(w, "*/"))
            return;
    }
}

static bool skip_words(wire *w, const char *words) {
    while (*words) {
        size_t size = strcspn(words, " ");
        if (!skip_text(w, words, size) ||
            (is_in_word(*words) && w->at < w->end && is_in_word(*w->at)))
            return false;
        skip_blanks(w);
        words += size + (words[size] == ' ');
    }
    return true;
}

binlog_statement binlog_statement_read(binlog_bytes database, binlog_bytes text) {
    binlog_statement s = {.database = database, .text = text, .rest = text};
    wire start = wire_over(text);
    skip_blanks(&start);
    if (start.at == start.end)
        s.kind = STATEMENT_HARMLESS;
    for (size_t i = 0; i < G_N_ELEMENTS(openings); i++) {
        wire w = start;
        if (skip_words(&w, openings[i].words))
            return (binlog_statement){openings[i].kind, database, text, wire_rest(&w)};
    }
    return s;
}

// How many bytes the name has before one that a statement may spell otherwise: a quote is doubled,
// and what is not ASCII depends on the session's character set.
static size_t plain_size(const char *name) {
    size_t size = 0;
    while (name[size] > 0 && name[size] < 0x7f && name[size] != '`' && name[size] != '"')
        size++;
    return size;
}

// Quotes and comments are not parsed, since how they end depends on the session's sql_mode.
static bool mentions(binlog_bytes text, const char *name) {
    size_t size = plain_size(name);
    for (size_t at = 0; at + size <= text.size; at++) {
        // A digit may end the version of a comment.
        if ((at > 0 && is_in_word(text.data[at - 1]) && !g_ascii_isdigit(text.data[at - 1])) ||
            g_ascii_strncasecmp(text.data + at, name, size) != 0)
            continue;
        const char *next = at + size < text.size ? text.data + at + size : " ";
        if (name[size] ? plain_size((const char[]){*next, 0}) == 0 : !is_in_word(*next))
            return true;
    }
    return false;
}

bool binlog_statement_concerns(const binlog_statement *s, const char *database) {
    return mentions(s->database, database) || mentions(s->text, database);
}

bool binlog_statement_may_change(const binlog_statement *s, const char *database,
                                 const char *table) {
    if (s->kind == STATEMENT_DROPS_DATABASE)
        return mentions(s->rest, database);
    return s->kind == STATEMENT_ALTERS && mentions(s->text, table) &&
           binlog_statement_concerns(s, database);
}
