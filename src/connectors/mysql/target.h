// Exports to MySQL or MariaDB.
#pragma once

#include "connectors/common/connector.h"

extern const target_ops mysql_target;
