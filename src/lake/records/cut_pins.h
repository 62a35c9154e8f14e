// Opens datasets as their readers are to see them, which for a followed source's is at its cut.
//
// A follower commits its tables one by one, so their newest versions may hold half a transaction.
// Its checkpoints therefore name the version FOLLOWED_SINCE which all were the follower's own. Of
// those, a reader sees only the one that the cut names; while it names none of them, the one that
// they began from. Any other writer's version shows at once.
#pragma once

#include "lake/table/table.h"

#define FOLLOWED_SINCE "followed_since"

// Each source's cut, as it was when the first of its tables was opened. For one thread.
typedef struct cut_pins cut_pins;

cut_pins *cut_pins_new(void);
void cut_pins_free(cut_pins *pins); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cut_pins, cut_pins_free)
void cut_pins_release(cut_pins *pins); // The next use of each pins the cut that is then the last.

// As table_open(). With NULL for `pins`, at the last cut. `l` must outlive the pins.
MUST_USE tarn_error *table_open_at_cut(lake *l, cut_pins *pins, const char *dataset_id,
                                       table **out);
// The version that it would give for `head`, the current one.
MUST_USE tarn_error *cut_find_version(cut_pins *pins, const table *head, int64_t *out);
