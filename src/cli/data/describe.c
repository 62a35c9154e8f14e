// `tarn describe`.
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "codec/print/display.h"

// A text, or a list of texts. Prints nothing for null or an empty list.
static void print_fact(const char *label, const json *fact) {
    bool is_list = json_kind_of(fact) == JSON_ARRAY;
    size_t count = is_list ? json_count(fact) : json_text(fact) != NULL;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_text(is_list ? json_at(fact, i) : fact);
        if (i == 0)
            terminal_print("%-14s", label);
        display_escape(terminal_buffer(), text, strlen(text), "");
        terminal_print(i + 1 < count ? ", " : "\n");
    }
}

static void print_version(const pinned_dataset *d) {
    const version_info *v = d->version;
    if (v->number == NO_VERSION) {
        terminal_print("%-14snone yet\n", "version");
        return;
    }
    terminal_print("%-14s%s, of %s\n", "version", words_number(v->number).text,
                   words_instant(v->created_us).text);
    terminal_print("%-14s%s%s, %s in %s\n", "size", d->tail.changes ? "about " : "",
                   words_plural(v->rows, "row").text, words_bytes(d->size_bytes).text,
                   words_plural(d->file_count, "file").text);
}

static void print_tail(const tail_info *tail) {
    if (!tail->changes) {
        terminal_print("%-14sempty, so other engines read this version\n", "tail");
        return;
    }
    terminal_print("%-14s%s, %s; other engines read version %s, behind since %s\n", "tail",
                   words_plural(tail->changes, "change").text, words_bytes(tail->size_bytes).text,
                   words_number(tail->base_version).text, words_instant(tail->since_us).text);
}

static bool any_has(const json *columns, const char *key) {
    for (size_t i = 0; i < json_count(columns); i++)
        if (json_get(json_at(columns, i), key))
            return true;
    return false;
}

static void print_columns(const json *columns) {
    bool shows_sql = any_has(columns, "sql_type"), shows_texts = any_has(columns, "description");
    g_autoptr(grid) g = terminal_grid();
    grid_add_column(g, "column", GRID_TEXT);
    grid_add_column(g, "type", GRID_WHOLE);
    if (shows_sql)
        grid_add_column(g, "in SQL", GRID_TEXT);
    if (shows_texts)
        grid_add_column(g, "description", GRID_WHOLE);
    for (size_t i = 0; i < json_count(columns); i++) {
        const json *c = json_at(columns, i);
        g_autofree char *type = g_strconcat(json_text_at(c, "type"),
                                            json_is_true(json_get(c, "nullable")) ? "?" : "", NULL);
        grid_add_cell(g, json_text_at(c, "name"));
        grid_add_cell(g, type);
        if (shows_sql)
            grid_add_cell(g, json_text_at(c, "sql_type") ?: "");
        if (shows_texts)
            grid_add_cell(g, json_text_at(c, "description") ?: "");
    }
    grid_finish(g);
}

static tarn_error *describe(invocation *call) {
    g_autoptr(pinned_dataset) d = NULL;
    TRY(operand_dataset(call, flag_text(call, "--version"), &d));
    g_autoptr(json) facts = ops_describe_dataset(call->ops, d);
    if (call->json) {
        terminal_json(g_steal_pointer(&facts));
        return NULL;
    }
    print_fact("dataset", json_get(facts, "id"));
    print_fact("description", json_get(facts, "description"));
    print_version(d);
    if (json_kind_of(json_get(facts, "tail")) == JSON_OBJECT && d->version->number != NO_VERSION)
        print_tail(&d->tail);
    print_fact("primary key", json_get(facts, "primary_key"));
    print_fact("sequence by", json_get(facts, "sequence_by"));
    print_fact("partition by", json_get(facts, "partition_by"));
    print_fact("checks", json_get(facts, "checks"));
    print_fact("written by", json_get(facts, "writers"));
    print_fact("location", json_get(facts, "location"));
    terminal_print("\n");
    print_columns(json_get(facts, "columns"));
    return NULL;
}

const command command_describe = {
    .name = "describe",
    .operands = "DATASET",
    .summary = "Show a dataset's columns, key, size and location",
    .details = "The location is a Delta Lake table, which other engines can open.",
    .flags = FLAGS({"--version", "N", "Describe version N, not the current one"}),
    .examples = NAMES("tarn describe shop.orders"),
    .run = describe,
};
