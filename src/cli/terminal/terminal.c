#include "cli/terminal/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job/job.h"
#include "cli/terminal/interrupt.h"
#include "codec/print/display.h"

enum {
    DRAIN_BYTES = 64 * 1024,
    USUAL_WIDTH = 80,
};

static GString *buffer;
static const char *output_name = "standard output";
static int output_errno; // Of the first write that failed. Nothing is written after it.
static bool stopped_by_output;
static bool progress_shown;

// 0, or an errno. It waits in short turns, so that a stalled reader cannot hold off Ctrl-C.
static int write_all(int fd, const char *bytes, size_t size) {
    while (size > 0) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, JOB_POLL_MS) <= 0) {
            if (interrupted)
                return ECANCELED;
            continue;
        }
        // A longer write to a pipe could block, with no signal left to end it.
        ssize_t written = write(fd, bytes, interrupted ? MIN(size, PIPE_BUF) : size);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return errno;
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
    return 0;
}

static int write_escaped(int fd, const char *bytes, size_t size) {
    g_autoptr(GString) safe = g_string_sized_new(size);
    display_escape(safe, bytes, size, "\n\t");
    return write_all(fd, safe->str, safe->len);
}

static size_t terminal_width(int fd) {
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool can_redraw(void) {
    return terminal_is_watched() && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

// Also erases the "^C" that the terminal has echoed.
static void clear_progress(void) {
    static const char erase_line[] = "\r\033[K";
    if (progress_shown || (interrupted && can_redraw()))
        write_all(STDERR_FILENO, erase_line, strlen(erase_line));
    progress_shown = false;
}

GString *terminal_buffer(void) {
    if (!buffer)
        buffer = g_string_new(NULL);
    return buffer;
}

void terminal_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(terminal_buffer(), format, arguments);
    va_end(arguments);
}

void terminal_json(json *object) {
    json_write(terminal_buffer(), object);
    g_string_append_c(buffer, '\n');
    json_free(object);
}

bool terminal_is_interactive(void) {
    return isatty(STDOUT_FILENO);
}

grid *terminal_grid(void) {
    return grid_new(terminal_buffer(),
                    terminal_is_interactive() ? terminal_width(STDOUT_FILENO) : 0);
}

void terminal_flush(void) {
    clear_progress();
    GString *text = terminal_buffer();
    if (!output_errno)
        output_errno = (terminal_is_interactive() ? write_escaped
                                                  : write_all)(STDOUT_FILENO, text->str, text->len);
    g_string_truncate(text, 0);
}

static tarn_error *output_fault(void) {
    if (output_errno == ECANCELED)
        return interrupt_check();
    errno = output_errno;
    return error_from_errno("cannot write to %s", output_name);
}

tarn_error *terminal_flush_checked(void) {
    terminal_flush();
    stopped_by_output = output_errno != 0;
    return stopped_by_output ? output_fault() : NULL;
}

tarn_error *terminal_drain(void) {
    TRY(interrupt_check());
    return terminal_buffer()->len >= DRAIN_BYTES ? terminal_flush_checked() : NULL;
}

tarn_error *terminal_print_file(const char *path) {
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    char block[DRAIN_BYTES];
    for (ssize_t size; (size = read(fd, block, sizeof block)) != 0;) {
        if (size < 0)
            return error_from_errno("cannot read %s", path);
        g_string_append_len(terminal_buffer(), block, size);
        TRY(terminal_drain());
    }
    return NULL;
}

tarn_error *terminal_redirect(int fd, const char *name) {
    output_name = name;
    return dup2(fd, STDOUT_FILENO) < 0 ? error_from_errno("cannot write to %s", name) : NULL;
}

bool terminal_reader_left(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return output_errno == EPIPE || (poll(&output, 1, 0) > 0 && (output.revents & POLLERR));
}

tarn_error *terminal_close(tarn_error *outcome) {
    terminal_flush();
    g_string_free(g_steal_pointer(&buffer), TRUE);
    if (stopped_by_output)
        g_clear_pointer(&outcome, error_free);
    if (output_errno && output_errno != EPIPE)
        error_add(&outcome, output_fault());
    return outcome;
}

void terminal_note(const char *format, ...) {
    g_autoptr(GString) line = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(line, format, arguments);
    va_end(arguments);
    g_string_append_c(line, '\n');
    clear_progress();
    if (buffer)
        terminal_flush();
    write_escaped(STDERR_FILENO, line->str, line->len);
}

void terminal_error(const tarn_error *error) {
    for (; error; error = error->next) {
        terminal_note("error: %s", error->message);
        bool next_repeats = error->next && g_strcmp0(error->hint, error->next->hint) == 0;
        if (error->hint && !next_repeats)
            terminal_note("hint: %s", error->hint);
    }
}

void terminal_warnings(GPtrArray *texts) {
    for (guint i = 0; i < texts->len; i++)
        terminal_note("warning: %s", (const char *)texts->pdata[i]);
    g_ptr_array_unref(texts);
}

bool terminal_is_watched(void) {
    return isatty(STDERR_FILENO);
}

void terminal_progress(const char *format, ...) {
    if (!can_redraw())
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    display_escape(line, text, strlen(text), "");
    // A line that wrapped could not be erased.
    g_string_truncate(line, display_prefix_size(line->str, terminal_width(STDERR_FILENO) - 1));
    g_string_append(g_string_prepend_c(line, '\r'), "\033[K");
    write_all(STDERR_FILENO, line->str, line->len);
    progress_shown = true;
}
