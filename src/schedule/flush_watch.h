// Queues a flush when a dataset's tail has waited for its `flush_after`. Writers flush too, so this
// matters once they have gone quiet.
#pragma once

#include "schedule/host.h"

// Returns when the host stops. It reads the lake, so it needs a thread of its own.
void flush_watch_run(host *h);
