#include "cli/add/add.h"

#include <glib/gstdio.h>

#include "base/file.h"
#include "cli/add/scaffold.h"
#include "cli/invocation/flags.h"
#include "cli/invocation/report.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "project/builder.h"
#include "project/files/dotenv.h"
#include "project/load/load.h"

static void addition_clear(addition *a) {
    g_free(a->id);
    json_free(a->runs);
    g_string_free(a->findings, TRUE);
    g_free(a->dataset);
    json_free(a->files);
    json_free(a->secrets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(addition, addition_clear)

void addition_add_file(addition *a, const char *section_name, const char *text) {
    g_autofree char *name = g_strdup_printf("%s/%s.yaml", section_name, a->id);
    json_add(a->files, name, json_new_string(text));
}

void addition_add_source(addition *a, const char *connector, const char *lines) {
    g_autofree char *source = g_strdup_printf("%s:\n  from: %s\n%s", a->id, a->id, lines);
    addition_add_file(a, "connectors", connector);
    addition_add_file(a, "sources", source);
    json_push(a->runs, json_new_string(a->id));
}

char *addition_variable(const addition *a, const char *key) {
    g_autofree char *name = g_strconcat(g_ascii_isdigit(*a->id) ? "_" : "", a->id, "_", key, NULL);
    return g_strcanon(g_ascii_strup(name, -1), G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

const char *addition_add_secret(addition *a, const char *key, const char *text) {
    g_autofree char *name = addition_variable(a, key);
    json_add(a->secrets, name, json_new_string(text));
    return json_key_at(a->secrets, json_count(a->secrets) - 1);
}

const char *addition_path(const addition *a, const char *path) {
    g_autofree char *inside = g_strconcat(a->folder, "/", NULL);
    return g_str_has_prefix(path, inside) ? path + strlen(inside) : path;
}

static char *choose_folder(const invocation *call) {
    g_autofree char *here = g_get_current_dir();
    char *found = NULL;
    if (!flag_given(call, "-C"))
        error_free(project_find_folder(here, &found));
    return found ? found : g_steal_pointer(&here);
}

static tarn_error *taken(const char *what) {
    return error_hint(error_new(TARN_INVALID, "%s is already there; nothing was written", what),
                      "choose another name with --as");
}

static tarn_error *faults_of(const char *folder) {
    g_autoptr(project) p = NULL;
    return project_load(folder, &p);
}

static bool is_among(const tarn_error *fault, const tarn_error *others) {
    while (others && !g_str_equal(others->message, fault->message))
        others = others->next;
    return others != NULL;
}

// Faults that were there before do not count: a model may well be written before its inputs are
// added, one at a time.
static tarn_error *check_no_new_fault(const char *folder, const tarn_error *before) {
    g_autoptr(tarn_error) faults = faults_of(folder);
    const tarn_error *fault = faults;
    while (fault && is_among(fault, before))
        fault = fault->next;
    if (!fault) {
        if (faults)
            terminal_note("warning: the project has other faults, which `tarn check` lists");
        return NULL;
    }
    error_add(&faults, error_hint(error_new(TARN_INVALID, "nothing was added"),
                                  "if its name is in the way, choose another with --as"));
    return g_steal_pointer(&faults);
}

static tarn_error *write_definitions(const addition *a, json *created) {
    const char *folder = a->folder;
    for (size_t i = 0; i < json_count(a->files); i++) {
        if (scaffold_exists(folder, json_key_at(a->files, i)))
            return taken(json_key_at(a->files, i));
    }
    g_autoptr(tarn_error) before = faults_of(folder);
    if (!scaffold_exists(folder, PROJECT_FILE)) {
        g_autofree char *id = scaffold_project_id(folder, a->id);
        g_autofree char *text = g_strconcat("project: ", id, "\n" SCAFFOLD_SETTINGS, NULL);
        TRY(scaffold_ignore_file(folder, created));
        TRY(scaffold_create(folder, PROJECT_FILE, text, created));
    }
    for (size_t i = 0; i < json_count(a->files); i++)
        TRY(scaffold_create(folder, json_key_at(a->files, i), json_text(json_at(a->files, i)),
                            created));
    return check_no_new_fault(folder, before);
}

static void append_assignment(GString *text, const char *name, const char *secret) {
    g_string_append_printf(text, "%s%s=\"",
                           text->len && text->str[text->len - 1] != '\n' ? "\n" : "", name);
    for (; *secret; secret++) {
        g_string_append(text, strchr("\"\\$", *secret) ? "\\" : "");
        g_string_append_c(text, *secret);
    }
    g_string_append(text, "\"\n");
}

static tarn_error *add_assignment(GString *text, GHashTable *values, const char *name,
                                  const char *secret) {
    // The environment comes first, so another value there would be used in place of this one.
    const char *stored = g_hash_table_lookup(values, name), *set = g_getenv(name);
    if ((stored && !g_str_equal(stored, secret)) || (set && !g_str_equal(set, secret))) {
        g_autofree char *what = g_strconcat("another value of ", name, NULL);
        return taken(what);
    }
    if (!stored)
        append_assignment(text, name, secret);
    return NULL;
}

static tarn_error *write_secrets(const addition *a, json *written) {
    const char *folder = a->folder;
    g_autofree char *path = g_build_filename(folder, DOTENV_FILE, NULL);
    g_autoptr(GBytes) before = NULL;
    TRY(file_read(path, &before));
    g_autoptr(GString) text = g_string_new(before ? g_bytes_get_data(before, NULL) : "");
    tarn_error *faults = NULL;
    g_autoptr(GHashTable) values = dotenv_parse(text->str, &faults);
    TRY(faults);
    for (size_t i = 0; i < json_count(a->secrets); i++)
        TRY(add_assignment(text, values, json_key_at(a->secrets, i),
                           json_text(json_at(a->secrets, i))));
    // The file that replaces another takes its mode.
    if (before && g_chmod(path, 0600) != 0)
        return error_from_errno("cannot make %s private", path);
    g_autoptr(GError) failure = NULL;
    if (!g_file_set_contents_full(path, text->str, (gssize)text->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &failure))
        return error_new(TARN_FAILED, "%s", failure->message);
    json_push(written, json_new_string(DOTENV_FILE));
    return scaffold_exists(folder, ".gitignore") ? NULL : scaffold_ignore_file(folder, written);
}

static tarn_error *write_all(const addition *a, json *written) {
    tarn_error *error = write_definitions(a, written);
    if (!error && json_count(a->secrets))
        error = write_secrets(a, written);
    for (size_t i = 0; error && i < json_count(written); i++) {
        g_autofree char *path = g_build_filename(a->folder, json_text(json_at(written, i)), NULL);
        if (!g_str_equal(json_text(json_at(written, i)), DOTENV_FILE))
            g_unlink(path);
    }
    return error;
}

// How a suggested command begins.
static char *command_start(const invocation *call, const addition *a) {
    g_autofree char *tarn = scaffold_command_word(), *place = scaffold_shell_word(a->folder);
    return g_strconcat(tarn, flag_given(call, "-C") ? " -C " : NULL, place, NULL);
}

static void report_added(const invocation *call, const addition *a, const json *written) {
    bool runs = flag_given(call, "--run");
    if (call->json && !runs) {
        json *result = json_new_object();
        json_add(result, "id", json_new_string(a->id));
        json_add(result, "files", json_copy(written));
        terminal_json(result);
    } else if (!call->json) {
        g_autofree char *names = words_join(written);
        terminal_print("%sAdded %s. Wrote %s.\n", a->findings->str, a->id, names);
    }
    terminal_flush();
}

static void suggest_next(const invocation *call, const addition *a) {
    g_autofree char *tarn = command_start(call, a);
    if (!flag_given(call, "--run")) {
        terminal_print("Load it: %s run", tarn);
        for (size_t i = 0; i < json_count(a->runs); i++)
            terminal_print(" %s", json_text(json_at(a->runs, i)));
        terminal_print("\n");
    } else if (a->dataset) {
        // In quotes, an id such as `order` is no word of SQL.
        terminal_print("Try: %s query 'select * from \"%s\" limit 10'\n", tarn, a->dataset);
    } else {
        terminal_print("Try: %s datasets\n", tarn);
    }
}

static tarn_error *run_added(invocation *call) {
    for (guint i = 0; i < call->operands->len; i++)
        report_make_room(call, operand(call, i));
    for (guint i = 0; i < call->operands->len; i++) {
        g_autoptr(run_record) record = NULL;
        TRY(interrupt_check());
        TRY(ops_run(call->ops, operand(call, i), NULL, &record));
        report_run(call, record);
    }
    return NULL;
}

static json *list_of_words(const char *text) {
    json *list = json_new_array();
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (char **word = parts; *word; word++)
        json_push(list, json_new_string(g_strstrip(*word)));
    // So that an empty text is a word too, as it is between two commas.
    if (!*parts)
        json_push(list, json_new_string(""));
    return list;
}

static json *read_options_of(const invocation *call) {
    json *given = json_new_object();
    for (const flag *f = call->command->flags; f->name; f++) {
        if (!f->value ||
            g_strv_contains(NAMES("--as", "--primary-key", "--header", "--key"), f->name) ||
            !flag_given(call, f->name))
            continue;
        g_autofree char *key = g_strdelimit(g_strdup(f->name + strlen("--")), "-", '_');
        g_autofree char *text = g_utf8_make_valid(flag_text(call, f->name), -1);
        json_add(given, key,
                 g_str_equal(key, "null_values") ? list_of_words(text) : json_new_string(text));
    }
    return given;
}

static tarn_error *find_addition(const invocation *call, addition *a) {
    const char *target = operand(call, 0);
    if (a->id)
        TRY(id_check(a->id));
    g_autoptr(json) given = read_options_of(call);
    if (place_kind_of_url(target))
        return add_remote(target, given, a);
    if (a->header || a->key_file)
        return error_hint(error_new(TARN_INVALID, "--header and --key apply only to a file's URL"),
                          "leave them out");
    bool is_vendor = add_is_vendor(target);
    if (!is_vendor && !add_is_database(target))
        return add_files(target, given, a);
    if (a->primary_key)
        return error_hint(
            error_new(TARN_INVALID, "--primary-key applies only to files"),
            "a table keeps its own key, unless the source's overrides set primary_key");
    if (json_count(given) > 0)
        return error_hint(
            error_new(TARN_INVALID, "%s applies only to files", json_key_at(given, 0)),
            "for a database or a vendor, give only --as and --run");
    if (!is_vendor)
        return add_database(target, a);
    add_vendor(target, a);
    return NULL;
}

static tarn_error *add(invocation *call) {
    g_autofree char *folder = choose_folder(call);
    g_auto(addition) a = {.folder = folder,
                          .id = g_strdup(flag_text(call, "--as")),
                          .primary_key = flag_text(call, "--primary-key"),
                          .header = flag_text(call, "--header"),
                          .key_file = flag_text(call, "--key"),
                          .secrets = json_new_object(),
                          .runs = json_new_array(),
                          .findings = g_string_new(NULL),
                          .files = json_new_object()};
    TRY(find_addition(call, &a));
    g_autoptr(json) written = json_new_array();
    TRY(write_all(&a, written));
    report_added(call, &a, written);
    g_ptr_array_set_size(call->operands, 0);
    for (size_t i = 0; i < json_count(a.runs); i++)
        g_ptr_array_add(call->operands, (char *)json_text(json_at(a.runs, i)));
    if (flag_given(call, "--run"))
        TRY(invocation_in_project(call, folder, run_added));
    if (!call->json && call->status == 0)
        suggest_next(call, &a);
    return NULL;
}

const command command_add = {
    .name = "add",
    .operands = "PATH-OR-URL",
    .summary = "Write the definitions for files or a source",
    .details = "Takes CSV, TSV, xlsx, JSON, JSON Lines or Parquet, or a folder of them, also at\n"
               "s3://, https:// or sftp://; or postgresql://..., mysql://... or a SQLite file;\n"
               "or stripe, hubspot, salesforce or airtable. Makes a project if there is none.\n"
               "Passwords and headers go to .env, which only you can read.",
    .flags = FLAGS({"--as", "ID", "Name the dataset or the source"}, {"--run", NULL, "Load it now"},
                   {"--primary-key", "COLUMNS", "The key of a file's rows, such as id or a,b"},
                   {"--header", "TEXT", "For https://, such as \"X-Api-Key: KEY\""},
                   {"--key", "FILE", "For sftp://, the private key"},
                   {"--sheet", "NAME", "Only this sheet of a workbook"},
                   {"--null-values", "WORDS", "Cells that mean null, such as NA,n/a"},
                   {"--format", "FORMAT", "For files whose names do not tell it"},
                   {"--encoding", "NAME", "For text that is not UTF-8"},
                   {"--delimiter", "C", "What parts the cells"},
                   {"--skip-rows", "N", "The lines above the header, or 0"},
                   {"--date-format", "FORMAT", "Such as %d/%m/%Y"},
                   {"--decimal-separator", "C", "A point or a comma"}),
    .examples = NAMES("tarn add shop.db --run",
                      "tarn add postgresql://reader@127.0.0.1/erp --as billing", "tarn add stripe"),
    .standalone = true,
    .writes = true,
    .run = add,
};
