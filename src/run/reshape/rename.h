// Gives a stored dataset another id, and takes its history and what the state database knows along.
#pragma once

#include "run/core/workspace.h"

// As run_perform(). A request that is wrong starts no run.
MUST_USE tarn_error *run_rename(workspace *w, const char *from, const char *to, const char *trigger,
                                run_record **out);
