// Listing and removing branches. To work on one, open a context with its name.
#pragma once

#include "ops/context.h"

// The names, as owned strings and sorted, of those that the caller may manage.
MUST_USE tarn_error *ops_list_branches(const ops_context *ops, GPtrArray **out);
// Its size, when it was last written, and those of its own datasets that the caller may see.
MUST_USE tarn_error *ops_describe_branch(const ops_context *ops, const char *name, json **out);
MUST_USE tarn_error *ops_drop_branch(const ops_context *ops, const char *name);
