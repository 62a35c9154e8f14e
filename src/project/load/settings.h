// What a project says of itself: its id, where its data lives, its limits and its retention.
#pragma once

#include "project/builder.h"

// `source` is what PROJECT_FILE holds beside its sections, and may be NULL.
void project_configure(project *p, const options *source, tarn_error **faults);
// `saved` are the AWS_* variables of `.env`.
void project_set_aws_variables(project *p, const char *const *saved);
extern const char *const project_setting_keys[];
