// Checks the pages of an untrusted Parquet file before DuckDB reads them, since it ignores their
// checksums.
#pragma once

#include "engine/parquet/format/footer.h"

// TARN_REFUSED, naming the column, for a page that is damaged or that DuckDB cannot decode. Sets
// `*has_unchecked_text` if DuckDB could let a string through that is not UTF-8.
MUST_USE tarn_error *pages_check(const job *j, int fd, const footer *f, bool *has_unchecked_text);
