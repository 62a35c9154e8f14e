// The ids and globs by which a definition names its subjects.
#pragma once

#include "project/project.h"

bool subject_is_glob(const char *subject);
bool subjects_match(const GPtrArray *subjects, const char *id);
// Faults an id or a glob that matches none of `ids`, a list of strings which this ends with NULL.
void subject_check(const options *node, const char *what, GPtrArray *ids, tarn_error **faults);
// Whether a dataset that `d` discovers for itself could match the id or glob.
bool subject_may_be_discovered(const definition *d, const char *subject);
