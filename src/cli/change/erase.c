// `tarn erase`.
#include "ops/data/erase.h"

#include <stdio.h>

#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"

// Adds ", 3 rows" and the like, unless the count is 0.
static void add_count(GString *text, const char *verb, const json *counts, const char *key,
                      const char *noun) {
    int64_t count = json_int(json_get(counts, key), 0);
    if (count)
        g_string_append_printf(text, ", %s %s", verb, words_plural(count, noun).text);
}

static void print_line(const char *title, const GString *text) {
    terminal_print("%s: %s\n", title, text->len ? text->str + strlen(", ") : "nothing found");
}

static void print_report(const json *report, bool is_done) {
    const char *removed = is_done ? "removed" : "would remove";
    const json *datasets = json_get(report, "datasets");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_count(datasets); i++) {
        const json *dataset = json_at(datasets, i);
        g_string_truncate(text, 0);
        if (json_is_true(json_get(dataset, "rebuilt")))
            g_string_append(text, is_done ? ", ran its step" : ", would run its step");
        add_count(text, removed, dataset, "rows", "row");
        add_count(text, removed, dataset, "rejects", "reject");
        add_count(text, is_done ? "gave up" : "would give up", dataset, "versions", "old version");
        print_line(json_text_at(dataset, "dataset"), text);
    }
    g_string_truncate(text, 0);
    add_count(text, is_done ? "ingested" : "would ingest", report, "inbox_files", "inbox file");
    add_count(text, removed, report, "blobs", "blob");
    add_count(text, is_done ? "blanked" : "would blank", report, "texts", "logged text");
    g_autofree char *branches = words_join(json_get(report, "branches"));
    if (*branches)
        g_string_append_printf(text, ", %s the branches %s", is_done ? "dropped" : "would drop",
                               branches);
    print_line("elsewhere", text);
    terminal_print(is_done ? "\nThe %s is erased, and later runs leave their rows out.\n"
                           : "\nNothing has changed. Add --yes to erase the %s for good.\n",
                   json_text_at(report, "subject"));
    terminal_print("\nOut of reach:\n");
    const json *limits = json_get(report, "not_reached");
    for (size_t i = 0; i < json_count(limits); i++)
        terminal_print("- %s\n", json_text(json_at(limits, i)));
}

static char *read_value(void) {
    char *line = NULL;
    size_t room = 0;
    ssize_t size = getline(&line, &room, stdin);
    char *text = g_strndup(size > 0 ? line : "", size > 0 ? strcspn(line, "\r\n") : 0);
    free(line);
    return text;
}

static tarn_error *erase(invocation *call) {
    g_autofree char *piped = operand_path(call, 1) ? NULL : read_value();
    erase_order order = {operand(call, 0), piped ?: operand(call, 1), flag_given(call, "--yes"),
                         flag_given(call, "--rebuild")};
    g_autoptr(json) report = NULL;
    TRY(ops_erase(call->ops, &order, &report));
    if (call->json)
        terminal_json(g_steal_pointer(&report));
    else
        print_report(report, order.is_confirmed);
    return NULL;
}

const command command_erase = {
    .name = "erase",
    .operands = "SUBJECT VALUE",
    .summary = "Remove one person everywhere, and keep them out",
    .details = "Without --yes it shows what it would remove. Old versions that held the person\n"
               "go too, whatever retention says. With - for VALUE it reads a line from standard\n"
               "input, which keeps the value out of the shell's history.",
    .flags = FLAGS({"--yes", NULL, "Confirm: this cannot be undone"},
                   {"--rebuild", NULL, "Let it build anew the models that gather rows"}),
    .examples = NAMES("tarn erase customer 4711", "tarn erase customer 4711 --yes"),
    .writes = true,
    .run = erase,
};
