// Helpers for text in messages, names and SQL. The caller frees each `char *` that they return.
#pragma once

#include "base/error.h"

// Any bytes as a short quoted excerpt that is safe to print: control characters and invalid UTF-8
// are escaped, and a long value is cut.
char *text_excerpt(const char *bytes, size_t size);
// The candidate that `word` is most likely a misspelling of, or NULL. The list ends with NULL.
const char *text_nearest(const char *word, const char *const *candidates);
// Unlike g_utf8_validate_len(), it allows NULs.
bool text_is_utf8(const char *text, size_t size);
enum {
    TEXT_MARK_BYTES = 3
};
// TEXT_MARK_BYTES if the text begins with UTF-8's byte-order mark, else 0.
size_t text_mark_size(const char *text, size_t size);
// Whether two UTF-8 names are the same without regard to case.
bool text_same_name(const char *a, const char *b);
int text_find_name(const GPtrArray *names, const char *name); // By that rule, or -1.
// Orders two strings by their bytes, as a GCompareDataFunc.
int text_compare(const void *a, const void *b, void *unused);
void text_sort(GPtrArray *texts); // By their bytes.
GHashTable *text_set_new(void);   // Owns its texts.
// Appends `text` between two of `quote`, which is doubled within, as SQL has names and strings.
void text_append_quoted(GString *out, char quote, const char *text);
char *text_hex(const void *bytes, size_t size);
// `size` bytes from the system's generator, which is fit for secrets, in hexadecimal.
char *text_random_hex(size_t size);
