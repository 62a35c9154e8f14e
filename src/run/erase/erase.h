// Erases one person from a project, and keeps them out.
//
// It first lists them in the lake, from when on writers leave them out. It then removes them from
// each table's newest state, bringing what is made from it up to date, and only then gives up old
// versions. So after a fault nothing has lost its place, and the same request goes on from there.
// Nothing that it stores, logs or returns has the value.
#pragma once

#include "project/ingest/subject.h"
#include "run/core/workspace.h"

typedef struct {
    const subject_def *subject;
    const char *value;
    bool is_confirmed; // Else it only tells what it would remove.
    bool may_rebuild;  // Models that gather rows may be run in full.
    const char *trigger;
} erase_request;

// The report is an `Erasure` of the HTTP API. An error with a denial has changed nothing.
MUST_USE tarn_error *erase_run(workspace *w, const erase_request *request, json **report);
