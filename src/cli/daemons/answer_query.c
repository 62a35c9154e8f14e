#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/invocation/command.h"
#include "ops/data/query_child.h"
#include "ops/data/session_child.h"

// Ends the process if it grows too large while it works on an order.
typedef struct {
    const json *limits; // The first order.
    GAsyncQueue *finished;
} memory_watch;

static GMutex printing; // The watch's last words must not land inside a frame.

static tarn_error *print_unlocked(const GString *answer) {
    return descriptor_write(STDOUT_FILENO, "the answer", answer->str, answer->len);
}

static tarn_error *print_answer(const GString *answer) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&printing);
    return print_unlocked(answer);
}

static void *watch_memory(void *context) {
    const memory_watch *watch = context;
    while (!g_async_queue_timeout_pop(watch->finished, 10 * MILLISECOND_US)) {
        if (query_child_is_too_large(watch->limits)) {
            GString *answer = g_string_new(NULL);
            query_child_answer_too_large(watch->limits, answer);
            g_mutex_lock(&printing);
            _exit(print_unlocked(answer) != NULL);
        }
    }
    return NULL;
}

// Does the order, in the session if there is one, and prints the end of its answer.
static tarn_error *obey(const json *first, session_child *session, const json *order) {
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    memory_watch watch = {first, finished};
    GThread *watcher = g_thread_new("tarn-memory", watch_memory, &watch);
    g_autoptr(GString) answer = g_string_new(NULL);
    tarn_error *error = session ? session_child_answer(session, order, print_answer, answer)
                                : query_child_answer(order, answer);
    g_async_queue_push(finished, finished);
    g_thread_join(watcher);
    return error ? error : print_answer(answer);
}

// `*out` stays NULL at the end of the input.
static tarn_error *read_order(json **out) {
    g_autofree char *line = NULL;
    ssize_t size = getline(&line, &(size_t){0}, stdin);
    return size < 0 ? NULL : json_parse(line, (size_t)size, out);
}

static tarn_error *keep_session(const json *first) {
    g_autoptr(session_child) session = NULL;
    TRY(session_child_new(first, &session));
    for (;;) {
        g_autoptr(json) order = NULL;
        TRY(read_order(&order));
        if (!order)
            return NULL;
        TRY(obey(first, session, order));
        session_child_tidy(session);
    }
}

static tarn_error *answer_query(G_GNUC_UNUSED invocation *call) {
    g_autoptr(json) order = NULL;
    TRY(read_order(&order));
    return query_order_is_for_session(order) ? keep_session(order) : obey(order, NULL, order);
}

const command command_answer_query = {
    .name = QUERY_CHILD_COMMAND,
    .operands = "",
    .summary = "Answer one query for the server",
    .examples = NAMES("tarn serve"),
    .standalone = true,
    .run = answer_query,
};
