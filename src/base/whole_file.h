// A file that appears whole or not at all: it is written under another name in the same folder.
#pragma once

#include "base/error.h"

typedef struct whole_file whole_file;

// The other name begins with `prefix`. A file that it replaces passes on its mode, and a symbolic
// link stays one.
MUST_USE tarn_error *whole_file_open(const char *path, const char *prefix, whole_file **out);
int whole_file_descriptor(const whole_file *f);
MUST_USE tarn_error *whole_file_commit(whole_file *f); // Durably.
void whole_file_free(whole_file *f); // Discards what is not committed. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(whole_file, whole_file_free)

// Removes what other writers with that prefix have left in its folder, or are still writing.
void whole_file_remove_others(const whole_file *f, const char *prefix);
