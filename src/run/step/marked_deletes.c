#include "run/step/marked_deletes.h"

#include "base/text.h"
#include "codec/mapping/mapping.h"
#include "model/builder/builder.h"

struct marked_deletes {
    batch_sink front;
    job *job;
    batch_sink *back;
    schema *schema;
    size_t mark;      // The marking column.
    int sequence;     // The column that holds a delete's sequence, or -1.
    mapping *mapping; // For its reading of the rule.
    GPtrArray *lanes;
    struct marking_lane *first; // Takes the deletes of all the others. May be NULL.
    GMutex lock;                // Guards that lane.
};

typedef struct marking_lane {
    batch_lane base;
    marked_deletes *rule;
    builder *builder;
    const origin *origin;
    GString *text;
} marking_lane;

static bool is_marked(marking_lane *lane, const batch *b, size_t row) {
    const marked_deletes *m = lane->rule;
    const field_condition *condition = &m->mapping->deleted_when;
    if (!batch_has(b, m->mark, row))
        return field_condition_holds(condition, NULL, 0);
    column_type type = m->schema->columns[m->mark].type;
    g_string_truncate(lane->text, 0);
    value_write_text(lane->text, type, batch_get(b, m->mark, row));
    g_autoptr(json) string = NULL;
    if (type.kind == TYPE_JSON && lane->text->str[0] == '"')
        error_free(json_parse(lane->text->str, lane->text->len, &string));
    if (string)
        return field_condition_holds(condition, json_text(string), json_text_size(string));
    return field_condition_holds(condition, lane->text->str, lane->text->len);
}

static tarn_error *pass_row(marking_lane *lane, const batch *b, size_t row, bool marked) {
    const schema *target = lane->rule->back->schema;
    change_kind change = marked ? CHANGE_DELETE : b->changes[row];
    builder_begin(lane->builder, change, b->places[row]);
    for (size_t i = 0; i < target->column_count; i++) {
        bool is_sequence = (int)i == target->sequence;
        size_t from = marked && is_sequence ? (size_t)lane->rule->sequence : i;
        bool wanted = change == CHANGE_UPSERT || is_sequence || schema_in_key(target, i);
        if (wanted && batch_has(b, from, row))
            builder_value(lane->builder, i, b->schema->columns[from].type, batch_get(b, from, row));
    }
    g_string_truncate(lane->text, 0);
    batch_write_json(lane->text, b, row);
    return builder_end(lane->builder, lane->text->str, lane->text->len);
}

// Those from `*next` on that lie before `place`.
static tarn_error *pass_refusals(marking_lane *lane, const batch *b, int64_t place, guint *next) {
    for (; b->refusals && *next < b->refusals->len; ++*next) {
        const refusal *r = &g_array_index(b->refusals, refusal, *next);
        if (r->place >= place)
            break;
        builder_begin(lane->builder, CHANGE_UPSERT, r->place);
        builder_refuse(lane->builder, r->column, r->hint, "%s", r->cause);
        TRY(builder_end(lane->builder, r->row, strlen(r->row)));
    }
    return NULL;
}

static tarn_error *follow_origin(marking_lane *lane, const batch *b) {
    if (b->origin != lane->origin)
        TRY(builder_set_origin(lane->builder, b->origin));
    lane->origin = b->origin;
    return NULL;
}

static tarn_error *pass_first(marked_deletes *m, const batch *b, const bool *marked) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&m->lock);
    for (size_t row = 0; row < b->count; row++) {
        if (!marked[row])
            continue;
        TRY(follow_origin(m->first, b));
        TRY(pass_row(m->first, b, row, true));
    }
    return NULL;
}

static tarn_error *lane_put(batch_lane *self, batch *taken) {
    marking_lane *lane = (marking_lane *)self;
    g_autoptr(batch) b = taken;
    bool marked[BATCH_ROWS];
    for (size_t row = 0; row < b->count; row++)
        marked[row] = b->changes[row] == CHANGE_UPSERT && is_marked(lane, b, row);
    if (lane->rule->first)
        TRY(pass_first(lane->rule, b, marked));
    TRY(follow_origin(lane, b));
    guint next_refusal = 0;
    for (size_t row = 0; row < b->count; row++) {
        TRY(pass_refusals(lane, b, b->places[row], &next_refusal));
        if (b->changes[row] != CHANGE_SEEN && !(marked[row] && lane->rule->first))
            TRY(pass_row(lane, b, row, marked[row]));
    }
    return pass_refusals(lane, b, INT64_MAX, &next_refusal);
}

static tarn_error *lane_close(batch_lane *self) {
    return builder_finish(((marking_lane *)self)->builder);
}

static void lane_free(void *self) {
    marking_lane *lane = self;
    builder_free(lane->builder);
    g_string_free(lane->text, TRUE);
    g_free(lane);
}

static batch_lane *open_lane(batch_sink *self) {
    static const value_syntax no_syntax = {0};
    marked_deletes *m = (marked_deletes *)self;
    marking_lane *lane = g_new(marking_lane, 1);
    *lane = (marking_lane){
        .base = {.put = lane_put, .close = lane_close},
        .rule = m,
        .builder = builder_new(m->job, m->back, m->back->open_lane(m->back), &no_syntax),
        .text = g_string_new(NULL),
    };
    g_ptr_array_add(m->lanes, lane);
    return &lane->base;
}

static int find_column(const schema *s, const char *name) {
    for (size_t i = 0; i < s->column_count; i++)
        if (text_same_name(s->columns[i].name, name))
            return (int)i;
    return -1;
}

static int find_or_add_column(schema *s, const char *name, column_type type) {
    if (find_column(s, name) < 0)
        schema_add_column(s, name, type, true);
    return find_column(s, name);
}

static tarn_error *add_rule_columns(marked_deletes *m, const options *rule, const schema *result) {
    tarn_error *faults = NULL;
    const char *field = options_text(rule, "field", "", &faults);
    const char *sequence = options_text(rule, "sequence", NULL, &faults);
    m->mapping = mapping_new_of_deletes(rule, m->back->schema, m->back->mode, &faults);
    TRY(faults);
    if (result && find_column(result, field) < 0)
        return error_hint(
            error_new(TARN_INVALID, "the result has no column %s, which deleted_when names", field),
            "select it; the dataset need not have it");

    column_type type = result ? result->columns[find_column(result, field)].type
                              : (column_type){.kind = TYPE_JSON};
    m->mark = find_or_add_column(m->schema, field, type);
    m->sequence = m->schema->sequence;
    if (sequence && m->sequence >= 0)
        m->sequence = find_or_add_column(m->schema, sequence, m->schema->columns[m->sequence].type);
    return NULL;
}

tarn_error *marked_deletes_open(job *j, const options *rule, const schema *result,
                                batch_sink **sink, marked_deletes **out) {
    if (!rule)
        return NULL;
    g_autoptr(marked_deletes) m = g_new(marked_deletes, 1);
    *m = (marked_deletes){.job = j,
                          .back = *sink,
                          .schema = schema_copy((*sink)->schema),
                          .lanes = g_ptr_array_new_with_free_func(lane_free)};
    g_mutex_init(&m->lock);
    for (size_t i = 0; i < m->schema->column_count; i++)
        m->schema->columns[i].nullable = !schema_in_key(m->schema, i);
    TRY(add_rule_columns(m, rule, result));
    m->front = (batch_sink){.schema = m->schema, .mode = m->back->mode, .open_lane = open_lane};
    *sink = &m->front;
    *out = g_steal_pointer(&m);
    return NULL;
}

void marked_deletes_put_first(marked_deletes *m) {
    m->first = (marking_lane *)open_lane(&m->front);
}

// The lane is closed after a failure too, since an open one hides the faults of those after it.
tarn_error *marked_deletes_finish(marked_deletes *m, tarn_error *read_error) {
    tarn_error *error = m && m->first ? lane_close(&m->first->base) : NULL;
    if (!read_error)
        return error;
    error_free(error);
    return read_error;
}

void marked_deletes_free(marked_deletes *m) {
    if (!m)
        return;
    g_ptr_array_unref(m->lanes);
    g_mutex_clear(&m->lock);
    mapping_free(m->mapping);
    schema_unref(m->schema);
    g_free(m);
}
