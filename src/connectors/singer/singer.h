// The connector that runs a Singer tap.
#pragma once

#include "connectors/connector.h"

extern const connector_ops singer_connector;
