// The keys `tail` and `flush_after`, which a dataset and a source take alike.
#pragma once

#include "project/project.h"

#define TAIL_KEYS "tail", "flush_after"

// `inherited` holds for what `map` leaves out, and may be NULL.
tail_rule tail_rule_read(const options *map, const tail_rule *inherited, tarn_error **faults);
// Faults the `tail` of `map`, which cannot work for that cause.
void tail_rule_refuse(const options *map, const char *cause, const char *hint, tarn_error **faults);
