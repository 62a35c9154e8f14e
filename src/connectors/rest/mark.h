// The low-water mark of a cursor over an API's rows: the value from which the next run must read in
// order to miss no change. An API cannot be asked for it beforehand, as a database can, so it is
// worked out from the rows as they are read.
//
// A position is {"mark": VALUE}, in the API's spelling. It may also have:
//
//     highest        the highest value seen, which becomes the mark after one more run
//     unsorted       true once a read has shown that the API does not list rows by their cursor
//     columns, rows  in an append, the hashes of the rows that the next run will read again
#pragma once

#include "codec/json/json_body.h"
#include "model/cursor_range.h"

// Borrowed from the definition.
typedef struct {
    const char *path; // NULL if the read has no cursor.
    size_t field;
    int64_t unit_us; // Of a time that is a number, else 0.
    int64_t lookback_us;
    bool is_fixed; // A row's value never changes, as in an append or where it is in the key.
    const options *initial; // May be NULL.
} cursor_field;

cursor_field cursor_field_read(const options *read, mapping *m, write_mode mode,
                               tarn_error **faults);

typedef struct low_mark low_mark;

// `before` may be NULL. It and `c` must outlive the mark. With a range, the rows outside it are
// skipped, and the position that it gives is of no use.
MUST_USE tarn_error *low_mark_open(const cursor_field *c, const json *before, cursor_range range,
                                   const batch_sink *sink, low_mark **out);
void low_mark_free(low_mark *m); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(low_mark, low_mark_free)

json *low_mark_start(const low_mark *m); // What $(checkpoint) stands for, or NULL.
json *low_mark_end(const low_mark *m);   // Likewise $(until).
// Call it before each page's rows. In an append, all rows of the page before must have gone through
// low_mark_see() and low_mark_drop_repeats() by then.
void low_mark_begin_page(low_mark *m, int64_t clock_us);
MUST_USE tarn_error *low_mark_see(low_mark *m, int64_t place, json_span field, bool *skip);
MUST_USE tarn_error *low_mark_drop_repeats(low_mark *m, batch **b); // Only in an append.
// Whether an append has skipped a row whose cursor is a text below the mark.
bool low_mark_skipped_text(const low_mark *m);
json *low_mark_position(low_mark *m);
