// A follower's stream: it surveys the source, makes a pass over its log about once a second, has
// each table commit its part, records the cut, and only then confirms it to the source.
//
// When the source's tables may have changed, and after a fault, it connects and surveys again.
#pragma once

#include "run/follow/follower.h"

// Until the follower stops, or the source cannot be surveyed for a cause that will not pass.
MUST_USE tarn_error *stream_run(follower *f);
