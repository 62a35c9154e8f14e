// Exports to a SQLite file.
#pragma once

#include "connectors/common/connector.h"

extern const target_ops sqlite_target;
