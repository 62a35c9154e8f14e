// A sink that stores nothing: it hands each batch to a function, and fails at a refused row.
#pragma once

#include "model/batch/sink.h"

typedef struct row_sink row_sink;

// `s` is borrowed. `handle` is called by one thread at a time.
row_sink *row_sink_new(const schema *s, batch_handler handle, void *context);
batch_sink *row_sink_input(row_sink *sink);
void row_sink_free(row_sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(row_sink, row_sink_free)
