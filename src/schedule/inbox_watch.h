// Queues a run for each webhook whose inbox holds something.
//
// It goes by the lake alone, so deliveries are found after any crash, and without the state.
#pragma once

#include "schedule/host.h"

typedef struct inbox_watch inbox_watch;

// Looks at once, and from then on, in a thread of its own. `h` must outlive it.
inbox_watch *inbox_watch_start(host *h);
void inbox_watch_nudge(inbox_watch *w); // A delivery has come. Thread-safe.
void inbox_watch_stop(inbox_watch *w);
