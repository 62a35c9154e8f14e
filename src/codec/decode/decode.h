// Rows from files and pipes, decoded into a sink.
//
// A wrong row becomes a refusal of its batch. Damaged or cut-off input is TARN_REFUSED.
#pragma once

#include "base/job/job.h"
#include "base/options.h"
#include "codec/typed/typed_rows.h"
#include "model/batch/sink.h"

// How to read files into one schema: their format, their spelling and the mapping of their fields.
typedef struct read_plan read_plan;

// Reads the `read` options of a file connector, and adds what is wrong with them to `*faults`.
// `path` is allowed and left to the caller. `read` may be NULL, for the defaults, and must outlive
// the plan. With a NULL `into`, or after a fault, the plan serves only to be freed.
read_plan *read_plan_new(const options *read, const schema *into, write_mode mode,
                         tarn_error **faults);
void read_plan_free(read_plan *plan); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(read_plan, read_plan_free)

// These take the names or patterns of the files to be read, and go by their endings.
// Fails if the options choose a part of a file, such as a sheet, that its format does not have.
MUST_USE tarn_error *read_plan_check_names(const read_plan *plan, const char *const *names);
// Warns of each option in `read` that none of their formats has a use for.
void read_plan_warn_unused(const read_plan *plan, const options *read, const char *const *names,
                           job *j);

typedef struct {
    const char *path;
    const char *name;          // For messages.
    const char *original_path; // Where `path` is a copy. Else NULL.
} input_file;

typedef struct {
    job *job;
    const read_plan *plan; // Made for the sink's schema and mode.
    const input_file *files;
    size_t file_count;
    const batch_reader_ops *parquet;
    size_t piece_bytes;  // How much one lane takes. 0 to choose by the size of the input.
    size_t buffer_bytes; // How much is read at a time. 0 for the default.
} file_input;

// Decodes the files, in order, on the job's threads.
MUST_USE tarn_error *decode_files(const file_input *input, batch_sink *sink);

// JSON Lines in the pipe format.
typedef struct {
    job *job;
    const char *name;   // Of the rows' origin.
    bool exact_numbers; // See value_syntax.
    int fd;             // Read to its end, and left open. Not used if there is a `read`.
    // May be NULL. Waits for up to `capacity` bytes, polling job_check(); `*size` is 0 at the end.
    tarn_error *(*read)(void *context, char *bytes, size_t capacity, size_t *size);
    // May be NULL. Asked before each read: once it says yes, what `fd` holds is the end of the
    // input, even if another process keeps the pipe open.
    bool (*writer_exited)(void *context);
    // Called in order for `$checkpoint`, `$complete` and `$error`, named with the `$`. Its error
    // ends the read, and gains the line's place unless it answers `$error`. If NULL, such lines
    // are refused rows.
    tarn_error *(*on_directive)(void *context, const char *name, const json *argument);
    void *context;
} pipe_input;

// Opens one lane of the sink, and closes it on success.
MUST_USE tarn_error *decode_pipe(const pipe_input *input, batch_sink *sink);
