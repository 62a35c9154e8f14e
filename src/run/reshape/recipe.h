// How a reshape makes the columns of a dataset's definition from the stored ones.
#pragma once

#include "lake/table/table.h"
#include "model/batch/sink.h"

typedef struct recipe recipe;

// `usings` has texts of the form `COLUMN = EXPRESSION`, and ends with NULL. Every other column of
// `wanted` takes the stored one of its name, if there is one. It binds the expressions, and what is
// wrong with the request is TARN_INVALID. `stored` must outlive the recipe.
MUST_USE tarn_error *recipe_open(const table *stored, const schema *wanted,
                                 const char *const *usings, recipe **out);
void recipe_free(recipe *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recipe, recipe_free)

// Whether the dataset has that shape already. With expressions: since this very reshape.
bool recipe_is_done(const recipe *r);
const schema *recipe_columns(const recipe *r); // To write.
const char *recipe_digest(const recipe *r);    // Of the expressions.

// Gives all stored rows, and then the tombstones as deletes. A value that its new type would change
// is TARN_REFUSED.
MUST_USE tarn_error *recipe_write(const recipe *r, batch_sink *sink);
