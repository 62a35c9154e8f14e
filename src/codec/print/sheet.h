// Batches as the XML of a worksheet, and the workbook around it.
//
// No cell is ever a formula. A value that a spreadsheet's numbers would change becomes a text.
#pragma once

#include "base/job/job.h"
#include "model/batch/batch.h"

// Begins it, with a row of the columns' names.
void sheet_begin(GString *out, const schema *s);
// `before` counts the rows of earlier batches. TARN_REFUSED for what no sheet can hold.
MUST_USE tarn_error *sheet_add(job *j, GString *out, const batch *b, int64_t before);
void sheet_end(GString *out);

// Writes an .xlsx file whose one sheet is the file at `sheet_path`.
MUST_USE tarn_error *sheet_pack(job *j, const char *sheet_path, const char *path);
