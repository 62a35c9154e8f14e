#include "run/reshape/retyping.h"

#include "model/convert/retype.h"

typedef struct {
    const schema *target;
    schema *converted; // The result's columns, in the types that the builder gets.
    change_kind change;
} retyping;

// Such as "id = 7: ", or "" without a key.
static char *describe_row(const retyping *t, const batch *b, size_t row) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < t->target->key_count; i++) {
        size_t at = t->target->key[i];
        if (!batch_has(b, at, row))
            continue;
        g_string_append_printf(text, "%s%s = ", text->len ? ", " : "", t->target->columns[at].name);
        value_write_json(text, b->schema->columns[at].type, batch_get(b, at, row));
    }
    return g_string_free(g_string_append(text, text->len ? ": " : ""), FALSE);
}

static tarn_error *convert_column(const retyping *t, const batch *from, size_t at, batch *into) {
    const column *to = &t->target->columns[at];
    g_auto(retyper) r = retyper_new(from->schema->columns[at].type, to->type);
    for (size_t row = 0; row < from->count; row++) {
        if (!batch_has(from, at, row))
            continue;
        value converted;
        tarn_error *e = retype_exactly(&r, batch_get(from, at, row), &converted);
        if (e) {
            g_autofree char *place = describe_row(t, from, row);
            return error_hint(error_wrap(e, "%scolumn %s", place, to->name),
                              "choose a type that holds it, or say what it is to become: "
                              "--using '%s = EXPRESSION'",
                              to->name);
        }
        batch_set(into, at, row, converted);
    }
    return NULL;
}

static bool is_converted(const retyping *t, const batch *b, size_t at) {
    return !type_equal(b->schema->columns[at].type, t->converted->columns[at].type);
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        typeof(a) held = (a);                                                                      \
        (a) = (b);                                                                                 \
        (b) = held;                                                                                \
    } while (false)

// The converted columns are made in a second batch, with their bytes in the memory of the first,
// which then takes them over.
static tarn_error *convert_batch(const void *context, batch *b) {
    const retyping *t = context;
    g_autoptr(batch) made = batch_new_unzeroed(t->converted, b->capacity);
    SWAP(made->memory, b->memory);
    tarn_error *e = NULL;
    for (size_t i = 0; !e && i < b->schema->column_count; i++) {
        if (!is_converted(t, b, i))
            continue;
        memset(made->columns[i].cells, 0,
               b->capacity * type_cell_size(t->converted->columns[i].type.kind));
        e = convert_column(t, b, i, made);
    }
    SWAP(made->memory, b->memory);
    TRY(e);
    for (size_t i = 0; i < b->schema->column_count; i++)
        if (is_converted(t, b, i))
            SWAP(made->columns[i], b->columns[i]);
    SWAP(made->schema, b->schema);
    memset(b->changes, t->change, b->count);
    return NULL;
}

tarn_error *retyping_load(sql_query *q, const char *origin_name, change_kind change,
                          batch_sink *sink) {
    const schema *target = sink->schema, *result = sql_result_schema(q);
    if (result->column_count != target->column_count)
        return error_new(TARN_INVALID, "--using must give one expression for each column");
    g_autoptr(schema) converted = schema_new();
    g_autofree int *sources = g_new(int, target->column_count);
    for (size_t i = 0; i < target->column_count; i++) {
        column_type given = result->columns[i].type, wanted = target->columns[i].type;
        // The builder has the rules for a timestamp that names no zone.
        bool stays = given.kind == TYPE_TIMESTAMP && wanted.kind == TYPE_TIMESTAMP;
        schema_add_column(converted, target->columns[i].name, stays ? given : wanted, true);
        sources[i] = (int)i;
    }
    return sql_load_edited(q, origin_name, sink, sources, convert_batch,
                           &(retyping){target, converted, change});
}
