// Turns ticks and events into queued runs, asks for the daily upkeep, and sends alerts.
//
// Any number may run on one state database: each tick and event is acted on once.
#pragma once

#include "schedule/host.h"

// Returns once the host is stopping. Faults are noted, and what they held up is tried again.
void scheduler_run(host *h);
