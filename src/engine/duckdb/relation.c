#include "engine/duckdb/relation.h"

#include "engine/duckdb/duck.h"
#include "model/batch/batch.h"

const char *const file_ref_fields[] = {"digest",     "size",         "file_name",
                                       "media_type", "logical_path", NULL};

static const char file_ref_type[] = "STRUCT(digest VARCHAR, size BIGINT, file_name VARCHAR, "
                                    "media_type VARCHAR, logical_path VARCHAR)";

size_t vector_cell_size(column_type type) {
    if (type.kind != TYPE_DECIMAL || type.precision > 18)
        return type_cell_size(type.kind);
    if (type.precision > 9)
        return sizeof(int64_t);
    return type.precision > 4 ? sizeof(int32_t) : sizeof(int16_t);
}

void relation_write_type(GString *sql, column_type type, json_form form) {
    static const char *const names[] = {
        [TYPE_STRING] = "VARCHAR", [TYPE_BOOLEAN] = "BOOLEAN", [TYPE_INT64] = "BIGINT",
        [TYPE_FLOAT64] = "DOUBLE", [TYPE_DATE] = "DATE",       [TYPE_TIMESTAMP] = "TIMESTAMPTZ",
        [TYPE_JSON] = "VARCHAR",   [TYPE_BINARY] = "BLOB",     [TYPE_FILE_REF] = file_ref_type,
    };
    if (type.kind == TYPE_DECIMAL)
        g_string_append_printf(sql, "DECIMAL(%d,%d)", type.precision, type.scale);
    else if (type.kind == TYPE_JSON && form == JSON_AS_JSON)
        g_string_append(sql, "JSON");
    else
        g_string_append(sql, type.zoneless ? "TIMESTAMP" : names[type.kind]);
}

void relation_write_cast(GString *sql, const column *c, json_form form) {
    g_string_append(sql, "::");
    relation_write_type(sql, c->type, form);
    g_string_append(sql, " AS ");
    quote_name(sql, c->name);
    g_string_append(sql, ", ");
}

char *path_absolute(const char *path) {
    if (g_path_is_absolute(path))
        return g_strdup(path);
    g_autofree char *here = g_get_current_dir();
    return g_build_filename(here, path, NULL);
}

char *path_pattern(const char *path) {
    g_autofree char *absolute = path_absolute(path);
    // DuckDB's globs split at a backslash. They then match nothing, and it tries the plain path.
    if (strchr(absolute, '\\'))
        return g_steal_pointer(&absolute);
    GString *pattern = g_string_new(NULL);
    for (const char *at = absolute; *at; at++) {
        if (strchr("*?[", *at))
            g_string_append_printf(pattern, "[%c]", *at);
        else
            g_string_append_c(pattern, *at);
    }
    return g_string_free(pattern, FALSE);
}

// Appends a table function that reads the files, which have the same columns.
static void relation_write_scan(GString *sql, const parquet_file *files, size_t count) {
    g_string_append(sql, "read_parquet([");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *pattern = path_pattern(files[i].path);
        quote_text(sql, pattern);
        g_string_append_c(sql, ',');
    }
    // Otherwise a folder named `env=prod` would overwrite the column `env`. DuckDB binds `false` as
    // a cast, which takes longer than a number.
    g_string_append(sql, "], hive_partitioning = 0)");
}

static void write_source(GString *sql, const schema *stored, const parquet_file *file,
                         const char *name) {
    const json *constant = json_get(file->constants, name);
    int index = schema_find(stored, name);
    if (json_text(constant)) {
        quote_text(sql, json_text(constant));
    } else if (constant || index < 0 || (size_t)index >= file->width) {
        g_string_append(sql, "NULL");
    } else if (file->spells_utc && stored->columns[index].type.kind == TYPE_TIMESTAMP) {
        quote_name(g_string_append(sql, "make_timestamptz(epoch_us(f."), name);
        g_string_append(sql, "))");
    } else {
        g_string_append(sql, "f.");
        quote_name(sql, name);
    }
}

static void write_select_list(GString *sql, const schema *stored, const schema *wanted,
                              const parquet_file *file, json_form form) {
    g_string_append(sql, wanted->column_count ? "SELECT " : "SELECT 1 ");
    for (size_t i = 0; i < wanted->column_count; i++) {
        write_source(sql, stored, file, wanted->columns[i].name);
        relation_write_cast(sql, &wanted->columns[i], form);
    }
}

static bool same_layout(const parquet_file *a, const parquet_file *b) {
    if (a->width != b->width || a->spells_utc != b->spells_utc || !a->constants != !b->constants)
        return false;
    return !a->constants || json_equal(a->constants, b->constants);
}

void relation_write_files(GString *sql, const schema *stored, const schema *wanted,
                          const parquet_file *files, size_t count, json_form form) {
    if (count == 0) {
        write_select_list(sql, stored, wanted, &(parquet_file){0}, form);
        g_string_append(sql, "WHERE 0");
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && same_layout(&files[first], &files[end]))
            end++;
        g_string_append(sql, first ? " UNION ALL " : "");
        write_select_list(sql, stored, wanted, &files[first], form);
        g_string_append(sql, "FROM ");
        relation_write_scan(sql, &files[first], end - first);
        g_string_append(sql, " AS f");
    }
}

void relation_write_rows(GString *sql, const json *columns, const json *rows) {
    g_autofree char *row_text = json_to_text(rows);
    g_autofree char *column_text = json_to_text(columns);
    g_autofree char *structure = g_strdup_printf("[%s]", column_text);
    g_string_append(sql, "SELECT unnest(json_transform(");
    quote_text(sql, row_text);
    g_string_append(sql, ", ");
    quote_text(sql, structure);
    g_string_append(sql, "), max_depth := 2)");
}

char *relation_select(const char *select_list, const char *path) {
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT %s FROM ", select_list);
    relation_write_scan(sql, &(parquet_file){.path = (char *)path}, 1);
    return g_string_free(g_string_append(sql, " AS whole_row"), FALSE);
}
