// A thread that flushes a follower's tails when they are due, and so expires their old versions.
#pragma once

#include "run/follow/follower.h"

typedef struct flusher flusher;

flusher *flusher_start(const follower *f);
void flusher_stop(flusher *fl); // Abandons a flush that is under way.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flusher, flusher_stop)
void flusher_watch(flusher *fl, const char *dataset_id); // It may have a tail. Thread-safe.
