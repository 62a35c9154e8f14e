// `tarn diff`.
#include "base/json_large.h"
#include "base/limits.h"
#include "cli/data/changed_row.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

typedef struct {
    const json *key; // The names of its columns.
    int64_t added, changed, removed;
} tally;

static tarn_error *print_json(G_GNUC_UNUSED void *nothing, const char *before, const char *after) {
    difference_write_json(terminal_buffer(), before, after);
    terminal_print("\n");
    return terminal_drain();
}

// Rows with more are printed whole.
#define MOST_COMPARED_VALUES (32 * MIB / JSON_VALUE_BYTES)

static void print_changed_row(const json *key, const char *before, const char *after) {
    g_autoptr(json) old_row = NULL;
    g_autoptr(json) new_row = NULL;
    g_autoptr(tarn_error) too_deep =
        json_parse_at_most(before, strlen(before), MOST_COMPARED_VALUES, &old_row);
    if (!too_deep)
        too_deep = json_parse_at_most(after, strlen(after), MOST_COMPARED_VALUES, &new_row);
    // A value nested to the very limit is past it inside its row.
    if (too_deep)
        terminal_print("~ %s -> %s", before, after);
    else
        changed_row_append(terminal_buffer(), key, old_row, new_row);
    terminal_print("\n");
}

static tarn_error *print_text(void *context, const char *before, const char *after) {
    tally *t = context;
    t->added += !before;
    t->removed += !after;
    t->changed += before && after;
    if (before && after)
        print_changed_row(t->key, before, after);
    else
        terminal_print("%c %s\n", after ? '+' : '-', after ? after : before);
    return terminal_drain();
}

static tarn_error *diff(invocation *call) {
    g_autoptr(pinned_dataset) from = NULL;
    g_autoptr(pinned_dataset) to = NULL;
    if (operand(call, 1)) {
        TRY(operand_dataset(call, operand(call, 1), &from));
        TRY(operand_dataset(call, operand(call, 2), &to));
    } else if (call->branch) {
        TRY(ops_open_lake_and_branch(call->ops, operand(call, 0), &from, &to));
    } else {
        TRY(ops_open_last_two(call->ops, operand(call, 0), &from, &to));
    }
    if (call->json)
        return ops_diff(from, to, print_json, NULL);
    g_autoptr(json) key = json_new_array();
    for (size_t i = 0; to->schema && i < to->schema->key_count; i++)
        json_push(key, json_new_string(to->schema->columns[to->schema->key[i]].name));
    tally t = {.key = key};
    TRY(ops_diff(from, to, print_text, &t));
    terminal_print("%s added, %s changed, %s removed\n", words_count(t.added).text,
                   words_count(t.changed).text, words_count(t.removed).text);
    return NULL;
}

const command command_diff = {
    .name = "diff",
    .operands = "DATASET [FROM] [TO]",
    .summary = "Show the rows that differ between two versions",
    .details = "Without versions it compares the last two; without TO, FROM and the current one.\n"
               "On a branch, without versions, it compares the lake with the branch.\n"
               "Rows are matched by key, or without one by content.\n"
               "+ marks a row that was added, ~ one that changed, and - one that was removed.",
    .examples = NAMES("tarn diff shop.orders", "tarn diff shop.orders 0 1",
                      "tarn diff shop.sales --branch idea"),
    .run = diff,
};
