// A source's definition: which tables of a connector it mirrors, and how.
#pragma once

#include "project/project.h"

enum {
    NOT_SET = -1,
    SWEEP_NEVER = -2,
};

// Columns are named by text nodes, so that a fault which only a run can find has its place.
typedef struct {
    const options *written; // Its key names the table.
    const options *cursor;  // May be NULL.
    GPtrArray *primary_key, *exclude, *hash;
    const options *types;          // May be NULL. Each of its texts is a type.
    const char *where;             // May be NULL.
    int64_t lookback_us, sweep_us; // Or NOT_SET.
} table_override;

typedef struct {
    definition def;
    write_policy policy;
    const connector_def *from;
    const char *prefix;
    GPtrArray *tables, *exclude_tables; // Of text nodes. Without any `tables`, all.
    bool holds_changes, removes_deleted;
    bool follows;     // Schedulers keep a follower of it at work.
    int64_t sweep_us; // Or SWEEP_NEVER.
    int64_t long_read_rows;
    tail_rule tail; // Of its tables, unless their own definitions say otherwise.
    const table_override *overrides;
    size_t override_count;
    GPtrArray *inputs; // Of dataset_def, with no schema: those of its datasets that steps read.
} source_def;

// Names are those of datasets, without the prefix, and compare without regard to case.
bool source_selects(const source_def *source, const char *name, bool is_view);
bool source_may_write(const source_def *source, const char *dataset_id);
const table_override *source_override(const source_def *source, const char *name); // Or NULL.
MUST_USE tarn_error *source_check_followable(const source_def *source);

// The source that mirrors a table into that dataset, or would. NULL if there is none.
const source_def *project_source_of(const project *p, const char *dataset_id);
// Of any dataset: by its own definition, or else its source's. A history has its input's.
tail_rule project_tail_of(const project *p, const char *dataset_id);
