// Leaves out the rows that two lists of files share, in bounded memory.
//
// Rows are matched by their hashes, so this needs no key. Equal rows are matched one for one.
// `removed` has rows of the version `from`, and `added` of `to`.
#pragma once

#include "lake/table/table.h"

// Replaces `added` by files with only the rows that `removed` lacks. For `ignores_filled_columns`
// see changes_options; `to` must then have no tail, unless it has the columns of `from`.
MUST_USE tarn_error *compare_keep_added(const table *from, const GPtrArray *removed,
                                        const table *to, bool ignores_filled_columns,
                                        GPtrArray *added);
// Does that to both lists. For `is_strict` see changes_options.
MUST_USE tarn_error *compare_keep_both(const table *from, GPtrArray *removed, const table *to,
                                       bool is_strict, GPtrArray *added);
