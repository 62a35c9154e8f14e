#include "delta/metadata.h"

#include <inttypes.h>

void delta_metadata_set_retention(json *body, int64_t days, bool overrides) {
    static const struct {
        const char *name;
        int64_t default_days;
    } properties[] = {{"delta.logRetentionDuration", 30},
                      {"delta.deletedFileRetentionDuration", 7}};
    json *configuration = json_get(body, "configuration");
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        g_autofree char *interval =
            g_strdup_printf("interval %" PRId64 " days", MAX(days, properties[i].default_days));
        if (overrides || !json_get(configuration, properties[i].name))
            json_set(configuration, properties[i].name, json_new_string(interval));
    }
}

// Copies the members of `from` that `to` lacks, but for those whose keys begin with `own`.
static void add_members(json *to, const json *from, const char *own) {
    for (size_t i = 0; json_kind_of(from) == JSON_OBJECT && i < json_count(from); i++) {
        const char *key = json_key_at(from, i);
        if (!g_str_has_prefix(key, own) && !json_get(to, key))
            json_add(to, key, json_copy(json_at(from, i)));
    }
}

static void take_member(json *body, const json *logged, const char *key) {
    json_remove(body, key);
    if (json_get(logged, key))
        json_add(body, key, json_copy(json_get(logged, key)));
}

static const json *find_field(const json *type, const char *name) {
    const json *fields = json_get(type, "fields");
    for (size_t i = 0; i < json_count(fields); i++)
        if (json_says(json_at(fields, i), "name", name))
            return json_at(fields, i);
    return NULL;
}

// A text that Tarn has changed since `before`, or removed, is Tarn's. Any other stays as logged.
static void merge_text(json *now, const json *before, const json *logged, const char *key) {
    if (g_strcmp0(json_text_at(now, key), json_text_at(before, key)) == 0)
        take_member(now, logged, key);
}

static void carry_over_fields(json *type, const json *type_before, const json *logged_type) {
    const json *fields = json_get(type, "fields");
    for (size_t i = 0; i < json_count(fields); i++) {
        json *field = json_at(fields, i), *metadata = json_get(field, "metadata");
        const json *before = find_field(type_before, json_text_at(field, "name"));
        const json *logged = find_field(logged_type, json_text_at(field, "name"));
        if (!logged)
            continue;
        g_autoptr(json) others = json_copy(json_get(logged, "metadata"));
        merge_text(metadata, json_get(before, "metadata"), others, "comment");
        if (json_get(others, "comment"))
            json_remove(others, "comment");
        add_members(metadata, others, "tarn.");
        carry_over_fields(json_get(field, "type"), NULL, json_get(logged, "type"));
    }
}

static json *parse_columns(const json *body) {
    const json *text = json_get(body, "schemaString");
    json *columns = NULL;
    if (json_text(text))
        error_free(json_parse(json_text(text), json_text_size(text), &columns));
    return columns;
}

void delta_metadata_carry_over(json *body, const json *before, const json *logged) {
    take_member(body, logged, "name");
    take_member(body, logged, "createdTime");
    merge_text(body, before, logged, "description");
    // Readers lose rows if those settings name a column for which Tarn writes no bounds.
    add_members(json_get(body, "configuration"), json_get(logged, "configuration"),
                "delta.dataSkipping");
    g_autoptr(json) columns = parse_columns(body), logged_columns = parse_columns(logged);
    g_autoptr(json) columns_before = parse_columns(before);
    carry_over_fields(columns, columns_before, logged_columns);
    g_autofree char *text = json_to_text(columns);
    if (logged_columns && json_equal(columns, logged_columns))
        take_member(body, logged,
                    "schemaString"); // In its own spelling, so that it shows no change.
    else
        json_set(body, "schemaString", json_new_string(text));
}
