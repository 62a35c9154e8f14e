// One of a project's `macros`: a signature such as `dollars(cents)`, and one expression.
#pragma once

#include "base/options.h"
#include "engine/parse/syntax.h"

typedef struct {
    char *name; // In lower case.
    char *signature, *body;
    char *file; // May be NULL.
    int line, body_line;
    // A query of the parameters' defaults and the body, so of all that a call may bring with it.
    char *text;
    syntax *syntax;
    size_t body_offset_bytes; // In `text`, of the bracket before the body.
} sql_macro;

// From an entry of `macros`. Both parts are vetted as syntax_check() does, read no table, and end
// where they seem to. Faults name the file and line.
MUST_USE tarn_error *macro_read(connection *c, const options *entry, sql_macro **out);
void macro_free(sql_macro *m);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_macro, macro_free)

// Puts "file:line: macro NAME: " before a fault, whose line, if it has one, is of the body.
MUST_USE tarn_error *macro_place_fault(const sql_macro *m, tarn_error *fault);
