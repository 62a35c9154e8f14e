// Listing, entering and removing branches.
#pragma once

#include "ops/context.h"

// The names, as owned strings and sorted, of those that the caller may manage.
MUST_USE tarn_error *ops_list_branches(const ops_context *ops, GPtrArray **out);
// Its size, when it was last written, and those of its own datasets that the caller may see.
MUST_USE tarn_error *ops_describe_branch(const ops_context *ops, const char *name, json **out);
// From here on the context reads that branch. Nothing may be open from it. `name` must outlive it.
MUST_USE tarn_error *ops_enter_branch(ops_context *ops, const char *name);
MUST_USE tarn_error *ops_drop_branch(const ops_context *ops, const char *name);
