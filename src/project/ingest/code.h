// Functions that a program which embeds Tarn has attached to its definitions.
//
// Each is the `code` of an options node: that of a connector, that of a sync, or a step's `run`.
#pragma once

#include "connectors/common/connector.h"
#include "lake/table/table.h"

typedef struct {
    const char *name;
    const table *table;   // NULL where it is to read as empty.
    const schema *schema; // Its columns, where the table does not give them. May be NULL.
    int64_t version;
} code_input;

// All is borrowed.
typedef struct {
    const connector_context *host;
    store *store; // The lake's, for blobs.
    const char *id, *run_id, *pipeline_id;
    void *client;
    const options *read, *config; // Each may be NULL.
    checkpoint *checkpoint;
    bool full, must_complete;
    cursor_range range;
    const code_input *inputs;
    size_t input_count;
    const json *input_facts; // As in a program's context. May be NULL.
} code_call;

typedef struct code code;
struct code {
    void *client;
    // Succeeds only if the read was complete. NULL for a connector.
    tarn_error *(*produce)(const code *self, const code_call *call, batch_sink *sink);
};

static inline const code *code_of(const options *node) {
    return node ? node->code : NULL;
}
