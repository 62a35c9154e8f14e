// A user's program that prints rows in the pipe format: an `exec` connector, or a step.
#pragma once

#include "base/process.h"
#include "connectors/connector.h"

// All is borrowed.
typedef struct {
    const connector_context *host;
    const char *const *command; // Ends with NULL.
    const options *env;         // Variables to add. May be NULL.
    // The definitions whose values it may learn. What came from variables in them is kept out of
    // the log. Either may be NULL.
    const options *definitions[2];
    // For the file that TARN_CONTEXT names. It gains `project_id` and `project_folder`.
    json *context;
    process_feed feed; // May be NULL.
    void *feed_context;
    checkpoint *checkpoint;
    bool must_complete; // It has to print `$complete`.
} program;

// Succeeds only if the program exited with status 0.
MUST_USE tarn_error *program_read(const program *p, batch_sink *sink);
