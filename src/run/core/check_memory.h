// Remembers which checks of one dataset have passed, so that a run which changes nothing need not
// repeat them.
//
// A pass is kept as a digest of the check's SQL, its variables and macros, and the versions of all
// that it read. None is kept for a check that depends on the time or on chance. Any fault here only
// makes a check run again. All functions accept NULL, which remembers nothing.
#pragma once

#include "project/quality/checks.h"
#include "run/core/workspace.h"

typedef struct check_memory check_memory;

// All is borrowed. `dataset_id` is as the lake spells it.
check_memory *check_memory_new(workspace *w, lake *l, cut_pins *cuts, const char *dataset_id);
void check_memory_free(check_memory *m);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(check_memory, check_memory_free)

// Whether it has passed on that version of its dataset, and on the others as they are now.
bool check_memory_has_pass(check_memory *m, const check_def *check, const table *own);

// Call it before the check runs. A version that another dataset gets meanwhile then counts as new.
void check_memory_begin(check_memory *m, const check_def *check);
void check_memory_note_pass(check_memory *m, const check_def *check);
// Stores the passes that were noted, as passes on that version.
void check_memory_save(check_memory *m, const table *own);
