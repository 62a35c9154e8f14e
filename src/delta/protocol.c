// Checks which of Delta's features a table uses against those that Tarn supports.
#include "base/text.h"
#include "delta/log.h"

enum {
    // From these versions on, a protocol lists its features.
    LISTING_READER_VERSION = 3,
    LISTING_WRITER_VERSION = 7,
};

// A feature that Tarn can ignore while it is not in use, and the signs that it is. One without
// signs shows only as a change of columns, or asks nothing of a writer like Tarn.
typedef struct {
    const char *name;
    const char *described; // For messages. NULL for the name.
    bool binds_readers;
    const char *property;   // The start of a table property, unless that is "false" or "none".
    const char *column_key; // The start of a key in a column's metadata.
    const char *file_key;   // A field of a live file's `add`.
} feature;

static const feature features[] = {
    {"appendOnly", "delta.appendOnly", .property = "delta.appendOnly"},
    {"invariants", "delta.invariants", .column_key = "delta.invariants"},
    {"checkConstraints", "check constraints", .property = "delta.constraints."},
    {"changeDataFeed", "the change data feed", .property = "delta.enableChangeDataFeed"},
    {"generatedColumns", "generated columns", .column_key = "delta.generationExpression"},
    {"identityColumns", "identity columns", .column_key = "delta.identity."},
    {"inCommitTimestamp", .property = "delta.enableInCommitTimestamps"},
    {"columnMapping", "column mapping", true, .property = "delta.columnMapping.mode"},
    {"deletionVectors", "deletion vectors", true, .file_key = "deletionVector"},
    {"typeWidening", "type widening", true, .column_key = "delta.typeChanges"},
    {.name = "allowColumnDefaults"},
    {.name = "timestampNtz"},
    {.name = "variantType"},
    {.name = "variantType-preview"},
    {.name = "vacuumProtocolCheck"},
};

static tarn_error *unsupported(const char *role, const char *what) {
    tarn_error *e =
        error_new(TARN_FAILED,
                  "another engine has made the table need a %s that knows %s, which Tarn does not",
                  role, what);
    return error_hint(e, "undo that change with the same engine, or load the dataset again: `tarn "
                         "drop DATASET --yes`, then `tarn run`");
}

static bool has_property(const json *metadata, const char *start) {
    const json *properties = json_get(metadata, "configuration");
    for (size_t i = 0; i < json_count(properties); i++) {
        const char *setting = json_text(json_at(properties, i));
        if (g_str_has_prefix(json_key_at(properties, i), start) && setting &&
            g_ascii_strcasecmp(setting, "false") != 0 && g_ascii_strcasecmp(setting, "none") != 0)
            return true;
    }
    return false;
}

static bool has_column_key(const json *type, const char *start) {
    const json *metadata = json_get(type, "metadata");
    for (size_t i = 0; json_kind_of(metadata) == JSON_OBJECT && i < json_count(metadata); i++)
        if (g_str_has_prefix(json_key_at(metadata, i), start))
            return true;
    for (size_t i = 0; i < json_count(type); i++)
        if (has_column_key(json_at(type, i), start))
            return true;
    return false;
}

static bool is_in_use(const feature *f, const delta_table *t, const json *columns) {
    for (size_t i = 0; f->file_key && i < json_count(t->adds); i++)
        if (json_get(json_at(t->adds, i), f->file_key))
            return true;
    return (f->property && has_property(t->metadata, f->property)) ||
           (f->column_key && has_column_key(columns, f->column_key));
}

static tarn_error *check_use(const delta_table *t, bool for_readers) {
    const json *text = json_get(t->metadata, "schemaString");
    g_autoptr(json) columns = NULL;
    tarn_error *e =
        json_parse(json_text(text) ? json_text(text) : "", json_text_size(text), &columns);
    if (e) {
        e->kind = TARN_FAILED;
        return error_wrap(e, "the schema in the table's log is damaged");
    }
    for (const feature *f = features; f < features + G_N_ELEMENTS(features); f++)
        if (f->binds_readers == for_readers && is_in_use(f, t, columns))
            return unsupported(for_readers ? "reader" : "writer",
                               f->described ? f->described : f->name);
    return NULL;
}

static bool is_known(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        if (g_strcmp0(features[i].name, name) == 0)
            return true;
    return false;
}

// Versions that list no features bring only ones that are in the table above.
static tarn_error *check_listed(const char *role, int64_t version, int64_t newest_known,
                                const json *listed) {
    g_autoptr(GString) unknown = g_string_new(NULL);
    for (size_t i = 0; i < json_count(listed); i++) {
        const char *name = json_text(json_at(listed, i));
        g_autofree char *shown = text_excerpt(name ? name : "", json_text_size(json_at(listed, i)));
        if (!is_known(name))
            g_string_append_printf(unknown, "%s%s", unknown->len ? ", " : " with ", shown);
    }
    if (version >= 1 && version <= newest_known && unknown->len == 0)
        return NULL;
    g_autofree char *what =
        g_strdup_printf("Delta %s version %" G_GINT64_FORMAT "%s", role, version, unknown->str);
    return unsupported(role, what);
}

tarn_error *delta_check_readable(const delta_table *t) {
    TRY(check_listed("reader", json_int(json_get(t->protocol, "minReaderVersion"), 0),
                     LISTING_READER_VERSION, json_get(t->protocol, "readerFeatures")));
    return check_use(t, true);
}

tarn_error *delta_check_writable(const delta_table *t) {
    TRY(delta_check_readable(t));
    TRY(check_listed("writer", json_int(json_get(t->protocol, "minWriterVersion"), 0),
                     LISTING_WRITER_VERSION, json_get(t->protocol, "writerFeatures")));
    return check_use(t, false);
}
