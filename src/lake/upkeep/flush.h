// The flush, as a part of other upkeep.
#pragma once

#include "lake/upkeep/upkeep.h"

// As upkeep_flush(), without its clean-up. `*is_clean_up_due` says whether it would do one.
MUST_USE tarn_error *flush_tail(const upkeep_request *request, upkeep_report *report,
                                bool *is_clean_up_due);
