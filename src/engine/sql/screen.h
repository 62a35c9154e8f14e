// Writes one query that tells which of many others find a row.
//
// Opening a query costs more than running it over a small table, and tests of single rows can share
// one scan of a large one.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *query; // It must parse. NULL if the item has a `test`, or is to be left out.
    const char *test;  // A condition: it finds the rows for which that is false. May be NULL.
} screen_item;

// The query is for sql_list_numbers(). It gives the index of each item that finds a row, or if it
// `only_binds` reads and gives nothing. `rows` is the FROM and WHERE clauses that all tests are
// made on. NULL if every item is left out.
char *screen_write(const screen_item *items, size_t count, const char *rows, bool only_binds);
