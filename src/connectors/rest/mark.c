#include "connectors/rest/mark.h"

#include "base/text.h"
#include "connectors/common/cursor_rules.h"
#include "connectors/common/repeats.h"
#include "model/batch/row_hash.h"
#include "model/convert/convert.h"

#define UNSORTED_KEY "unsorted"
#define NUMBER_ONE 1000000000 // Numbers are held with nine decimals.

enum {
    FEWEST_TO_PRUNE = 4096
};

typedef enum {
    POINT_NONE,
    POINT_TIME,
    POINT_NUMBER,
    POINT_TEXT,
} point_kind;

// One value of the cursor.
typedef struct {
    point_kind kind;
    int128 rank; // Microseconds, or the number.
    char *text;
    bool is_quoted;
} point;

typedef struct {
    uint128 hash;
    point at;
} kept_row;

struct low_mark {
    const cursor_field *cursor;
    const json *before;
    point saved, initial;
    point from, to; // Of a backfill.
    point safe;     // The highest value that was given out before this read began.
    point highest;  // Of this read.
    point last;     // Of the latest row.
    bool is_rising; // No value has been below the one before it, in this read or an earlier one.
    bool skipped_text;
    int64_t pages, clock_us;
    GString *buffer;

    repeats *repeats; // This and the rest only in an append.
    GArray *page;     // Of point: one for each row of this page.
    int64_t first_place;
    GArray *kept; // Of kept_row: those that the next run may read again.
    guint prune_at;
};

static int64_t unit_of(field_format format) {
    if (format == FIELD_FORMAT_EPOCH_SECONDS)
        return SECOND_US;
    return format == FIELD_FORMAT_EPOCH_MILLIS ? MILLISECOND_US : 0;
}

cursor_field cursor_field_read(const options *read, mapping *m, write_mode mode,
                               tarn_error **faults) {
    cursor_field c = {.path = options_text(read, "cursor", NULL, faults),
                      .lookback_us = options_duration_us(read, "lookback", 0, faults),
                      .initial = options_get(read, "initial")};
    options_text(read, "initial", NULL, faults);
    cursor_check_options(read, mode, faults);
    c.field = c.path ? mapping_allow_field(m, c.path) : FIELD_NONE;
    c.is_fixed = mode == MODE_APPEND;
    for (size_t i = 0; i < m->schema->column_count; i++) {
        c.is_fixed |= m->columns[i].field == c.field && schema_in_key(m->schema, i);
        if (m->columns[i].field == c.field && !c.unit_us)
            c.unit_us = unit_of(m->columns[i].format);
    }
    return c;
}

static void point_clear(void *p) {
    g_clear_pointer(&((point *)p)->text, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(point, point_clear)

static void kept_row_clear(void *row) {
    point_clear(&((kept_row *)row)->at);
}

static point point_copy(const point *p) {
    return (point){p->kind, p->rank, g_strdup(p->text), p->is_quoted};
}

static void point_set(point *p, const point *from) {
    point_clear(p);
    *p = point_copy(from);
}

static bool read_number(const low_mark *m, const char *text, int128 *out) {
    converter c = {.type = {.kind = TYPE_DECIMAL, .precision = 38, .scale = 9},
                   .syntax.exact_numbers = true,
                   .buffer = m->buffer};
    value v = {0};
    g_autoptr(tarn_error) unfit = convert_json_string(&c, text, strlen(text), &v);
    *out = v.decimal;
    return !unfit;
}

// Takes `text`, which may be NULL.
static point point_of(const low_mark *m, char *text, bool is_quoted) {
    point p = {.text = text, .is_quoted = is_quoted};
    if (!text || !*text)
        return p;
    moment at = {0};
    int64_t unit_us = m->cursor->unit_us;
    if (strchr(text + 1, '-') && moment_read_iso(text, strlen(text), &at) == MOMENT_READ) {
        p.kind = POINT_TIME;
        p.rank = at.local_us - at.offset_us;
    } else if (read_number(m, text, &p.rank)) {
        p.kind = unit_us ? POINT_TIME : POINT_NUMBER;
        p.rank /= unit_us ? NUMBER_ONE / unit_us : 1;
    } else {
        p.kind = POINT_TEXT;
    }
    return p;
}

static bool is_below(const point *a, const point *b) {
    if (!a->kind || a->kind != b->kind)
        return false;
    return a->kind == POINT_TEXT ? strcmp(a->text, b->text) < 0 : a->rank < b->rank;
}

static json *point_to_json(const point *p) {
    if (!p->kind)
        return NULL;
    return p->is_quoted ? json_new_string(p->text) : json_new_number(p->text);
}

static point point_from_json(const low_mark *m, const json *j) {
    return point_of(m, g_strdup(json_text(j)), json_kind_of(j) == JSON_STRING);
}

static GArray *array_of(size_t item_size, GDestroyNotify clear) {
    GArray *array = g_array_new(FALSE, FALSE, (guint)item_size);
    g_array_set_clear_func(array, clear);
    return array;
}

// An instant no later than `instant_us`, spelled as `like` is.
static char *spell_like(const low_mark *m, const char *like, int64_t instant_us) {
    moment style = {0};
    if (m->cursor->unit_us && !strchr(like + 1, '-'))
        return g_strdup_printf("%" G_GINT64_FORMAT, instant_us / m->cursor->unit_us);
    moment_read_iso(like, strlen(like), &style);
    GString *text = g_string_new(NULL);
    timestamp_write(text, instant_us);
    g_string_truncate(text, style.has_time ? strlen("2000-01-01T00:00:00") : strlen("2000-01-01"));
    if (style.has_time && strchr(like, ' '))
        g_strdelimit(text->str, "T", ' ');
    if (style.fraction_digits)
        g_string_append_printf(text, ".%0*d", style.fraction_digits, 0);
    return g_string_free(g_string_append(text, style.has_zone ? "Z" : ""), FALSE);
}

// It goes to the API as it was typed, but as a count since 1970 if the cursor is one.
static point point_of_end(const low_mark *m, const char *text, int64_t round_up) {
    point p = point_of(m, g_strdup(text), true);
    int64_t unit_us = m->cursor->unit_us;
    if (p.kind == POINT_TIME && unit_us) {
        g_free(p.text);
        p.text = spell_like(m, "0", (int64_t)p.rank + round_up * (unit_us - 1));
    }
    g_autoptr(json) number = NULL;
    if (p.kind)
        error_free(json_parse(p.text, strlen(p.text), &number));
    p.is_quoted = json_kind_of(number) != JSON_NUMBER || (m->initial.kind && m->initial.is_quoted);
    return p;
}

static point less_lookback(const low_mark *m, const point *p) {
    int64_t lookback_us = m->cursor->lookback_us;
    if (p->kind != POINT_TIME || !lookback_us)
        return point_copy(p);
    return point_of(m, spell_like(m, p->text, (int64_t)MAX(p->rank - lookback_us, 0)),
                    p->is_quoted);
}

tarn_error *low_mark_open(const cursor_field *c, const json *before, cursor_range range,
                          const batch_sink *sink, low_mark **out) {
    TRY(cursor_check_position(before));
    g_autoptr(low_mark) m = g_new(low_mark, 1);
    *m = (low_mark){.cursor = c,
                    .before = before,
                    .is_rising = !json_is_true(json_get(before, UNSORTED_KEY)),
                    .prune_at = FEWEST_TO_PRUNE,
                    .buffer = g_string_new(NULL),
                    .page = array_of(sizeof(point), point_clear),
                    .kept = array_of(sizeof(kept_row), kept_row_clear)};
    g_autoptr(json) initial = c->initial ? options_to_json(c->initial) : NULL;
    m->initial = point_from_json(m, initial);
    m->saved = point_from_json(m, json_get(before, "mark"));
    m->safe = point_from_json(m, json_get(before, "highest"));
    m->from = point_of_end(m, range.from, 0);
    m->to = point_of_end(m, range.to, 1);
    if (sink->mode == MODE_APPEND && !cursor_range_is_given(range))
        TRY(repeats_open(before, sink->schema, &m->repeats));
    *out = g_steal_pointer(&m);
    return NULL;
}

void low_mark_free(low_mark *m) {
    if (!m)
        return;
    point_clear(&m->saved);
    point_clear(&m->initial);
    point_clear(&m->from);
    point_clear(&m->to);
    point_clear(&m->safe);
    point_clear(&m->highest);
    point_clear(&m->last);
    g_string_free(m->buffer, TRUE);
    repeats_free(m->repeats);
    g_array_unref(m->page);
    g_array_unref(m->kept);
    g_free(m);
}

static const point *start_of(const low_mark *m) {
    return m->saved.kind ? &m->saved : &m->initial;
}

json *low_mark_start(const low_mark *m) {
    g_auto(point) early = less_lookback(m, &m->from);
    return point_to_json(early.kind ? &early : start_of(m));
}

json *low_mark_end(const low_mark *m) {
    return point_to_json(&m->to);
}

static void raise_to(point *top, const point *p) {
    if (p->kind && (!top->kind || is_below(top, p)))
        point_set(top, p);
}

// If rows keep their values and the list is sorted by them, a new row comes at its end, so none can
// appear on a page already read. A few rows may rise by chance, so a list that was ever seen to
// fall is never taken for sorted. Where values change, a rise proves nothing: the list may go by
// id.
static void accept_highest_if_sorted(low_mark *m) {
    if (m->is_rising && m->cursor->is_fixed)
        raise_to(&m->safe, &m->highest);
}

// The safe value less the lookback, but never below where this read started.
static point current_mark(const low_mark *m) {
    g_auto(point) found = less_lookback(m, &m->safe);
    return point_copy(!found.kind || is_below(&found, start_of(m)) ? &m->saved : &found);
}

static void prune(low_mark *m) {
    accept_highest_if_sorted(m);
    g_auto(point) mark = current_mark(m);
    for (guint i = m->kept->len; i-- > 0;) {
        if (is_below(&g_array_index(m->kept, kept_row, i).at, &mark))
            g_array_remove_index_fast(m->kept, i);
    }
    m->prune_at = MAX(2 * m->kept->len, FEWEST_TO_PRUNE);
}

void low_mark_begin_page(low_mark *m, int64_t clock_us) {
    if (m->pages++ == 0)
        m->clock_us = clock_us;
    g_array_set_size(m->page, 0);
    if (m->kept->len > m->prune_at)
        prune(m);
}

static tarn_error *check_point(const low_mark *m, const point *p) {
    const point *other = m->last.kind ? &m->last : &m->saved;
    bool fits = !other->kind || other->kind == p->kind;
    if (fits && (p->is_quoted || p->kind != POINT_TEXT) &&
        (p->kind == POINT_TIME || !m->cursor->lookback_us))
        return NULL;
    g_autofree char *shown = text_excerpt(p->text, strlen(p->text));
    if (fits && m->cursor->lookback_us)
        return error_hint(error_new(TARN_INVALID, "lookback is a time, but the cursor %s is %s",
                                    m->cursor->path, shown),
                          "for a count since 1970, map the field to a column with format "
                          "epoch_seconds or epoch_millis");
    return error_hint(error_new(TARN_REFUSED,
                                "the cursor %s is %s, which cannot be ordered among "
                                "its other values",
                                m->cursor->path, shown),
                      "name a field that is always a time, always a number or always a text");
}

// A row that changes while the pages are read may lie on a page that has been passed. Its new value
// is above the clock of the first page, or with no clock, above all values of the first page and of
// earlier reads.
static void note_value(low_mark *m, const point *p) {
    if (p->kind == POINT_TIME ? p->rank <= m->clock_us : m->pages == 1)
        raise_to(&m->safe, p);
    if (p->kind != POINT_TIME)
        raise_to(&m->highest, p);
    m->is_rising &= !is_below(p, &m->last);
    point_set(&m->last, p);
}

static tarn_error *check_end(const low_mark *m, const char *flag, const point *end,
                             const point *p) {
    if (!end->kind || !p->kind || end->kind == p->kind)
        return NULL;
    g_autofree char *given = text_excerpt(end->text, strlen(end->text));
    g_autofree char *found = text_excerpt(p->text, strlen(p->text));
    return error_hint(error_new(TARN_INVALID, "%s is %s, which cannot be compared with the %s %s",
                                flag, given, m->cursor->path, found),
                      "give a value of the cursor; write a date or a time as in ISO 8601");
}

static tarn_error *keep_to_range(const low_mark *m, const point *p, bool *skip) {
    TRY(check_end(m, "--from", &m->from, p));
    TRY(check_end(m, "--to", &m->to, p));
    *skip = !p->kind || is_below(p, &m->from) || (m->to.kind && !is_below(p, &m->to));
    return NULL;
}

tarn_error *low_mark_see(low_mark *m, int64_t place, json_span field, bool *skip) {
    g_auto(point) p = point_of(m, json_span_text(field), field.data && *field.data == '"');
    if (m->from.kind || m->to.kind)
        return keep_to_range(m, &p, skip);
    if (p.kind) {
        TRY(check_point(m, &p));
        note_value(m, &p);
    }
    if (!m->repeats)
        return NULL;
    *skip = is_below(&p, &m->saved); // An API's filter may be coarser than its values.
    m->skipped_text |= *skip && p.kind == POINT_TEXT;
    if (m->page->len == 0)
        m->first_place = place;
    g_array_append_val(m->page, p);
    p.text = NULL;
    return NULL;
}

tarn_error *low_mark_drop_repeats(low_mark *m, batch **b) {
    g_autoptr(row_hasher) hasher = row_hasher_new((*b)->schema);
    for (size_t row = 0; row < (*b)->count; row++) {
        if ((*b)->changes[row] != CHANGE_UPSERT)
            continue;
        const point *at = &g_array_index(m->page, point, (*b)->places[row] - m->first_place);
        kept_row kept = {row_hasher_row(hasher, *b, row), point_copy(at)};
        g_array_append_val(m->kept, kept);
    }
    return repeats_drop(m->repeats, b);
}

bool low_mark_skipped_text(const low_mark *m) {
    return m->skipped_text;
}

json *low_mark_position(low_mark *m) {
    if (m->pages == 0 && m->before)
        return json_copy(m->before);
    accept_highest_if_sorted(m);
    g_auto(point) mark = current_mark(m);
    json *position = json_new_object();
    json_add(position, "mark", point_to_json(&mark));
    if (m->highest.kind && (!mark.kind || is_below(&mark, &m->highest)))
        json_add(position, "highest", point_to_json(&m->highest));
    if (!m->is_rising && m->cursor->is_fixed && mark.kind != POINT_TIME)
        json_add(position, UNSORTED_KEY, json_new_boolean(true));
    if (!m->repeats)
        return position;
    prune(m);
    repeats_start_keeping(m->repeats);
    for (guint i = 0; i < m->kept->len; i++)
        repeats_keep(m->repeats, g_array_index(m->kept, kept_row, i).hash);
    repeats_save(m->repeats, position);
    return position;
}
