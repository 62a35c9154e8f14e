// What users write in a definition: a tree of text that knows where it was written.
//
// A scalar is text until the option that takes it gives it a type. The readers below add what is
// wrong to `*faults` (TARN_INVALID, with file, line and a suggestion) and return their fallback, so
// that one pass finds every fault. All accept NULL for `map`, and treat a null as absent.
#pragma once

#include "base/arena.h"
#include "base/json.h"

typedef enum {
    OPTIONS_NULL,
    OPTIONS_TEXT,
    OPTIONS_LIST,
    OPTIONS_MAP
} options_kind;

typedef struct options {
    options_kind kind;
    const char *key;  // Where its parent is a map.
    const char *text; // With variables filled in.
    bool quoted;
    bool secret; // Part of it came from a variable, so no message shows it.
    // The first variable in it that has no value. The readers find no fault with such a node.
    const char *unset_variable;
    struct options **items;
    size_t count;
    const char *file; // NULL if it came from no file.
    int line;
} options;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

// "<file>:<line>: <format>".
MUST_USE tarn_error *options_fault(const options *at, const char *format, ...) PRINTF(2, 3);

const options *options_get(const options *map, const char *key);
// Faults each key of `map` that `keys` does not list, and a `map` that is none.
void options_allow(const options *map, const char *const *keys, tarn_error **faults);
// As options_get(), but absence is a fault.
const options *options_need(const options *map, const char *key, tarn_error **faults);

const char *options_text(const options *map, const char *key, const char *fallback,
                         tarn_error **faults);
bool options_boolean(const options *map, const char *key, bool fallback, tarn_error **faults);
int64_t options_int(const options *map, const char *key, int64_t fallback, int64_t least,
                    int64_t most, tarn_error **faults);
int64_t options_duration_us(const options *map, const char *key, int64_t fallback,
                            tarn_error **faults);
// The index of the value in `choices`.
int options_choice(const options *map, const char *key, const char *const *choices, int fallback,
                   tarn_error **faults);
// A list of texts, or one text. NULL if absent. Free it with g_strfreev().
char **options_texts(const options *map, const char *key, tarn_error **faults);

// A free-form value: only unquoted JSON literals are typed.
json *options_to_json(const options *node);
// The reverse, for options that code supplies. The result lives in `memory`.
options *options_from_json(const json *j, arena *memory);
