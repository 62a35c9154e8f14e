// An open connector to MySQL or MariaDB.
#pragma once

#include "db/mysql_link.h"

typedef struct mysql_capture mysql_capture;

typedef struct {
    job *job;
    arena *memory;
    mysql_url url;
    mysql_link *link;
    mysql_capture *capture; // NULL unless discovery was for a source with change capture.
} mysql_server;
