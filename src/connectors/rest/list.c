#include "connectors/rest/list.h"

#include "connectors/rest/template.h"
#include "net/url.h"

static void read_ignored(list_plan *plan, tarn_error **faults) {
    g_autoptr(GPtrArray) nodes = options_text_nodes(plan->read, "ignore_status", faults);
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        guint64 status = 0;
        if (node->unset_variable)
            continue;
        g_ascii_string_to_unsigned(node->text, 10, 0, 499, &status, NULL);
        if ((status < 400 && status != 204) || status == 401 || status == 408 || status == 429)
            error_add(
                faults,
                error_hint(
                    options_fault(node, "this status cannot mean an empty list"),
                    "name 204, or a status from 400 to 499 but 401, 408 and 429, such as 404"));
        g_array_append_vals(plan->ignored, &(int){(int)status}, 1);
    }
}

static void check_params(const options *params, tarn_error **faults) {
    for (size_t i = 0; options_expect(params, OPTIONS_MAP, faults) && i < params->count; i++)
        g_strfreev(options_texts(params, params->items[i]->key, faults));
}

static void read_request_options(list_plan *plan, tarn_error **faults) {
    static const char *const methods[] = {"GET", "POST", "PUT", "PATCH", NULL};
    const options *read = plan->read;
    if (options_need(read, "path", faults))
        plan->path = options_text(read, "path", NULL, faults);
    plan->method =
        methods[options_choice(read, "method", methods, options_get(read, "body") != NULL, faults)];
    check_params(options_get(read, "params"), faults);
    options_check_headers(options_get(read, "headers"), faults);
    for (const char *const *key = NAMES("path", "params", "headers", "body"); *key; key++) {
        template_check(options_get(read, *key), read, faults);
        template_list_names(options_get(read, *key), plan->request_names);
    }
}

list_plan *list_plan_new(const options *read, const schema *into, write_mode mode,
                         tarn_error **faults) {
    options_allow(read,
                  NAMES("path", "method", "params", "headers", "body", "rows", "cursor", "initial",
                        "lookback", "for_each", "ignore_status", "paginate", "missing_rows",
                        "ignore_errors", MAPPING_KEYS),
                  faults);
    list_plan *plan = g_new0(list_plan, 1);
    plan->read = read;
    plan->ignored = g_array_new(TRUE, TRUE, sizeof(int));
    plan->request_names = g_ptr_array_new_with_free_func(g_free);
    read_request_options(plan, faults);
    read_ignored(plan, faults);
    plan->paging = paging_read(read, faults);
    plan->mapping = mapping_new_with_placeholders(read, into, mode, faults);
    plan->layout = page_layout_read(read, plan->mapping, faults);
    plan->cursor = cursor_field_read(read, plan->mapping, mode, faults);
    for (guint i = 0; i < plan->mapping->placeholders->len; i++) {
        const mapped_placeholder *p = mapping_placeholder(plan->mapping, i);
        template_check_name(p->written, p->name, read, faults);
    }
    return plan;
}

void list_plan_free(list_plan *plan) {
    g_array_unref(plan->ignored);
    g_ptr_array_unref(plan->request_names);
    mapping_free(plan->mapping);
    g_free(plan);
}

struct list_reader {
    job *job;
    service *service;
    const list_plan *plan;
    relay *relay;
    body_decoder *decoder;
    bool drops_repeats, replaces;
    cursor_range range;
    bool has_warned_of_error;
    bool has_seen_next, has_missed_next; // The field that paginate.next names.
    low_mark *mark;                      // Of the list that is being read. NULL without a cursor.
};

static tarn_error *see_cursor(void *context, int64_t place, json_span field, bool *skip) {
    return low_mark_see(((list_reader *)context)->mark, place, field, skip);
}

static tarn_error *drop_repeats(void *context, batch **b) {
    return low_mark_drop_repeats(((list_reader *)context)->mark, b);
}

list_reader *list_reader_new(job *j, service *s, const list_plan *plan, batch_sink *sink,
                             bool replaces, cursor_range range) {
    list_reader *r = g_new(list_reader, 1);
    *r = (list_reader){.job = j,
                       .service = s,
                       .replaces = replaces,
                       .plan = plan,
                       .range = range,
                       .drops_repeats = plan->cursor.path && sink->mode == MODE_APPEND &&
                                        !cursor_range_is_given(range)};
    r->relay = relay_new(sink, r->drops_repeats ? drop_repeats : NULL, r);
    batch_sink *input = &r->relay->sink;
    r->decoder = body_decoder_new(j, plan->mapping, input, input->open_lane(input));
    if (plan->cursor.path)
        body_decoder_watch(r->decoder, plan->cursor.field, see_cursor, r);
    return r;
}

void list_reader_free(list_reader *r) {
    body_decoder_free(r->decoder);
    relay_free(r->relay);
    low_mark_free(r->mark);
    g_free(r);
}

static void add_param(GString *path, const char *name, const options *node, const json *values) {
    g_autofree char *text = node->text ? template_fill(node->text, values) : NULL;
    if (text && node->kind == OPTIONS_TEXT)
        url_add_parameter(path, name, text);
    for (size_t i = 0; i < node->count; i++)
        add_param(path, name, node->items[i], values);
}

static tarn_error *start_pager(const list_plan *plan, const json *values, pager *p) {
    g_autofree char *path = NULL;
    TRY(template_fill_path(plan->path, values, &path));
    p->paging = &plan->paging;
    p->path = g_string_new(path);
    const options *params = options_get(plan->read, "params");
    for (size_t i = 0; params && i < params->count; i++)
        add_param(p->path, params->items[i]->key, params->items[i], values);
    const options *body = options_get(plan->read, "body");
    p->body = body ? template_fill_json(body, values) : NULL;
    pager_start(p);
    return NULL;
}

static char **fill_headers(const options *headers, const json *values) {
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (size_t i = 0; headers && i < headers->count; i++) {
        const options *header = headers->items[i];
        g_autofree char *text =
            header->kind == OPTIONS_TEXT ? template_fill(header->text, values) : NULL;
        g_autofree char *line = g_strconcat(header->key, ": ", text, NULL);
        if (text)
            g_strv_builder_add(lines, line);
    }
    return g_strv_builder_end(lines);
}

static tarn_error *check_last_page(list_reader *r, const pager *p, const list_page *last) {
    if (p->rows == p->total)
        return NULL;
    r->has_missed_next |=
        p->paging->next && p->pages == 1 && p->rows > 0 && p->more == FLAG_UNKNOWN;
    g_autofree char *doubt = NULL;
    TRY(list_page_check_last(last, p, &doubt));
    if (doubt)
        job_warn(r->job, "%s", doubt);
    return NULL;
}

static tarn_error *take_page(list_reader *r, pager *p, const service_reply *reply) {
    g_auto(list_page) taken = {0};
    TRY_AS(list_page_open(&r->plan->layout, r->service, p, reply, &taken), "%s", reply->label);
    if (taken.error && !r->has_warned_of_error)
        job_warn(r->job, "%s: the reply has rows, but also reports an error: %s", reply->label,
                 taken.error);
    r->has_warned_of_error |= taken.error != NULL;
    if (r->mark)
        low_mark_begin_page(r->mark, reply->http->clock_us);
    int64_t count = 0;
    TRY(body_decoder_put(r->decoder, taken.rows, &count));
    if (r->drops_repeats)
        TRY(builder_flush(body_decoder_builder(r->decoder)));
    TRY_AS(pager_turn(p, reply, taken.rows, count), "%s", reply->label);
    r->has_seen_next |= p->has_next_field;
    if (p->has_ended)
        TRY_AS(check_last_page(r, p, &taken), "%s", reply->label);
    return NULL;
}

// A 204 ends a list by itself, unless it would empty the dataset or a page had led to it.
static tarn_error *check_no_content(const list_reader *r, const pager *p) {
    for (const int *status = (const int *)r->plan->ignored->data; *status; status++) {
        if (*status == 204)
            return NULL;
    }
    if (p->pages == 0 ? !r->replaces : paging_asks_past_end(p->paging))
        return NULL;
    return error_hint(error_new(TARN_FAILED, "HTTP 204, where a page of rows was expected"),
                      "if that is how the API says that there are none, set ignore_status: 204");
}

static tarn_error *read_page(list_reader *r, pager *p, service_request request) {
    // Where a page has promised another, a refusal leaves the list incomplete.
    bool may_end = p->pages == 0 || p->paging->type >= PAGING_OFFSET;
    request.path = p->path->str;
    request.body = p->body;
    request.expected = may_end ? (const int *)r->plan->ignored->data : NULL;
    g_autoptr(service_reply) reply = NULL;
    TRY(service_call(r->service, &request, &reply));
    if (reply->status == 204)
        TRY_AS(check_no_content(r, p), "%s", reply->label);
    p->has_ended = reply->status >= 400 || reply->status == 204;
    return p->has_ended ? NULL : take_page(r, p, reply);
}

static bool sends_checkpoint(const list_plan *plan) {
    return g_ptr_array_find_with_equal_func(plan->request_names, CHECKPOINT_NAME, g_str_equal,
                                            NULL);
}

static void fill_placeholders(list_reader *r, const json *values) {
    const mapping *m = r->plan->mapping;
    for (guint i = 0; i < m->placeholders->len; i++) {
        g_autofree char *text = template_text_of(json_get(values, mapping_placeholder(m, i)->name));
        body_decoder_fill(r->decoder, i, text);
    }
}

tarn_error *list_reader_read(list_reader *r, json *values, const json *before, json **after) {
    const list_plan *plan = r->plan;
    if (plan->cursor.path) {
        g_clear_pointer(&r->mark, low_mark_free);
        TRY(low_mark_open(&plan->cursor, before, r->range, &r->relay->sink, &r->mark));
        json_set(values, CHECKPOINT_NAME, low_mark_start(r->mark));
        json_set(values, UNTIL_NAME, low_mark_end(r->mark));
    }
    fill_placeholders(r, values);
    g_auto(pager) p = {0};
    TRY(start_pager(plan, values, &p));
    g_auto(GStrv) headers = fill_headers(options_get(plan->read, "headers"), values);
    g_autofree char *label = service_label(r->service, plan->method, p.path->str);
    TRY(body_decoder_begin(r->decoder, label));
    service_request request = {
        .method = plan->method, .headers = (const char *const *)headers, .label = label};
    while (!p.has_ended)
        TRY(read_page(r, &p, request));
    TRY_AS(pager_check_end(&p), "%s", label);
    if (r->mark && low_mark_skipped_text(r->mark) && sends_checkpoint(plan))
        job_warn(r->job,
                 "rows were left out as old, as their cursor is a text that sorts before the "
                 "checkpoint; if the API orders it otherwise than by bytes, use mode merge");
    *after = r->mark ? low_mark_position(r->mark) : NULL;
    return NULL;
}

tarn_error *list_reader_finish(list_reader *r) {
    if (r->has_missed_next && !r->has_seen_next)
        job_warn(r->job,
                 "the first reply has no field %s, so only one page was read; check paginate.next, "
                 "or set paginate.more or total if the API leaves it out of a last page",
                 r->plan->paging.next);
    return builder_finish(body_decoder_builder(r->decoder));
}
