// Holds a project's definitions against its lake, and binds its SQL, without running anything.
#pragma once

#include "run/core/workspace.h"

// Whether the dataset's definition asks for a change that what is stored cannot take.
bool workspace_has_conflict(workspace *w, const char *dataset_id);

// Holds the definitions against the stored datasets, and binds every SQL step and check. Returns a
// chain of all that is wrong, and leaves warnings with the job of workspace_lake(). Creates and
// changes nothing. If it `connects`, it also tries each connector, and binds SQL to the tables that
// sources have not stored yet, and on the engines that it runs on. Unless `incremental` is NULL,
// that object gets what incremental_step_explain() says of each incremental model that binds, by
// its id.
MUST_USE tarn_error *workspace_check(workspace *w, bool connects, json *incremental);
