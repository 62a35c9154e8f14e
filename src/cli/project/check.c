// `tarn check`.
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "ops/runs/definitions.h"

// The others have had a warning.
static void print_incremental(const json *models) {
    for (size_t i = 0; i < json_count(models); i++) {
        g_autofree char *columns = words_join(json_get(json_at(models, i), "by"));
        if (*columns)
            terminal_print("%s is kept incrementally, by %s.\n", json_key_at(models, i), columns);
    }
}

static tarn_error *check(invocation *call) {
    g_autoptr(json) incremental = json_new_object();
    TRY(ops_check(call->ops, flag_given(call, "--connect"), incremental));
    g_autoptr(json) summary = json_new_object();
    g_autoptr(GString) counts = g_string_new(NULL);
    const char *id = project_settings_of(call->project)->id;
    json_add(summary, "project", json_new_string(id));
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
        if (kind == DEFINITION_HISTORY) // Nobody has written those.
            continue;
        int64_t count = project_definitions(call->project, kind)->len;
        const char *noun = definition_kind_name(kind);
        g_autofree char *section = g_strconcat(noun, "s", NULL);
        json_add(summary, section, json_new_int(count));
        if (count)
            g_string_append_printf(counts, "%s%s", counts->len ? ", " : "",
                                   words_plural(count, noun).text);
    }
    if (call->json) {
        json_add(summary, "incremental", g_steal_pointer(&incremental));
        terminal_json(g_steal_pointer(&summary));
        return NULL;
    }
    print_incremental(incremental);
    terminal_print("%s is in order: %s.\n", id, counts->len ? counts->str : "nothing defined");
    return NULL;
}

const command command_check = {
    .name = "check",
    .operands = "",
    .summary = "Check every definition, and change nothing",
    .details = "Also holds the definitions against the stored datasets, and binds all SQL.",
    .flags = FLAGS({"--connect", NULL, "Also try each connector, and each source's overrides"},
                   FLAG_VAR),
    .examples = NAMES("tarn check", "tarn check --connect"),
    .run = check,
};
