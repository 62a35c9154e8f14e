// GOptionContext would convert arguments by the locale, take `-- comment` and `-5` for options, and
// suggest nothing.
#include "cli/arguments.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/invocation/flags.h"

static tarn_error *with_usage(tarn_error *error, const command *c) {
    g_autofree char *usage = command_usage(c);
    return error_hint(error, "usage: %s; `tarn %s --help` has more", usage, c->name);
}

// SQL may begin with a comment, and a value with a minus; neither has the shape of an option.
static bool looks_like_flag(const char *word) {
    size_t dashes = strspn(word, "-");
    if (dashes < 1 || dashes > 2 || !g_ascii_isalpha(word[dashes]))
        return false;
    return !strchr(word, '\n') && strcspn(word, " \t") >= strcspn(word, "=");
}

static tarn_error *find_flag(const invocation *call, const char *name, const flag **out) {
    const flag *lists[] = {(call->command ? call->command : &command_help)->flags, common_flags};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const flag *f = lists[i]; f && f->name; f++) {
            if (g_str_equal(f->name, name)) {
                *out = f;
                return NULL;
            }
            g_ptr_array_add(names, (void *)f->name);
        }
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *hint =
        call->command ? g_strdup_printf("`tarn %s --help` lists its options", call->command->name)
                      : g_strdup("a command's own options go after its name");
    return ops_not_found_among("option", name, (const char *const *)names->pdata, hint);
}

// Reads the flag at `*next`, and moves past it and its value.
static tarn_error *take_flag(invocation *call, char ***next) {
    const char *word = *(*next)++;
    const char *equals = strchr(word, '=');
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    const flag *f = NULL;
    TRY(find_flag(call, g_str_equal(name, "-h") ? "--help" : name, &f));
    const char *text = equals ? equals + 1 : "";
    if (!f->value && equals)
        return error_new(TARN_INVALID, "%s takes no value", name);
    if (f->value && !equals) {
        if (!**next || looks_like_flag(**next))
            return error_new(TARN_INVALID, "%s needs a value: %s %s", name, name, f->value);
        text = *(*next)++;
    }
    if (g_str_equal(name, "--var"))
        g_ptr_array_add(call->variables, (void *)text);
    else if (g_str_equal(name, "--using"))
        g_ptr_array_add(call->usings, (void *)text);
    else if (!g_hash_table_insert(call->flags, (void *)f->name, (void *)text) && f->value)
        return error_new(TARN_INVALID, "%s is given twice", name);
    return NULL;
}

// The words so far, which name a command or begin to.
static tarn_error *match_command(invocation *call) {
    g_autofree char *name = g_strjoin(" ", operand(call, 0), operand(call, 1), NULL);
    g_autoptr(GPtrArray) matches = commands_named(name);
    if (matches->len == 0)
        return command_unknown(name);
    const command *first = matches->pdata[0];
    if (g_str_equal(first->name, name)) {
        call->command = first;
        g_ptr_array_set_size(call->operands, 0);
    }
    return NULL;
}

// A command may also head a family, as `branches` does for `branches drop`.
static void match_member(invocation *call) {
    g_autofree char *name = g_strjoin(" ", call->command->name, operand(call, 0), NULL);
    g_autoptr(GPtrArray) matches = commands_named(name);
    if (matches->len == 0)
        return;
    call->command = matches->pdata[0];
    g_ptr_array_set_size(call->operands, 0);
}

static tarn_error *incomplete_command(const char *family) {
    g_autoptr(GPtrArray) members = commands_named(family);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < members->len; i++) {
        const command *c = members->pdata[i];
        g_string_append_printf(list, "%s%s", i ? ", " : "", c->name + strlen(family) + 1);
    }
    tarn_error *e = error_new(TARN_INVALID, "`tarn %s` needs one of: %s", family, list->str);
    return error_hint(e, "`tarn %s --help` describes them", family);
}

static tarn_error *count_operands(const invocation *call) {
    const command *c = call->command;
    g_auto(GStrv) wanted = g_strsplit(c->operands, " ", -1);
    size_t most = g_strv_length(wanted);
    const char *missing = call->operands->len < most ? wanted[call->operands->len] : NULL;
    if (missing && *missing != '[')
        return with_usage(error_new(TARN_INVALID, "%s is missing", missing), c);
    const char *extra = strstr(c->operands, "...") ? NULL : operand(call, most);
    if (!extra)
        return NULL;
    g_autofree char *shown = text_excerpt(extra, strlen(extra));
    return with_usage(error_new(TARN_INVALID, "%s is one argument too many", shown), c);
}

static void turn_into_help(invocation *call) {
    if (call->command) {
        g_ptr_array_set_size(call->operands, 0);
        g_ptr_array_add(call->operands, (void *)call->command->name);
    }
    call->command = &command_help;
}

tarn_error *arguments_parse(char **arguments, invocation *call) {
    call->operands = g_ptr_array_new();
    call->variables = g_ptr_array_new();
    call->usings = g_ptr_array_new();
    call->flags = g_hash_table_new(g_str_hash, g_str_equal);
    bool flags_ended = false;
    for (char **next = arguments; *next;) {
        if (!flags_ended && g_str_equal(*next, "--")) {
            flags_ended = true;
            next++;
        } else if (!flags_ended && looks_like_flag(*next)) {
            TRY(take_flag(call, &next));
            // Before any command it asks for Tarn's version; `rows` has a flag of the same name.
            if (!call->command && flag_given(call, "--version"))
                call->command = &command_help;
        } else {
            g_ptr_array_add(call->operands, *next++);
            if (!call->command)
                TRY(match_command(call));
            else if (call->operands->len == 1)
                match_member(call);
        }
    }
    call->json = flag_given(call, "--json");
    if (flag_given(call, "--help") || (!call->command && call->operands->len == 0))
        turn_into_help(call);
    return call->command ? count_operands(call) : incomplete_command(operand(call, 0));
}

void invocation_clear(invocation *call) {
    g_clear_pointer(&call->operands, g_ptr_array_unref);
    g_clear_pointer(&call->variables, g_ptr_array_unref);
    g_clear_pointer(&call->usings, g_ptr_array_unref);
    g_clear_pointer(&call->flags, g_hash_table_unref);
}
