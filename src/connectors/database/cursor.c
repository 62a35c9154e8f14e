#include "connectors/database/cursor.h"

#include "base/clock.h"
#include "model/value/calendar.h"

enum {
    MOST_HELD_MARKS = 8
};

static bool is_time(type_kind kind) {
    return kind == TYPE_DATE || kind == TYPE_TIMESTAMP;
}

static void take_type_of_target(cursor *c, const source_column *field, const schema *into) {
    for (size_t i = 0; i < c->select->column_count; i++) {
        if (c->select->columns[i] == field && is_time(into->columns[i].type.kind))
            c->field.type = into->columns[i].type;
    }
}

tarn_error *cursor_init(const database *d, const database_select *select,
                        const source_column *field, const schema *into, const char *const *hidden,
                        int64_t lookback_us, cursor *out) {
    *out = (cursor){d, select, *field, lookback_us, NULL};
    if (d->dialect->keeps_times_as_text && field->type.kind == TYPE_STRING)
        take_type_of_target(out, field, into);
    type_kind kind = out->field.type.kind;
    g_autofree char *type = type_to_text(out->field.type);
    if (kind == TYPE_BOOLEAN || kind == TYPE_JSON)
        return error_hint(error_new(TARN_INVALID, "the cursor %s has type %s", field->name, type),
                          "name a column that each insert and update raises, such as a time");
    if (lookback_us && !is_time(kind))
        return error_hint(error_new(TARN_INVALID,
                                    "lookback is a time, but the cursor %s has type %s",
                                    field->name, type),
                          "leave lookback out, or name a date or timestamp as the cursor");
    out->sampler = sampler_new(d, select, field, &out->field, into, hidden);
    return NULL;
}

void cursor_clear(cursor *c) {
    sampler_free(c->sampler);
}

static const json *mark_of(const json *position) {
    const json *mark = json_get(position, "mark");
    return json_kind_of(mark) == JSON_NULL ? NULL : mark;
}

const char *cursor_mark(const json *position) {
    return json_text(mark_of(position));
}

bool cursor_has_moved(const json *before, const json *after) {
    return mark_of(after) && !(mark_of(before) && json_equal(mark_of(before), mark_of(after)));
}

static tarn_error *write_bound(const cursor *c, GString *out, const char *relation,
                               const json *mark) {
    g_autoptr(GString) buffer = g_string_new(NULL);
    value v;
    TRY(position_to_value(mark, &c->field, buffer, &v));
    g_string_append(out, out->len ? " AND " : "");
    statement_write_comparison(c->database, out, &c->field, relation, v);
    return NULL;
}

static void write_zero_test(const cursor *c, GString *out, const char *joint, const char *test) {
    if (!c->database->dialect->has_zero_dates || !is_time(c->field.type.kind))
        return;
    statement_write_comparable(c->database, g_string_append(out, joint), &c->field);
    g_string_append(out, test);
}

tarn_error *cursor_condition(const cursor *c, const json *from, const json *until, char **out) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (mark_of(from))
        TRY(write_bound(c, text, ">=", mark_of(from)));
    if (until) {
        TRY(write_bound(c, text, "<", mark_of(until)));
        write_zero_test(c, text, " AND ", " <> 0");
    } else if (text->len) {
        g_string_append(text, " OR ");
        statement_write_comparable(c->database, text, &c->field);
        g_string_append(text, " IS NULL");
        write_zero_test(c, text, " OR ", " = 0");
    }
    *out = statement_both(c->select->where, text->str);
    return NULL;
}

static tarn_error *write_end(const cursor *c, GString *out, const char *relation, const char *flag,
                             const char *text) {
    if (!text)
        return NULL;
    int64_t instant_us = 0;
    bool is_instant = c->field.type.kind == TYPE_TIMESTAMP && position_instant(text, &instant_us);
    g_autoptr(json) end = is_instant
                              ? position_of_value(c->field.type, (value){.timestamp = instant_us})
                              : json_new_string(text);
    g_autoptr(tarn_error) unfit = write_bound(c, out, relation, end);
    if (!unfit)
        return NULL;
    g_autofree char *type = type_to_text(c->field.type), *shown = text_excerpt(text, strlen(text));
    return error_hint(error_new(TARN_INVALID, "%s is %s, but the cursor %s has type %s", flag,
                                shown, c->field.name, type),
                      "give a value of that type; write a date or a time as in ISO 8601");
}

tarn_error *cursor_range_condition(const cursor *c, cursor_range range, char **out) {
    const char *flaw = NULL;
    const database *d = c->database;
    if (d->dialect->find_cursor_flaw)
        TRY(d->dialect->find_cursor_flaw(d->connection, c->select, &c->field, &flaw));
    if (flaw)
        return error_hint(
            error_new(TARN_INVALID, "the cursor %s has no ranges: %s", c->field.name, flaw),
            "run it without --from and --to");
    g_autoptr(GString) text = g_string_new(NULL);
    TRY(write_end(c, text, ">=", "--from", range.from));
    TRY(write_end(c, text, "<", "--to", range.to));
    write_zero_test(c, text, " AND ", " <> 0");
    *out = statement_both(c->select->where, text->str);
    return NULL;
}

static value value_of_instant(type_kind kind, int64_t instant_us) {
    if (kind == TYPE_TIMESTAMP)
        return (value){.timestamp = instant_us};
    return (value){.date = (int32_t)(instant_us / DAY_US - (instant_us % DAY_US < 0))};
}

static int64_t instant_of_value(type_kind kind, value v) {
    return kind == TYPE_TIMESTAMP ? v.timestamp : v.date * DAY_US;
}

// `ceiling` may be NULL.
static tarn_error *write_candidates(const cursor *c, const json *old_mark, const json *ceiling,
                                    GString *out) {
    statement_write_comparable(c->database, out, &c->field);
    g_string_append(out, " IS NOT NULL");
    if (old_mark)
        TRY(write_bound(c, out, ">=", old_mark));
    return ceiling ? write_bound(c, out, "<=", ceiling) : NULL;
}

static tarn_error *find_highest_below(const cursor *c, const json *old_mark, const json *ceiling,
                                      json **out) {
    g_autoptr(GString) candidates = g_string_new(NULL);
    TRY(write_candidates(c, old_mark, ceiling, candidates));
    return sampler_find_highest(c->sampler, candidates->str, out);
}

// The highest cursor from the old mark on, or NULL. A time that lies ahead of the server's clock
// says nothing of the rows to come. Text that spells one is held to the clock's date, since that
// sorts below the day's times however they are spelled.
static tarn_error *find_highest(const cursor *c, const json *old_mark, json **out) {
    type_kind kind = c->field.type.kind;
    int64_t highest_us = 0, now_us = 0;
    if (!is_time(kind)) {
        TRY(find_highest_below(c, old_mark, NULL, out));
        if (kind != TYPE_STRING || !*out || !position_instant(json_text(*out), &highest_us))
            return NULL;
    }
    TRY(c->database->dialect->clock(c->database->connection, &now_us));
    if (!is_time(kind) && highest_us <= now_us)
        return NULL;
    column_type type = {.kind = kind == TYPE_TIMESTAMP ? kind : TYPE_DATE};
    g_autoptr(json) ceiling = position_of_value(type, value_of_instant(type.kind, now_us));
    g_clear_pointer(out, json_free);
    return find_highest_below(c, old_mark, ceiling, out);
}

// Makes a time's `*mark` earlier by the lookback, or NULL if it would pass the old one.
static tarn_error *apply_lookback(const cursor *c, const json *old_mark, json **mark) {
    type_kind kind = c->field.type.kind;
    if (!*mark || !is_time(kind))
        return NULL;
    g_autoptr(json) highest = g_steal_pointer(mark);
    value found, old = {0};
    TRY(position_to_value(highest, &c->field, NULL, &found));
    if (old_mark)
        TRY(position_to_value(old_mark, &c->field, NULL, &old));
    int64_t mark_us = instant_of_value(kind, found) - c->lookback_us;
    if (timestamp_in_range(mark_us) && !(old_mark && mark_us < instant_of_value(kind, old)))
        *mark = position_of_value(c->field.type, value_of_instant(kind, mark_us));
    return NULL;
}

static bool is_waiting(const json *held, const json *open) {
    const json *awaited = json_get(held, "open");
    for (size_t i = 0; i < json_count(awaited); i++) {
        if (json_lists(open, json_text(json_at(awaited, i))))
            return true;
    }
    return false;
}

static json *next_position(const json *before, const json *found, const json *open) {
    const json *mark = mark_of(before), *newest = mark, *were_held = json_get(before, "held");
    g_autoptr(json) held = json_new_array();
    for (size_t i = 0; i < json_count(were_held); i++) {
        newest = mark_of(json_at(were_held, i));
        if (json_count(held) || is_waiting(json_at(were_held, i), open))
            json_push(held, json_copy(json_at(were_held, i)));
        else
            mark = newest;
    }
    bool is_new = found && !(newest && json_equal(found, newest));
    if (is_new && json_count(open) == 0) {
        mark = found;
    } else if (is_new && json_count(held) < MOST_HELD_MARKS) {
        json *entry = json_push(held, json_new_object());
        json_add(entry, "mark", json_copy(found));
        json_add(entry, "open", json_copy(open));
    }
    json *position = json_new_object();
    json_add(position, "mark", json_copy(mark));
    if (json_count(held))
        json_add(position, "held", g_steal_pointer(&held));
    return position;
}

tarn_error *cursor_advance(const cursor *c, const json *before, json **out, bool *is_behind) {
    TRY(cursor_check_position(before));
    g_autoptr(json) found = NULL, open = json_new_array();
    TRY(find_highest(c, mark_of(before), &found));
    *is_behind = mark_of(before) && !found;
    TRY(apply_lookback(c, mark_of(before), &found));
    const database *d = c->database;
    if (d->dialect->open_transactions)
        TRY(d->dialect->open_transactions(d->connection, open));
    *out = next_position(before, found, open);
    return NULL;
}
