// Sorts the log's messages into a backlog: rows for the tables that it keeps, and a gap for each
// one to which something happened that the rows do not tell.
#pragma once

#include "connectors/common/backlog.h"
#include "connectors/mysql/capture/tables.h"

typedef struct mysql_changes mysql_changes;

// `discovered` is where the log ended before the tables were listed. The other arguments, and the
// tables that it is given, must outlive it.
mysql_changes *mysql_changes_new(const mysql_server *s, const log_settings *settings,
                                 binlog_place discovered);
void mysql_changes_free(mysql_changes *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mysql_changes, mysql_changes_free)

// Keeps what the transactions after `from` do to the table, and gives its part of the backlog.
table_backlog *mysql_changes_keep(mysql_changes *c, const logged_table *t, binlog_place from);
// Once the stream has reached the end of the log: keeps all that comes, whatever a table's `from`.
void mysql_changes_keep_from_now(mysql_changes *c);

MUST_USE tarn_error *mysql_changes_add(void *self, const binlog_message *m); // A binlog_handler.
// Gives every table a gap, and forgets the open transaction.
void mysql_changes_doubt_all(mysql_changes *c, const char *why);

backlog *mysql_changes_backlog(const mysql_changes *c);
// Whether the tables may have been altered, added or dropped since they were listed.
bool mysql_changes_outdate_discovery(const mysql_changes *c);
// Fills one lane. TARN_CURSOR_GAP if the table has a gap.
MUST_USE tarn_error *mysql_changes_replay(mysql_changes *c, const table_plan *plan,
                                          batch_sink *sink);
