#include "delta/stats.h"

#include "base/clock.h"

enum {
    MOST_BOUNDED_COLUMNS = 32,
    STRING_BOUND_BYTES = 64,
};

#define LAST_INSTANT_US INT64_C(253402300799999999) // The end of the year 9999.

typedef struct {
    size_t index;
    int64_t values; // That are not null.
    int64_t least, most;
    GString *least_text, *most_text;
} bounds;

struct delta_stats {
    schema *schema;
    int64_t rows;
    size_t count;
    bounds columns[];
};

// Readers disagree on how any other name is quoted in the table's list of bounded columns.
static bool is_plain_name(const char *name) {
    return !g_ascii_isdigit(name[0]) &&
           name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")] == '\0';
}

bool delta_can_bound(const schema *s, const char *name) {
    int index = schema_find(s, name);
    if (index < 0 || schema_in_partition(s, index) || !is_plain_name(name))
        return false;
    type_kind kind = s->columns[index].type.kind;
    return kind == TYPE_STRING || kind == TYPE_INT64 || kind == TYPE_DATE || kind == TYPE_TIMESTAMP;
}

static void offer_column(json *names, const schema *s, size_t index) {
    const char *name = s->columns[index].name;
    if (json_count(names) < MOST_BOUNDED_COLUMNS && delta_can_bound(s, name))
        json_push(names, json_new_string(name));
}

json *delta_bounded_columns(const schema *s) {
    json *names = json_new_array();
    for (size_t i = 0; i < s->key_count; i++)
        offer_column(names, s, s->key[i]);
    for (size_t i = 0; i < s->column_count; i++)
        if (!schema_in_key(s, i) && s->columns[i].type.kind != TYPE_STRING)
            offer_column(names, s, i);
    return names;
}

delta_stats *delta_stats_new(const schema *s, const json *bounded) {
    delta_stats *stats = g_malloc0(sizeof *stats + json_count(bounded) * sizeof(bounds));
    stats->schema = schema_ref(s);
    for (size_t i = 0; i < json_count(bounded); i++) {
        const char *name = json_text(json_at(bounded, i));
        if (delta_can_bound(s, name))
            stats->columns[stats->count++] = (bounds){.index = schema_find(s, name),
                                                      .least = INT64_MAX,
                                                      .most = INT64_MIN,
                                                      .least_text = g_string_new(NULL),
                                                      .most_text = g_string_new(NULL)};
    }
    return stats;
}

void delta_stats_free(delta_stats *stats) {
    if (!stats)
        return;
    for (size_t i = 0; i < stats->count; i++) {
        g_string_free(stats->columns[i].least_text, true);
        g_string_free(stats->columns[i].most_text, true);
    }
    schema_unref(stats->schema);
    g_free(stats);
}

static void add_numbers(bounds *to, const batch *b, bool is_date) {
    const void *cells = b->columns[to->index].cells;
    int64_t least = to->least, most = to->most, values = 0;
    for (size_t row = 0; row < b->count; row++) {
        if (!batch_has(b, to->index, row))
            continue;
        int64_t number = is_date ? ((const int32_t *)cells)[row] : ((const int64_t *)cells)[row];
        least = MIN(least, number);
        most = MAX(most, number);
        values++;
    }
    to->least = least;
    to->most = most;
    to->values += values;
}

static int compare_bytes(const char *a, size_t a_size, const char *b, size_t b_size) {
    int order = memcmp(a, b, MIN(a_size, b_size));
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

// The first eight bytes as a number, which settles most comparisons. Short cells are padded.
static uint64_t cell_head(const bytes_cell *cell) {
    uint64_t head = 0;
    memcpy(&head, bytes_cell_data(cell), sizeof head);
    return GUINT64_FROM_BE(head);
}

static int compare_cells(const bytes_cell *a, const bytes_cell *b) {
    return compare_bytes(bytes_cell_data(a), a->small.size, bytes_cell_data(b), b->small.size);
}

// Keeps the cell if it lies beyond the bound, on the side that the sign of `direction` names.
static void widen(GString *bound, const bytes_cell *cell, int direction, bool is_first) {
    const char *text = bytes_cell_data(cell);
    int order = compare_bytes(text, cell->small.size, bound->str, bound->len);
    if (is_first || (direction < 0 ? order < 0 : order > 0))
        g_string_append_len(g_string_truncate(bound, 0), text, cell->small.size);
}

static void add_strings(bounds *to, const batch *b) {
    const bytes_cell *cells = b->columns[to->index].cells;
    const bytes_cell *least = NULL, *most = NULL;
    uint64_t least_head = UINT64_MAX, most_head = 0;
    int64_t values = 0;
    for (size_t row = 0; row < b->count; row++) {
        if (!batch_has(b, to->index, row))
            continue;
        const bytes_cell *cell = &cells[row];
        uint64_t head = cell_head(cell);
        if (!least || (head <= least_head && compare_cells(cell, least) < 0)) {
            least = cell;
            least_head = head;
        }
        if (!most || (head >= most_head && compare_cells(cell, most) > 0)) {
            most = cell;
            most_head = head;
        }
        values++;
    }
    if (!least || !most)
        return;
    widen(to->least_text, least, -1, to->values == 0);
    widen(to->most_text, most, +1, to->values == 0);
    to->values += values;
}

void delta_stats_add(delta_stats *stats, const batch *b) {
    stats->rows += (int64_t)b->count;
    for (size_t i = 0; i < stats->count; i++) {
        bounds *to = &stats->columns[i];
        type_kind kind = stats->schema->columns[to->index].type.kind;
        if (kind == TYPE_STRING)
            add_strings(to, b);
        else
            add_numbers(to, b, kind == TYPE_DATE);
    }
}

// Where the character that holds the byte at `offset` begins.
static size_t character_start(const GString *text, size_t offset) {
    while (offset > 0 && (text->str[offset] & 0xC0) == 0x80)
        offset--;
    return offset;
}

static size_t cut_size(const GString *text) {
    return text->len <= STRING_BOUND_BYTES ? text->len : character_start(text, STRING_BOUND_BYTES);
}

// A cut maximum would lie below its value, so its last character that can be raised is.
static void write_string_maximum(GString *out, const GString *text) {
    for (size_t size = cut_size(text); size > 0 && size < text->len;) {
        size = character_start(text, size - 1);
        gunichar raised = g_utf8_get_char(text->str + size) + 1;
        if (!g_unichar_validate(raised))
            continue;
        g_autoptr(GString) bound = g_string_new_len(text->str, (gssize)size);
        g_string_append_unichar(bound, raised);
        json_write_string(out, bound->str, bound->len);
        return;
    }
    json_write_string(out, text->str, text->len);
}

static int64_t floor_to_millisecond(int64_t instant_us) {
    return instant_us - (instant_us % MILLISECOND_US + MILLISECOND_US) % MILLISECOND_US;
}

// Log checkpoints of other engines cut timestamps to milliseconds, so round outwards first.
static int64_t timestamp_bound(const bounds *of, bool is_maximum) {
    if (!is_maximum)
        return floor_to_millisecond(of->least);
    return MIN(floor_to_millisecond(of->most + MILLISECOND_US - 1), LAST_INSTANT_US);
}

static void write_bound(GString *out, column_type type, const bounds *of, bool is_maximum) {
    int64_t number = is_maximum ? of->most : of->least;
    if (type.kind == TYPE_INT64)
        g_string_append_printf(out, "%" G_GINT64_FORMAT, number);
    else if (type.kind == TYPE_DATE)
        value_write_json(out, type, (value){.date = (int32_t)number});
    else if (type.kind == TYPE_TIMESTAMP)
        value_write_json(out, type, (value){.timestamp = timestamp_bound(of, is_maximum)});
    else if (is_maximum)
        write_string_maximum(out, of->most_text);
    else
        json_write_string(out, of->least_text->str, cut_size(of->least_text));
}

static void write_name(GString *out, const column *c) {
    g_string_append_printf(out, "%s\"%s\":", out->str[out->len - 1] == '{' ? "" : ",", c->name);
}

static void write_bounds(GString *out, const delta_stats *stats, bool is_maximum) {
    g_string_append(out, is_maximum ? ",\"maxValues\":{" : ",\"minValues\":{");
    for (size_t i = 0; i < stats->count; i++) {
        const bounds *of = &stats->columns[i];
        if (of->values == 0)
            continue;
        write_name(out, &stats->schema->columns[of->index]);
        write_bound(out, stats->schema->columns[of->index].type, of, is_maximum);
    }
    g_string_append_c(out, '}');
}

static void write_null_counts(GString *out, const delta_stats *stats) {
    g_string_append(out, ",\"nullCount\":{");
    for (size_t i = 0; i < stats->count; i++) {
        write_name(out, &stats->schema->columns[stats->columns[i].index]);
        g_string_append_printf(out, "%" G_GINT64_FORMAT, stats->rows - stats->columns[i].values);
    }
    g_string_append_c(out, '}');
}

char *delta_stats_finish(const delta_stats *stats) {
    GString *out = g_string_new(NULL);
    g_string_printf(out, "{\"numRecords\":%" G_GINT64_FORMAT, stats->rows);
    if (stats->count > 0) {
        write_bounds(out, stats, false);
        write_bounds(out, stats, true);
        write_null_counts(out, stats);
    }
    return g_string_free(g_string_append_c(out, '}'), false);
}
