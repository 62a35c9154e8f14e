#include "engine/duckdb/castable_function.h"

#include "model/convert/castable_json.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(duckdb_scalar_function, duckdb()->destroy_scalar_function)

static const char *text_at(duckdb_vector texts, idx_t row, size_t *size) {
    duckdb_string_t *cell = (duckdb_string_t *)duckdb()->vector_get_data(texts) + row;
    *size = duckdb()->string_t_length(*cell);
    return duckdb()->string_t_data(cell);
}

static sql_type *read_type(duckdb_vector types) {
    if (!duckdb()->validity_row_is_valid(duckdb()->vector_get_validity(types), 0))
        return NULL;
    size_t size = 0;
    const char *text = text_at(types, 0, &size);
    g_autoptr(json) tree = NULL;
    error_free(json_parse(text, size, &tree));
    return sql_type_from_json(tree, (column_type){.kind = TYPE_JSON});
}

static void rewrite_chunk(duckdb_function_info info, duckdb_data_chunk input,
                          duckdb_vector output) {
    idx_t count = duckdb()->data_chunk_get_size(input);
    duckdb_vector texts = duckdb()->data_chunk_get_vector(input, 0);
    g_autoptr(sql_type) t = count ? read_type(duckdb()->data_chunk_get_vector(input, 1)) : NULL;
    g_autoptr(GString) out = g_string_new(NULL), scratch = g_string_new(NULL);
    for (idx_t row = 0; row < count; row++) {
        if (!duckdb()->validity_row_is_valid(duckdb()->vector_get_validity(texts), row)) {
            duckdb()->vector_ensure_validity_writable(output);
            duckdb()->validity_set_row_invalid(duckdb()->vector_get_validity(output), row);
            continue;
        }
        size_t size = 0;
        const char *stored = text_at(texts, row, &size);
        if (!t || !castable_json_write(g_string_truncate(out, 0), t, stored, size, scratch)) {
            duckdb()->scalar_function_set_error(info, "a stored list, struct or map is not JSON");
            return;
        }
        duckdb()->vector_assign_string_element_len(output, row, out->str, out->len);
    }
}

tarn_error *castable_function_register(connection *c) {
    g_auto(duckdb_logical_type) text = duckdb()->create_logical_type(DUCKDB_TYPE_VARCHAR);
    g_auto(duckdb_scalar_function) function = duckdb()->create_scalar_function();
    duckdb()->scalar_function_set_name(function, CASTABLE_FUNCTION);
    duckdb()->scalar_function_add_parameter(function, text);
    duckdb()->scalar_function_add_parameter(function, text);
    duckdb()->scalar_function_set_return_type(function, text);
    duckdb()->scalar_function_set_function(function, rewrite_chunk);
    if (duckdb()->register_scalar_function(c->handle, function) == DuckDBError)
        return error_new(TARN_FAILED, "DuckDB refused " CASTABLE_FUNCTION);
    return NULL;
}
