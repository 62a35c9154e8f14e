// Errors as values.
//
// What can fail returns `tarn_error *`: NULL, or an error that the caller owns. The code that meets
// the fault sets its kind and hint; callers add context; only the top prints. Faults that are
// reported together form a chain, whose kind is that of its first.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <tarn.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

// Why an operation turned its caller down. The HTTP API makes a status of it, and shows the
// message.
typedef enum {
    NOT_DENIED, // Any other fault, whose message may name what a remote caller must not see.
    DENIED_BAD_REQUEST,
    DENIED_UNAUTHENTICATED,
    DENIED_FORBIDDEN,
    DENIED_NOT_FOUND, // Or it exists, and the caller may not see it.
    DENIED_CONFLICT,
    DENIED_EXPIRED,
    DENIED_UNANSWERABLE, // A query that is well formed, but fails or passes a limit.
} error_denial;

// The causes that some caller has a way around.
typedef enum {
    CAUSE_OTHER,
    CAUSE_DAMAGE, // A file of the lake is missing, or does not hold what it should.
    CAUSE_DISK_FULL,
} error_cause;

struct tarn_error {
    tarn_error_kind kind;
    error_cause cause;
    error_denial denial;
    char sqlstate[sizeof "42601"]; // SQL's code for a query's fault. Empty if none is known.
    char *message;
    char *hint; // May be NULL.
    struct tarn_error *next;
};

MUST_USE tarn_error *error_new(tarn_error_kind kind, const char *format, ...) PRINTF(2, 3);
// "<format>: <what errno says>". Transient where the same call could succeed a moment later.
MUST_USE tarn_error *error_from_errno(const char *format, ...) PRINTF(1, 2);
// Puts "<format>: " before each message of the chain.
MUST_USE tarn_error *error_wrap(tarn_error *cause, const char *format, ...) PRINTF(2, 3);
MUST_USE tarn_error *error_hint(tarn_error *error, const char *format, ...) PRINTF(2, 3);
static inline MUST_USE tarn_error *error_deny(tarn_error *error, error_denial denial) {
    if (error)
        error->denial = denial;
    return error;
}
static inline MUST_USE tarn_error *error_sqlstate(tarn_error *error, const char *sqlstate) {
    if (error)
        g_strlcpy(error->sqlstate, sqlstate, sizeof error->sqlstate);
    return error;
}
static inline bool error_is(const tarn_error *error, error_cause cause) {
    return error && error->cause == cause;
}
MUST_USE tarn_error *error_copy(const tarn_error *error);
// Hands `error` (which may be NULL) to the end of the chain `*faults`.
void error_add(tarn_error **faults, tarn_error *error);
// The chain as text: a line for each message, and a line "hint: ..." after those that have one.
char *error_describe(const tarn_error *error);
void error_free(tarn_error *error); // The whole chain. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tarn_error, error_free)

// The static analyzer sees one file at a time. Unless told, it supposes that these may return NULL,
// and follows each failure as if it were a success.
#if defined(__clang_analyzer__) && !defined(DEFINES_ERRORS)
#define NEVER_NULL(error) ((error) ?: (__builtin_unreachable(), (tarn_error *)NULL))
#define error_new(...) NEVER_NULL(error_new(__VA_ARGS__))
#define error_from_errno(...) NEVER_NULL(error_from_errno(__VA_ARGS__))
#define error_hint(...) NEVER_NULL(error_hint(__VA_ARGS__))
#define error_wrap(cause, ...) (error_free(error_wrap(NULL, __VA_ARGS__)), (cause))
#endif

#define TRY(call)                                                                                  \
    do {                                                                                           \
        tarn_error *e_ = (call);                                                                   \
        if (e_)                                                                                    \
            return e_;                                                                             \
    } while (0)
#define TRY_AS(call, ...)                                                                          \
    do {                                                                                           \
        tarn_error *e_ = (call);                                                                   \
        if (e_)                                                                                    \
            return error_wrap(e_, __VA_ARGS__);                                                    \
    } while (0)
