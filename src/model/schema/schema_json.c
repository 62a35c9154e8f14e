// A schema to and from the JSON in which the lake stores it.
#include "model/schema/schema.h"

static json *column_to_json(const column *c) {
    g_autofree char *type = type_to_text(c->type);
    g_autofree char *marked = g_strconcat(type, c->nullable ? "?" : "", NULL);
    json *j = json_new_object();
    json_add(j, "name", json_new_string(c->name));
    json_add(j, "type", json_new_string(marked));
    if (c->sql_type)
        json_add(j, "sql_type", sql_type_to_json(c->sql_type));
    return j;
}

static void add_names(json *j, const char *key, const schema *s, const size_t *indexes,
                      size_t count) {
    if (count == 0)
        return;
    json *names = json_add(j, key, json_new_array());
    for (size_t i = 0; i < count; i++)
        json_push(names, json_new_string(s->columns[indexes[i]].name));
}

static json *check_to_json(const dataset_check *check) {
    if (!check->is_query && !check->only_warns)
        return json_new_string(check->sql);
    json *j = json_new_object();
    json_add(j, check->is_query ? "sql" : "condition", json_new_string(check->sql));
    if (check->only_warns)
        json_add(j, "severity", json_new_string("warn"));
    return j;
}

json *schema_to_json(const schema *s) {
    json *j = json_new_object();
    if (s->description)
        json_add(j, "description", json_new_string(s->description));
    json *columns = json_add(j, "columns", json_new_array());
    for (size_t i = 0; i < s->column_count; i++)
        json_push(columns, column_to_json(&s->columns[i]));
    if (s->column_descriptions)
        json_add(j, "column_descriptions", json_copy(s->column_descriptions));
    add_names(j, "primary_key", s, s->key, s->key_count);
    add_names(j, "partition_by", s, s->partition, s->partition_count);
    if (s->sequence >= 0)
        json_add(j, "sequence_by", json_new_string(s->columns[s->sequence].name));
    if (s->on_tie != TIE_FAIL)
        json_add(j, "on_tie", json_new_string(tie_rule_names[s->on_tie]));
    if (s->microseconds)
        json_add(j, "microseconds", json_new_boolean(true));
    json *checks = s->check_count ? json_add(j, "checks", json_new_object()) : NULL;
    for (size_t i = 0; i < s->check_count; i++)
        json_set(checks, s->checks[i].name, check_to_json(&s->checks[i]));
    return j;
}

static tarn_error *damaged(const char *key) {
    return error_new(TARN_FAILED, "the stored definition has no readable %s", key);
}

static tarn_error *read_columns(schema *s, const json *columns) {
    if (json_kind_of(columns) != JSON_ARRAY)
        return damaged("columns");
    for (size_t i = 0; i < json_count(columns); i++) {
        const char *name = json_text_at(json_at(columns, i), "name");
        const char *text = json_text_at(json_at(columns, i), "type");
        column_type type = {0};
        bool nullable = false;
        g_autoptr(tarn_error) unknown = text ? type_parse(text, &type, &nullable) : NULL;
        if (!name || !text || unknown)
            return damaged("columns");
        const json *recorded = json_get(json_at(columns, i), "sql_type");
        g_autoptr(sql_type) in_sql = recorded ? sql_type_from_json(recorded, type) : NULL;
        if (recorded && !in_sql)
            return damaged("sql_type");
        schema_copy_column(s, &(column){(char *)name, type, .sql_type = in_sql}, nullable);
    }
    return NULL;
}

static int find_named(const schema *s, const json *name) {
    return json_text(name) ? schema_find(s, json_text(name)) : -1;
}

static tarn_error *read_names(schema *s, const json *j, const char *key,
                              void (*add)(schema *, size_t)) {
    const json *names = json_get(j, key);
    if (names && json_kind_of(names) != JSON_ARRAY)
        return damaged(key);
    for (size_t i = 0; i < json_count(names); i++) {
        int index = find_named(s, json_at(names, i));
        if (index < 0)
            return damaged(key);
        add(s, (size_t)index);
    }
    return NULL;
}

static tarn_error *read_ordering(schema *s, const json *j) {
    const json *sequence = json_get(j, "sequence_by"), *on_tie = json_get(j, "on_tie");
    s->sequence = find_named(s, sequence);
    if (sequence && s->sequence < 0)
        return damaged("sequence_by");
    s->microseconds = json_is_true(json_get(j, "microseconds"));
    for (tie_rule rule = 0; tie_rule_names[rule]; rule++) {
        if (g_strcmp0(json_text(on_tie), tie_rule_names[rule]) == 0) {
            s->on_tie = rule;
            return NULL;
        }
    }
    return on_tie ? damaged("on_tie") : NULL;
}

static tarn_error *read_checks(schema *s, const json *checks) {
    if (checks && json_kind_of(checks) != JSON_OBJECT)
        return damaged("checks");
    for (size_t i = 0; i < json_count(checks); i++) {
        const json *j = json_at(checks, i), *query = json_get(j, "sql");
        const json *condition = json_text(j) ? j : json_get(j, "condition");
        dataset_check check = {
            .name = (char *)json_key_at(checks, i),
            .sql = (char *)json_text(query ? query : condition),
            .is_query = query != NULL,
            .only_warns = json_says(j, "severity", "warn"),
        };
        if (!check.sql)
            return damaged("checks");
        schema_add_check(s, &check);
    }
    return NULL;
}

tarn_error *schema_from_json(const json *j, schema **out) {
    g_autoptr(schema) s = schema_new();
    s->description = g_strdup(json_text_at(j, "description"));
    const json *descriptions = json_get(j, "column_descriptions");
    if (descriptions && json_kind_of(descriptions) != JSON_OBJECT)
        return damaged("column_descriptions");
    s->column_descriptions = json_copy(descriptions);
    TRY(read_columns(s, json_get(j, "columns")));
    TRY(read_names(s, j, "primary_key", schema_add_key));
    TRY(read_names(s, j, "partition_by", schema_add_partition));
    TRY(read_ordering(s, j));
    TRY(read_checks(s, json_get(j, "checks")));
    *out = g_steal_pointer(&s);
    return NULL;
}
