// The faults that a client is told of, each with its SQLSTATE.
#pragma once

#include "base/error.h"

#define pgwire_error(sqlstate, ...)                                                                \
    error_deny(error_sqlstate(error_new(TARN_INVALID, __VA_ARGS__), sqlstate), DENIED_BAD_REQUEST)
