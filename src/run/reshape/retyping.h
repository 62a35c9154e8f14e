// Loads a query's result in a sink's types, where no value changes by that.
#pragma once

#include "engine/sql/sql.h"

// The result has the sink's columns, in order. Each of its rows becomes such a change.
MUST_USE tarn_error *retyping_load(sql_query *q, const char *origin_name, change_kind change,
                                   batch_sink *sink);
