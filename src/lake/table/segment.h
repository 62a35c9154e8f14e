// Segments: immutable files that hold the growing maps and lists of a dataset's state, and that
// successive states share. Also the set of files that a commit uploads.
//
// A commit then writes in proportion to what it changes, not to the dataset's size or age.
#pragma once

#include "lake/table/table_state.h"

// The new files of a commit that is being prepared.
typedef struct commit_files commit_files;

commit_files *commit_files_new(lake *l, const char *dataset_id);
void commit_files_free(commit_files *pending); // Accepts NULL.
// Returns a new name for the local file: `prefix`, random digits and `suffix`. Borrowed.
const char *commit_files_add_file(commit_files *pending, const char *path, const char *prefix,
                                  const char *suffix);
typedef enum {
    FILE_OF_ROWS,
    FILE_OF_TOMBSTONES,
    FILE_OF_TAIL
} file_role;
// The same for a new data file, which gets that name.
void commit_files_add_data(commit_files *pending, data_file *f, file_role role);
MUST_USE tarn_error *commit_files_add_json(commit_files *pending, const char *name, const json *j);
// The same for the one file that a racing writer may add too, and which so is never removed again.
MUST_USE tarn_error *commit_files_add_shared(commit_files *pending, const char *name,
                                             const json *j);
MUST_USE tarn_error *commit_files_upload(commit_files *pending); // Makes all durable in the store.
void commit_files_remove(commit_files *pending); // Removes them again, as far as it can.

// A map from names to texts: {"segments": [{"name", "count"}], "recent": {...}}. Later wins.
GHashTable *texts_new(void); // Name to text, both owned.
// Adds all of `map`, which may be NULL, to `texts`.
MUST_USE tarn_error *segment_map_load(const table *t, const json *map, GHashTable *texts);
// The same a part at a time. They are numbered from 0, the newest, and must come in that order.
size_t segment_map_parts(const json *map);
MUST_USE tarn_error *segment_map_load_part(const table *t, const json *map, size_t part,
                                           GHashTable *texts);
// `map` with `changes`. Where segments are merged, entries for which `has_expired` (which may be
// NULL) is true are left out.
MUST_USE tarn_error *segment_map_update(const table *t, const json *map, GHashTable *changes,
                                        GHRFunc has_expired, commit_files *pending, json **out);

// A list of data files: {"segments": [{"name", "hash"}], "recent": [...]}.
MUST_USE tarn_error *segment_list_load(const table *t, const json *list, GPtrArray *files);
// Uses again those segments of `previous` (which may be NULL) whose files have not changed.
MUST_USE tarn_error *segment_list_save(const json *previous, const json *records,
                                       commit_files *pending, json **out);

// Adds the names of the segments of a map or a list to a set of owned texts.
void segment_names(const json *map_or_list, GHashTable *names);
