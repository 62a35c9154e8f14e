// Reads one SELECT: its tables and joins, where each of its columns comes from, and its windows.
#pragma once

#include "engine/incremental/parts.h"

// Makes `p` a PART_SELECT. TARN_INVALID names a construct that it cannot follow.
MUST_USE tarn_error *select_read(analysis *a, query_part *p);
