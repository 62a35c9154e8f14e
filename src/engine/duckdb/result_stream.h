// Streams the result of a DuckDB query as batches, which the caller owns.
#pragma once

#include "engine/duckdb/column_types.h"

typedef struct stream stream;

// These bind the query and run nothing. `c` must outlive the stream, and run nothing else
// meanwhile.

// A query of Tarn's own. `known` is the schema of its first columns, or NULL for the nearest types.
MUST_USE tarn_error *stream_open(connection *c, const char *query, const schema *known,
                                 stream **out);
// A query that has passed syntax_check(). See connection_prepare() for its faults.
MUST_USE tarn_error *stream_open_users(connection *c, const char *query, bool has_union,
                                       stream **out);
// The schema that its stream would have, for one that may hold parameters. `*out` stays NULL if
// that depends on their values.
MUST_USE tarn_error *stream_describe(connection *c, const char *query, schema **out);

const schema *stream_schema(const stream *s);
// Lets `edit` change the columns' names and how their cells are read, before the first batch. It
// must keep the layout of the cells. The schema follows.
typedef tarn_error *(*shape_editor)(const void *context, shape *columns, size_t count);
MUST_USE tarn_error *stream_edit_shapes(stream *s, shape_editor edit, const void *context);
// `*out` is NULL at the end, and never an empty batch. Failures are TARN_FAILED.
MUST_USE tarn_error *stream_next(stream *s, batch **out);
// Runs it again from its start.
void stream_rewind(stream *s);
void stream_free(stream *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream, stream_free)
