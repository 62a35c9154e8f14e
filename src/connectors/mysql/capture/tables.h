// Decides whether the log can tell all that happens to a table, and what in the log bears on it.
#pragma once

#include "connectors/common/source.h"
#include "connectors/mysql/capture/definition.h"
#include "connectors/mysql/capture/settings.h"

// A change to another table, or to the table itself, by which a foreign key may change the table's
// rows. InnoDB does that below the log.
typedef struct {
    const table_definition *in;
    int column; // The index of one that is updated, or CAUSE_DELETE.
} cascade_cause;

enum {
    CAUSE_DELETE = -1
};

typedef struct {
    const table_plan *plan;
    const table_definition *definition;
    const char *obstacle; // Why the log cannot serve it. If not NULL, the rest is not set.
    const size_t *places; // For each of the plan's columns, its index in the log's rows.
    const cascade_cause *causes;
    size_t cause_count;
    // A digest of all that decoding its rows relies on, to notice changes that were not logged.
    const char *fingerprint;
    const char *edition; // As in source_table. It is the caller who sets it.
} logged_table;

typedef struct log_catalog log_catalog;

// All arguments must outlive it. What it gives lives in `memory`.
log_catalog *log_catalog_new(const mysql_server *s, const log_settings *settings, arena *memory);
void log_catalog_free(log_catalog *c); // Accepts NULL.

MUST_USE tarn_error *log_catalog_study(log_catalog *c, const table_plan *plan, logged_table **out);
