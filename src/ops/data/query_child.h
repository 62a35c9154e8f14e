// The process that answers one query for the server.
//
// It reads no definitions: the server's order tells it all that the caller may see, so a dataset
// that was not granted is one that it has never heard of.
#pragma once

#include "base/json.h"

// The hidden command that it is started with. That reads an order from standard input, and prints
// the answer: a line with the query's faults as a JSON list, and if that is empty, the result. An
// order that begins a session is followed by others: see session_child.h.
#define QUERY_CHILD_COMMAND "answer-query"

// Beside what query_order.h puts there, an order has `sql`, `vars`, `rows` (the most), `cuts` (true
// if more rows are no fault) and `csv`.
// An error is a fault of the server's; one of the query's is an answer.
MUST_USE tarn_error *query_child_answer(const json *order, GString *answer);

// DuckDB's own limit of memory is no hard one. Once the first is true, the process must print the
// second's answer and end.
bool query_child_is_too_large(const json *order);
void query_child_answer_too_large(const json *order, GString *answer);
