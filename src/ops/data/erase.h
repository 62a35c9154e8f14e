// Erasing a person.
#pragma once

#include "ops/context.h"

typedef struct {
    const char *subject_id, *value;
    bool is_confirmed, may_rebuild; // As in run/erase/erase.h.
} erase_order;

// The report names every table that is made from the subject's, whatever the caller may view.
MUST_USE tarn_error *ops_erase(ops_context *ops, const erase_order *order, json **report);
