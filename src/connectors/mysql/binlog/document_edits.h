// Partial updates of JSON, which MySQL logs as edits at paths.
#pragma once

#include "connectors/mysql/binlog/document.h"

// Appends the text of the document `before` once `edits` are made. False if either is damaged, or
// if a path leads nowhere.
bool document_write_edited(GString *out, binlog_bytes before, binlog_bytes edits);
