#include "run/plan/effect.h"

#include "base/text.h"
#include "lake/history/history.h"
#include "query/query.h"

enum {
    EXAMPLES = 3, // Of each kind of change.
    EXAMPLE_CHARACTERS = 200,
};

static const column *find_column(const schema *s, const char *name) {
    int at = s ? schema_find(s, name) : -1;
    return at < 0 ? NULL : &s->columns[at];
}

static char *describe_type(const column *c, const column *other) {
    if (!c)
        return NULL;
    bool is_alike = other && type_equal(c->type, other->type);
    if (is_alike && !sql_type_equal(c->sql_type, other->sql_type))
        return sql_type_to_text(c->sql_type, c->type);
    g_autofree char *type = type_to_text(c->type);
    return g_strconcat(type, other && c->nullable && !other->nullable ? "?" : "", NULL);
}

// Either may be NULL.
static void add_column_change(json *changes, const column *before, const column *after) {
    g_autofree char *from = describe_type(before, after), *to = describe_type(after, before);
    if (g_strcmp0(from, to) == 0)
        return;
    json *change = json_push(changes, json_new_object());
    json_add(change, "name", json_new_string((after ?: before)->name));
    json_add(change, "change", json_new_string(!before ? "added" : after ? "retyped" : "removed"));
    json_add(change, "from", json_new_string(from));
    json_add(change, "to", json_new_string(to));
}

static void compare_columns(const schema *before, const schema *after, json *changes) {
    for (size_t i = 0; after && i < after->column_count; i++)
        add_column_change(changes, find_column(before, after->columns[i].name), &after->columns[i]);
    for (size_t i = 0; before && i < before->column_count; i++)
        if (!find_column(after, before->columns[i].name))
            add_column_change(changes, &before->columns[i], NULL);
}

typedef struct {
    int64_t added, changed, removed;
    int *old_index;   // For each new column, or -1.
    int64_t *differs; // For each new column: in how many changed rows.
    GString *old_text, *new_text;
    json *examples;
} tally;

static void tally_clear(tally *t) {
    g_free(t->old_index);
    g_free(t->differs);
    g_string_free(t->old_text, TRUE);
    g_string_free(t->new_text, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally, tally_clear)

static const GString *spell_cell(GString *text, const batch *b, size_t at, size_t row) {
    value_write_text(g_string_truncate(text, 0), b->schema->columns[at].type,
                     batch_get(b, at, row));
    return text;
}

static bool cell_differs(const tally *t, const row_pair *pair, size_t at) {
    size_t old_at = (size_t)t->old_index[at];
    bool had = batch_has(pair->before, old_at, pair->before_row);
    bool has = batch_has(pair->after, at, pair->after_row);
    if (!had || !has)
        return had != has;
    column_type type = pair->after->schema->columns[at].type;
    if (!type_equal(type, pair->before->schema->columns[old_at].type))
        return !g_string_equal(spell_cell(t->old_text, pair->before, old_at, pair->before_row),
                               spell_cell(t->new_text, pair->after, at, pair->after_row));
    value old = batch_get(pair->before, old_at, pair->before_row);
    value new = batch_get(pair->after, at, pair->after_row);
    if (!type_is_bytes(type.kind))
        return memcmp(&old, &new, type_cell_size(type.kind)) != 0;
    return old.bytes.size != new.bytes.size ||
           memcmp(old.bytes.data, new.bytes.data, old.bytes.size) != 0;
}

// A long value is cut, and then shown as a string.
static json *example_cell(GString *text, const batch *b, size_t at, size_t row) {
    if (!batch_has(b, at, row))
        return NULL;
    spell_cell(text, b, at, row);
    if (g_utf8_strlen(text->str, (gssize)text->len) > EXAMPLE_CHARACTERS ||
        text->len > 4 * (size_t)EXAMPLE_CHARACTERS) {
        g_autofree char *start =
            g_utf8_substring(text->str, 0, MIN(EXAMPLE_CHARACTERS, g_utf8_strlen(text->str, -1)));
        return json_new_string(g_string_append(g_string_assign(text, start), "...")->str);
    }
    value_write_json(g_string_truncate(text, 0), b->schema->columns[at].type,
                     batch_get(b, at, row));
    json *cell = NULL;
    error_free(json_parse_trusted(text->str, text->len, &cell));
    return cell;
}

static json *example_row(GString *text, const batch *b, size_t row) {
    json *object = b ? json_new_object() : NULL;
    for (size_t i = 0; b && i < b->schema->column_count; i++)
        json_add(object, b->schema->columns[i].name, example_cell(text, b, i, row));
    return object;
}

static tarn_error *count_pair(void *context, const row_pair *pair) {
    tally *t = context;
    int64_t *count = !pair->before ? &t->added : pair->after ? &t->changed : &t->removed;
    for (size_t i = 0; pair->before && pair->after && i < pair->after->schema->column_count; i++)
        t->differs[i] += t->old_index[i] >= 0 && cell_differs(t, pair, i);
    if (++*count > EXAMPLES)
        return NULL;
    json *example = json_push(t->examples, json_new_object());
    json_add(example, "change",
             json_new_string(!pair->before ? "added"
                             : pair->after ? "changed"
                                           : "removed"));
    json_add(example, "before", example_row(t->old_text, pair->before, pair->before_row));
    json_add(example, "after", example_row(t->new_text, pair->after, pair->after_row));
    return NULL;
}

static tarn_error *compare_rows(const table *stored, const table *built, json *record) {
    const schema *before = table_schema(stored), *after = table_schema(built);
    size_t width = after ? after->column_count : 0;
    g_auto(tally) t = {.old_index = g_new(int, width),
                       .differs = g_new0(int64_t, width),
                       .old_text = g_string_new(NULL),
                       .new_text = g_string_new(NULL),
                       .examples = json_get(record, "examples")};
    for (size_t i = 0; i < width; i++)
        t.old_index[i] = before ? schema_find(before, after->columns[i].name) : -1;
    TRY(history_pair_rows(stored, built, count_pair, &t));
    json_set(record, "added", json_new_int(t.added));
    json_set(record, "changed", json_new_int(t.changed));
    json_set(record, "removed", json_new_int(t.removed));
    json_set(record, "rows", json_new_int(table_version(built)->rows));
    for (size_t i = 0; i < width; i++)
        if (t.differs[i])
            json_add(json_get(record, "changed_columns"), after->columns[i].name,
                     json_new_int(t.differs[i]));
    return NULL;
}

static bool is_numeric(const column *c) {
    return c && (c->type.kind == TYPE_INT64 || c->type.kind == TYPE_DECIMAL ||
                 c->type.kind == TYPE_FLOAT64);
}

static char *sum_of(const column *c) {
    GString *sql = g_string_new(c->type.kind == TYPE_FLOAT64 ? "coalesce(fsum(" : "coalesce(sum(");
    text_append_quoted(sql, '"', c->name);
    return g_string_free(g_string_append(sql, "), 0)"), FALSE);
}

// One row, with three texts for each of `summed`: its sum before, its sum after, and the change.
// A sum of floats depends on the order of the rows in its last digits, which are left out.
static char *write_sums(const schema *before, const GPtrArray *summed) {
    g_autoptr(GString) shown = g_string_new(NULL), old = g_string_new(NULL),
                       new = g_string_new(NULL);
    for (guint i = 0; i < summed->len; i++) {
        const column *now = summed->pdata[i], *then = find_column(before, now->name);
        bool is_float = now->type.kind == TYPE_FLOAT64 || then->type.kind == TYPE_FLOAT64;
        const char *open = is_float ? "printf('%.12g', (" : "((";
        const char *close = is_float ? ")::double)" : ")::varchar)";
        const char *comma = i ? ", " : "";
        g_autofree char *old_sum = sum_of(then), *new_sum = sum_of(now);
        g_string_append_printf(old, "%s%s as a%u", comma, old_sum, i);
        g_string_append_printf(new, "%s%s as b%u", comma, new_sum, i);
        g_string_append_printf(shown, "%s%sa%u%s, %sb%u%s, %sb%u - a%u%s", comma, open, i, close,
                               open, i, close, open, i, i, close);
    }
    return g_strdup_printf("select %s from (select %s from stored), (select %s from built)",
                           shown->str, old->str, new->str);
}

static char *text_at(const batch *b, size_t at) {
    value v = batch_get(b, at, 0);
    return g_strndup(v.bytes.data, v.bytes.size);
}

static tarn_error *add_sums(const table *stored, const table *built, const GPtrArray *summed,
                            json *sums) {
    g_autofree char *sql = write_sums(table_schema(stored), summed);
    query_input inputs[] = {{"stored", table_id(stored), .table = stored},
                            {"built", table_id(built), .table = built}};
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(table_lake(built), "", sql, inputs, G_N_ELEMENTS(inputs), &q));
    g_autoptr(batch) b = NULL;
    TRY(sql_next(q, &b));
    for (size_t i = 0; b && i < summed->len; i++) {
        g_autofree char *old = text_at(b, 3 * i), *new = text_at(b, 3 * i + 1);
        g_autofree char *change = text_at(b, 3 * i + 2);
        if (g_str_equal(old, new) || change[strspn(change, "-0.")] == '\0')
            continue;
        json *sum = json_push(sums, json_new_object());
        json_add(sum, "column", json_new_string(((const column *)summed->pdata[i])->name));
        json_add(sum, "before", json_new_string(old));
        json_add(sum, "after", json_new_string(new));
        json_add(sum, "change", json_new_string(change));
    }
    return NULL;
}

// A sum may be too large for any type. Then each column is tried alone.
static tarn_error *compare_sums(planned_model *m, const table *built, const GPtrArray *summed,
                                json *sums) {
    g_autoptr(tarn_error) e = summed->len ? add_sums(m->stored, built, summed, sums) : NULL;
    TRY(job_check(table_lake(built)->job));
    if (e && summed->len == 1)
        planned_model_note(m, "the column %s could not be summed: %s",
                           ((const column *)summed->pdata[0])->name, e->message);
    for (guint i = 0; e && summed->len > 1 && i < summed->len; i++) {
        g_autoptr(GPtrArray) one = g_ptr_array_new();
        g_ptr_array_add(one, summed->pdata[i]);
        TRY(compare_sums(m, built, one, sums));
    }
    return NULL;
}

static void describe_key(planned_model *m, const schema *before, const schema *after,
                         json *record) {
    for (size_t i = 0; i < after->key_count; i++)
        json_push(json_get(record, "primary_key"),
                  json_new_string(after->columns[after->key[i]].name));
    if (!before || !json_int(json_get(record, "added"), 0) ||
        !json_int(json_get(record, "removed"), 0))
        return;
    g_autoptr(schema) old_key = schema_of_key(before), new_key = schema_of_key(after);
    bool is_same = schema_same_columns(old_key, new_key);
    if (!is_same || !after->key_count)
        planned_model_note(m, "%s, so a row that changes counts as one removed and one added",
                           is_same ? "it has no primary_key" : "its primary_key is another");
}

tarn_error *plan_measure_effect(planned_model *m, const table *built, json *record) {
    bool is_new = table_version(m->stored)->number == NO_VERSION;
    const schema *before = is_new ? NULL : table_schema(m->stored), *after = table_schema(built);
    compare_columns(before, after, json_get(record, "columns"));
    TRY(compare_rows(m->stored, built, record));
    if (!after)
        return NULL;
    describe_key(m, before, after, record);
    g_autoptr(GPtrArray) summed = g_ptr_array_new();
    for (size_t i = 0; json_count(json_get(record, "examples")) && i < after->column_count; i++) {
        column *c = &after->columns[i];
        if (is_numeric(c) && is_numeric(find_column(before, c->name)) && !schema_in_key(after, i))
            g_ptr_array_add(summed, c);
    }
    return compare_sums(m, built, summed, json_get(record, "sums"));
}
