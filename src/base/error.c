#define DEFINES_ERRORS
#include "base/error.h"

#include <errno.h>

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = g_strdup_vprintf(format, arguments);                                              \
        va_end(arguments);                                                                         \
    } while (0)

tarn_error *error_new(tarn_error_kind kind, const char *format, ...) {
    tarn_error *error = g_new0(tarn_error, 1);
    error->kind = kind;
    FORMAT_INTO(error->message, format);
    return error;
}

tarn_error *error_from_errno(const char *format, ...) {
    int code = errno;
    g_autofree char *action = NULL;
    FORMAT_INTO(action, format);
    bool passing = code == EIO || code == EINTR || code == EAGAIN || code == ETIMEDOUT ||
                   code == ESTALE || code == EBUSY;
    tarn_error *error =
        error_new(passing ? TARN_TRANSIENT : TARN_FAILED, "%s: %s", action, g_strerror(code));
    if (code != ENOSPC && code != EDQUOT)
        return error;
    error->cause = CAUSE_DISK_FULL;
    return error_hint(error, "free some space on that disk and run again");
}

tarn_error *error_wrap(tarn_error *cause, const char *format, ...) {
    g_autofree char *context = NULL;
    FORMAT_INTO(context, format);
    for (tarn_error *e = cause; e; e = e->next) {
        g_autofree char *message = e->message;
        e->message = g_strconcat(context, ": ", message, NULL);
    }
    return cause;
}

tarn_error *error_hint(tarn_error *error, const char *format, ...) {
    g_autofree char *replaced = error->hint;
    FORMAT_INTO(error->hint, format);
    return error;
}

tarn_error *error_copy(const tarn_error *error) {
    tarn_error *first = NULL;
    for (tarn_error **link = &first; error; error = error->next, link = &(*link)->next) {
        *link = error_sqlstate(error_new(error->kind, "%s", error->message), error->sqlstate);
        (*link)->cause = error->cause;
        (*link)->denial = error->denial;
        (*link)->hint = g_strdup(error->hint);
    }
    return first;
}

void error_add(tarn_error **faults, tarn_error *error) {
    while (*faults)
        faults = &(*faults)->next;
    *faults = error;
}

char *error_describe(const tarn_error *error) {
    GString *text = g_string_new(NULL);
    for (; error; error = error->next) {
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "", error->message);
        if (error->hint)
            g_string_append_printf(text, "\nhint: %s", error->hint);
    }
    return g_string_free(text, FALSE);
}

void error_free(tarn_error *error) {
    while (error) {
        tarn_error *next = error->next;
        g_free(error->message);
        g_free(error->hint);
        g_free(error);
        error = next;
    }
}
