// The connector, datasets and syncs for a file or a folder of them.
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/add/add.h"
#include "cli/add/add_key.h"
#include "cli/add/add_paths.h"
#include "cli/add/add_yaml.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "codec/infer/infer.h"
#include "connectors/file/file_read.h"
#include "connectors/file/place/glob.h"
#include "connectors/file/place/local.h"

typedef struct {
    inference inference;
    const json *given; // Read options.
    file_place *place;
    bool is_folder;
    GPtrArray *tables; // Of table_profile.
    GHashTable *ids;
    GString *datasets, *syncs;
    bool has_key; // Some table has the columns of --primary-key.
} survey;

static bool is_readable_kind(const read_plan *plan, const char *name) {
    g_autoptr(tarn_error) unknown = read_plan_file_kind(plan, name, &(file_kind){0});
    return !unknown;
}

static tarn_error *survey_file(survey *s, const char *name, place_entry *entry) {
    if (!g_utf8_validate(name, -1, NULL)) {
        g_autofree char *shown = text_excerpt(name, strlen(name));
        return error_hint(error_new(TARN_INVALID, "the name %s is not UTF-8", shown),
                          "rename the file");
    }
    bool is_copied = s->place->ops->fetch != NULL;
    g_autofree char *path = is_copied ? NULL : local_place_path(s->place, name);
    terminal_progress("reading %s", name);
    if (is_copied)
        TRY_AS(place_copy(s->place, name, entry, &path), "%s", name);
    TRY_AS(infer_file(&s->inference, &(input_file){path, name, NULL}, s->tables), "%s", name);
    g_autoptr(GPtrArray) warnings = job_take_warnings(s->inference.job);
    for (guint i = 0; i < warnings->len; i++)
        terminal_note("warning: %s", (const char *)warnings->pdata[i]);
    return is_copied ? file_remove_tree(path) : NULL;
}

static tarn_error *survey_named(survey *s, const char *name) {
    g_auto(place_entry) entry = {0};
    TRY(s->place->ops->look(s->place, name, &entry));
    return survey_file(s, name, &entry);
}

static tarn_error *survey_folder(survey *s) {
    g_autoptr(GPtrArray) names = NULL;
    TRY(place_glob(s->place, "**", &names));
    for (guint i = 0; i < names->len; i++) {
        place_file *file = names->pdata[i];
        const char *name = file->name;
        if (is_readable_kind(s->inference.plan, name))
            TRY(survey_file(s, name, &file->entry));
        else if (!g_str_has_suffix(name, ".yaml"))
            terminal_note("warning: %s is left out: its name tells no format that Tarn reads",
                          name);
    }
    return NULL;
}

static char *choose_dataset_id(survey *s, const table_profile *table, const char *base) {
    if (s->tables->len == 1)
        return g_strdup(base);
    g_autofree char *part = table->sheet
                                ? add_id_from_name(table->sheet, strlen(table->sheet), "sheet")
                                : add_id_from_files(table->files, "data");
    char *id = g_strdup_printf("%s.%s", base, part);
    for (int i = 2; !g_hash_table_add(s->ids, g_strdup(id)); i++) {
        g_free(id);
        id = g_strdup_printf("%s.%s_%d", base, part, i);
    }
    return id;
}

static tarn_error *choose_path(const survey *s, const table_profile *table, json **out) {
    const char *first = table->files->pdata[0];
    if (table->files->len > 1 || (s->is_folder && s->tables->len == 1))
        return add_choose_path(s->place, table->files, out);
    g_autofree char *pattern = s->place->ops->list ? add_literal_pattern(first) : g_strdup(first);
    *out = json_new_string(pattern);
    return NULL;
}

static json *describe_columns(const schema *columns) {
    json *described = json_new_object();
    for (size_t i = 0; i < columns->column_count; i++) {
        const column *c = &columns->columns[i];
        g_autofree char *type = type_to_text(c->type);
        g_autofree char *text = g_strconcat(type, c->nullable ? "?" : "", NULL);
        json_add(described, c->name, json_new_string(text));
    }
    return described;
}

static void report_table(addition *a, const char *id, const table_profile *table,
                         const json *columns, const json *read) {
    g_string_append_printf(a->findings, "%s: %s in %s\n", id,
                           words_plural(table->row_count, "row").text,
                           words_plural(table->files->len, "file").text);
    yaml_write_entry(a->findings, 2, "read", read);
    yaml_write_entry(a->findings, 2, "columns", columns);
}

static void warn_of_doubts(const char *id, const json *doubts) {
    for (size_t i = 0; i < json_count(doubts); i++)
        terminal_note("warning: %s: column %s %s", id, json_key_at(doubts, i),
                      json_text(json_at(doubts, i)));
}

// Among several tables, one that lacks the key's columns goes without a key.
static tarn_error *choose_key(survey *s, const table_profile *table, schema *columns,
                              const addition *a, const char *id, json **out) {
    g_autoptr(GArray) positions = NULL;
    g_autoptr(tarn_error) missing = add_key_find(columns, a->primary_key, &positions);
    if (missing && s->tables->len == 1)
        return g_steal_pointer(&missing);
    if (missing) {
        terminal_note("warning: %s gets no primary key: %s", id, missing->message);
        return NULL;
    }
    s->has_key = true;
    return add_key_apply(table, positions, columns, out);
}

static tarn_error *define_table(survey *s, const table_profile *table, addition *a) {
    g_autofree char *id = choose_dataset_id(s, table, a->id);
    json *path = NULL;
    TRY(choose_path(s, table, &path));
    g_autoptr(json) sync = json_new_object(), dataset = json_new_object(),
                    doubts = json_new_object();
    json_add(sync, "from", json_new_string(a->id));
    json *read = json_add(sync, "read", json_new_object());
    json_add(sync, "into", json_new_string(id));
    json_add(read, "path", path);
    for (size_t i = 0; i < json_count(s->given); i++) {
        if (read_option_applies(json_key_at(s->given, i), table->format))
            json_add(read, json_key_at(s->given, i), json_copy(json_at(s->given, i)));
    }
    g_autoptr(schema) settled =
        table_profile_to_schema(table, &s->inference.plan->syntax, read, doubts);
    g_autoptr(json) key = NULL;
    if (a->primary_key)
        TRY_AS(choose_key(s, table, settled, a, id, &key), "%s", id);
    const json *columns = json_add(dataset, "columns", describe_columns(settled));
    if (key)
        json_add(dataset, "primary_key", json_copy(key));

    g_autofree char *sync_id = g_strconcat("sync-", id, NULL);
    yaml_write_definition(s->datasets, id, dataset);
    yaml_write_definition(s->syncs, sync_id, sync);
    json_push(a->runs, json_new_string(sync_id));
    report_table(a, id, table, columns, read);
    if (key)
        yaml_write_entry(a->findings, 2, "primary_key", key);
    warn_of_doubts(id, doubts);
    if (!a->dataset)
        a->dataset = g_strdup(id);
    return NULL;
}

static void define_connector(addition *a, const char *root) {
    g_autoptr(json) connector = json_new_object();
    json_add(connector, "type", json_new_string("file"));
    if (!g_str_equal(root, a->folder))
        json_add(connector, "root", json_new_string(addition_path(a, root)));
    g_autoptr(GString) text = g_string_new(NULL);
    yaml_write_definition(text, a->id, connector);
    addition_add_file(a, "connectors", text->str);
}

static tarn_error *check_options_apply(const survey *s) {
    for (size_t i = 0; i < json_count(s->given); i++) {
        const char *key = json_key_at(s->given, i);
        file_format format = FILE_UNKNOWN;
        bool applies = false;
        for (guint k = 0; k < s->tables->len && !applies; k++) {
            format = ((const table_profile *)s->tables->pdata[k])->format;
            applies = read_option_applies(key, format);
        }
        if (applies)
            continue;
        g_autofree char *name = g_strdelimit(g_strdup(key), "_", '-');
        g_autoptr(tarn_error) unused = error_new(
            TARN_INVALID, "--%s has no effect on the format %s", name, file_format_names[format]);
        // Without these two, other rows or values would be loaded than were asked for.
        if (g_strv_contains(NAMES("sheet", "null_values"), key))
            return error_hint(g_steal_pointer(&unused), "leave it out");
        terminal_note("warning: %s", unused->message);
    }
    return NULL;
}

static tarn_error *survey_and_define(survey *s, const char *name, addition *a) {
    TRY(s->is_folder ? survey_folder(s) : survey_named(s, name));
    if (s->tables->len == 0)
        return error_hint(
            error_new(TARN_REFUSED, "%s holds no table", name),
            "give CSV, TSV, xlsx, JSON, JSON Lines or Parquet, with a header or a row");
    TRY(check_options_apply(s));
    if (!a->id)
        a->id = s->is_folder
                    ? add_id_from_name(name, strlen(name), "data")
                    : add_id_from_files(((table_profile *)s->tables->pdata[0])->files, "data");
    for (guint i = 0; i < s->tables->len; i++)
        TRY(define_table(s, s->tables->pdata[i], a));
    if (a->primary_key && !s->has_key)
        return error_hint(error_new(TARN_INVALID, "no table has the columns of --primary-key"),
                          "leave it out to see their columns");
    addition_add_file(a, "datasets", s->datasets->str);
    addition_add_file(a, "syncs", s->syncs->str);
    return NULL;
}

static tarn_error *check_target(const char *target, const char *path, bool *is_folder) {
    struct stat status;
    if (!g_utf8_validate(path, -1, NULL))
        return error_new(TARN_INVALID, "the path is not valid UTF-8");
    // The target goes unnamed where it might be a mistyped URL with a password.
    if (stat(path, &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return error_hint(error_new(TARN_INVALID, "%s is no file, folder or URL",
                                    strpbrk(target, "@=") ? "that" : target),
                          "check the path; a URL begins as postgresql://, mysql:// or s3:// does");
    *is_folder = S_ISDIR(status.st_mode);
    return NULL;
}

tarn_error *add_tables_of(file_place *root, const char *name, bool is_folder, const json *given,
                          addition *a) {
    g_autoptr(arena) memory = arena_new();
    g_autoptr(schema) no_columns = schema_new();
    tarn_error *faults = NULL;
    g_autoptr(read_plan) plan =
        read_plan_new(options_from_json(given, memory), no_columns, MODE_SNAPSHOT, &faults);
    TRY(faults);
    if (!is_folder && !is_readable_kind(plan, name))
        return error_hint(
            error_new(TARN_INVALID, "%s: its name tells no format that Tarn reads", name),
            "give --format csv, xlsx, json, jsonl or parquet; save .xls and .ods as .xlsx");
    job *j = root->job;
    g_autoptr(engine) e = engine_new(j);
    batch_reader_ops parquet = file_connector_parquet(e);
    g_autoptr(GPtrArray) tables = table_profiles_new();
    g_autoptr(GHashTable) ids = text_set_new();
    g_autoptr(GString) datasets = g_string_new(NULL), syncs = g_string_new(NULL);
    survey s = {{j, plan, &parquet}, given, root, is_folder, tables, ids, datasets, syncs, false};
    return survey_and_define(&s, name, a);
}

tarn_error *add_files(const char *target, const json *given, addition *a) {
    g_autofree char *path = g_canonicalize_filename(target, NULL);
    bool is_folder = false;
    TRY(check_target(target, path, &is_folder));
    g_autofree char *name = g_path_get_basename(path), *parent = g_path_get_dirname(path);
    g_autoptr(job) j = job_new(&(job_settings){.cancelled = &interrupted});
    g_autoptr(file_place) root = local_place_new(j, "/", is_folder ? path : parent);
    TRY(add_tables_of(root, name, is_folder, given, a));
    define_connector(a, root->shown_root);
    return NULL;
}
