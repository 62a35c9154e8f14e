#include "base/job/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/job/process_group.h"

enum {
    CHUNK_BYTES = 64 * 1024, // What a pipe holds.
    LONGEST_LINE_BYTES = 8 * 1024,
    LAST_WORDS_LINES = 5,
    EXIT_POLL_MS = 1,
};
// How long output may be silent, after the program has exited, before it counts as ended.
#define LINGER_US (2 * SECOND_US)

struct process {
    process_settings settings;
    char *name;
    process_group *group;
    descriptor input, output, diagnostics; // Each is -1 once it has ended.
    GString *line;                         // Of standard error, so far.
    bool line_is_cut;
    GQueue last_words;
    int64_t heard_us; // When it last wrote to standard error, or the current read began.

    GThread *stdin_thread; // Owns `input` while it runs.
    atomic_bool input_unwanted;
    _Atomic(tarn_error *) stdin_error;
};

char *process_quote(const process *p, const char *bytes, size_t size) {
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)size);
    GString *text = g_string_new(valid);
    const process_settings *s = &p->settings;
    const char *const *secret = s->list_secrets ? s->list_secrets(s->secrets_context) : s->secrets;
    for (; secret && *secret; secret++)
        g_string_replace(text, *secret, "***", 0);
    return g_string_free(text, FALSE);
}

static void log_line_so_far(process *p) {
    if (p->line->len && p->line->str[p->line->len - 1] == '\r')
        g_string_truncate(p->line, p->line->len - 1);
    if (p->line_is_cut)
        g_string_append(p->line, "...");
    char *text = process_quote(p, p->line->str, p->line->len);
    job_log(p->settings.job, LOG_PROGRAM, "%s", text);
    g_queue_push_tail(&p->last_words, text);
    if (p->last_words.length > LAST_WORDS_LINES)
        g_free(g_queue_pop_head(&p->last_words));
    g_string_truncate(p->line, 0);
    p->line_is_cut = false;
}

static void read_diagnostics(process *p) {
    char chunk[CHUNK_BYTES];
    ssize_t size = p->diagnostics < 0 ? 0 : read(p->diagnostics, chunk, sizeof chunk);
    if (size == 0)
        descriptor_close(&p->diagnostics);
    if (size > 0)
        p->heard_us = g_get_monotonic_time();
    for (ssize_t i = 0; i < size; i++) {
        if (chunk[i] == '\n')
            log_line_so_far(p);
        else if (p->line->len < LONGEST_LINE_BYTES)
            g_string_append_c(p->line, chunk[i]);
        else
            p->line_is_cut = true;
    }
}

static void finish_diagnostics(process *p) {
    read_diagnostics(p);
    if (p->line->len)
        log_line_so_far(p);
}

// Waits briefly for output, and logs meanwhile. Returns the number of bytes read.
static size_t read_some(process *p, char *bytes, size_t capacity) {
    struct pollfd ends[] = {{.fd = p->output, .events = POLLIN},
                            {.fd = p->diagnostics, .events = POLLIN}};
    if (poll(ends, G_N_ELEMENTS(ends), p->output < 0 ? EXIT_POLL_MS : JOB_POLL_MS) <= 0)
        return 0;
    if (ends[1].revents)
        read_diagnostics(p);
    ssize_t size = ends[0].revents ? read(p->output, bytes, capacity) : -1;
    if (size == 0)
        descriptor_close(&p->output);
    return MAX(size, 0);
}

static tarn_error *error_with_last_words(process *p, tarn_error_kind kind, const char *failure) {
    finish_diagnostics(p);
    g_autoptr(GString) words = g_string_new(NULL);
    for (GList *line = p->last_words.head; line; line = line->next)
        g_string_append_printf(words, "\n    %s", (char *)line->data);
    return error_new(kind, "%s %s%s%s", p->name, failure, words->len ? ", after saying:" : "",
                     words->str);
}

static tarn_error *check_ending(process *p) {
    g_autofree char *failure = process_group_failure(p->group);
    return failure ? error_with_last_words(p, TARN_FAILED, failure) : NULL;
}

static tarn_error *check_silence(process *p) {
    int64_t limit_us = p->settings.read_timeout_us;
    if (!limit_us || g_get_monotonic_time() - p->heard_us < limit_us)
        return NULL;
    g_autofree char *failure = g_strdup_printf("was silent for %g s", (double)limit_us / SECOND_US);
    return error_hint(error_with_last_words(p, TARN_TRANSIENT, failure),
                      "if it is only slow, raise the connector's read_timeout");
}

static tarn_error *stop_writing(process *p) {
    p->input_unwanted = true;
    if (p->stdin_thread)
        g_thread_join(g_steal_pointer(&p->stdin_thread));
    return atomic_exchange(&p->stdin_error, NULL);
}

tarn_error *process_read(process *p, char *bytes, size_t capacity, size_t *size) {
    int64_t alive_us = p->heard_us = g_get_monotonic_time();
    for (;;) {
        TRY(job_check(p->settings.job));
        TRY(atomic_exchange(&p->stdin_error, NULL));
        bool has_ended = process_group_has_ended(p->group);
        *size = read_some(p, bytes, capacity);
        if (*size)
            return NULL;
        if (!has_ended) {
            TRY(check_silence(p));
            alive_us = g_get_monotonic_time();
            continue;
        }
        TRY(check_ending(p));
        if (p->output < 0)
            return stop_writing(p);
        if (g_get_monotonic_time() - alive_us > LINGER_US) {
            job_warn(p->settings.job,
                     "%s exited and left a process that held its output open; that was ended",
                     p->name);
            descriptor_close(&p->output);
        }
    }
}

tarn_error *process_write(process *p, const char *bytes, size_t size) {
    while (size && !p->input_unwanted) {
        ssize_t written = write(p->input, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= written;
        } else if (errno == EPIPE) {
            p->input_unwanted = true;
        } else if (errno == EAGAIN || errno == EINTR) {
            if (p->settings.takes_requests)
                TRY(job_check(p->settings.job));
            poll(&(struct pollfd){.fd = p->input, .events = POLLOUT}, 1, JOB_POLL_MS);
        } else {
            return error_from_errno("cannot write to %s", p->name);
        }
    }
    return size ? error_new(TARN_CANCELLED, "%s wants no more input", p->name) : NULL;
}

void process_end_requests(process *p) {
    descriptor_close(&p->input);
}

static void *run_stdin_writer(void *context) {
    process *p = context;
    // SIGPIPE goes to the thread that wrote, so blocked here it is discarded when this thread ends.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    tarn_error *error = p->settings.write_stdin(p->settings.stdin_context, p);
    if (!error)
        descriptor_close(&p->input);
    else if (error->kind == TARN_CANCELLED && p->input_unwanted)
        error_free(error);
    else
        p->stdin_error = error;
    return NULL;
}

// Tarn's end of the pipe is non-blocking. The program's end blocks.
static tarn_error *open_pipe(descriptor *reader, descriptor *writer, const descriptor *ours) {
    int ends[2];
    g_autoptr(GError) fault = NULL;
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, &fault))
        return error_new(TARN_TRANSIENT, "cannot make a pipe: %s", fault->message);
    *reader = ends[0];
    *writer = ends[1];
    g_unix_set_fd_nonblocking(*ours, TRUE, NULL);
    return NULL;
}

static tarn_error *start_group(process *p) {
    g_auto(descriptor) input = -1;
    g_auto(descriptor) output = -1;
    g_auto(descriptor) diagnostics = -1;
    TRY(open_pipe(&input, &p->input, &p->input));
    TRY(open_pipe(&p->output, &output, &p->output));
    TRY(open_pipe(&p->diagnostics, &diagnostics, &p->diagnostics));
    return process_group_start(p->settings.command, p->settings.folder, p->settings.environment,
                               (int[]){input, output, diagnostics}, &p->group);
}

tarn_error *process_start(const process_settings *settings, process **out) {
    g_autoptr(process) p = g_new0(process, 1);
    p->settings = *settings;
    p->input = p->output = p->diagnostics = -1;
    p->line = g_string_new(NULL);
    p->name = process_quote(p, settings->command[0], strlen(settings->command[0]));
    TRY_AS(start_group(p), "cannot start %s", p->name);
    if (settings->write_stdin)
        p->stdin_thread = g_thread_new("tarn-stdin", run_stdin_writer, p);
    else if (!settings->takes_requests)
        descriptor_close(&p->input);
    *out = g_steal_pointer(&p);
    return NULL;
}

// A shell dies at once while what it started may still be tidying up, so this waits for the pipes
// too. It empties them, or a program that writes as it stops would never get to the end.
static void stop_gently(process *p) {
    process_group_ask_to_stop(p->group);
    int64_t end = g_get_monotonic_time() + p->settings.stop_grace_us;
    char unwanted[CHUNK_BYTES];
    while (g_get_monotonic_time() < end &&
           !(process_group_has_ended(p->group) && p->output < 0 && p->diagnostics < 0))
        read_some(p, unwanted, sizeof unwanted);
}

void process_free(process *p) {
    if (!p)
        return;
    error_free(stop_writing(p));
    if (p->group && !process_group_has_ended(p->group))
        stop_gently(p);
    process_group_free(p->group);
    finish_diagnostics(p);
    descriptor_close(&p->input);
    descriptor_close(&p->output);
    descriptor_close(&p->diagnostics);
    g_queue_clear_full(&p->last_words, g_free);
    g_string_free(p->line, TRUE);
    g_free(p->name);
    g_free(p);
}
