#include "connectors/mysql/binlog/gtids.h"

#include <inttypes.h>

static void read_into(wire *w, char *out, size_t size) {
    binlog_bytes bytes = wire_slice(w, size);
    memcpy(out, bytes.data, bytes.size);
}

gtid gtid_read(wire *w) {
    gtid id = {0};
    wire_8(w); // Flags.
    read_into(w, id.origin.uuid, UUID_BYTES);
    id.number = wire_little(w, 8);
    return id;
}

// A number whose first byte tells its size by its low bits that are set.
static uint64_t wire_varying(wire *w) {
    uint8_t first = wire_8(w);
    unsigned more = (unsigned)__builtin_ctz(~(unsigned)first);
    uint64_t rest = wire_little(w, more);
    return more == 8 ? rest : rest << (7 - more) | (unsigned)first >> (more + 1);
}

// After a version, a size and a count, each field follows its number. The flags are first.
gtid gtid_read_tagged(wire *w) {
    enum {
        NUMBERS_BEFORE_UUID = 6
    };
    gtid id = {0};
    for (int i = 0; i < NUMBERS_BEFORE_UUID; i++)
        wire_varying(w);
    for (size_t i = 0; i < UUID_BYTES; i++)
        id.origin.uuid[i] = (char)wire_varying(w);
    bool is_sound = wire_varying(w) == 2;
    id.number = wire_varying(w) >> 1; // The lowest bit is a sign.
    is_sound &= wire_varying(w) == 3;
    uint64_t tag_size = wire_varying(w);
    read_into(w, id.origin.tag, MIN(tag_size, GTID_TAG_BYTES));
    w->is_broken |= !is_sound;
    return id;
}

gtid gtid_read_with_domain(wire *w, uint32_t server_id) {
    gtid id = {.number = wire_little(w, 8), .server_id = server_id};
    read_into(w, id.origin.domain, sizeof id.origin.domain);
    return id;
}

typedef struct {
    gtid_origin origin;
    uint64_t first, last;
    uint32_t server_id;
} gtid_range;

struct gtid_set {
    bool is_mariadb;
    GArray *ranges; // By origin and number. Those of one origin do not touch.
};

static gtid_range *range_at(const gtid_set *set, guint index) {
    return &g_array_index(set->ranges, gtid_range, index);
}

static int compare_origins(const gtid_range *a, const gtid_range *b) {
    return memcmp(&a->origin, &b->origin, sizeof a->origin);
}

static bool lies_before(const gtid_range *a, const gtid_range *b) {
    int order = compare_origins(a, b);
    return order < 0 || (order == 0 && a->last < b->first - 1);
}

static void add_range(gtid_set *set, gtid_range added) {
    guint at = 0;
    while (at < set->ranges->len && lies_before(range_at(set, at), &added))
        at++;
    if (at == set->ranges->len || lies_before(&added, range_at(set, at))) {
        g_array_insert_val(set->ranges, at, added);
        return;
    }
    gtid_range *joined = range_at(set, at);
    joined->first = MIN(joined->first, added.first);
    // A domain's numbers may fall, and its last transaction is still the one to go on from.
    joined->last = set->is_mariadb ? added.last : MAX(joined->last, added.last);
    joined->server_id = added.server_id;
    while (at + 1 < set->ranges->len && !lies_before(joined, range_at(set, at + 1))) {
        joined->last = MAX(joined->last, range_at(set, at + 1)->last);
        g_array_remove_index(set->ranges, at + 1);
    }
}

void gtid_set_add(gtid_set *set, const gtid *id) {
    if (id->number)
        add_range(set, (gtid_range){id->origin, set->is_mariadb ? 1 : id->number, id->number,
                                    id->server_id});
}

// Gives how many numbers the text has between dashes, or 0 if it has more than three or other text.
static size_t read_numbers(const char *text, guint64 numbers[3]) {
    g_auto(GStrv) parts = g_strsplit(text, "-", 3);
    size_t count = 0;
    for (; parts[count]; count++)
        if (!g_ascii_string_to_unsigned(parts[count], 10, 0, UINT64_MAX, &numbers[count], NULL))
            return 0;
    return count;
}

static bool parse_domain(gtid_set *set, const char *text) {
    guint64 numbers[3];
    if (read_numbers(text, numbers) != 3)
        return false;
    gtid id = {.server_id = (uint32_t)numbers[1], .number = numbers[2]};
    memcpy(id.origin.domain, &(uint32_t){GUINT32_TO_LE(numbers[0])}, sizeof id.origin.domain);
    gtid_set_add(set, &id);
    return true;
}

static bool parse_uuid(const char *text, char *out) {
    if (!text || !g_uuid_string_is_valid(text))
        return false;
    for (size_t i = 0; i < UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        out[i] = (char)(g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]));
    }
    return true;
}

static bool parse_server(gtid_set *set, const char *text) {
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    gtid_origin origin = {0};
    if (!parse_uuid(parts[0], origin.uuid))
        return false;
    for (char **part = parts + 1; *part; part++) {
        guint64 numbers[3];
        size_t count = read_numbers(*part, numbers);
        if (count && numbers[0] && numbers[0] <= numbers[count - 1])
            add_range(set, (gtid_range){origin, numbers[0], numbers[count - 1], 0});
        else if (!count && strlen(*part) <= GTID_TAG_BYTES)
            strncpy(origin.tag, *part, GTID_TAG_BYTES);
        else
            return false;
    }
    return true;
}

gtid_set *gtid_set_parse(const char *text, bool is_mariadb) {
    if (!text)
        return NULL;
    g_autoptr(gtid_set) set = g_new(gtid_set, 1);
    *set = (gtid_set){is_mariadb, g_array_new(FALSE, FALSE, sizeof(gtid_range))};
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (char **part = parts; *part; part++)
        if (!(is_mariadb ? parse_domain : parse_server)(set, g_strstrip(*part)))
            return NULL;
    return g_steal_pointer(&set);
}

void gtid_set_free(gtid_set *set) {
    if (!set)
        return;
    g_array_unref(set->ranges);
    g_free(set);
}

static bool covers_range(const gtid_set *set, const gtid_range *part) {
    for (guint i = 0; i < set->ranges->len; i++) {
        const gtid_range *r = range_at(set, i);
        if (compare_origins(r, part) == 0 && r->first <= part->first && part->last <= r->last)
            return part->last < r->last || part->server_id == r->server_id;
    }
    return false;
}

bool gtid_set_covers(const gtid_set *set, const gtid_set *part) {
    for (guint i = 0; set && part && i < part->ranges->len; i++)
        if (!covers_range(set, range_at(part, i)))
            return false;
    return set && part;
}

static bool starts_origin(const gtid_set *set, guint index) {
    return index == 0 || compare_origins(range_at(set, index - 1), range_at(set, index)) != 0;
}

char *gtid_set_to_text(const gtid_set *set) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < set->ranges->len; i++) {
        const gtid_range *r = range_at(set, i);
        g_string_append(out, i && starts_origin(set, i) ? "," : "");
        if (set->is_mariadb) {
            g_string_append_printf(out, "%" PRIu64 "-%" PRIu32 "-%" PRIu64,
                                   load_little(r->origin.domain, sizeof r->origin.domain),
                                   r->server_id, r->last);
            continue;
        }
        if (starts_origin(set, i)) {
            append_uuid(out, r->origin.uuid);
            g_string_append_printf(out, "%s%s", *r->origin.tag ? ":" : "", r->origin.tag);
        }
        g_string_append_printf(out, ":%" PRIu64 "-%" PRIu64, r->first, r->last);
    }
    return g_string_free(out, FALSE);
}

static void encode_origin(const gtid_set *set, guint first, bool has_tags, GString *out) {
    const gtid_origin *origin = &range_at(set, first)->origin;
    g_string_append_len(out, origin->uuid, UUID_BYTES);
    if (has_tags)
        g_string_append(g_string_append_c(out, (char)(strlen(origin->tag) << 1)), origin->tag);
    guint end = first + 1;
    while (end < set->ranges->len && !starts_origin(set, end))
        end++;
    append_little(out, end - first, 8);
    for (guint i = first; i < end; i++) {
        append_little(out, range_at(set, i)->first, 8);
        append_little(out, range_at(set, i)->last + 1, 8);
    }
}

void gtid_set_encode(const gtid_set *set, GString *out) {
    uint64_t origins = 0;
    bool has_tags = false;
    for (guint i = 0; i < set->ranges->len; i++) {
        origins += starts_origin(set, i);
        has_tags |= *range_at(set, i)->origin.tag != '\0';
    }
    // The format with tags has a 1 in the first and the last byte of the count.
    append_little(out, has_tags ? UINT64_C(1) << 56 | origins << 8 | 1 : origins, 8);
    for (guint i = 0; i < set->ranges->len; i++)
        if (starts_origin(set, i))
            encode_origin(set, i, has_tags, out);
}
