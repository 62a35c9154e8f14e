#include "model/schema/schema.h"

#include "base/text.h"

const char *const write_mode_names[] = {"snapshot", "append", "merge", NULL};
const char *const tie_rule_names[] = {"fail", "keep", "replace", NULL};

schema *schema_new(void) {
    schema *s = g_atomic_rc_box_new0(schema);
    s->sequence = -1;
    return s;
}

schema *schema_ref(const schema *s) {
    return g_atomic_rc_box_acquire((schema *)s);
}

static void column_clear(column *c) {
    g_free(c->name);
    sql_type_unref(c->sql_type);
}

static void clear_checks(schema *s) {
    for (size_t i = 0; i < s->check_count; i++) {
        g_free(s->checks[i].name);
        g_free(s->checks[i].sql);
    }
    g_clear_pointer(&s->checks, g_free);
    s->check_count = 0;
}

static void schema_clear(void *box) {
    schema *s = box;
    for (size_t i = 0; i < s->column_count; i++)
        column_clear(&s->columns[i]);
    clear_checks(s);
    g_free(s->columns);
    g_free(s->key);
    g_free(s->partition);
    g_free(s->description);
    json_free(s->column_descriptions);
}

void schema_unref(schema *s) {
    if (s)
        g_atomic_rc_box_release_full(s, schema_clear);
}

void schema_add_column(schema *s, const char *name, column_type type, bool nullable) {
    s->columns = g_renew(column, s->columns, s->column_count + 1);
    s->columns[s->column_count++] = (column){g_strdup(name), type, nullable, NULL};
}

void schema_copy_column(schema *s, const column *c, bool nullable) {
    sql_type *t = sql_type_ref(c->sql_type);
    schema_add_column(s, c->name, c->type, nullable);
    s->columns[s->column_count - 1].sql_type = t;
}

void schema_set_sql_type(schema *s, size_t column_index, const sql_type *t) {
    g_autoptr(sql_type) replaced = s->columns[column_index].sql_type;
    s->columns[column_index].sql_type = sql_type_ref(t);
}

void schema_add_key(schema *s, size_t column_index) {
    s->key = g_renew(size_t, s->key, s->key_count + 1);
    s->key[s->key_count++] = column_index;
}

void schema_add_partition(schema *s, size_t column_index) {
    s->partition = g_renew(size_t, s->partition, s->partition_count + 1);
    s->partition[s->partition_count++] = column_index;
}

void schema_add_check(schema *s, const dataset_check *check) {
    dataset_check copy = *check;
    copy.name = g_strdup(check->name);
    copy.sql = g_strdup(check->sql);
    s->checks = g_renew(dataset_check, s->checks, s->check_count + 1);
    s->checks[s->check_count++] = copy;
}

void schema_take_descriptions(schema *s, const schema *from) {
    g_free(s->description);
    json_free(s->column_descriptions);
    s->description = g_strdup(from->description);
    s->column_descriptions = json_copy(from->column_descriptions);
}

schema *schema_copy(const schema *s) {
    schema *copy = schema_new();
    for (size_t i = 0; i < s->column_count; i++)
        schema_copy_column(copy, &s->columns[i], s->columns[i].nullable);
    for (size_t i = 0; i < s->key_count; i++)
        schema_add_key(copy, s->key[i]);
    for (size_t i = 0; i < s->partition_count; i++)
        schema_add_partition(copy, s->partition[i]);
    for (size_t i = 0; i < s->check_count; i++)
        schema_add_check(copy, &s->checks[i]);
    copy->sequence = s->sequence;
    copy->on_tie = s->on_tie;
    copy->has_own_synced_at = s->has_own_synced_at;
    copy->microseconds = s->microseconds;
    schema_take_descriptions(copy, s);
    return copy;
}

int schema_find(const schema *s, const char *name) {
    for (size_t i = 0; i < s->column_count; i++)
        if (g_str_equal(s->columns[i].name, name))
            return (int)i;
    return -1;
}

const char *schema_column_description(const schema *s, size_t column_index) {
    for (size_t i = 0; i < json_count(s->column_descriptions); i++)
        if (text_same_name(json_key_at(s->column_descriptions, i), s->columns[column_index].name))
            return json_text(json_at(s->column_descriptions, i));
    return NULL;
}

static bool lists(const size_t *indexes, size_t count, size_t wanted) {
    for (size_t i = 0; i < count; i++)
        if (indexes[i] == wanted)
            return true;
    return false;
}

bool schema_in_key(const schema *s, size_t column_index) {
    return lists(s->key, s->key_count, column_index);
}

bool schema_in_partition(const schema *s, size_t column_index) {
    return lists(s->partition, s->partition_count, column_index);
}

schema *schema_project(const schema *s, const size_t *column_indexes, size_t count) {
    schema *part = schema_new();
    part->has_own_synced_at = s->has_own_synced_at;
    for (size_t i = 0; i < count; i++) {
        const column *c = &s->columns[column_indexes[i]];
        schema_add_column(part, c->name, c->type, c->nullable);
    }
    return part;
}

bool schema_same_columns(const schema *a, const schema *b) {
    if (a->column_count != b->column_count)
        return false;
    for (size_t i = 0; i < a->column_count; i++) {
        const column *x = &a->columns[i], *y = &b->columns[i];
        if (!g_str_equal(x->name, y->name) || !type_equal(x->type, y->type) ||
            x->nullable != y->nullable || !sql_type_equal(x->sql_type, y->sql_type))
            return false;
    }
    return true;
}

schema *schema_of_key(const schema *s) {
    schema *key = schema_project(s, s->key, s->key_count);
    for (size_t i = 0; i < s->key_count; i++)
        schema_add_key(key, i);
    return key;
}

schema *schema_without_last(const schema *s) {
    schema *shorter = schema_copy(s);
    column_clear(&shorter->columns[--shorter->column_count]);
    return shorter;
}

bool schema_has_sql_types(const schema *s) {
    for (size_t i = 0; i < s->column_count; i++)
        if (s->columns[i].sql_type)
            return true;
    return false;
}

schema *schema_without_sql_types(const schema *s) {
    if (!schema_has_sql_types(s))
        return schema_ref(s);
    schema *plain = schema_copy(s);
    for (size_t i = 0; i < plain->column_count; i++)
        schema_set_sql_type(plain, i, NULL);
    return plain;
}

const column *schema_find_other_sql_type(const schema *a, const schema *b) {
    for (const column *c = b->columns; c < b->columns + b->column_count; c++) {
        int at = schema_find(a, c->name);
        if (at >= 0 && !sql_type_equal(a->columns[at].sql_type, c->sql_type))
            return c;
    }
    return NULL;
}

schema *schema_without_checks(const schema *s) {
    schema *copy = schema_copy(s);
    clear_checks(copy);
    return copy;
}
