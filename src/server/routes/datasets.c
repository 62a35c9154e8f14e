// The routes that read datasets: their list, versions, rows and differences.
#include <inttypes.h>

#include "ops/data/branches.h"
#include "ops/data/rows.h"
#include "server/http/page.h"
#include "server/routes/handlers.h"

// Over HTTP, a dataset is not there until its columns are known.
static tarn_error *open_named(request *r, const version_choice *choice, pinned_dataset **out) {
    TRY(ops_open_dataset(r->ops, request_name(r, 0), choice, out));
    return (*out)->schema ? NULL : ops_not_found("dataset", request_name(r, 0));
}

static tarn_error *enter_any_branch(request *r) {
    const char *name = request_argument(r, "branch");
    return name ? ops_enter_branch(r->ops, name) : NULL;
}

static tarn_error *summarise(request *r, const char *id, G_GNUC_UNUSED const void *nothing,
                             json **out) {
    tarn_error *fault = NULL;
    TRY(ops_list_entry(r->ops, id, out, &fault));
    host_note_fault(r->services->host, fault);
    return NULL;
}

tarn_error *serve_datasets(request *r) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(ops_list_datasets(r->ops, &ids));
    return page_reply_by_id(r, ids, summarise, NULL);
}

tarn_error *serve_dataset(request *r) {
    g_autoptr(pinned_dataset) d = NULL;
    TRY(open_named(r, NULL, &d));
    json *reply = NULL;
    TRY(ops_summarise_dataset(r->ops, d, &reply));
    g_autoptr(json) details = ops_describe_dataset(r->ops, d);
    for (size_t i = 0; i < json_count(details); i++)
        json_set(reply, json_key_at(details, i), json_copy(json_at(details, i)));
    reply_json(r, reply);
    return NULL;
}

// Replaces `*d`, the current version, by the one at the cursor.
static tarn_error *open_at_cursor(request *r, const page *p, pinned_dataset **d) {
    int64_t number = 0;
    TRY(page_cursor_numbers(r, p, &number, 1));
    g_clear_pointer(d, pinned_dataset_free);
    g_autoptr(tarn_error) e = open_named(r, &(version_choice){.number = &number}, d);
    // If it has expired since the page before, so have all older ones.
    return e && e->denial == DENIED_NOT_FOUND ? NULL : g_steal_pointer(&e);
}

tarn_error *serve_versions(request *r) {
    g_autoptr(pinned_dataset) d = NULL;
    TRY(open_named(r, NULL, &d));
    g_auto(page) p = {0};
    TRY(page_open(r, &p));
    if (p.cursor)
        TRY(open_at_cursor(r, &p, &d));
    while (d && d->version->number != NO_VERSION &&
           page_has_room(&p, "%" PRId64, d->version->number)) {
        page_add(&p, ops_describe_version(r->ops, d));
        TRY(ops_step_back(r->ops, &d));
    }
    page_reply(r, &p);
    return NULL;
}

// The numbers of a cursor of rows.
enum {
    AT_VERSION,
    AT_ROW_ORDER,
    AT_OFFSET,
    CURSOR_NUMBERS
};

#define MOST_OFFSET (INT64_MAX / 2)

static tarn_error *open_wanted(request *r, const page *p, pinned_dataset **d, int64_t *offset) {
    int64_t at[CURSOR_NUMBERS] = {[AT_VERSION] = NO_VERSION};
    TRY(request_number(r, "version", 0, INT64_MAX, &at[AT_VERSION]));
    TRY(request_number(r, "offset", 0, MOST_OFFSET, &at[AT_OFFSET]));
    TRY(page_cursor_numbers(r, p, at, CURSOR_NUMBERS));
    *offset = at[AT_OFFSET];
    if (*offset < 0 || *offset > MOST_OFFSET)
        return page_bad_cursor(r);
    version_choice choice = {
        .number = p->cursor || at[AT_VERSION] != NO_VERSION ? &at[AT_VERSION] : NULL,
        .row_order_id = p->cursor ? &at[AT_ROW_ORDER] : NULL,
    };
    tarn_error *e = open_named(r, &choice, d);
    return e && e->denial == DENIED_EXPIRED ? error_hint(e, "begin again, without the cursor") : e;
}

static tarn_error *fill_page(page *p, const pinned_dataset *d, row_reader *rows, int64_t offset) {
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(row_reader_next(rows, &b));
        if (!b)
            return NULL;
        for (size_t row = 0; row < b->count; row++, offset++) {
            if (!page_has_room(p, "%" PRId64 ".%" PRId64 ".%" PRId64, d->version->number,
                               d->row_order_id, offset))
                return NULL;
            batch_write_json(page_begin_item(p), b, row);
        }
    }
}

tarn_error *serve_rows(request *r) {
    TRY(enter_any_branch(r));
    g_auto(page) p = {0};
    TRY(page_open(r, &p));
    // One row more than fits shows that there is a next page.
    row_range range = {.limit = p.limit + 1};
    g_autoptr(pinned_dataset) d = NULL;
    TRY(open_wanted(r, &p, &d, &range.offset));
    const char *columns = request_argument(r, "columns");
    g_auto(GStrv) names = columns ? g_strsplit(columns, ",", -1) : NULL;
    range.columns = (const char *const *)names;
    TRY(request_take_slot(r, r->services->row_reads));
    g_autoptr(row_reader) rows = NULL;
    TRY(ops_read_rows(d, &range, &rows));
    TRY(fill_page(&p, d, rows, range.offset));
    if (d->version->number != NO_VERSION) {
        g_autofree char *version = g_strdup_printf("%" PRId64, d->version->number);
        reply_header(r, "Tarn-Version", version);
    }
    page_reply(r, &p);
    return NULL;
}

static tarn_error *open_version(request *r, const char *argument, pinned_dataset **out) {
    int64_t number = NO_VERSION;
    TRY(request_number(r, argument, 0, INT64_MAX, &number));
    if (number == NO_VERSION)
        return request_bad(r, "this route needs the parameter %s", argument);
    return open_named(r, &(version_choice){.number = &number}, out);
}

static tarn_error *add_difference(void *context, const char *before, const char *after) {
    page_window *window = context;
    if (page_window_takes(window))
        difference_write_json(page_begin_item(&window->page), before, after);
    return page_window_check(window);
}

static tarn_error *open_compared(request *r, pinned_dataset **from, pinned_dataset **to) {
    TRY(enter_any_branch(r));
    g_autoptr(pinned_dataset) current = NULL;
    TRY(open_named(r, NULL, &current));
    if (ops_branch(r->ops) && !request_argument(r, "from") && !request_argument(r, "to"))
        return ops_open_lake_and_branch(r->ops, request_name(r, 0), from, to);
    TRY(open_version(r, "from", from));
    return open_version(r, "to", to);
}

tarn_error *serve_diff(request *r) {
    g_autoptr(pinned_dataset) from = NULL, to = NULL;
    TRY(open_compared(r, &from, &to));
    g_auto(page_window) window = {0};
    TRY(page_window_open(r, &window));
    TRY(request_take_slot(r, r->services->row_reads));
    return page_window_reply(r, &window, ops_diff(from, to, add_difference, &window));
}
