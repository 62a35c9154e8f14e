// Where steps stand, found from the lake without running or binding any of them.
//
// A survey opens each dataset once, so it sees no later commit. It never fails: what cannot be read
// is reported by the run that meets it.
#pragma once

#include "lake/table/lake.h"
#include "project/project.h"

typedef struct survey survey;

survey *survey_new(const project *p, lake *l); // Both are borrowed.
void survey_free(survey *s);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(survey, survey_free)

// Why the step's output is behind its definition or its inputs, or behind those of a step that it
// reads, at any depth. Borrowed. NULL if it is not.
const char *survey_why_outdated(survey *s, const step_def *step);
// Whether its last commit was made from this definition and these columns, so that its SQL binds to
// its inputs as they are stored.
bool survey_is_known_to_bind(survey *s, const step_def *step);
