// Decides which tables are in a source's publication.
//
// PostgreSQL refuses updates and deletes of a published table that has no usable replica identity.
// So Tarn publishes only what is safe, and withdraws what has stopped being so. It withdraws only
// tables that it put there: the source's memory has `made_publication`, and for a publication that
// someone else made, the oids that Tarn `published`.
#pragma once

#include "connectors/postgres/capture/publication.h"

MUST_USE tarn_error *pg_publishing_create(pg_publication *p, source_session *session);
// Has a publication that Tarn made include stored generated columns, so that writes go on if one
// joins a replica identity between two runs.
MUST_USE tarn_error *pg_publishing_configure(const pg_publication *p,
                                             const source_session *session);
// Takes out the tables that the log no longer serves, or whose writes are at risk. Warns of those
// that cannot be taken out. A plan that loses its table is switched to a complete read.
MUST_USE tarn_error *pg_publishing_withdraw(const pg_publication *p, source_session *session);
// Adds the tables that are due and follow the log. One that cannot be added now is read completely,
// and tried again by the next run; `*has_left_out` then becomes true.
MUST_USE tarn_error *pg_publishing_add(const pg_publication *p, source_session *session,
                                       bool *has_left_out);
