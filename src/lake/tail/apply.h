// Puts a version's tail into its base, which is what a flush commits.
#pragma once

#include "lake/table/content.h"

// Afterwards `c` has the same rows and no tail. Each base file that holds a changed key is read
// once, and replaced by a new one.
MUST_USE tarn_error *tail_apply(const file_layout *layout, content *c);
