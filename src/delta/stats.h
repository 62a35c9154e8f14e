// A data file's statistics. Readers skip files by them, so a bound is never tighter than the truth.
#pragma once

#include "model/batch.h"

// The columns to bound in a new table, as an array of names: of its key columns and its integer,
// date and timestamp columns, those that every reader handles. The list never grows afterwards,
// since some readers drop a file that lacks bounds for a listed column.
json *delta_bounded_columns(const schema *s);
// Whether the schema has this column, with a type and a name whose bounds every reader handles.
// Wherever a list of bounded columns is taken, other names in it are passed over.
bool delta_can_bound(const schema *s, const char *name);

typedef struct delta_stats delta_stats;

delta_stats *delta_stats_new(const schema *s, const json *bounded);
void delta_stats_add(delta_stats *stats, const batch *b);
char *delta_stats_finish(const delta_stats *stats); // The text for an add's `stats`.
void delta_stats_free(delta_stats *stats);          // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(delta_stats, delta_stats_free)
