// A stored version as an export's target reads it: all its rows, or those of the change feed.
#pragma once

#include "connectors/common/target.h"
#include "lake/history/changes.h"

typedef struct {
    export_feed feed;
    const table *to;
    table *from;
    changed_rows changes;
} table_feed;

table_feed table_feed_new(const table *to); // It must have a version, and is borrowed.
void table_feed_clear(table_feed *f);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(table_feed, table_feed_clear)
