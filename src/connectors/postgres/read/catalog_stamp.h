// A cheap sign that discovery or a fingerprint may give something else than before.
#pragma once

#include "connectors/postgres/read/server.h"

// A text that changes with any DDL on the database's lasting tables and types, and with grants on
// them. Temporary tables, indexes, VACUUM and refreshed views leave it as it is.
MUST_USE tarn_error *pg_catalog_stamp(pg_server *s, char **out);
