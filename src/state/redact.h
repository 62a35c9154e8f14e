// Takes a person's values out of the state database.
#pragma once

#include "base/mentions.h"
#include "state/database/state.h"

// Replaces, whole, each text that mentions one: lines of logs, warnings, errors, and what events,
// alerts and followers say. Counts them.
MUST_USE tarn_error *state_redact(state_db *s, const mentions *sought, bool dry_run,
                                  int64_t *count);
// Writes the tables anew, so that no free page and no write-ahead log of SQLite has an old text.
MUST_USE tarn_error *state_compact(state_db *s);
bool state_is_shared(const state_db *s); // In PostgreSQL.
