// The process that answers a session's queries, and keeps its cursors and pinned versions.
//
// The first order has `session: true`, and is not answered. Each later one is a line, whose `do`
// is:
//
//   describe  `sql`, `parameters`, `client`, `transaction`   gives `parameters` and `columns`
//   open      the same, and `cursor`                         gives `columns`
//   fetch     `cursor`, `rows`, `fields`                     gives rows, `rows` and `warnings`
//   close     `cursor`                                       is not answered
//
// An answer is any number of frames of rows, and one of another kind. A cursor closes by itself
// when a fetch fails or gets fewer rows than it asks for.
#pragma once

#include "base/json.h"

// A frame is its kind in one byte, the size of the rest as a uint32_t, and the rest.
typedef enum {
    FRAME_ROWS,        // Whole DataRow messages.
    FRAME_ANSWER,      // JSON.
    FRAME_FAULTS,      // As query_faults_write().
    FRAME_LAST_FAULTS, // The same, and the process ends.
} frame_kind;

enum {
    FRAME_HEAD_BYTES = 1 + sizeof(uint32_t)
};

void session_frame_wrap(GString *body, frame_kind kind);

static inline bool query_order_is_for_session(const json *order) {
    return json_is_true(json_get(order, "session"));
}

typedef struct session_child session_child;

MUST_USE tarn_error *session_child_new(const json *first_order, session_child **out);
void session_child_free(session_child *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(session_child, session_child_free)

// Prints the frames of rows, and leaves the last frame, if any, in the empty `last`. An error ends
// the process.
typedef tarn_error *(*frame_printer)(const GString *frame);
MUST_USE tarn_error *session_child_answer(session_child *s, const json *order, frame_printer print,
                                          GString *last);
// Frees the query that has just ended, which takes long enough not to make the answer wait for it.
void session_child_tidy(session_child *s);
