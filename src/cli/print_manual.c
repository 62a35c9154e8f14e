// The man page and the shells' completions, made from the table of commands while Tarn is built.
#include "cli/commands.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"

// Prints the text between `before` and `after`, as roff is to show it.
static void print_roff(const char *before, const char *text, const char *after) {
    g_autoptr(GString) safe = g_string_new(text);
    g_string_replace(safe, "\\", "\\e", 0);
    g_string_replace(safe, "-", "\\-", 0);
    g_string_replace(safe, "'", "\\(aq", 0);
    g_string_replace(safe, "`", "\\(ga", 0);
    g_string_replace(safe, "\n", "\n\\&", 0);
    terminal_print("%s\\&%s%s\n", before, safe->str, after);
}

static void print_man_flags(const flag *flags) {
    for (const flag *f = flags; f && f->name; f++) {
        g_autofree char *usage = flag_usage(f);
        print_roff(".TP\n\\fB", usage, "\\fR");
        print_roff("", f->help, "");
    }
}

static void print_man(const GPtrArray *commands) {
    terminal_print(".TH TARN 1 \"\" \"Tarn " TARN_VERSION "\"\n"
                   ".SH NAME\ntarn \\- keep typed, versioned tables fresh\n"
                   ".SH SYNOPSIS\n.B tarn\n[\\-C DIR] COMMAND\n"
                   ".SH DESCRIPTION\nTarn pulls rows from databases, APIs and files into datasets, "
                   "and reshapes them with SQL or code.\n"
                   "It works in the nearest folder upward that has a tarn.yaml.\n.SH OPTIONS\n");
    print_man_flags(common_flags);
    terminal_print(".SH COMMANDS\n");
    for (guint i = 0; i < commands->len; i++) {
        const command *c = commands->pdata[i];
        g_autofree char *usage = command_usage(c);
        print_roff(".SS ", usage, "");
        print_roff("", c->summary, ".");
        if (c->details)
            print_roff("", c->details, "");
        print_man_flags(c->flags);
        terminal_print(".PP\n.EX\n");
        for (const char *const *example = c->examples; *example; example++)
            print_roff("", *example, "");
        terminal_print(".EE\n");
    }
    terminal_print(".SH EXIT STATUS\n0 when done, 1 when a run failed or data was refused, 2 for "
                   "wrong usage or definitions.\n");
}

// The words that may follow `family` in a command's name, or with "" those that begin one.
static char *next_words(const GPtrArray *commands, const char *family) {
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < commands->len; i++) {
        g_auto(GStrv) parts = g_strsplit(((const command *)commands->pdata[i])->name, " ", 2);
        const char *word = !*family ? parts[0] : g_str_equal(parts[0], family) ? parts[1] : NULL;
        if (word && !g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL))
            g_ptr_array_add(words, g_strdup(word));
    }
    g_ptr_array_add(words, NULL);
    return g_strjoinv(" ", (char **)words->pdata);
}

static char *flag_names(const flag *flags) {
    GString *names = g_string_new(NULL);
    for (const flag *f = flags; f && f->name; f++)
        g_string_append_printf(names, " %s", f->name);
    return g_string_free(names, FALSE);
}

// A function that bash and zsh both read. Given the words so far, it sets `offer`.
static void print_offer_function(const GPtrArray *commands) {
    g_autofree char *firsts = next_words(commands, "");
    terminal_print("_tarn_offer() {\n    local named=''\n    while (($#)); do\n"
                   "        case $1 in\n        -C | --branch) (($# > 1)) || return; shift ;;\n"
                   "        -*) ;;\n        *) named=\"$named$1 \" ;;\n        esac\n"
                   "        shift\n    done\n    case $named in\n    '') offer='%s' ;;\n",
                   firsts);
    g_auto(GStrv) families = g_strsplit(firsts, " ", -1);
    for (char **family = families; *family; family++) {
        g_autofree char *seconds = next_words(commands, *family);
        if (*seconds)
            terminal_print("    '%s ') offer='%s' ;;\n", *family, seconds);
    }
    for (guint i = 0; i < commands->len; i++) {
        const command *c = commands->pdata[i];
        g_autofree char *names = flag_names(c->flags);
        terminal_print("    '%s '*) flags='%s' ;;\n", c->name, names);
    }
    g_autofree char *common = flag_names(common_flags);
    terminal_print("    esac\n    [[ $current != -* ]] || offer=\"$flags%s\"\n}\n\n", common);
}

static void print_bash(const GPtrArray *commands) {
    print_offer_function(commands);
    terminal_print("_tarn() {\n    local offer='' flags='' current=${COMP_WORDS[COMP_CWORD]}\n"
                   "    _tarn_offer \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"\n"
                   "    mapfile -t COMPREPLY < <(compgen -W \"$offer\" -- \"$current\")\n}\n\n"
                   "complete -o default -F _tarn tarn\n");
}

static void print_zsh(const GPtrArray *commands) {
    terminal_print("#compdef tarn\n\n");
    print_offer_function(commands);
    terminal_print("local offer='' flags='' current=$words[CURRENT]\n"
                   "_tarn_offer \"${(@)words[2,CURRENT-1]}\"\n"
                   "if [[ -n $offer ]]; then compadd -- ${=offer}; else _files; fi\n");
}

static void print_fish_entry(const char *condition, const char *what, const char *help) {
    g_autofree char *quoted = g_shell_quote(help);
    terminal_print("complete -c tarn -n '%s' %s -d %s\n", condition, what, quoted);
}

static void print_fish_word(const char *after, const char *word, const char *help) {
    g_autofree char *condition = g_strdup_printf("__tarn_after \"%s\"", after);
    g_autofree char *what = g_strconcat("-f -a ", word, NULL);
    print_fish_entry(condition, what, help);
}

static void print_fish_flags(const char *condition, const flag *flags) {
    for (const flag *f = flags; f && f->name; f++) {
        bool is_long = f->name[1] == '-';
        g_autofree char *what = g_strconcat(is_long ? "-l " : "-s ", f->name + 1 + is_long,
                                            f->value ? " -r" : "", NULL);
        print_fish_entry(condition, what, f->help);
    }
}

// Fish's own helpers take any word for a command's, wherever it stands.
static void print_fish(const GPtrArray *commands) {
    terminal_print("# Whether the words so far, without the options, match the pattern.\n"
                   "function __tarn_after\n"
                   "    set -l pattern $argv[1]\n"
                   "    argparse --ignore-unknown C= branch= -- (commandline -opc)[2..-1] "
                   "2>/dev/null; or return\n"
                   "    set -l named (string match -v -- '-*' $argv)\n"
                   "    string match -qr -- \"^$pattern\\$\" \"$named\"\n"
                   "end\n\n");
    print_fish_flags("true", common_flags);
    for (guint i = 0; i < commands->len; i++) {
        const command *c = commands->pdata[i];
        g_auto(GStrv) parts = g_strsplit(c->name, " ", 2);
        print_fish_word("", parts[0], parts[1] ? "" : c->summary);
        if (parts[1])
            print_fish_word(parts[0], parts[1], c->summary);
        g_autofree char *condition = g_strdup_printf("__tarn_after \"%s( .*)?\"", c->name);
        print_fish_flags(condition, c->flags);
    }
}

static tarn_error *print_manual(invocation *call) {
    void (*const printers[])(const GPtrArray *) = {print_man, print_bash, print_zsh, print_fish};
    int format = 0;
    TRY(choice_parse("format", operand(call, 0), NAMES("man", "bash", "zsh", "fish"), &format));
    g_autoptr(GPtrArray) commands = commands_named(NULL);
    printers[format](commands);
    return NULL;
}

const command command_print_manual = {
    .name = "print-manual",
    .operands = "FORMAT",
    .summary = "Print the man page, or the completions for bash, zsh or fish",
    .examples = NAMES("tarn print-manual man"),
    .standalone = true,
    .run = print_manual,
};
