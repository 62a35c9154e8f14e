// What a session's queries may ask about the session.
//
// A `client` is a JSON object with the `database` and `user` that it named, its `process` number,
// its `settings` as texts by name, its `search_path` as a list, and unless that is UTC its `zone`.
#pragma once

#include "base/json.h"

#define PUBLIC_SCHEMA "public"

static inline const json *client_search_path(const json *client) {
    return json_get(client, "search_path");
}
