#include "model/result/dataset_json.h"

json *version_to_json(int64_t version) {
    return version == NO_VERSION ? json_new_null() : json_new_int(version);
}

json *instant_to_json(int64_t instant_us) {
    g_autofree char *text = instant_us ? timestamp_to_text(instant_us) : NULL;
    return json_new_string(text);
}

json *version_info_to_json(const version_info *v) {
    json *object = json_new_object();
    json_add(object, "version", json_new_int(v->number));
    json_add(object, "mode", json_new_string(v->mode));
    json_add(object, "rows", json_new_int(v->rows));
    json_add(object, "created_at", instant_to_json(v->created_us));
    json *by = json_add(object, "producer", json_new_object());
    json_add(by, "kind", json_new_string(v->producer.kind));
    json_add(by, "id", json_new_string(v->producer.id));
    json_add(by, "run_id", json_new_string(v->producer.run_id));
    json_add(object, "inputs", v->inputs ? json_copy(v->inputs) : json_new_object());
    return object;
}

json *dataset_to_json(const char *id, const version_info *v, int64_t read_us) {
    json *object = json_new_object();
    json_add(object, "id", json_new_string(id));
    json_add(object, "version", version_to_json(v->number));
    json_add(object, "rows", json_new_int(v->rows));
    json_add(object, "changed_at", instant_to_json(v->created_us));
    json_add(object, "read_at", instant_to_json(read_us));
    return object;
}

json *columns_to_json(const schema *s) {
    json *columns = json_new_array();
    for (size_t i = 0; i < s->column_count; i++) {
        g_autofree char *type = type_to_text(s->columns[i].type);
        json *entry = json_push(columns, json_new_object());
        json_add(entry, "name", json_new_string(s->columns[i].name));
        json_add(entry, "type", json_new_string(type));
        json_add(entry, "nullable", json_new_boolean(s->columns[i].nullable));
    }
    return columns;
}

static json *names_to_json(const schema *s, const size_t *indexes, size_t count) {
    json *names = json_new_array();
    for (size_t i = 0; i < count; i++)
        json_push(names, json_new_string(s->columns[indexes[i]].name));
    return names;
}

void schema_add_to_json(json *object, const schema *s) {
    json_add(object, "description", json_new_string(s->description));
    const json *columns = json_add(object, "columns", columns_to_json(s));
    for (size_t i = 0; i < s->column_count; i++) {
        const column *c = &s->columns[i];
        const char *description = schema_column_description(s, i);
        g_autofree char *in_sql = c->sql_type ? sql_type_to_text(c->sql_type, c->type) : NULL;
        if (in_sql)
            json_add(json_at(columns, i), "sql_type", json_new_string(in_sql));
        if (description)
            json_add(json_at(columns, i), "description", json_new_string(description));
    }
    json_add(object, "primary_key", names_to_json(s, s->key, s->key_count));
    json_add(object, "sequence_by",
             json_new_string(s->sequence >= 0 ? s->columns[s->sequence].name : NULL));
    json_add(object, "partition_by", names_to_json(s, s->partition, s->partition_count));
    json *checks = json_add(object, "checks", json_new_array());
    for (size_t i = 0; i < s->check_count; i++)
        json_push(checks, json_new_string(s->checks[i].name));
}
