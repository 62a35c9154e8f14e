// The `postgres` connector.
#pragma once

#include "connectors/connector.h"

extern const connector_ops postgres_connector;
