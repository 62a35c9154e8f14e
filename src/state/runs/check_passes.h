// Which of a dataset's checks have passed, and on which versions, as digests in one text.
//
// A run that changes no row writes nothing to the lake, so this is kept here. Losing it only makes
// the checks run again.
#pragma once

#include "state/database/state.h"

// `*digests` stays NULL if none are known.
MUST_USE tarn_error *check_passes_read(state_db *s, const char *dataset_id, char **digests);
MUST_USE tarn_error *check_passes_save(state_db *s, const char *dataset_id, const char *digests);
