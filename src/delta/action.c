#include "delta/action.h"

#include "base/clock.h"
#include "delta/stats.h"
#include "store/store.h"

static json *action_new(const char *kind, json **body) {
    json *action = json_new_object();
    *body = json_add(action, kind, json_new_object());
    return action;
}

static json *milliseconds(int64_t instant_us) {
    return json_new_int(instant_us / MILLISECOND_US);
}

json *delta_protocol(void) {
    json *body = NULL;
    json *action = action_new("protocol", &body);
    json_add(body, "minReaderVersion", json_new_int(1));
    json_add(body, "minWriterVersion", json_new_int(2));
    return action;
}

json *delta_commit_info(const char *operation, int64_t now_us) {
    json *body = NULL;
    json *action = action_new("commitInfo", &body);
    json_add(body, "timestamp", milliseconds(now_us));
    json_add(body, "operation", json_new_string(operation));
    json_add(body, "operationParameters", json_new_object());
    json_add(body, "engineInfo", json_new_string("Tarn/" TARN_VERSION));
    return action;
}

json *delta_txn(const char *app_id, int64_t version, int64_t now_us) {
    json *body = NULL;
    json *action = action_new("txn", &body);
    json_add(body, "appId", json_new_string(app_id));
    json_add(body, "version", json_new_int(version));
    json_add(body, "lastUpdated", milliseconds(now_us));
    return action;
}

static json *struct_type(const column *columns, size_t count);

static json *protocol_type(column_type type) {
    static const char *const names[] = {
        [TYPE_STRING] = "string",  [TYPE_BOOLEAN] = "boolean", [TYPE_INT64] = "long",
        [TYPE_FLOAT64] = "double", [TYPE_DATE] = "date",       [TYPE_TIMESTAMP] = "timestamp",
        [TYPE_JSON] = "string",    [TYPE_BINARY] = "binary",
    };
    static const column file_ref_fields[] = {
        {"digest", {.kind = TYPE_STRING}, .nullable = true},
        {"size", {.kind = TYPE_INT64}, .nullable = true},
        {"file_name", {.kind = TYPE_STRING}, .nullable = true},
        {"media_type", {.kind = TYPE_STRING}, .nullable = true},
        {"logical_path", {.kind = TYPE_STRING}, .nullable = true},
    };
    if (type.kind == TYPE_FILE_REF)
        return struct_type(file_ref_fields, G_N_ELEMENTS(file_ref_fields));
    if (type.kind != TYPE_DECIMAL)
        return json_new_string(names[type.kind]);
    g_autofree char *name = g_strdup_printf("decimal(%d,%d)", type.precision, type.scale);
    return json_new_string(name);
}

static json *field_of(const column *c) {
    json *field = json_new_object();
    json_add(field, "name", json_new_string(c->name));
    json_add(field, "type", protocol_type(c->type));
    json_add(field, "nullable", json_new_boolean(c->nullable));
    json *metadata = json_add(field, "metadata", json_new_object());
    if (c->type.kind == TYPE_JSON || c->type.kind == TYPE_FILE_REF) {
        g_autofree char *own_type = type_to_text(c->type);
        json_add(metadata, "tarn.type", json_new_string(own_type));
    }
    return field;
}

static json *struct_type(const column *columns, size_t count) {
    json *type = json_new_object();
    json_add(type, "type", json_new_string("struct"));
    json *fields = json_add(type, "fields", json_new_array());
    for (size_t i = 0; i < count; i++)
        json_push(fields, field_of(&columns[i]));
    return type;
}

static json *configuration_of(const schema *s, const json *bounded) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_count(bounded); i++) {
        const char *name = json_text(json_at(bounded, i));
        if (delta_can_bound(s, name))
            g_string_append_printf(names, "%s%s", names->len ? "," : "", name);
    }
    json *configuration = json_new_object();
    if (names->len)
        json_add(configuration, "delta.dataSkippingStatsColumns", json_new_string(names->str));
    else
        json_add(configuration, "delta.dataSkippingNumIndexedCols", json_new_string("0"));
    return configuration;
}

json *delta_metadata(const char *table_id, const schema *s, const json *bounded,
                     int64_t created_us) {
    json *body = NULL;
    json *action = action_new("metaData", &body);
    json_add(body, "id", json_new_string(table_id));
    if (s->description)
        json_add(body, "description", json_new_string(s->description));
    json *format = json_add(body, "format", json_new_object());
    json_add(format, "provider", json_new_string("parquet"));
    json_add(format, "options", json_new_object());
    g_autoptr(json) type = struct_type(s->columns, s->column_count);
    for (size_t i = 0; i < s->column_count; i++) {
        const char *comment = schema_column_description(s, i);
        if (comment)
            json_add(json_get(json_at(json_get(type, "fields"), i), "metadata"), "comment",
                     json_new_string(comment));
    }
    g_autofree char *columns = json_to_text(type);
    json_add(body, "schemaString", json_new_string(columns));
    json *partition = json_add(body, "partitionColumns", json_new_array());
    for (size_t i = 0; i < s->partition_count; i++)
        json_push(partition, json_new_string(s->columns[s->partition[i]].name));
    json_add(body, "configuration", configuration_of(s, bounded));
    json_add(body, "createdTime", milliseconds(created_us));
    return action;
}

static void describe_file(json *body, const char *path, int64_t size, bool data_change) {
    g_autofree char *uri = g_uri_escape_string(path, "/=", false);
    json_add(body, "path", json_new_string(uri));
    json_add(body, "size", json_new_int(size));
    json_add(body, "dataChange", json_new_boolean(data_change));
}

static void describe_partition(json *body, const json *values) {
    bool has_values = json_kind_of(values) == JSON_OBJECT;
    json_add(body, "partitionValues", has_values ? json_copy(values) : json_new_object());
}

static bool holds_null(const json *values) {
    for (size_t i = 0; i < json_count(values); i++)
        if (json_kind_of(json_at(values, i)) == JSON_NULL)
            return true;
    return false;
}

json *delta_add(const char *path, const json *partition_values, int64_t size, const char *stats,
                int64_t now_us, bool data_change) {
    json *body = NULL;
    json *action = action_new("add", &body);
    describe_file(body, path, size, data_change);
    describe_partition(body, partition_values);
    json_add(body, "modificationTime", milliseconds(now_us));
    if (stats)
        json_add(body, "stats", json_new_string(stats));
    return action;
}

json *delta_remove(const char *path, const json *partition_values, int64_t size, int64_t now_us,
                   bool data_change) {
    json *body = NULL;
    json *action = action_new("remove", &body);
    describe_file(body, path, size, data_change);
    json_add(body, "deletionTimestamp", milliseconds(now_us));
    // Partition values are optional here, and deltalake's vacuum fails on a null among them.
    if (holds_null(partition_values))
        return action;
    describe_partition(body, partition_values);
    json_add(body, "extendedFileMetadata", json_new_boolean(true));
    return action;
}

char *delta_action_path(const json *body) {
    const char *uri = json_text_at(body, "path");
    if (!uri || !*uri || g_uri_peek_scheme(uri))
        return NULL;
    g_autofree char *path = g_uri_unescape_string(uri, NULL);
    return path && store_key_is_inside(path) ? g_steal_pointer(&path) : NULL;
}

static json *partition_value(const batch *b, size_t column_index, size_t row) {
    if (!batch_has(b, column_index, row))
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    value_write_text(text, b->schema->columns[column_index].type, batch_get(b, column_index, row));
    // By way of JSON's own spelling, which keeps a NUL.
    g_autoptr(GString) quoted = g_string_new(NULL);
    json_write_string(quoted, text->str, text->len);
    json *parsed = NULL;
    error_free(json_parse(quoted->str, quoted->len, &parsed));
    return parsed;
}

json *delta_partition_values(const batch *b, size_t row) {
    json *values = json_new_object();
    for (size_t i = 0; i < b->schema->partition_count; i++) {
        size_t index = b->schema->partition[i];
        json_add(values, b->schema->columns[index].name, partition_value(b, index, row));
    }
    return values;
}
