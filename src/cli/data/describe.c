// `tarn describe`.
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "codec/print/display.h"

enum {
    LABEL_WIDTH = 14
};

// A text, or a list of texts. Prints nothing for null or an empty list.
static void print_fact(const char *label, const json *fact) {
    bool is_list = json_kind_of(fact) == JSON_ARRAY;
    size_t count = is_list ? json_count(fact) : json_text(fact) != NULL;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_text(is_list ? json_at(fact, i) : fact);
        if (i == 0)
            terminal_print("%-*s", LABEL_WIDTH, label);
        display_escape(terminal_buffer(), text, strlen(text), "");
        terminal_print(i + 1 < count ? ", " : "\n");
    }
}

// Keeps the text's lines, each indented by `width`, which the label fits in. Nothing for NULL.
static void print_description(const char *label, size_t width, const char *text) {
    if (!text)
        return;
    g_autoptr(GString) shown = g_string_new(NULL);
    display_escape(shown, label, strlen(label), "");
    terminal_print("%s", shown->str);
    size_t owed = width - MIN(width - 1, display_width(shown->str));
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    for (char **line = lines; *line; line++, owed = width) {
        terminal_print("%s%*s", line == lines ? "" : "\n", **line ? (int)owed : 0, "");
        display_escape(terminal_buffer(), *line, strlen(*line), "");
    }
    terminal_print("\n");
}

static void print_version(const pinned_dataset *d) {
    const version_info *v = d->version;
    if (v->number == NO_VERSION) {
        terminal_print("%-*snone yet\n", LABEL_WIDTH, "version");
        return;
    }
    terminal_print("%-*s%s, of %s\n", LABEL_WIDTH, "version", words_number(v->number).text,
                   words_instant(v->created_us).text);
    terminal_print("%-*s%s%s, %s in %s\n", LABEL_WIDTH, "size", d->tail.changes ? "about " : "",
                   words_plural(v->rows, "row").text, words_bytes(d->size_bytes).text,
                   words_plural(d->file_count, "file").text);
}

static void print_tail(const tail_info *tail) {
    if (!tail->changes) {
        terminal_print("%-*sempty, so other engines read this version\n", LABEL_WIDTH, "tail");
        return;
    }
    terminal_print("%-*s%s, %s; other engines read version %s, behind since %s\n", LABEL_WIDTH,
                   "tail", words_plural(tail->changes, "change").text,
                   words_bytes(tail->size_bytes).text, words_number(tail->base_version).text,
                   words_instant(tail->since_us).text);
}

static bool any_has(const json *columns, const char *key) {
    for (size_t i = 0; i < json_count(columns); i++)
        if (json_get(json_at(columns, i), key))
            return true;
    return false;
}

static void print_columns(const json *columns) {
    bool shows_sql = any_has(columns, "sql_type");
    g_autoptr(grid) g = terminal_grid();
    grid_add_column(g, "column", GRID_TEXT);
    grid_add_column(g, "type", GRID_WHOLE);
    if (shows_sql)
        grid_add_column(g, "in SQL", GRID_TEXT);
    for (size_t i = 0; i < json_count(columns); i++) {
        const json *c = json_at(columns, i);
        g_autofree char *type = g_strconcat(json_text_at(c, "type"),
                                            json_is_true(json_get(c, "nullable")) ? "?" : "", NULL);
        grid_add_cell(g, json_text_at(c, "name"));
        grid_add_cell(g, type);
        if (shows_sql)
            grid_add_cell(g, json_text_at(c, "sql_type") ?: "");
    }
    grid_finish(g);
}

// Below the table, in which a long text would find no room.
static void print_column_descriptions(const json *columns) {
    size_t width = 0;
    for (size_t i = 0; i < json_count(columns); i++)
        if (json_get(json_at(columns, i), "description"))
            width = MAX(width, display_width(json_text_at(json_at(columns, i), "name")) + 2);
    if (width)
        terminal_print("\n");
    for (size_t i = 0; i < json_count(columns); i++)
        print_description(json_text_at(json_at(columns, i), "name"), width,
                          json_text_at(json_at(columns, i), "description"));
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
    print_description("description", LABEL_WIDTH, json_text_at(facts, "description"));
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
    print_column_descriptions(json_get(facts, "columns"));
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
