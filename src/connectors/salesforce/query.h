// SOQL queries over one object, of any width and length.
#pragma once

#include "connectors/vendor/vendor.h"

#define SALESFORCE_API "/services/data/v62.0"

// A table's `detail`.
typedef struct {
    bool is_ordered;     // It can be sorted and filtered by Id.
    bool has_deleted;    // It has the field IsDeleted.
    bool has_delete_log; // It is replicateable.
} salesforce_object;

// The code of a reply's error, or "".
const char *salesforce_error_code(const vendor_reply *reply);
// Sends a query, which sees deleted and archived rows too. A refusal of it is no error.
MUST_USE tarn_error *salesforce_ask(vendor *v, const char *soql, vendor_reply *out);
// An instant as SOQL and the delete log take it.
char *salesforce_time(int64_t instant_us);
void salesforce_write_id(GString *soql, const char *id);

typedef struct salesforce_query salesforce_query;

// The rows that meet `condition` (may be NULL), with the plan's columns, Id and IsDeleted. If the
// object is ordered they come by Id, from the one above `after` (may be NULL).
salesforce_query *salesforce_query_new(vendor *v, const table_plan *plan, const char *condition,
                                       const char *after);
void salesforce_query_free(salesforce_query *q); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(salesforce_query, salesforce_query_free)

typedef tarn_error *(*row_visitor)(void *context, const json *row);

// Visits the rows of the next page, which may have none.
MUST_USE tarn_error *salesforce_query_next(salesforce_query *q, row_visitor visit, void *context);
bool salesforce_query_has_ended(const salesforce_query *q);
const char *salesforce_query_last_id(const salesforce_query *q); // Borrowed. May be NULL.
