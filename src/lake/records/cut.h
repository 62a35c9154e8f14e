// A source's cut: a position in its log, and the tables that have every change up to there.
//
// It spares a table that has not changed a commit, since the cut's position stands for the table's
// own. And it names each table's version at that position, for readers: see cut_pins.h.
//
// Each save is the next entry of a short log, and holds only the tables that differ from the last
// whole entry. Of two runs that save at once, one fails.
#pragma once

#include "lake/table/table.h"

typedef struct cut cut;

// The source's last cut, which is empty if it has none. `l` must outlive it.
MUST_USE tarn_error *cut_open(lake *l, const char *source_id, cut **out);
MUST_USE tarn_error *cut_refresh(cut *c); // Moves on to the last, and drops what was not saved.
void cut_free(cut *c);                    // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cut, cut_free)

bool cut_is_stored(const cut *c); // Whether the source has ever saved one.
// False also for a table that was left behind.
bool cut_has(const cut *c, const char *dataset_id);
// The table's version when it was last put, or NO_VERSION.
int64_t cut_version_of(const cut *c, const table *t);
// The position that it had in the cut, if it still has that checkpoint. Else NULL. Borrowed.
const json *cut_position_of(const cut *c, const table *t, const json *table_checkpoint);

// The table, at that version and with that checkpoint, is at the cut's position and moves with it.
void cut_put(cut *c, const table *t, int64_t version, const json *table_checkpoint);
// The table stays at the present position when the cut moves on.
void cut_leave_behind(cut *c, const char *dataset_id);
void cut_leave_at(cut *c, const char *dataset_id, const json *position); // Or at an earlier one.
void cut_leave_all_behind(cut *c);
void cut_remove(cut *c, const char *dataset_id);
void cut_move(cut *c, const json *position);
// Writes nothing if nothing has changed. After a failure the cut can only be freed.
MUST_USE tarn_error *cut_save(cut *c);
