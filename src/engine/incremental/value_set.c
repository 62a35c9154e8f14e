#include "engine/incremental/value_set.h"

static tarn_error *count_values(analysis *a, const value_set *set, const char *counted,
                                int64_t *out) {
    g_autofree char *sql = g_strdup_printf("SELECT count(%s) FROM %s", counted, set->name);
    return connection_count(a->codec.connection, sql, out);
}

tarn_error *value_set_make(analysis *a, const char *query, size_t column_count,
                           const value_set **out) {
    value_set *set = arena_alloc(a->memory, sizeof *set);
    *set = (value_set){.name = arena_printf(a->memory, "\"$set%d\"", a->set_count++),
                       .column_count = column_count,
                       .has_null = analysis_new_flags(a, column_count)};
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TEMP TABLE %s AS SELECT DISTINCT * FROM (%s) AS found(", set->name,
                    query);
    for (size_t i = 0; i < column_count; i++)
        g_string_append_printf(sql, "%sv%zu", i ? ", " : "", i);
    TRY(connection_count(a->codec.connection, g_string_append_c(sql, ')')->str, &set->row_count));
    for (size_t i = 0; i < column_count; i++) {
        int64_t filled = 0;
        TRY(count_values(a, set, arena_printf(a->memory, "v%zu", i), &filled));
        set->has_null[i] = filled < set->row_count;
    }
    *out = set;
    return NULL;
}

// Only by `=` does DuckDB pass over the files and row groups that have none of the values.
void value_set_write_match(const value_set *set, size_t column_index, const char *text,
                           GString *sql) {
    g_string_append_printf(sql, " AND %s %s %s.v%zu", text,
                           set->has_null[column_index] ? "IS NOT DISTINCT FROM" : "=", set->name,
                           column_index);
}
