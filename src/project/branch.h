// A project's branches: where they lie, and what may be done on one.
//
// A branch is a folder of tables that is laid over the lake, with a state database of its own. A
// plan's is a scratch folder beside the named ones.
#pragma once

#include "project/project.h"

#define BRANCH_VARIABLE "TARN_BRANCH"

char *branches_root(const project *p);
char *branch_folder(const project *p, const char *name); // It need not exist.
MUST_USE tarn_error *branch_check_name(const project *p, const char *name);
bool branch_exists(const project *p, const char *name);

// The names, as owned strings and sorted. Plans are left out.
MUST_USE tarn_error *branches_list(const project *p, GPtrArray **out);
// The branch goes in one step. Absence is no fault.
MUST_USE tarn_error *branch_remove(const project *p, const char *name);
// Removes the folders that killed plans and removals have left.
void branches_remove_abandoned(const project *p);

// These two are the only rules of what a branch may do. Whatever they do not name is refused, with
// TARN_INVALID.
MUST_USE tarn_error *branch_admit_command(const char *command_name);
MUST_USE tarn_error *branch_admit_run(const definition *d, bool with_programs);
// Whether a branch leaves it out in silence, where it is not asked for by name.
bool branch_passes_over(const definition *d);
