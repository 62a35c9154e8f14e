// DuckDB's parse trees, as JSON: from SQL, back to SQL, and copies with parts replaced.
//
// A tree has no positions, so two that mean the same are json_equal().
#pragma once

#include "base/json.h"
#include "engine/duckdb/duck.h"

typedef struct {
    connection *connection;
    duckdb_prepared_statement parsing, printing;
} tree_codec;

void tree_codec_clear(tree_codec *c);

// `*out` is the node of the one query in `text`.
MUST_USE tarn_error *tree_parse(tree_codec *c, const char *text, json **out);
// TARN_INVALID unless DuckDB reads the text back as the same query.
MUST_USE tarn_error *tree_print(tree_codec *c, const json *query, char **out);
// These append one expression, or a clause that begins with FROM.
MUST_USE tarn_error *tree_write_expression(tree_codec *c, const json *expression, GString *sql);
MUST_USE tarn_error *tree_write_from(tree_codec *c, const json *table, GString *sql);

// Returns what is to stand for the node, or NULL to have it copied member by member.
typedef json *(*tree_editor)(void *context, const json *node);
json *tree_copy(const json *node, tree_editor edit, void *context);
json *tree_copy_members(const json *node, tree_editor edit, void *context); // Not asked of `node`.

// What stands in FROM in the place of `table`, under its names. Takes `query`.
json *tree_new_subquery(const json *table, json *query);

static inline const char *tree_text(const json *node, const char *key) {
    return json_text_at(node, key) ?: "";
}

static inline bool tree_has(const json *node, const char *key) {
    return json_kind_of(json_get(node, key)) != JSON_NULL;
}
