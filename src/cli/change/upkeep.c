// `tarn flush`, `tarn maintain` and `tarn verify`, which go through stored datasets one by one.
#include "ops/data/upkeep.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

// Calls `work` for each dataset that the operands name, or with none for each that is stored.
// Reports its failures and goes on.
static tarn_error *each_table(invocation *call,
                              tarn_error *(*work)(invocation *call, const char *id)) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(ops_choose_tables(call->ops, call->operands, &ids));
    if (ids->len == 0 && !call->json)
        terminal_print("No dataset is stored yet.\n");
    for (guint i = 0; i < ids->len; i++) {
        terminal_progress("%s %s", call->command->name, (const char *)ids->pdata[i]);
        tarn_error *fault = work(call, ids->pdata[i]);
        if (fault && fault->kind == TARN_CANCELLED)
            return fault;
        invocation_fail(call, fault);
        terminal_flush();
        TRY(interrupt_check());
    }
    return NULL;
}

static int64_t count_of(const json *report, const char *key) {
    return json_int(json_get(report, key), 0);
}

static void print_report(const invocation *call, const char *id, bool dry_run, const json *r) {
    if (call->json) {
        terminal_json(json_copy(r));
        return;
    }
    g_autoptr(GString) done = g_string_new(NULL);
    if (count_of(r, "changes_flushed"))
        g_string_append_printf(done, ", %s %s", dry_run ? "would flush" : "flushed",
                               words_plural(count_of(r, "changes_flushed"), "change").text);
    if (count_of(r, "files_compacted"))
        g_string_append_printf(done, ", %s %s as %s", dry_run ? "would rewrite" : "rewrote",
                               words_plural(count_of(r, "files_compacted"), "file").text,
                               words_count(count_of(r, "files_written")).text);
    if (count_of(r, "versions_expired"))
        g_string_append_printf(done, ", %s %s", dry_run ? "would expire" : "expired",
                               words_plural(count_of(r, "versions_expired"), "version").text);
    if (count_of(r, "files_removed"))
        g_string_append_printf(done, ", %s %s (%s)", dry_run ? "would remove" : "removed",
                               words_plural(count_of(r, "files_removed"), "file").text,
                               words_bytes(count_of(r, "bytes_removed")).text);
    terminal_print("%s: %s\n", id, done->len ? done->str + strlen(", ") : "nothing to do");
}

static tarn_error *flush_dataset(invocation *call, const char *id) {
    g_autoptr(json) report = NULL;
    TRY(ops_flush(call->ops, id, &report));
    print_report(call, id, false, report);
    return NULL;
}

static tarn_error *flush(invocation *call) {
    return each_table(call, flush_dataset);
}

static tarn_error *maintain_dataset(invocation *call, const char *id) {
    bool dry_run = flag_given(call, "--dry-run");
    g_autoptr(json) report = NULL;
    TRY(ops_maintain(call->ops, id, dry_run, &report));
    print_report(call, id, dry_run, report);
    return NULL;
}

static tarn_error *prune_runs(invocation *call) {
    bool dry_run = flag_given(call, "--dry-run");
    int64_t count = 0;
    TRY(ops_prune_history(call->ops, dry_run, &count));
    if (count && !call->json)
        terminal_print("history: %s %s\n", dry_run ? "would remove" : "removed",
                       words_plural(count, "run").text);
    return NULL;
}

static tarn_error *maintain(invocation *call) {
    TRY(each_table(call, maintain_dataset));
    return call->operands->len > 0 ? NULL : prune_runs(call);
}

static json *verdict_to_json(const char *id, int64_t version, const tarn_error *faults) {
    json *object = json_new_object();
    json_add(object, "dataset", json_new_string(id));
    json_add(object, "version", version_to_json(version));
    json_add(object, "ok", json_new_boolean(!faults));
    json *messages = json_add(object, "faults", json_new_array());
    for (; faults; faults = faults->next)
        json_push(messages, json_new_string(faults->message));
    return object;
}

static tarn_error *verify_dataset(invocation *call, const char *id) {
    int64_t version = NO_VERSION, rows = 0, changes = 0;
    tarn_error *faults = ops_verify(call->ops, id, &version, &rows, &changes);
    if (faults && faults->kind == TARN_CANCELLED)
        return faults;
    if (call->json)
        terminal_json(verdict_to_json(id, version, faults));
    else if (faults)
        terminal_print("failed   %s\n", id);
    else if (version == NO_VERSION)
        terminal_print("ok       %s has no version yet\n", id);
    else if (changes)
        terminal_print("ok       %s version %s, %s and a tail of %s\n", id,
                       words_number(version).text, words_plural(rows, "row").text,
                       words_plural(changes, "change").text);
    else
        terminal_print("ok       %s version %s, %s\n", id, words_number(version).text,
                       words_plural(rows, "row").text);
    // Whatever the damage, it is not a fault of usage.
    if (faults)
        faults->kind = TARN_FAILED;
    return faults;
}

static tarn_error *verify(invocation *call) {
    return each_table(call, verify_dataset);
}

const command command_flush = {
    .name = "flush",
    .operands = "[DATASET...]",
    .summary = "Bring the plain Delta table up to date",
    .details = "Other engines read a dataset with tail: true as of its last flush. This changes\n"
               "no row and makes no version. With no dataset it takes all of them.",
    .examples = NAMES("tarn flush", "tarn flush shop.orders"),
    .writes = true,
    .run = flush,
};

const command command_maintain = {
    .name = "maintain",
    .operands = "[DATASET...]",
    .summary = "Compact files, and remove what retention allows",
    .details = "Flushes any tail first. Changes no row and makes no version. With no dataset it\n"
               "takes all of them, and also removes old runs from the history.",
    .flags = FLAGS({"--dry-run", NULL, "Say what it would do, and change nothing"}),
    .examples = NAMES("tarn maintain --dry-run", "tarn maintain shop.orders"),
    .writes = true,
    .run = maintain,
};

const command command_verify = {
    .name = "verify",
    .operands = "[DATASET...]",
    .summary = "Check that stored datasets are whole",
    .details = "Reads every row of the current version. Checks files, keys, digests and blobs.",
    .examples = NAMES("tarn verify", "tarn verify shop.orders"),
    .run = verify,
};
