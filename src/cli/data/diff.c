// `tarn diff`.
#include "base/json_large.h"
#include "base/limits.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

typedef struct {
    const schema *schema;
    int64_t added, changed, removed;
} tally;

static tarn_error *print_json(G_GNUC_UNUSED void *nothing, const char *before, const char *after) {
    difference_write_json(terminal_buffer(), before, after);
    terminal_print("\n");
    return terminal_drain();
}

static void print_value(const json *v) {
    g_autofree char *text = v ? json_to_text(v) : NULL;
    terminal_print("%s", text ? text : "null");
}

static bool same_value(const json *a, const json *b) {
    if (json_kind_of(a) == JSON_NULL || json_kind_of(b) == JSON_NULL)
        return json_kind_of(a) == json_kind_of(b);
    return json_equal(a, b);
}

static void print_cell_change(const char *name, const json *before, const json *after) {
    if (same_value(json_get(before, name), json_get(after, name)))
        return;
    terminal_print("  %s: ", name);
    print_value(json_get(before, name));
    terminal_print(" -> ");
    print_value(json_get(after, name));
}

// The key, then only the cells that differ.
static void print_change(const schema *s, const json *before, const json *after) {
    g_autoptr(json) key = json_new_object();
    for (size_t i = 0; i < s->key_count; i++) {
        const char *name = s->columns[s->key[i]].name;
        json_add(key, name, json_copy(json_get(after, name)));
    }
    terminal_print("~ ");
    print_value(key);
    for (size_t i = 0; i < json_count(after); i++)
        print_cell_change(json_key_at(after, i), before, after);
    for (size_t i = 0; i < json_count(before); i++) {
        if (!json_get(after, json_key_at(before, i)))
            print_cell_change(json_key_at(before, i), before, after);
    }
    terminal_print("\n");
}

// Rows with more are printed whole.
#define MOST_COMPARED_VALUES (32 * MIB / JSON_VALUE_BYTES)

static void print_changed_row(const schema *s, const char *before, const char *after) {
    g_autoptr(json) old_row = NULL;
    g_autoptr(json) new_row = NULL;
    g_autoptr(tarn_error) too_deep =
        json_parse_at_most(before, strlen(before), MOST_COMPARED_VALUES, &old_row);
    if (!too_deep)
        too_deep = json_parse_at_most(after, strlen(after), MOST_COMPARED_VALUES, &new_row);
    // A value nested to the very limit is past it inside its row.
    if (too_deep)
        terminal_print("~ %s -> %s\n", before, after);
    else
        print_change(s, old_row, new_row);
}

static tarn_error *print_text(void *context, const char *before, const char *after) {
    tally *t = context;
    t->added += !before;
    t->removed += !after;
    t->changed += before && after;
    if (before && after)
        print_changed_row(t->schema, before, after);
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
    tally t = {.schema = to->schema};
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
