// A store in a folder of a local file system, which must have hard links.
//
// An object gets its name only when its bytes are durable. A crash may leave `.NAME.RANDOM.tmp`
// beside it, which is listed like any object so that upkeep can remove it. A removal is durable
// when it returns, so removals survive a power cut in their order.
#pragma once

#include "store/store.h"

store *local_store_new(const char *folder);
