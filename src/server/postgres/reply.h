// Appends the messages that a server sends.
#pragma once

#include "base/json.h"

// Any message: its fields are appended between these two.
size_t reply_begin(GString *out, char kind);
void reply_end(GString *out, size_t begun);
void reply_add_text(GString *out, const char *text);

typedef enum {
    REPLY_PARSED = '1',
    REPLY_BOUND = '2',
    REPLY_CLOSED = '3',
    REPLY_NO_COLUMNS = 'n',
    REPLY_SUSPENDED = 's',
    REPLY_EMPTY_QUERY = 'I',
} bare_reply;

void reply_bare(GString *out, bare_reply kind);
void reply_complete(GString *out, const char *tag_format, ...) G_GNUC_PRINTF(2, 3);
void reply_setting(GString *out, const char *name, const char *text);
// `columns` is as from pgwire_columns(), or NULL for none. `binary` is as for pgwire_is_binary().
void reply_columns(GString *out, const json *columns, const GByteArray *binary);
void reply_text_row(GString *out, const char *text);

void reply_warning(GString *out, const char *sqlstate, const char *text);
// A fatal one ends the session. Faults after the first become its detail.
void reply_error(GString *out, const tarn_error *error, bool is_fatal);
