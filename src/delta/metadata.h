// Edits the body of a `metaData` action. Such an action replaces the last one whole, so Tarn's must
// carry over what other engines have put there.
#pragma once

#include "base/json.h"

// Sets the two properties by which other engines clean the log and vacuum, to keep that many days
// or else their own defaults, whichever is longer. Unless it `overrides`, one that is set stays.
void delta_metadata_set_retention(json *body, int64_t days, bool overrides);

// Adds to Tarn's `body` what the log's `logged` has besides: the table's name, its properties, its
// description and its columns' comments. One of those texts that differs between `body` and Tarn's
// last body, `before`, stays as `body` has it.
void delta_metadata_carry_over(json *body, const json *before, const json *logged);
