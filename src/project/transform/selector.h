// What `tarn run` is given: ids, globs over the ids of steps, and either with a `+`.
//
//   mart.*            the steps that match
//   staging.orders+   it, and the steps that read it, at any depth
//   +mart.totals      it, and the steps that it reads, at any depth
#pragma once

#include "project/project.h"

bool selector_is_plain_id(const char *text);

// The definitions that the selectors stand for, each once, and each after those of them that it
// reads. A history between two of them is among them. Faults are a chain of TARN_INVALID.
MUST_USE tarn_error *selectors_expand(const project *p, const GPtrArray *selectors,
                                      GPtrArray **out);
