// What a dataset's definition may be, and how a stored one may change.
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "model/schema/schema.h"

PRINTF(3, 4) static void add_fault(tarn_error **faults, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_add(faults, error_hint(error_new(TARN_INVALID, "%s", message), "%s", hint));
}

static const char *name_flaw(const char *name) {
    if (!*name)
        return "is empty";
    if (*name == '$')
        return "begins with $";
    if (!g_utf8_validate(name, -1, NULL))
        return "is not valid UTF-8";
    for (const char *at = name; *at; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            return "holds a control character";
    return NULL;
}

static void check_names(const schema *s, tarn_error **faults) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < s->column_count; i++) {
        char *name = s->columns[i].name;
        const char *flaw = name_flaw(name);
        if (flaw) {
            g_autofree char *shown = text_excerpt(name, strlen(name));
            add_fault(faults, "give the column another name", "the column name %s %s", shown, flaw);
            continue;
        }
        char *folded = g_utf8_casefold(name, -1);
        const char *earlier = g_hash_table_lookup(seen, folded);
        if (earlier)
            add_fault(faults, "rename one; names must differ by more than their case",
                      "columns %s and %s have the same name", earlier, name);
        g_hash_table_insert(seen, folded, name);
    }
}

static void check_repeats(const schema *s, const char *option, const size_t *indexes, size_t count,
                          tarn_error **faults) {
    g_autofree size_t *times = g_new0(size_t, s->column_count);
    for (size_t i = 0; i < count; i++)
        if (++times[indexes[i]] == 2)
            add_fault(faults, "list each column once", "%s names column %s twice", option,
                      s->columns[indexes[i]].name);
}

static void check_key(const schema *s, tarn_error **faults) {
    check_repeats(s, "primary_key", s->key, s->key_count, faults);
    for (size_t i = 0; i < s->key_count; i++) {
        const column *c = &s->columns[s->key[i]];
        g_autofree char *type = type_to_text(c->type);
        if (c->nullable)
            add_fault(faults, "take the ? off its type: a key's columns are required",
                      "primary_key column %s is nullable", c->name);
        type_kind kind = c->type.kind;
        if (kind == TYPE_FLOAT64 || kind == TYPE_JSON || kind == TYPE_FILE_REF)
            add_fault(faults, "a key may have any type but float64, json and file_ref",
                      "primary_key column %s has type %s", c->name, type);
    }
}

static void check_sequence(const schema *s, tarn_error **faults) {
    if (s->sequence < 0)
        return;
    const column *c = &s->columns[s->sequence];
    g_autofree char *type = type_to_text(c->type);
    if (s->key_count == 0)
        add_fault(faults, "add a primary_key: the sequence orders the changes of each key",
                  "sequence_by needs a primary key");
    if (c->nullable)
        add_fault(faults, "take the ? off its type: every change needs a sequence",
                  "sequence_by column %s is nullable", c->name);
    if (c->type.kind != TYPE_INT64 && c->type.kind != TYPE_TIMESTAMP)
        add_fault(faults, "name an int64 or timestamp column", "sequence_by column %s has type %s",
                  c->name, type);
}

static void check_partition(const schema *s, tarn_error **faults) {
    check_repeats(s, "partition_by", s->partition, s->partition_count, faults);
    for (size_t i = 0; i < s->partition_count; i++) {
        const column *c = &s->columns[s->partition[i]];
        g_autofree char *type = type_to_text(c->type);
        type_kind kind = c->type.kind;
        if (kind != TYPE_STRING && kind != TYPE_BOOLEAN && kind != TYPE_INT64 && kind != TYPE_DATE)
            add_fault(faults, "partition by string, boolean, int64 or date columns",
                      "partition_by column %s has type %s", c->name, type);
    }
}

tarn_error *schema_validate(const schema *s) {
    tarn_error *faults = NULL;
    if (s->column_count == 0)
        add_fault(&faults, "list them under columns, each with its type",
                  "a dataset needs at least one column");
    if (s->column_count > LIMIT_COLUMNS) {
        add_fault(&faults, "split the dataset, or gather some columns in one of type json",
                  "%zu columns are over the limit of 2,000 columns", s->column_count);
        return faults;
    }
    check_names(s, &faults);
    check_key(s, &faults);
    check_sequence(s, &faults);
    check_partition(s, &faults);
    return faults;
}

#define RESHAPE "rewrite the stored rows with `tarn reshape DATASET`"

// "(a, b)", or "none".
static char *describe_names(const schema *s, const size_t *indexes, size_t count) {
    if (count == 0)
        return g_strdup("none");
    GString *text = g_string_new("(");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", s->columns[indexes[i]].name);
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

typedef struct {
    const schema *schema;
    const size_t *indexes;
    size_t count;
} column_list;

static void check_unchanged(const char *option, column_list stored, column_list declared,
                            tarn_error **faults) {
    bool same = stored.count == declared.count;
    for (size_t i = 0; same && i < stored.count; i++)
        same = g_str_equal(stored.schema->columns[stored.indexes[i]].name,
                           declared.schema->columns[declared.indexes[i]].name);
    if (same)
        return;
    g_autofree char *before = describe_names(stored.schema, stored.indexes, stored.count);
    g_autofree char *after = describe_names(declared.schema, declared.indexes, declared.count);
    add_fault(faults, "put it back, or " RESHAPE,
              "the %s of a stored dataset cannot change, here from %s to %s", option, before,
              after);
}

static void check_layout(const schema *stored, const schema *declared, tarn_error **faults) {
    check_unchanged("primary_key", (column_list){stored, stored->key, stored->key_count},
                    (column_list){declared, declared->key, declared->key_count}, faults);
    size_t before = (size_t)stored->sequence, after = (size_t)declared->sequence;
    check_unchanged("sequence_by", (column_list){stored, &before, stored->sequence >= 0},
                    (column_list){declared, &after, declared->sequence >= 0}, faults);
    check_unchanged(
        "partition_by", (column_list){stored, stored->partition, stored->partition_count},
        (column_list){declared, declared->partition, declared->partition_count}, faults);
}

static void widen_sql_type(schema *s, size_t index, const column *wanted, tarn_error **faults) {
    const column *c = &s->columns[index];
    const sql_type *wider = NULL;
    if (sql_type_pick_wider(c->sql_type, wanted->sql_type, &wider)) {
        schema_set_sql_type(s, index, wider);
        return;
    }
    g_autofree char *before = sql_type_to_text(c->sql_type, c->type);
    g_autofree char *after = sql_type_to_text(wanted->sql_type, c->type);
    g_autofree char *for_both = sql_type_to_text(NULL, c->type);
    add_fault(faults, "cast it in the query",
              "stored column %s cannot change its SQL type from %s to %s, only to one that holds "
              "both, such as %s",
              c->name, before, after, for_both);
}

static void evolve_column(schema *s, size_t column_index, const schema *declared,
                          tarn_error **faults) {
    column *c = &s->columns[column_index];
    int index = schema_find(declared, c->name);
    if (index < 0) {
        add_fault(faults,
                  "keep it as a nullable column, or " RESHAPE
                  ", and --using 'NEW = OLD' if it is renamed",
                  "stored column %s cannot be dropped", c->name);
        return;
    }
    const column *wanted = &declared->columns[index];
    if (!type_equal(c->type, wanted->type)) {
        g_autofree char *before = type_to_text(c->type), *after = type_to_text(wanted->type);
        add_fault(faults, "put the type back, or " RESHAPE,
                  "stored column %s cannot change its type from %s to %s", c->name, before, after);
    } else {
        widen_sql_type(s, column_index, wanted, faults);
    }
    if (c->nullable && !wanted->nullable)
        add_fault(faults, "keep the ? on its type, or " RESHAPE,
                  "stored column %s is nullable, and cannot become required", c->name);
    c->nullable = wanted->nullable;
}

// The declared schema, with the stored one's columns and the lists that point into them.
static schema *with_stored_columns(const schema *declared, const schema *stored) {
    schema *s = schema_new();
    for (size_t i = 0; i < stored->column_count; i++) {
        const column *c = &stored->columns[i];
        schema_copy_column(s, c, c->nullable);
    }
    for (size_t i = 0; i < stored->key_count; i++)
        schema_add_key(s, stored->key[i]);
    for (size_t i = 0; i < stored->partition_count; i++)
        schema_add_partition(s, stored->partition[i]);
    s->sequence = stored->sequence;
    for (size_t i = 0; i < declared->check_count; i++)
        schema_add_check(s, &declared->checks[i]);
    s->has_own_synced_at = stored->has_own_synced_at || declared->has_own_synced_at;
    s->on_tie = declared->on_tie;
    s->microseconds = declared->microseconds;
    schema_take_descriptions(s, declared);
    return s;
}

tarn_error *schema_evolve(const schema *stored, const schema *declared, schema **out) {
    tarn_error *faults = NULL;
    g_autoptr(schema) s = with_stored_columns(declared, stored);
    check_layout(stored, declared, &faults);
    for (size_t i = 0; i < s->column_count; i++)
        evolve_column(s, i, declared, &faults);
    for (size_t i = 0; i < declared->column_count; i++) {
        const column *c = &declared->columns[i];
        if (schema_find(stored, c->name) >= 0)
            continue;
        if (!c->nullable)
            add_fault(&faults,
                      "put a ? after its type, or fill it with `tarn reshape DATASET --using "
                      "'COLUMN = EXPRESSION'`",
                      "new column %s must be nullable, as stored rows have no value for it",
                      c->name);
        schema_copy_column(s, c, true);
    }
    TRY(faults);
    *out = g_steal_pointer(&s);
    return NULL;
}
