// Parses a folder's listing, which an SFTP server writes as `ls -l` would.
#pragma once

#include "base/error.h"

typedef struct {
    char type; // `-` for a file, `d` for a folder, `l` for a link.
    int64_t size;
    char stamp[]; // Its size and time, as they are listed.
} listed_file;

// `*out` has listed_files by their names. A line that is not understood is a fault, as a file would
// go missing.
MUST_USE tarn_error *sftp_listing_parse(const char *text, size_t size, GHashTable **out);
