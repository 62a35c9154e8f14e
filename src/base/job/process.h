// Runs a child program: the caller reads its output, its standard error goes to the job's log, and
// a callback writes its input.
//
// No order of the program's reads and writes can deadlock, and it need not read its input. For one
// thread at a time; only the stdin_writer runs on another.
#pragma once

#include "base/job/job.h"

typedef struct process process;

// Writes the program's input with process_write(). If it fails, so does process_read(), and the
// program never sees its input end.
typedef tarn_error *(*stdin_writer)(void *context, process *p);

// All is borrowed. But for `command`, `folder` and `environment` it must outlive the process. The
// lists end with NULL.
typedef struct {
    job *job;
    const char *const *command;
    const char *folder;
    const char *const *environment;
    const char *const *secrets; // Blanked in the log and in errors. May be NULL.
    // May be NULL. Called each time in place of `secrets`, for a program that gets new ones as it
    // runs.
    const char *const *(*list_secrets)(void *context);
    void *secrets_context;
    stdin_writer write_stdin; // NULL for an empty input.
    void *stdin_context;
    // In place of those two: the caller writes requests itself, each of which the program must read
    // whole before it says anything.
    bool takes_requests;
    // How long one process_read() may wait while neither output stream has a byte. 0 for no limit.
    int64_t read_timeout_us;
    int64_t stop_grace_us; // From SIGTERM to SIGKILL.
} process_settings;

MUST_USE tarn_error *process_start(const process_settings *settings, process **out);
// Stops the program if it is still at work, and ends whatever it has started. Accepts NULL.
void process_free(process *p);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(process, process_free)

// Waits for up to `capacity` bytes of output. `*size` is 0 at the end, which comes only once the
// program has exited with status 0. Any other ending is an error that quotes the end of its
// standard error.
MUST_USE tarn_error *process_read(process *p, char *bytes, size_t capacity, size_t *size);
// Only for requests, and for the stdin_writer, which must return any error from it. Such an error
// may just mean that the program wants no more input.
MUST_USE tarn_error *process_write(process *p, const char *bytes, size_t size);
void process_end_requests(process *p);

// Output of the program, made fit for a message: valid UTF-8, without NULs or secrets.
char *process_quote(const process *p, const char *bytes, size_t size);
