// A sweep of a table that stays in the stream meanwhile.
//
// The table is read completely, and compared with its dataset. A key that the stream has changed
// since the sweep began keeps the stream's values. Any other key has had the same row throughout,
// so where the dataset differs it is corrected, which normally is nowhere.
#pragma once

#include "run/source/survey.h"

typedef struct sweep sweep;

// Call it when the table has every change up to the end of the last pass.
sweep *sweep_new(void);
void sweep_free(sweep *w); // Accepts NULL.

// A relay_step, which must see all rows that the stream commits from then on.
MUST_USE tarn_error *sweep_note_changes(void *self, batch **b);
// For a thread beside the stream. TARN_CURSOR_GAP if too much differs to be held in memory.
MUST_USE tarn_error *sweep_compare(sweep *w, const survey *s, mirrored_table *t);

// These are for when the stream has committed all that the read may have seen.
int64_t sweep_settle(sweep *w); // Counts the corrections that remain.
// Gives them, once, to the sink of a mirror's transaction.
MUST_USE tarn_error *sweep_give_corrections(void *self, const survey *s, const mirrored_table *t,
                                            batch_sink *sink);
