// Parses the messages that a client sends, in version 3 of the protocol. What they give borrows
// from the message's bytes. Faults have the SQLSTATE 08P01, or 22021 for a text that is not UTF-8.
#pragma once

#include "base/error.h"

typedef enum {
    PGWIRE_START,
    PGWIRE_ASK_TLS,
    PGWIRE_ASK_GSS,
    PGWIRE_CANCEL,
} pgwire_greeting_kind;

// The first message, which has no byte for its kind.
typedef struct {
    pgwire_greeting_kind kind;
    int minor_version;
    GPtrArray *options;    // Names and values, in turn.
    uint32_t process, key; // Of the session whose query is to be cancelled.
} pgwire_greeting;

// Each fills the zeroed `out` from the bytes after the size. Clear it also after a failure.
MUST_USE tarn_error *pgwire_greeting_parse(const char *body, size_t size, pgwire_greeting *out);
void pgwire_greeting_clear(pgwire_greeting *g);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pgwire_greeting, pgwire_greeting_clear)

typedef enum {
    PGWIRE_PASSWORD = 'p',
    PGWIRE_QUERY = 'Q',
    PGWIRE_PARSE = 'P',
    PGWIRE_BIND = 'B',
    PGWIRE_DESCRIBE = 'D',
    PGWIRE_EXECUTE = 'E',
    PGWIRE_CLOSE = 'C',
    PGWIRE_FLUSH = 'H',
    PGWIRE_SYNC = 'S',
    PGWIRE_TERMINATE = 'X',
    PGWIRE_CALL = 'F',
} pgwire_message_kind;

typedef struct {
    const char *bytes; // NULL for a null.
    size_t size;
    bool is_binary;
} pgwire_argument;

typedef struct {
    char kind;
    const char *text;               // The SQL, or the password.
    const char *statement, *portal; // Their names. Describe and Close have just one of the two.
    GArray *types;                  // Of Parse: a uint32_t for each of the first parameters.
    GArray *arguments;              // Of Bind: a pgwire_argument for each parameter.
    GByteArray *binary_results;     // Of Bind: no flag, one for all columns, or one for each.
    int64_t most_rows;              // Of Execute. INT64_MAX for all.
} pgwire_message;

bool pgwire_kind_is_known(char kind);
MUST_USE tarn_error *pgwire_message_parse(char kind, const char *body, size_t size,
                                          pgwire_message *out);
void pgwire_message_clear(pgwire_message *m);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pgwire_message, pgwire_message_clear)

// Whether such flags say so for that index.
static inline bool pgwire_is_binary(const GByteArray *flags, size_t index) {
    return flags && flags->len > 0 && flags->data[index < flags->len ? index : 0];
}
