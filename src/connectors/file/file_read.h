// Reads the files that a sync has found: all of them, or those that its checkpoint does not know.
//
// The checkpoint has, under each file's name, the digest of its bytes. For a file on a server, a
// space and a hash of its stamp may follow, which spare the next run the download.
#pragma once

#include "codec/decode/decode.h"
#include "connectors/file/file_stamps.h"
#include "connectors/file/place/place.h"

typedef struct {
    char *name;  // In its place.
    char *shown; // As the user knows it, in valid UTF-8.
    char *key;   // In the checkpoint: its name, so that the root may move.
    char *path;  // On this machine. NULL while it is only on a server.
    char *digest;
    place_entry entry; // From before any of it was read.
} found_file;

GPtrArray *found_files_new(void);
void found_files_add(GPtrArray *files, const file_place *p, const char *name,
                     const place_entry *entry);

typedef struct {
    file_place *place;
    engine *engine;
    const read_plan *plan;
    batch_sink *sink;
    checkpoint *checkpoint; // NULL if every file is to be read.
} file_reading;

MUST_USE tarn_error *found_files_read(const file_reading *how, const GPtrArray *files);
// The same, but first passes over those whose stamps show that the checkpoint knows them. `stamps`
// is NULL for a server.
MUST_USE tarn_error *found_files_read_once(const file_reading *how, file_stamps *stamps,
                                           const GPtrArray *files);

batch_reader_ops file_connector_parquet(engine *e);
