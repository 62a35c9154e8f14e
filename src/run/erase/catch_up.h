// The runs that an erasure starts, so that nothing needs the versions that it gives up, and no
// model keeps what it made of the person. Each is a run like any other, and waits for one that is
// at work.
#pragma once

#include "run/erase/target.h"

// Ingests what waits for those tables, which leaves the person out.
MUST_USE tarn_error *catch_up_inboxes(const runner *r, const GPtrArray *targets);
// Runs what makes the table, if that is behind. Its inputs must be rid of the person.
MUST_USE tarn_error *catch_up_table(const runner *r, target *t);
// Runs the projections of the table that are behind.
MUST_USE tarn_error *catch_up_projections(const runner *r, const target *t);
// Runs each export that has sent one of the tables, except in a dry run. Those that no longer can
// are added to `unreached`.
MUST_USE tarn_error *catch_up_exports(const runner *r, const GPtrArray *targets, json *unreached);
