// A store that passes reads on to another, and refuses every write.
#pragma once

#include "store/store.h"

store *read_only_store_new(store *inner); // Takes it.
