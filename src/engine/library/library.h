// DuckDB's library, which is loaded at its first use. That takes longer than all the rest of a
// command that runs no SQL.
#pragma once

#include <duckdb.h>
#include <stdatomic.h>

#include "base/error.h"

// Those that Tarn calls, without their prefix.
// clang-format off
#define DUCKDB_FUNCTIONS(X) \
    X(array_type_array_size) X(array_type_child_type) X(array_vector_get_child) \
    X(bind_add_result_column) X(bind_get_parameter) X(bind_parameter_index) X(bind_set_bind_data) X(bind_varchar) \
    X(close) X(column_type) X(connect) X(create_config) X(create_decimal_type) \
    X(create_logical_type) X(create_scalar_function) X(create_table_function) \
    X(data_chunk_get_size) X(data_chunk_get_vector) X(data_chunk_set_size) X(decimal_scale) \
    X(decimal_width) X(destroy_config) X(destroy_data_chunk) X(destroy_logical_type) \
    X(destroy_prepare) X(destroy_result) X(destroy_scalar_function) X(destroy_table_function) \
    X(destroy_value) X(disconnect) X(enum_dictionary_size) X(enum_dictionary_value) \
    X(execute_prepared) X(execute_prepared_streaming) X(fetch_chunk) X(free) \
    X(function_get_bind_data) X(get_type_id) X(get_uint64) X(init_set_max_threads) X(interrupt) \
    X(list_type_child_type) X(list_vector_get_child) X(logical_type_get_alias) \
    X(map_type_key_type) X(map_type_value_type) X(open_ext) X(param_logical_type) X(prepare) X(prepare_error) \
    X(prepared_statement_column_count) X(prepared_statement_column_logical_type) \
    X(prepared_statement_column_name) X(query) X(register_scalar_function) \
    X(register_table_function) X(result_error) X(result_error_type) \
    X(scalar_function_add_parameter) X(scalar_function_set_error) \
    X(scalar_function_set_function) X(scalar_function_set_name) \
    X(scalar_function_set_return_type) X(set_config) X(string_t_data) X(string_t_length) \
    X(struct_type_child_count) X(struct_type_child_name) X(struct_type_child_type) \
    X(struct_vector_get_child) X(table_function_add_parameter) X(table_function_set_bind) \
    X(table_function_set_function) X(table_function_set_init) X(table_function_set_name) \
    X(union_type_member_count) X(union_type_member_name) X(union_type_member_type) \
    X(validity_row_is_valid) X(validity_set_row_invalid) X(vector_assign_string_element_len) \
    X(vector_ensure_validity_writable) X(vector_get_data) X(vector_get_validity) X(vector_size)
// clang-format on

typedef struct {
#define DUCKDB_MEMBER(name) typeof(duckdb_##name) *name; // NOLINT(bugprone-macro-parentheses)
    DUCKDB_FUNCTIONS(DUCKDB_MEMBER)
} duckdb_functions;

// Fails if the library is missing or too old. Opening an instance calls it.
MUST_USE tarn_error *duckdb_load(void);

extern const duckdb_functions *_Atomic duckdb_loaded; // Private, like the next.
const duckdb_functions *duckdb_load_or_abort(void);

static inline const duckdb_functions *duckdb(void) {
    return atomic_load_explicit(&duckdb_loaded, memory_order_acquire) ?: duckdb_load_or_abort();
}
