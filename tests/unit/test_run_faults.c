// A fault at every call of the store in turn, under the runs of a webhook and of projections.
#include <string.h>

#include "base/file.h"
#include "lake/read/version_reader.h"
#include "lake/records/inbox.h"
#include "project/load/load.h"
#include "run/projection/objects.h"
#include "run/projection/projection.h"
#include "run/sync/ingest.h"
#include "support/troubled_lake.h"

static const char definitions[] =
    "limits: {threads: 1}\n"
    "datasets: {d: {columns: {n: int64, day: date}}}\n"
    "webhooks:\n"
    "  hook: {into: d, verify: {type: token, secret: s}, delivery_id: {header: X}}\n"
    "projections:\n"
    "  things: {dataset: d, object: Thing, id: n}\n"
    "  seen: {dataset: d, telemetry: seen, object: Thing, id: n, at: day, value: n}\n";

typedef struct {
    project *project;
    workspace *workspace;
    lake *lake;
} site;

static site site_open(const sandbox *box) {
    g_autofree char *path = g_build_filename(box->folder, PROJECT_FILE, NULL);
    assert_ok(file_create(path, 0600, definitions, strlen(definitions)));
    site s = {0};
    assert_ok(project_load(box->folder, &s.project));
    assert_ok(workspace_open(s.project, NULL, &s.workspace));
    s.lake = workspace_lake(s.workspace);
    return s;
}

static void site_clear(site *s) {
    workspace_close(s->workspace);
    project_free(s->project);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(site, site_clear)

// `id` may be NULL.
static tarn_error *deliver(lake *l, int n, const char *id) {
    g_autoptr(inbox_writer) w = inbox_writer_new(l->store, "hook");
    g_autofree char *body = g_strdup_printf("{\"n\":%d,\"day\":\"2026-01-01\"}", n);
    return inbox_writer_put(w, id, body, strlen(body));
}

static tarn_error *perform(const site *s, lake *l, const char *id) {
    runner r = {.workspace = s->workspace, .lake = l};
    const definition *hook = project_get(s->project, DEFINITION_WEBHOOK, id);
    g_autoptr(run_record) record = run_record_new(NULL, hook ? "webhook" : "projection", id, "");
    if (hook) {
        record->dataset = g_strdup("d");
        return inbox_ingest(&r, (const webhook_def *)hook, record);
    }
    const definition *d = project_get(s->project, DEFINITION_PROJECTION, id);
    return projection_run(&r, (const projection_def *)d, record);
}

static tarn_error *spell_rows(void *text, batch *taken) {
    g_autoptr(batch) b = taken;
    for (size_t row = 0; row < b->count; row++)
        g_string_append_printf(text, "%d ", (int)batch_get(b, 0, row).int64);
    return NULL;
}

static void show_rows(G_GNUC_UNUSED const site *s, lake *l, GString *text) {
    g_autoptr(table) t = NULL;
    assert_ok(table_open(l, "d", &t));
    assert_ok(table_read(t, NULL, 0, -1, spell_rows, text));
}

// A star marks one that has a point.
static tarn_error *spell_object(void *text, const GString *id, const char *item) {
    g_string_append_printf(text, "%s%s ", id->str, strstr(item, "\"at\"") ? "*" : "");
    return NULL;
}

static void show_objects(const site *s, lake *l, GString *text) {
    assert_ok(objects_read(l, &(object_read){.type = project_object_type(s->project, "Thing"),
                                             .handler = spell_object,
                                             .context = text}));
}

typedef struct {
    const char *id; // Of what runs.
    void (*show)(const site *s, lake *l, GString *text);
    const char *before, *after;
} change;

static bool shows_after(const site *s, lake *l, const change *c) {
    g_autoptr(GString) text = g_string_new(NULL);
    c->show(s, l, text);
    if (g_str_equal(text->str, c->before))
        return false;
    assert_string_equal(text->str, c->after);
    return true;
}

static void give_up_at_retry(void *j, G_GNUC_UNUSED log_level level, const char *line) {
    if (strstr(line, "retry 1"))
        job_cancel(j);
}

// Retries pause, so without effort only the faults that leave the outcome unknown get one.
static tarn_error *perform_in_trouble(const site *s, troubled_lake *t, const change *c,
                                      trouble_kind kind) {
    g_autoptr(job) j = workspace_new_job(s->workspace);
    if (kind != TROUBLE_LANDING && rig_effort() == 1)
        job_set_log(j, give_up_at_retry, j);
    t->troubled->job = j;
    return perform(s, t->troubled, c->id);
}

static void fail_each_call(const site *s, const change *c) {
    const trouble_kind faults[] = {TROUBLE_LASTING, TROUBLE_LANDING, TROUBLE_PASSING};
    size_t kinds = G_N_ELEMENTS(faults) - (rig_effort() == 1); // The last needs its retry.
    assert_false(shows_after(s, s->lake, c));
    int failures = 0;
    for (size_t kind = 0; kind < kinds; kind++) {
        for (int at = 1, hit = true; hit; at++) {
            g_auto(troubled_lake) t =
                troubled_lake_open(s->lake, (trouble){faults[kind], .at = at});
            g_autoptr(tarn_error) error = perform_in_trouble(s, &t, c, faults[kind]);
            hit = troubled_lake_was_hit(&t);
            failures += error != NULL;
            if (error && at > 1 && troubled_lake_is_unchanged(&t, s->lake))
                continue;
            assert_true(shows_after(s, t.calm, c) || error);
            assert_ok(perform(s, t.calm, c->id));
            assert_true(shows_after(s, t.calm, c));
        }
    }
    assert_true(failures > 0);
}

static void each_delivery_goes_in_once_after_each_store_fault(void **state) {
    g_auto(site) s = site_open(*state);
    assert_ok(deliver(s.lake, 1, "first"));
    assert_ok(perform(&s, s.lake, "hook"));
    assert_ok(deliver(s.lake, 2, NULL));
    assert_ok(deliver(s.lake, 1, "first"));
    assert_ok(deliver(s.lake, 3, NULL));
    fail_each_call(&s, &(change){"hook", show_rows, "1 ", "1 2 3 "});
}

static void a_delivery_that_landed_unanswered_and_is_sent_again_goes_in_once(void **state) {
    g_auto(site) s = site_open(*state);
    assert_ok(deliver(s.lake, 1, NULL));
    g_auto(troubled_lake) t = troubled_lake_open(s.lake, (trouble){TROUBLE_LANDING, .at = 1});
    assert_error(deliver(t.troubled, 2, "second"), TARN_TRANSIENT, "troubled");
    assert_ok(deliver(t.troubled, 2, "second"));
    assert_ok(perform(&s, t.calm, "hook"));
    assert_true(shows_after(&s, t.calm, &(change){NULL, show_rows, "", "1 2 "}));
}

// Leaves both projections one version behind.
static void fall_behind(const site *s) {
    assert_ok(deliver(s->lake, 1, NULL));
    for (const char *const *id = NAMES("hook", "things", "seen"); *id; id++)
        assert_ok(perform(s, s->lake, *id));
    assert_ok(deliver(s->lake, 2, NULL));
    assert_ok(perform(s, s->lake, "hook"));
}

static void objects_are_all_old_or_all_new_after_each_store_fault(void **state) {
    g_auto(site) s = site_open(*state);
    fall_behind(&s);
    fail_each_call(&s, &(change){"things", show_objects, "1* ", "1* 2 "});
}

static void no_point_is_lost_to_a_store_fault(void **state) {
    g_auto(site) s = site_open(*state);
    fall_behind(&s);
    assert_ok(perform(&s, s.lake, "things"));
    fail_each_call(&s, &(change){"seen", show_objects, "1* 2 ", "1* 2* "});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(each_delivery_goes_in_once_after_each_store_fault),
        sandbox_test(a_delivery_that_landed_unanswered_and_is_sent_again_goes_in_once),
        sandbox_test(objects_are_all_old_or_all_new_after_each_store_fault),
        sandbox_test(no_point_is_lost_to_a_store_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
