// Exports to PostgreSQL.
#pragma once

#include "connectors/common/connector.h"

extern const target_ops postgres_target;
