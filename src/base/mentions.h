// Finds any of many values in free text, such as a line of a log.
//
// A value counts only as whole words, so 7 is not found in 1970. It is also found where JSON or CSV
// has escaped it, and where a message has cut it short.
#pragma once

#include "base/json.h"

typedef struct mentions mentions;

mentions *mentions_new(void);
void mentions_free(mentions *m); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mentions, mentions_free)

// A value without a letter or a digit is not looked for.
void mentions_add(mentions *m, const char *text, size_t size);
size_t mentions_count(const mentions *m);

bool mentions_in(const mentions *m, const char *text);
bool mentions_in_json(const mentions *m, const json *j); // In a string, a number or a key.
