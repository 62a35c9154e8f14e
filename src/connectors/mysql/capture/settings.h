// The server's settings that bear on its binary log, and where that log ends.
#pragma once

#include "connectors/mysql/binlog/events.h"
#include "connectors/mysql/read/server.h"

// The texts live in the server's memory.
typedef struct {
    const char *id; // Tells it from the servers that replicate it.
    bool is_mariadb, has_gtids;
    bool folds_names; // Tables' names are the same in any case.
    bool is_durable;  // After a crash, the log and the tables have the same transactions.
    // Moves whenever a replica applies changes without logging them. Else empty.
    const char *unlogged;
    const char *only_databases, *ignored_databases; // Its filters, joined by commas.
    tarn_error *faults;                             // What keeps the log from being of use.
} log_settings;

MUST_USE tarn_error *log_settings_read(mysql_server *s, log_settings *out);
bool log_settings_omit(const log_settings *settings, const char *database);
// The fault for an account that lacks the right.
MUST_USE tarn_error *log_right_missing(const mysql_server *s, const char *right);

// The last place that has been written. What is before it may not be visible to a read yet.
typedef struct {
    binlog_place place;
    char file[512];
} log_end;

MUST_USE tarn_error *log_end_find(const mysql_server *s, log_end *out);
