// Turns a client's parameters, as text or in binary, into values for the engine.
#pragma once

#include "base/json.h"
#include "pgwire/message.h"

// `*out` is as sql_globals_set_parameters() wants it. Its type is one of pgwire_types' casts, or a
// list of one. With NULL for `argument` it has no value, and if `oid` is 0 no type either.
// What the type cannot hold exactly is refused.
MUST_USE tarn_error *pgwire_parameter_read(uint32_t oid, const pgwire_argument *argument,
                                           json **out);
