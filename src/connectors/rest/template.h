// The $(names) in a read's options, filled in and escaped for a path, a query or a body.
#pragma once

#include "base/options.h"

#define CHECKPOINT_NAME "checkpoint"
#define UNTIL_NAME "until"
#define PARENT_PREFIX "parent."

// Adds each name in the texts of `node` (may be NULL) to `names`, unless it is there already.
void template_list_names(const options *node, GPtrArray *names);
// Faults each name in `node` that this read cannot fill.
void template_check(const options *node, const options *read, tarn_error **faults);
void template_check_name(const options *node, const char *name, const options *read,
                         tarn_error **faults);

// In these, `values` is an object by name. A name without a value is a null.

char *template_fill(const char *text, const json *values); // NULL if it needs a null.
// Each value stays one part of the path, or one value of the query.
MUST_USE tarn_error *template_fill_path(const char *path, const json *values, char **out);
// A text that is one name alone takes its value's type. What needs a null is left out.
json *template_fill_json(const options *node, const json *values);
char *template_text_of(const json *filling); // NULL for a null.
