// Naming a process so that others can tell, later, whether it has died.
//
// A process id alone will not do: it is used again, and means nothing on another machine, in
// another container or after a restart.
#pragma once

#include "base/error.h"

char *identity_of_this_process(void);
// False where that cannot be told from here.
bool identity_has_died(const char *identity);
