// Makes a history's rows from each key's events, which come in the order of key and time.
#pragma once

#include "model/batch/sink.h"

typedef enum {
    EVENT_IS_OPEN, // An open row of the stored history. It comes before the key's other events.
    EVENT_ENDS,    // Only the key counts. A row that follows at the same time overrides it.
    EVENT_HAS_ROW,
    EVENT_HAS_PARTIAL_ROW, // Its retired columns are as in the state before.
} row_event;

// An event has the history's columns, with its time as VALID_FROM_COLUMN, and last its row_event.
typedef struct {
    schema *events;
    size_t compared_count; // The columns that make two states differ come first.
    GArray *order;         // Of size_t: the columns of the dataset's key, then that of the time.
    char **retired;        // May be NULL.
    int64_t whole_at_us;   // When each open row ends unless a row follows, or 0.
} event_layout;

typedef struct timeline timeline;

// Both arguments must outlive it.
timeline *timeline_new(const event_layout *layout, batch_sink *sink);
void timeline_free(timeline *t); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(timeline, timeline_free)

MUST_USE tarn_error *timeline_put(timeline *t, batch *events); // Takes the batch.
MUST_USE tarn_error *timeline_finish(timeline *t);
