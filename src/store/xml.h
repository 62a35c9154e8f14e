// The XML of an S3 server's replies.
#pragma once

#include "base/error.h"

// Told of each element at its end. `path` is its name under those around it, as in "Error/Code".
typedef void (*xml_handler)(void *context, const char *path, const char *text);

// False unless the document is well-formed and whole.
bool xml_walk(const GString *document, xml_handler handler, void *context);
// The text of the first such element, or NULL.
char *xml_find(const GString *document, const char *path);

// Adds one page of a listing to `objects` (of store_object), without `prefix` before their keys.
// `*next` is the token of the next page, or NULL after the last.
MUST_USE tarn_error *xml_read_listing(const GString *document, const char *prefix,
                                      GPtrArray *objects, char **next);
