// Cuts SQL into tokens, as PostgreSQL does.
//
// It serves to split statements, to read those of the session, and to translate. No value is put
// into SQL by it, and what is run is vetted afterwards by DuckDB's own parser.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING, // Also E'...' and $$...$$.
    TOKEN_NUMBER,
    TOKEN_PARAMETER, // $1, or a variable.
    TOKEN_SYMBOL,    // One character, or `::`, `||`, `<>`, `!=` or an operator with a `~`.
} token_kind;

typedef struct {
    token_kind kind;
    const char *text; // Borrowed.
    size_t size;
    size_t gap; // The bytes of spaces and comments before it.
} sql_token;

// An array that ends with a TOKEN_END. A string or comment that is not closed is a TOKEN_SYMBOL.
GArray *tokens_scan(const char *sql);

// Whether it is that word, in any case, or that symbol.
bool token_is(const sql_token *t, const char *text);
bool token_is_any(const sql_token *t, const char *texts); // Each with a space before and after.
static inline bool token_is_name(const sql_token *t) {
    return t->kind == TOKEN_WORD || t->kind == TOKEN_QUOTED_NAME;
}
// A word in lower case, a quoted name or a string without its quotes, or else its text.
char *token_value(const sql_token *t);
// Steps over the words and symbols, which have a space between them, if all of them come next.
bool tokens_take(const sql_token **at, const char *texts);
