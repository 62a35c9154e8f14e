// Sets of global transaction ids (GTIDs), which name transactions alike on all servers that
// replicate them.
//
// MySQL numbers the transactions of each server, as in "uuid:1-5:8,uuid:tag:1". MariaDB numbers
// those of each domain, and names just the last, as in "domain-server-number".
#pragma once

#include "connectors/mysql/binlog/bytes.h"

enum {
    GTID_TAG_BYTES = 32
};

// What has numbers of its own. Zeroed but for what applies.
typedef struct {
    char uuid[UUID_BYTES];
    char tag[GTID_TAG_BYTES + 1];
    char domain[4];
} gtid_origin;

typedef struct {
    gtid_origin origin;
    uint64_t number;
    uint32_t server_id; // In MariaDB's.
} gtid;

// From the body of each kind of event that begins a transaction.
gtid gtid_read(wire *w);
gtid gtid_read_tagged(wire *w);
gtid gtid_read_with_domain(wire *w, uint32_t server_id);

typedef struct gtid_set gtid_set;

// `text` is as the server prints it. NULL if it is NULL or malformed.
gtid_set *gtid_set_parse(const char *text, bool is_mariadb);
void gtid_set_free(gtid_set *set); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gtid_set, gtid_set_free)

void gtid_set_add(gtid_set *set, const gtid *id);
bool gtid_set_covers(const gtid_set *set, const gtid_set *part); // False if either is NULL.
char *gtid_set_to_text(const gtid_set *set);
void gtid_set_encode(const gtid_set *set, GString *out); // As MySQL's request for its log has it.
