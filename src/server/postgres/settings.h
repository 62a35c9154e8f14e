// The settings of a session, as `SET` and `SHOW` know them.
//
// A session's settings are a JSON object of those that it has changed, as texts by name. A value
// that would change how results look, and is not the one that they have, is refused.
#pragma once

#include "base/json.h"

// `name` is in any case. Each is an error for one that is unknown.
// `text` is NULL to make it as it is in `initial`.
MUST_USE tarn_error *settings_set(json *settings, const json *initial, const char *name,
                                  const char *text);
// Both are borrowed. `*spelled` is the name in PostgreSQL's case.
MUST_USE tarn_error *settings_show(const json *settings, const char *name, const char **spelled,
                                   const char **text);

// Sends those that clients follow, where they differ from `*reported`, which begins as NULL.
void settings_report(const json *settings, json **reported, GString *out);

int64_t settings_timeout_us(const json *settings);    // 0 for none.
const char *settings_time_zone(const json *settings); // NULL for UTC.
// Adds to the object what query/postgres/client.h says of them.
void settings_describe(const json *settings, json *client);
