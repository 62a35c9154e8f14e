#include "connectors/mysql/binlog/events.h"

#include <zlib.h>

#include "connectors/mysql/binlog/payload.h"

// Those from 160 on are MariaDB's.
typedef enum {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD = 17,
    EVENT_EXECUTE_LOAD = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_ROWS_1 = 23, // Each kind of rows has three: for inserts, updates and deletes.
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_ROWS_QUERY = 29,
    EVENT_ROWS_2 = 30,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_ROWS = 39,
    EVENT_PAYLOAD = 40,
    EVENT_TAGGED_GTID = 42,
    EVENT_ANNOTATE_ROWS = 160,
    EVENT_CHECKPOINT = 161,
    EVENT_DOMAIN_GTID = 162,
    EVENT_GTID_LIST = 163,
    EVENT_START_ENCRYPTION = 164,
    EVENT_COMPRESSED_QUERY = 165,
    EVENT_COMPRESSED_ROWS_1 = 166,
    EVENT_COMPRESSED_ROWS_2 = 169,
} event_type;

enum {
    CHECKSUM_BYTES = 4,
    TABLE_ID_BYTES = 6,
    // Flags of any event, of rows, and of MariaDB's GTID.
    IS_ARTIFICIAL = 0x20,
    IS_IGNORABLE = 0x80,
    HAS_CASCADES = 0x10,
    IS_ONE_STATEMENT = 0x01,
    IS_PREPARED_XA = 0x40,
};

typedef struct {
    uint32_t seconds, server_id;
    uint8_t type;
    uint32_t size, end; // `end` has the low bits of an offset, or is 0.
    uint16_t flags;
    wire body;
} event;

struct binlog_reader {
    binlog_progress at;
    binlog_handler handler;
    void *context;
    bool has_checksums, is_mariadb;
    char *next_file; // Named by a rotation, and not yet begun.
    binlog_place next_place;
    bool is_file_closed;
    bool is_one_statement, is_in_xa; // Of the open transaction.
    GString *inflated;
    payload_reader *payload; // Made on first need.
};

binlog_place binlog_place_in(const char *file_name, uint64_t offset) {
    const char *dot = file_name ? strrchr(file_name, '.') : NULL;
    return (binlog_place){dot ? (uint32_t)g_ascii_strtoull(dot + 1, NULL, 10) : 0, offset};
}

binlog_reader *binlog_reader_new(gtid_set *gtids, binlog_handler handler, void *context) {
    binlog_reader *r = g_new(binlog_reader, 1);
    *r = (binlog_reader){
        .at.gtids = gtids, .handler = handler, .context = context, .inflated = g_string_new(NULL)};
    return r;
}

void binlog_reader_free(binlog_reader *r) {
    if (!r)
        return;
    g_free(r->at.file);
    gtid_set_free(r->at.gtids);
    g_free(r->next_file);
    g_string_free(r->inflated, TRUE);
    payload_reader_free(r->payload);
    g_free(r);
}

const binlog_progress *binlog_reader_progress(const binlog_reader *r) {
    return &r->at;
}

static tarn_error *tell(const binlog_reader *r, binlog_message *m) {
    m->place = r->at.place;
    return r->handler ? r->handler(r->context, m) : NULL;
}

static tarn_error *tell_loss(const binlog_reader *r, const char *sentence) {
    return tell(r, &(binlog_message){.kind = BINLOG_LOSS, .loss = sentence});
}

static tarn_error *end_transaction(binlog_reader *r) {
    r->at.is_in_transaction = r->is_in_xa = false;
    r->at.transactions++;
    return tell(r, &(binlog_message){.kind = BINLOG_END});
}

static tarn_error *end_unfinished(binlog_reader *r) {
    if (!r->at.is_in_transaction)
        return NULL;
    TRY(tell_loss(r, "the binary log has a transaction without an end"));
    return end_transaction(r);
}

static tarn_error *begin_transaction(binlog_reader *r, event *e) {
    TRY(end_unfinished(r));
    bool has_domain = e->type == EVENT_DOMAIN_GTID;
    gtid id = has_domain                     ? gtid_read_with_domain(&e->body, e->server_id)
              : e->type == EVENT_TAGGED_GTID ? gtid_read_tagged(&e->body)
                                             : gtid_read(&e->body);
    // MySQL's has one statement, unless that is a BEGIN.
    uint8_t flags = has_domain ? wire_8(&e->body) : IS_ONE_STATEMENT;
    if (e->type == EVENT_ANONYMOUS_GTID)
        g_clear_pointer(&r->at.gtids, gtid_set_free);
    if (r->at.gtids)
        gtid_set_add(r->at.gtids, &id);
    r->at.began = (binlog_place){r->at.place.file, r->at.place.offset - e->size};
    r->at.is_in_transaction = true;
    r->is_one_statement = flags & IS_ONE_STATEMENT;
    r->is_in_xa = flags & IS_PREPARED_XA;
    return NULL;
}

// The server also makes up such an event before each file that it sends.
static void read_rotation(binlog_reader *r, event *e) {
    uint64_t offset = wire_little(&e->body, 8);
    binlog_bytes name = wire_rest(&e->body);
    g_free(r->next_file);
    r->next_file = g_strndup(name.data, name.size);
    r->next_place = binlog_place_in(r->next_file, offset);
    r->is_file_closed |= e->end && !(e->flags & IS_ARTIFICIAL);
}

static void advance(binlog_reader *r, const event *e) {
    if (e->end)
        r->at.place.offset += (uint32_t)(e->end - (uint32_t)r->at.place.offset);
}

static tarn_error *begin_file(binlog_reader *r, event *e) {
    enum {
        VERSION_BYTES = 50
    };
    binlog_bytes body = wire_rest(&e->body);
    bool is_first = !r->at.file;
    if (!r->next_file || body.size < VERSION_BYTES + CHECKSUM_BYTES + 1 ||
        (!is_first && r->next_place.file <= r->at.place.file))
        return binlog_unreadable("a series of files");
    r->is_mariadb = memmem(body.data, VERSION_BYTES, "MariaDB", strlen("MariaDB"));
    r->has_checksums = body.data[body.size - CHECKSUM_BYTES - 1];
    g_free(r->at.file);
    r->at.file = g_steal_pointer(&r->next_file);
    r->at.created = e->seconds;
    r->at.place = (binlog_place){r->next_place.file, MAX(r->next_place.offset, e->end)};
    if (!is_first && !r->is_file_closed)
        TRY(tell(r, &(binlog_message){.kind = BINLOG_CRASH}));
    r->is_file_closed = false;
    return end_unfinished(r);
}

static binlog_bytes read_body(binlog_reader *r, wire *w, bool is_compressed) {
    binlog_bytes rest = wire_rest(w);
    if (!is_compressed)
        return rest;
    w->is_broken |= !binlog_inflate(rest, r->inflated);
    return bytes_of(r->inflated);
}

static tarn_error *read_query(binlog_reader *r, event *e) {
    wire *w = &e->body;
    wire_bytes(w, 8); // The session, and the time that it took.
    size_t name_size = wire_8(w);
    wire_bytes(w, 2);                 // An error's code.
    wire_bytes(w, wire_little(w, 2)); // The session's settings.
    binlog_bytes database = wire_slice(w, name_size);
    wire_8(w);
    binlog_bytes text = read_body(r, w, e->type == EVENT_COMPRESSED_QUERY);
    if (w->is_broken)
        return NULL;
    binlog_message m = {.kind = BINLOG_STATEMENT,
                        .statement = binlog_statement_read(database, text)};
    statement_kind kind = m.statement.kind;
    if (kind == STATEMENT_BEGIN || kind == STATEMENT_XA_START) {
        r->at.is_in_transaction = true;
        r->is_one_statement = false;
        r->is_in_xa = kind == STATEMENT_XA_START;
        return NULL;
    }
    TRY(tell(r, &m));
    bool is_last = r->is_one_statement || kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK;
    return is_last ? end_transaction(r) : NULL;
}

static const char *read_name(wire *w) {
    size_t size = wire_8(w);
    const char *name = wire_bytes(w, size + 1);
    w->is_broken |= name && name[size];
    return name;
}

static tarn_error *read_table_map(const binlog_reader *r, wire *w) {
    binlog_message m = {.kind = BINLOG_TABLE_MAP, .table_id = wire_little(w, TABLE_ID_BYTES)};
    wire_bytes(w, 2); // Flags.
    m.map.database = read_name(w);
    m.map.table = read_name(w);
    const char *start = w->at;
    wire_bytes(w, wire_packed(w)); // Types.
    wire_bytes(w, wire_packed(w)); // Their metadata.
    m.map.description = (binlog_bytes){start, (size_t)(w->at - start)};
    return w->is_broken ? NULL : tell(r, &m);
}

static bool has_all_columns(wire *w, size_t width) {
    const char *bitmap = wire_bytes(w, width / 8 + (width % 8 > 0));
    for (size_t i = 0; bitmap && i < width; i++)
        if (!bit_is_set(bitmap, i))
            return false;
    return true;
}

// `family` is the type of the inserts that go with the event.
static tarn_error *read_rows(binlog_reader *r, event *e, event_type family) {
    static const rows_kind kinds[] = {ROWS_INSERTED, ROWS_UPDATED, ROWS_DELETED};
    wire *w = &e->body;
    binlog_message m = {.kind = BINLOG_ROWS, .table_id = wire_little(w, TABLE_ID_BYTES)};
    m.rows.kind = family == EVENT_PARTIAL_ROWS ? ROWS_PARTLY_UPDATED : kinds[e->type - family];
    m.rows.has_cascades = (wire_little(w, 2) & HAS_CASCADES) && !r->is_mariadb;
    m.rows.is_in_xa = r->is_in_xa;
    if (family != EVENT_ROWS_1 && family != EVENT_COMPRESSED_ROWS_1)
        wire_bytes(w, wire_little(w, 2) - 2); // Extra facts, whose size counts itself.
    m.rows.width = wire_packed(w);
    m.rows.is_whole = has_all_columns(w, m.rows.width);
    if (m.rows.kind >= ROWS_UPDATED)
        m.rows.is_whole &= has_all_columns(w, m.rows.width);
    m.rows.images = read_body(r, w, family >= EVENT_COMPRESSED_ROWS_1);
    // A statement that changed no row may still end with such an event.
    return w->is_broken || m.rows.images.size == 0 ? NULL : tell(r, &m);
}

static tarn_error *read_xa_prepare(binlog_reader *r, event *e) {
    bool commits = wire_8(&e->body);
    if (!commits)
        TRY(tell(r, &(binlog_message){.kind = BINLOG_PREPARED}));
    return end_transaction(r);
}

static tarn_error *read_by_type(binlog_reader *r, event *e) {
    switch (e->type) {
    case EVENT_GTID:
    case EVENT_ANONYMOUS_GTID:
    case EVENT_TAGGED_GTID:
    case EVENT_DOMAIN_GTID:
        return begin_transaction(r, e);
    case EVENT_QUERY:
    case EVENT_COMPRESSED_QUERY:
        return read_query(r, e);
    case EVENT_TABLE_MAP:
        return read_table_map(r, &e->body);
    case EVENT_ROWS_1 ... EVENT_ROWS_1 + 2:
        return read_rows(r, e, EVENT_ROWS_1);
    case EVENT_ROWS_2 ... EVENT_ROWS_2 + 2:
        return read_rows(r, e, EVENT_ROWS_2);
    case EVENT_COMPRESSED_ROWS_1 ... EVENT_COMPRESSED_ROWS_1 + 2:
        return read_rows(r, e, EVENT_COMPRESSED_ROWS_1);
    case EVENT_COMPRESSED_ROWS_2 ... EVENT_COMPRESSED_ROWS_2 + 2:
        return read_rows(r, e, EVENT_COMPRESSED_ROWS_2);
    case EVENT_PARTIAL_ROWS:
        return read_rows(r, e, EVENT_PARTIAL_ROWS);
    case EVENT_XID:
        return end_transaction(r);
    case EVENT_XA_PREPARE:
        return read_xa_prepare(r, e);
    case EVENT_STOP:
        r->is_file_closed = true;
        return NULL;
    case EVENT_INCIDENT:
        TRY(tell_loss(r, "the server has noted in its binary log that changes are missing there"));
        return r->is_one_statement ? end_transaction(r) : NULL;
    case EVENT_EXECUTE_LOAD:
        return tell_loss(r, "a session has logged a LOAD DATA in place of its rows");
    case EVENT_INTVAR:
    case EVENT_APPEND_BLOCK:
    case EVENT_DELETE_FILE:
    case EVENT_RAND:
    case EVENT_USER_VAR:
    case EVENT_BEGIN_LOAD:
    case EVENT_ROWS_QUERY:
    case EVENT_PREVIOUS_GTIDS:
    case EVENT_TRANSACTION_CONTEXT:
    case EVENT_VIEW_CHANGE:
    case EVENT_ANNOTATE_ROWS:
    case EVENT_CHECKPOINT:
    case EVENT_GTID_LIST:
    case EVENT_START_ENCRYPTION:
        return NULL;
    default:
        return e->flags & IS_IGNORABLE ? NULL : binlog_unreadable("a kind of event");
    }
}

static tarn_error *read_event(binlog_reader *r, event *e) {
    TRY(read_by_type(r, e));
    return e->body.is_broken ? binlog_unreadable("an event") : NULL;
}

static tarn_error *read_header(binlog_bytes bytes, event *e) {
    e->body = wire_over(bytes);
    e->seconds = (uint32_t)wire_little(&e->body, 4);
    e->type = wire_8(&e->body);
    e->server_id = (uint32_t)wire_little(&e->body, 4);
    e->size = (uint32_t)wire_little(&e->body, 4);
    e->end = (uint32_t)wire_little(&e->body, 4);
    e->flags = (uint16_t)wire_little(&e->body, 2);
    return e->body.is_broken || e->size != bytes.size ? binlog_unreadable("an event") : NULL;
}

static tarn_error *read_payload(binlog_reader *r, event *outer) {
    if (!r->payload)
        r->payload = payload_reader_new();
    TRY(payload_reader_start(r->payload, wire_rest(&outer->body)));
    for (;;) {
        binlog_bytes bytes;
        TRY(payload_reader_next(r->payload, &bytes));
        if (bytes.size == 0)
            return end_unfinished(r);
        event e;
        TRY(read_header(bytes, &e));
        TRY(read_event(r, &e));
    }
}

static tarn_error *take_checksum(binlog_bytes bytes, event *e) {
    size_t size = bytes.size - CHECKSUM_BYTES;
    if (size < EVENT_HEADER_BYTES ||
        crc32_z(0, (const Bytef *)bytes.data, size) != load_little(bytes.data + size, 4))
        return error_new(TARN_CURSOR_GAP, "the binary log has an event with a wrong checksum");
    e->body.end -= CHECKSUM_BYTES;
    return NULL;
}

tarn_error *binlog_reader_add(binlog_reader *r, binlog_bytes bytes) {
    event e;
    TRY(read_header(bytes, &e));
    r->at.is_idle = e.type == EVENT_HEARTBEAT;
    if (e.type == EVENT_FORMAT)
        return begin_file(r, &e);
    if (r->at.is_idle) {
        // It tells how far the server has skipped transactions that the reader has by their GTIDs.
        if (!r->next_file)
            r->at.place.offset = MAX(r->at.place.offset, e.end);
        return NULL;
    }
    if (r->has_checksums)
        TRY(take_checksum(bytes, &e));
    if (e.type == EVENT_ROTATE) {
        read_rotation(r, &e);
        return NULL;
    }
    // MariaDB repeats the first from the start of the file. A reader that went on after the second
    // would take the file's end for a crash.
    if (e.type != EVENT_START_ENCRYPTION && e.type != EVENT_STOP)
        advance(r, &e);
    return e.type == EVENT_PAYLOAD ? read_payload(r, &e) : read_event(r, &e);
}
