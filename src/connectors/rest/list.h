// A `rest` sync's read options, and one pass through the list that they describe.
#pragma once

#include "connectors/rest/list_page.h"
#include "connectors/rest/mark.h"
#include "model/batch/relay_sink.h"

typedef struct {
    const options *read;
    const char *path, *method;
    GArray *ignored; // Statuses, ending with 0.
    paging paging;
    page_layout layout;
    cursor_field cursor;
    mapping *mapping;
    GPtrArray *request_names; // The $(names) that its requests need.
} list_plan;

// `read` must outlive the plan. After a fault it serves only to be freed.
list_plan *list_plan_new(const options *read, const schema *into, write_mode mode,
                         tarn_error **faults);
void list_plan_free(list_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(list_plan, list_plan_free)

// Reads any number of lists into one lane.
typedef struct list_reader list_reader;

// All arguments must outlive the reader. `replaces` is whether the dataset will lose the rows that
// are not read.
list_reader *list_reader_new(job *j, service *s, const list_plan *plan, batch_sink *sink,
                             bool replaces, cursor_range range);
void list_reader_free(list_reader *r);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(list_reader, list_reader_free)
// `values` fills the $(names), and gains the checkpoint. `before` may be NULL, as is `*after` if
// there is no cursor.
MUST_USE tarn_error *list_reader_read(list_reader *r, json *values, const json *before,
                                      json **after);
MUST_USE tarn_error *list_reader_finish(list_reader *r);
