#include "pgwire/tokens.h"

#include <string.h>

static bool begins_word(char c) {
    return g_ascii_isalpha(c) || c == '_' || (guchar)c >= 0x80;
}

static const char *skip_word(const char *at, bool with_dollars) {
    while (begins_word(*at) || g_ascii_isdigit(*at) || (with_dollars && *at == '$'))
        at++;
    return at;
}

// These three return NULL for one that is not closed.
static const char *skip_comment(const char *at) {
    for (int depth = 0; *at;) {
        int step = at[0] == '/' && at[1] == '*' ? 1 : at[0] == '*' && at[1] == '/' ? -1 : 0;
        depth += step;
        at += step ? 2 : 1;
        if (depth == 0)
            return at;
    }
    return NULL;
}

static const char *skip_quoted(const char *at, bool has_escapes) {
    char quote = *at++;
    for (; *at; at++) {
        if ((has_escapes && *at == '\\' && at[1]) || (*at == quote && at[1] == quote))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return NULL;
}

static const char *skip_dollar_quoted(const char *at, const char *tag_end) {
    g_autofree char *tag = g_strndup(at, (size_t)(tag_end + 1 - at));
    const char *end = strstr(tag_end + 1, tag);
    return end ? end + strlen(tag) : NULL;
}

static const char *skip_gap(const char *at) {
    for (;;) {
        const char *comment_end = at[0] == '/' && at[1] == '*' ? skip_comment(at) : NULL;
        if (comment_end)
            at = comment_end;
        else if (at[0] == '-' && at[1] == '-')
            at += strcspn(at, "\r\n");
        else if (g_ascii_isspace(*at))
            at++;
        else
            return at;
    }
}

static const char *skip_symbol(const char *at) {
    static const char *const longer[] = {"!~~*", "!~~", "!~*", "~~*", "!~", "~~", "~*",
                                         "::",   "||",  "<>",  "!=",  "<=", ">="};
    if (at[0] == '/' && at[1] == '*')
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(longer); i++)
        if (strncmp(at, longer[i], strlen(longer[i])) == 0)
            return at + strlen(longer[i]);
    return at + 1;
}

static const char *skip_token(const char *at, token_kind *kind) {
    bool has_escapes = g_ascii_tolower(*at) == 'e' && at[1] == '\'';
    *kind = *at == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
    if (*at == '"' || *at == '\'' || has_escapes)
        return skip_quoted(at + has_escapes, has_escapes);
    if (*at == '$') {
        const char *end = skip_word(at + 1, false);
        if (*end == '$' && !g_ascii_isdigit(at[1]))
            return skip_dollar_quoted(at, end);
        *kind = TOKEN_PARAMETER;
        return end;
    }
    *kind = begins_word(*at) ? TOKEN_WORD : g_ascii_isdigit(*at) ? TOKEN_NUMBER : TOKEN_SYMBOL;
    if (*kind == TOKEN_NUMBER)
        return skip_word(at + strspn(at, "0123456789."), false);
    return *kind == TOKEN_WORD ? skip_word(at, true) : skip_symbol(at);
}

GArray *tokens_scan(const char *sql) {
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(sql_token));
    for (const char *at = sql;;) {
        sql_token t = {.text = skip_gap(at)};
        t.gap = (size_t)(t.text - at);
        at = *t.text ? skip_token(t.text, &t.kind) : t.text;
        if (!at) {
            t.kind = TOKEN_SYMBOL;
            at = t.text + strlen(t.text);
        }
        t.size = (size_t)(at - t.text);
        g_array_append_val(tokens, t);
        if (t.kind == TOKEN_END)
            return tokens;
    }
}

static bool spells(const sql_token *t, const char *text, size_t size) {
    return (t->kind == TOKEN_WORD || t->kind == TOKEN_SYMBOL) && t->size == size &&
           g_ascii_strncasecmp(t->text, text, size) == 0;
}

bool token_is(const sql_token *t, const char *text) {
    return spells(t, text, strlen(text));
}

bool token_is_any(const sql_token *t, const char *texts) {
    for (size_t size = 0; *texts; texts += size + 1) {
        size = strcspn(texts + 1, " ");
        if (size > 0 && spells(t, texts + 1, size))
            return true;
    }
    return false;
}

char *token_value(const sql_token *t) {
    if (t->kind == TOKEN_WORD)
        return g_ascii_strdown(t->text, (gssize)t->size);
    if (t->kind != TOKEN_STRING && t->kind != TOKEN_QUOTED_NAME)
        return g_strndup(t->text, t->size);
    if (*t->text == '$') {
        size_t tag_size = strcspn(t->text + 1, "$") + 2;
        return g_strndup(t->text + tag_size, t->size - 2 * tag_size);
    }
    bool has_escapes = g_ascii_isalpha(*t->text);
    const char *end = t->text + t->size - 1;
    GString *text = g_string_new(NULL);
    for (const char *at = t->text + has_escapes + 1; at < end; at++) {
        bool is_escape = has_escapes && *at == '\\';
        at += is_escape || *at == *end;
        const char *letter = is_escape ? strchr("bfnrt", *at) : NULL;
        g_string_append_c(text, letter ? "\b\f\n\r\t"[5 - strlen(letter)] : *at);
    }
    return g_string_free(text, FALSE);
}

bool tokens_take(const sql_token **at, const char *texts) {
    const sql_token *t = *at;
    for (; *texts; t++) {
        size_t size = strcspn(texts, " ");
        if (!spells(t, texts, size))
            return false;
        texts += size + (texts[size] == ' ');
    }
    *at = t;
    return true;
}
