// Standard output for results, and standard error for all else. For one thread at a time.
//
// Whatever goes to a terminal passes through here, and has its control characters escaped.
#pragma once

#include "codec/print/grid.h"

GString *terminal_buffer(void); // What is appended goes out with the next flush.
void terminal_print(const char *format, ...) PRINTF(1, 2);
void terminal_json(json *object); // As one line. Takes it.
grid *terminal_grid(void);        // Fitted to the terminal, if it writes to one.
bool terminal_is_interactive(void);

// Writes the buffer if it has grown large. A loop that prints calls it, and stops when it fails.
MUST_USE tarn_error *terminal_drain(void);
// Writes the buffer now. Work goes on after a failure, which terminal_close() reports.
void terminal_flush(void);
// As terminal_flush(), for a command that must know at once.
MUST_USE tarn_error *terminal_flush_checked(void);
MUST_USE tarn_error *terminal_print_file(const char *path);
// Results go to `fd` from now on. `name` is borrowed, and serves messages.
MUST_USE tarn_error *terminal_redirect(int fd, const char *name);
// Whether the reader of standard output has gone, as `head` does. That is no fault.
bool terminal_reader_left(void);
// Takes how the command ended, and returns what to report of that and of its output.
MUST_USE tarn_error *terminal_close(tarn_error *outcome);

void terminal_note(const char *format, ...) PRINTF(1, 2); // A line on standard error.
void terminal_error(const tarn_error *error);
void terminal_warnings(GPtrArray *texts); // Takes them.
bool terminal_is_watched(void);           // Standard error is a terminal.
// One line that the next output replaces. Shown only where it is watched.
void terminal_progress(const char *format, ...) PRINTF(1, 2);
