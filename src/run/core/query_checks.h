// A dataset's checks that are queries: each must return no row.
#pragma once

#include "query/query.h"

bool query_checks_exist(const schema *s);

// In both, `scope` is a query_scope whose `staged.id` names the dataset.

// A staged_check. Returns a chain of TARN_REFUSED that shows the first rows of each check that
// found any, and warns for those that only warn.
MUST_USE tarn_error *query_checks_judge(void *scope, const schema *s, const version_files *files);
// Only binds one of the checks of `s`.
MUST_USE tarn_error *query_check_bind(const query_scope *scope, const schema *s,
                                      const dataset_check *check);
