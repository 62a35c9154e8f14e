// A project from its files and from more definitions, which a program supplies.
#pragma once

#include "project/project.h"

// The nearest folder that holds PROJECT_FILE, from `start` upward. TARN_INVALID if there is none.
MUST_USE tarn_error *project_find_folder(const char *start, char **out);
// Every fault of every file comes back in one chain of TARN_INVALID, by file and line.
MUST_USE tarn_error *project_load(const char *folder, project **out);
// For branches and plans, which have a state of their own: the setting `state` is not read.
MUST_USE tarn_error *project_load_without_state(const char *folder, project **out);
// As project_load(), through `files`, which afterwards, also after a failure, knows what was looked
// at.
MUST_USE tarn_error *project_load_from(project_files *files, const char *folder, project **out);

// Each of `documents` is a tree of options like that of PROJECT_FILE, and must outlive the project.
// Of a setting, the last counts. A folder without PROJECT_FILE adds no definitions.
MUST_USE tarn_error *project_load_with(const char *folder, const GPtrArray *documents,
                                       project **out);
