// What is known of users' SQL without binding it.
#pragma once

#include "engine/sql/sql.h"

typedef struct {
    GArray *tables; // Of sql_name, in the order of first use. Not to be changed.
    // The values of the variables and the definitions of the macros that it uses, at any depth, or
    // "". It is for a digest: it may hold a secret.
    char *globals;
    // The first thing that may make its answer differ over the same rows, or NULL. Such as "now()",
    // "a sample" or "current_date in the macro age_days".
    char *unstable;
} sql_facts;

// Fills the zeroed `out`. Faults are as for sql_open(). SQL that was parsed when the project loaded
// is not parsed again.
MUST_USE tarn_error *sql_find_facts(engine *e, const char *text, sql_facts *out);
MUST_USE tarn_error *sql_find_condition_facts(engine *e, const char *condition, sql_facts *out);
void sql_facts_clear(sql_facts *f);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sql_facts, sql_facts_clear)

// Binds each of the engine's macros by itself. The faults name their files and lines.
MUST_USE tarn_error *sql_check_macros(engine *e);
// Whether the result's column `name` is computed from the column `base_name` of a table, and no
// other.
bool sql_column_is_made_of(const sql_query *q, const char *name, const char *base_name);

// Puts "file:line: step ID: " before each message of a chain about SQL that begins at `first_line`
// of that file. The line is the fault's own where the message names one.
MUST_USE tarn_error *sql_place_faults(tarn_error *faults, const char *file, int first_line,
                                      const char *step_id);
