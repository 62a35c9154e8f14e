// A copy of a lake whose store meets trouble at one chosen call.
#pragma once

#include "support/rig.h"

typedef enum {
    TROUBLE_PASSING, // That call fails.
    TROUBLE_LASTING, // That call fails, and all after it.
    TROUBLE_LANDING, // That call is made, and reports failure. Only writes count.
    TROUBLE_PAUSE,   // Before that call, `meanwhile` runs.
    TROUBLE_CROWD,   // It runs before that call, and before all after it.
} trouble_kind;

typedef struct {
    trouble_kind kind;
    int at;                  // Calls count from 1.
    const char *only_put_of; // If set, only puts of keys that end in this count.
    void (*meanwhile)(lake *, void *context);
    void *context;
    bool is_for_good; // The fault is TARN_FAILED, so that no run tries again.
} trouble;

typedef struct {
    lake *troubled;
    lake *calm; // The same folder.
} troubled_lake;

// Copies `original`, and borrows its job and engine. With one thread the calls keep their order.
troubled_lake troubled_lake_open(lake *original, trouble plan);
bool troubled_lake_was_hit(const troubled_lake *t);
// How many files of rows, or of a tail, it has fetched or uploaded.
int troubled_lake_files_moved(const troubled_lake *t);
// Whether it has the very objects of `original`, as objects never change.
bool troubled_lake_is_unchanged(const troubled_lake *t, const lake *original);
void troubled_lake_clear(troubled_lake *t); // Removes the copy.
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(troubled_lake, troubled_lake_clear)
