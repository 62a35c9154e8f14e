#include "engine/duckdb/batch_table.h"

#include <inttypes.h>

#include "engine/duckdb/relation.h"

G_STATIC_ASSERT(sizeof(bytes_cell) == sizeof(duckdb_string_t));

#define FUNCTION_NAME "tarn_batches"

static duckdb_logical_type cell_type(column_type type) {
    static const duckdb_type ids[] = {
        [TYPE_STRING] = DUCKDB_TYPE_VARCHAR,   [TYPE_BOOLEAN] = DUCKDB_TYPE_BOOLEAN,
        [TYPE_INT64] = DUCKDB_TYPE_BIGINT,     [TYPE_FLOAT64] = DUCKDB_TYPE_DOUBLE,
        [TYPE_DATE] = DUCKDB_TYPE_DATE,        [TYPE_TIMESTAMP] = DUCKDB_TYPE_TIMESTAMP_TZ,
        [TYPE_JSON] = DUCKDB_TYPE_VARCHAR,     [TYPE_BINARY] = DUCKDB_TYPE_BLOB,
        [TYPE_FILE_REF] = DUCKDB_TYPE_VARCHAR,
    };
    if (type.kind == TYPE_DECIMAL)
        return duckdb()->create_decimal_type(type.precision, type.scale);
    return duckdb()->create_logical_type(type.zoneless ? DUCKDB_TYPE_TIMESTAMP : ids[type.kind]);
}

static void bind_table(duckdb_bind_info info) {
    g_auto(duckdb_value) address = duckdb()->bind_get_parameter(info, 0);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): SQL can carry a pointer only as a number.
    batch_table *table = (batch_table *)(uintptr_t)duckdb()->get_uint64(address);
    for (size_t i = 0; i < table->schema->column_count; i++) {
        g_auto(duckdb_logical_type) type = cell_type(table->schema->columns[i].type);
        g_autofree char *name = g_strdup_printf("c%zu", i);
        duckdb()->bind_add_result_column(info, name, type);
    }
    duckdb()->bind_set_bind_data(info, table, NULL);
}

static void start_table(duckdb_init_info info) {
    duckdb()->init_set_max_threads(info, 1);
}

static void narrow_decimals(void *to, const int128 *from, size_t count, size_t cell_size) {
    for (size_t row = 0; row < count; row++) {
        if (cell_size == sizeof(int64_t))
            ((int64_t *)to)[row] = (int64_t)from[row];
        else if (cell_size == sizeof(int32_t))
            ((int32_t *)to)[row] = (int32_t)from[row];
        else
            ((int16_t *)to)[row] = (int16_t)from[row];
    }
}

static void fill_cells(duckdb_vector vector, column_type type, const void *cells, size_t count) {
    size_t cell_size = vector_cell_size(type);
    if (cell_size == type_cell_size(type.kind))
        memcpy(duckdb()->vector_get_data(vector), cells, count * cell_size);
    else
        narrow_decimals(duckdb()->vector_get_data(vector), cells, count, cell_size);
}

// A vector without a mask takes DuckDB's faster paths, so it gets one only if it has a null.
static void fill_nulls(duckdb_vector vector, const uint64_t *present, const uint64_t *shown,
                       size_t count) {
    for (size_t word = 0; word * 64 < count; word++) {
        size_t rows = count - word * 64;
        uint64_t valid = present[word] & shown[word];
        if (rows < 64)
            valid |= UINT64_MAX << rows;
        if (valid == UINT64_MAX)
            continue;
        duckdb()->vector_ensure_validity_writable(vector);
        duckdb()->vector_get_validity(vector)[word] = valid;
    }
}

static void read_table(duckdb_function_info info, duckdb_data_chunk chunk) {
    batch_table *table = duckdb()->function_get_bind_data(info);
    const batch *b = table->next(table);
    duckdb()->data_chunk_set_size(chunk, b ? b->count : 0);
    if (!b)
        return;
    uint64_t shown[BATCH_ROWS / 64];
    memset(shown, 0xff, sizeof shown);
    for (size_t row = 0; row < b->count; row++) {
        if (b->changes[row] != CHANGE_UPSERT)
            shown[row / 64] &= ~(UINT64_C(1) << (row % 64));
    }
    for (size_t i = 0; i < table->schema->column_count; i++) {
        duckdb_vector vector = duckdb()->data_chunk_get_vector(chunk, i);
        fill_cells(vector, table->schema->columns[i].type, b->columns[i].cells, b->count);
        fill_nulls(vector, b->columns[i].present, shown, b->count);
    }
}

tarn_error *batch_table_register(connection *c) {
    if (duckdb()->vector_size() != BATCH_ROWS)
        return error_new(TARN_FAILED, "this DuckDB was not built with vectors of %d rows",
                         BATCH_ROWS);
    g_auto(duckdb_logical_type) address = duckdb()->create_logical_type(DUCKDB_TYPE_UBIGINT);
    duckdb_table_function function = duckdb()->create_table_function();
    duckdb()->table_function_set_name(function, FUNCTION_NAME);
    duckdb()->table_function_add_parameter(function, address);
    duckdb()->table_function_set_bind(function, bind_table);
    duckdb()->table_function_set_init(function, start_table);
    duckdb()->table_function_set_function(function, read_table);
    duckdb_state state = duckdb()->register_table_function(c->handle, function);
    duckdb()->destroy_table_function(&function);
    return state == DuckDBSuccess ? NULL : error_new(TARN_FAILED, "DuckDB refused " FUNCTION_NAME);
}

void batch_table_write_query(GString *sql, const batch_table *table) {
    g_string_append(sql, "SELECT ");
    for (size_t i = 0; i < table->schema->column_count; i++) {
        const column *c = &table->schema->columns[i];
        g_string_append_printf(sql, "c%zu%s", i, c->type.kind == TYPE_FILE_REF ? "::JSON" : "");
        relation_write_cast(sql, c, JSON_AS_JSON);
    }
    g_string_append_printf(sql, " FROM " FUNCTION_NAME "(%" PRIuPTR "::UBIGINT)", (uintptr_t)table);
}
