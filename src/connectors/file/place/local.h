// A folder on this machine, as a place.
#pragma once

#include "connectors/file/place/place.h"

// `root` is absolute, or relative to `folder`.
file_place *local_place_new(job *j, const char *folder, const char *root);
char *local_place_path(const file_place *p, const char *name); // Where to open it.
