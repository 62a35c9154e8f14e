// Exports each dataset as one file.
#pragma once

#include "connectors/common/connector.h"

extern const target_ops file_target;
