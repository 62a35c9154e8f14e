// One Parquet file of a dataset, of rows or of tombstones, and reading lists of them.
#pragma once

#include "engine/parquet/parquet.h"
#include "lake/table/lake.h"
#include "model/batch/key.h"

// Counted by reference. A list of them is a GPtrArray from data_files_new().
typedef struct {
    char *name;  // Relative to the dataset's folder. NULL for a new file.
    char *local; // Where a new file waits. It is removed with the last reference.
    int64_t rows, size;
    size_t width;    // How many columns the schema had when it was written.
    json *partition; // Its partition values. NULL if there are none.
    bool foreign;    // Another engine wrote it.
    // Its least and greatest key, cut by key_range_cut(). NULL if they are not known.
    GBytes *low, *high;
    bool only_moves;  // A new file whose rows the table already had, in files that it replaces.
    bool sorted;      // By key.
    bool is_uploaded; // A new file that has its name, since it was put ahead of its commit.
    int64_t first_version, last_version; // Of the changes in a tail's file. Else 0.
    char *stats; // For the log. Only a file that is about to be added has them.
} data_file;

data_file *data_file_new(void);
data_file *data_file_ref(data_file *f);
void data_file_unref(data_file *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(data_file, data_file_unref)

json *data_file_to_json(const data_file *f);
MUST_USE tarn_error *data_file_from_json(const json *j, data_file **out);

static inline key_bytes key_range_cut(key_bytes key) {
    enum {
        KEY_RANGE_BYTES = 128
    };
    return (key_bytes){key.data, MIN(key.size, KEY_RANGE_BYTES)};
}
key_bytes key_from_bytes(GBytes *bytes);
bool data_file_may_hold(const data_file *f, key_bytes key);

GPtrArray *data_files_new(void);
static inline data_file *data_files_at(const GPtrArray *files, size_t index) {
    return files->pdata[index];
}
void data_files_extend(GPtrArray *files, const GPtrArray *more);
GPtrArray *data_files_copy(const GPtrArray *files);
GPtrArray *data_files_of_one(data_file *f);
int64_t data_files_rows(const GPtrArray *files);
// The files of `files` that `other` does not have, by name.
GPtrArray *data_files_without(const GPtrArray *files, const GPtrArray *other);

// What the files of one list have in common. All is borrowed.
typedef struct {
    lake *lake;
    const char *dataset_id;
    const schema *schema;
    const json *bounded; // The columns that the log has bounds for. NULL for files that it omits.

    // Files are written without the last column until a row has a value in it.
    bool last_column_is_lazy;
} file_layout;

// The layout of a dataset's tombstones: an encoded key and a sequence.
file_layout file_layout_of_tombstones(lake *l, const char *dataset_id);
enum {
    TOMBSTONE_KEY,
    TOMBSTONE_SEQUENCE
};

// Whether it is worth joining with its neighbours.
bool data_file_is_small(const file_layout *layout, const data_file *f);

// An array of parquet_file.
MUST_USE tarn_error *data_files_fetch(const file_layout *layout, const GPtrArray *files,
                                      GArray **out);
// `how` gives the columns, order and offset; NULL is everything as it lies.
MUST_USE tarn_error *data_files_open(const file_layout *layout, const GPtrArray *files,
                                     const parquet_scan *how, parquet_reader **out);
MUST_USE tarn_error *data_files_read(const file_layout *layout, const GPtrArray *files,
                                     const parquet_scan *how, batch_handler handler, void *context);
// The name, borrowed, of the first of these stored files that the store lacks. NULL if it has all.
MUST_USE tarn_error *data_files_find_missing(const file_layout *layout, const GPtrArray *files,
                                             const char **name);
