// How a model that a plan has built differs from its stored version, in bounded memory.
#pragma once

#include "run/plan/model.h"

// Sets the counts, `columns`, `changed_columns`, `sums` and `examples` of the model's `record`.
MUST_USE tarn_error *plan_measure_effect(planned_model *m, const table *built, json *record);
