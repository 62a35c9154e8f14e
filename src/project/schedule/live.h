// What is "live": started by events, and downstream of a source with `follow: true`.
//
// That may run, and commit, every second. So less of its past is kept than of other runs and
// datasets.
#pragma once

#include "project/project.h"

#define EXPIRY_ID "expire" // The id and the kind of the runs that remove their old versions.

bool definition_is_live(const project *p, const definition *d); // A pipeline or a projection.
// Whether a step of a live pipeline writes the dataset from such a source.
bool dataset_is_live(const project *p, const char *dataset_id);
