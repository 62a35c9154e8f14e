// A binary log made by hand, and all that reads it, for one table `d`.`t`:
// (id int primary key, d decimal(12,2), at datetime(3), tm time(2), c char(4), j json).
#pragma once

#include "base/job/job.h"
#include "connectors/mysql/binlog/events.h"

typedef struct binlog_rig binlog_rig;

binlog_rig *binlog_rig_new(job *j); // At the start of a file without checksums.
void binlog_rig_free(binlog_rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binlog_rig, binlog_rig_free)

// An event is its type in one byte, and then its body. `skipped` bytes of log come before it.
MUST_USE tarn_error *binlog_rig_add(binlog_rig *rig, binlog_bytes event, uint32_t skipped);
const binlog_progress *binlog_rig_progress(const binlog_rig *rig);
// The table's changes, as collector_describe() gives them.
MUST_USE tarn_error *binlog_rig_replay(binlog_rig *rig, char **out);
