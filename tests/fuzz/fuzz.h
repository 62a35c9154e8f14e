// What fuzz targets share. Each fuzz_NAME.c defines fuzz_one(), and aborts on a broken promise.
#pragma once

#include "support/unit.h"

// `text` is followed by a NUL only where the target copies it.
void fuzz_one(const char *text, size_t size);

// A folder and a job that last as long as the process.
const sandbox *fuzz_sandbox(void);
// Writes a file in that folder, and returns its path.
char *fuzz_write(const char *name, const char *text, size_t size);
// Frees the error, and says whether there was none.
bool fuzz_passes(tarn_error *error);

// Decodes a file whole and again in small pieces and reads. Both must give the same rows.
void fuzz_decode(const char *name, const char *text, size_t size, const char *columns,
                 const char *read_json);
