#include "base/file.h"
#include "base/text.h"
#include "codec/infer/infer_formats.h"

static void table_profile_free(table_profile *p) {
    g_ptr_array_unref(p->files);
    g_ptr_array_unref(p->columns);
    g_free(p->sheet);
    g_free(p->rows);
    g_free(p);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table_profile, table_profile_free)

static table_profile *table_profile_new(file_format format, const char *name) {
    table_profile *p = g_new0(table_profile, 1);
    p->format = format;
    p->files = g_ptr_array_new_with_free_func(g_free);
    p->columns = g_ptr_array_new_with_free_func(column_profile_free);
    g_ptr_array_add(p->files, g_strdup(name));
    return p;
}

GPtrArray *table_profiles_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)table_profile_free);
}

static bool is_json(const table_profile *p) {
    return p->format == FILE_JSON || p->format == FILE_JSON_LINES;
}

static column_profile *find_column(const table_profile *p, const char *name) {
    for (guint i = 0; i < p->columns->len; i++) {
        if (g_str_equal(((column_profile *)p->columns->pdata[i])->name, name))
            return p->columns->pdata[i];
    }
    g_autofree char *wanted = mapping_loose_name(name);
    for (guint i = 0; i < p->columns->len && !is_json(p); i++) {
        g_autofree char *loose = mapping_loose_name(((column_profile *)p->columns->pdata[i])->name);
        if (g_str_equal(loose, wanted))
            return p->columns->pdata[i];
    }
    return NULL;
}

static bool has_columns_of(const table_profile *p, const table_profile *other) {
    for (guint i = 0; i < other->columns->len; i++) {
        const column_profile *wanted = other->columns->pdata[i], *c = find_column(p, wanted->name);
        if (!c || (c->is_typed && !type_equal(c->type, wanted->type)))
            return false;
    }
    return true;
}

static bool differ_only_in_digits(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, G_CSET_DIGITS);
        b += strspn(b, G_CSET_DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

// JSON leaves out the keys that it has no value for, so its files' names have a say too.
static bool have_one_shape(const table_profile *a, const table_profile *b) {
    if (a->format != b->format || a->is_misnamed != b->is_misnamed ||
        g_strcmp0(a->sheet, b->sheet) != 0 || g_strcmp0(a->rows, b->rows) != 0)
        return false;
    if (is_json(a) && differ_only_in_digits(a->files->pdata[0], b->files->pdata[0]))
        return has_columns_of(a, b) || has_columns_of(b, a);
    return a->columns->len == b->columns->len && has_columns_of(a, b) && has_columns_of(b, a);
}

static void merge(table_profile *into, const table_profile *from) {
    g_ptr_array_add(into->files, g_strdup(from->files->pdata[0]));
    into->row_count += from->row_count;
    into->trim |= from->trim;
    into->has_semicolons |= from->has_semicolons;
    if (into->delimiter != from->delimiter)
        into->delimiter = '\0';
    if (into->skip_rows != from->skip_rows)
        into->skip_rows = 0;
    for (guint i = 0; i < from->columns->len; i++) {
        const column_profile *added = from->columns->pdata[i];
        column_profile *c = find_column(into, added->name);
        if (!c) {
            c = column_profile_new(added->name);
            g_ptr_array_add(into->columns, c);
        }
        column_merge(c, added);
    }
}

// Takes `p`.
static void add_profile(GPtrArray *profiles, table_profile *p) {
    g_autoptr(table_profile) added = p;
    if (p->columns->len == 0)
        return;
    for (guint i = 0; i < profiles->len; i++) {
        if (have_one_shape(profiles->pdata[i], p)) {
            merge(profiles->pdata[i], p);
            return;
        }
    }
    g_ptr_array_add(profiles, g_steal_pointer(&added));
}

// `*no_header` becomes the fault of a sheet that has cells but no usable header.
static tarn_error *infer_sheet(table_file table, bool is_one_of_several, GPtrArray *profiles,
                               tarn_error **no_header) {
    g_autoptr(table_profile) p = table_profile_new(FILE_XLSX, table.name);
    p->sheet = is_one_of_several ? g_strdup(table.sheet) : NULL;
    g_autofree char *shown = text_excerpt(table.sheet, strlen(table.sheet));
    g_autofree char *place = g_strdup_printf("%s: sheet %s", table.name, shown);
    table.name = place;
    tarn_error *fault = infer_table(&table, p);
    if (!fault) {
        add_profile(profiles, g_steal_pointer(&p));
        return NULL;
    }
    fault = error_wrap(fault, "sheet %s", shown);
    if (!p->lacks_header || !is_one_of_several)
        return fault;
    error_add(no_header, fault);
    return NULL;
}

static size_t count_files(const GPtrArray *profiles) {
    size_t count = 0;
    for (guint i = 0; i < profiles->len; i++)
        count += ((const table_profile *)profiles->pdata[i])->files->len;
    return count;
}

// A sheet without a header, such as one of notes, is left out if another sheet has a table.
static tarn_error *infer_sheets(table_file table, GPtrArray *profiles) {
    const GPtrArray *sheets = xlsx_book_shown_sheets(table.book);
    size_t before = count_files(profiles);
    g_autoptr(tarn_error) no_header = NULL;
    for (guint i = 0; i < sheets->len; i++) {
        table.sheet = sheets->pdata[i];
        TRY(infer_sheet(table, sheets->len > 1, profiles, &no_header));
    }
    if (count_files(profiles) == before)
        return g_steal_pointer(&no_header);
    for (const tarn_error *e = no_header; e; e = e->next)
        job_warn(table.job, "%s: left out %s; add it by itself with --sheet, and %s", table.name,
                 e->message, e->hint);
    return NULL;
}

static tarn_error *infer_workbook(table_file table, GPtrArray *profiles) {
    g_autoptr(xlsx_book) book = NULL;
    TRY(xlsx_book_open(table.job, table.path, table.kind->unpack_limit_bytes, &book));
    table.book = book;
    table.sheet = table.plan->sheet;
    return table.sheet ? infer_sheet(table, false, profiles, NULL) : infer_sheets(table, profiles);
}

static tarn_error *count_rows(const inference *in, void *reader, table_profile *p) {
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(job_check(in->job));
        TRY(in->parquet->next(reader, &b));
        if (!b)
            return NULL;
        p->row_count += (int64_t)b->count;
    }
}

static tarn_error *infer_parquet(const inference *in, const char *path, table_profile *p) {
    void *reader = NULL;
    TRY(in->parquet->open(in->parquet->context, path, &reader));
    const schema *s = in->parquet->schema(reader);
    g_auto(GStrv) names = typed_column_names(s, NULL);
    for (size_t i = 0; i < s->column_count; i++) {
        column_profile *c = column_profile_new(names[i]);
        c->is_typed = true;
        c->type = s->columns[i].type;
        c->type.zoneless = c->type.is_numeral = false;
        g_ptr_array_add(p->columns, c);
    }
    tarn_error *error = count_rows(in, reader, p);
    in->parquet->close(reader);
    return error;
}

static tarn_error *infer_by_kind(const inference *in, const table_file *table,
                                 GPtrArray *profiles) {
    file_format format = table->kind->format;
    if (format == FILE_XLSX)
        return infer_workbook(*table, profiles);
    g_autoptr(table_profile) p = table_profile_new(format, table->name);
    if (format == FILE_CSV)
        TRY(infer_table(table, p));
    else if (format == FILE_PARQUET)
        TRY(infer_parquet(in, table->path, p));
    else
        TRY(infer_json(in, &(input_file){table->path, table->name, NULL}, table->kind, p));
    add_profile(profiles, g_steal_pointer(&p));
    return NULL;
}

tarn_error *infer_file(const inference *in, const input_file *file, GPtrArray *profiles) {
    file_kind kind;
    TRY(read_plan_inspect(in->plan, file, &kind));
    g_autofree char *unpacked = NULL;
    if (kind.format == FILE_XLSX || kind.format == FILE_PARQUET)
        TRY(file_kind_unpack(&kind, in->job, file->path, &unpacked));
    table_file table = {in->job, in->plan, unpacked ? unpacked : file->path, file->name,
                        .kind = &kind};
    TRY(infer_by_kind(in, &table, profiles));
    return unpacked ? file_remove_tree(unpacked) : NULL;
}

static value_syntax choose_syntax(const table_profile *p, const value_syntax *given) {
    spelling_evidence numbers = {0}, dates = {0};
    for (guint i = 0; i < p->columns->len; i++) {
        const column_profile *c = p->columns->pdata[i];
        if (column_may_be_number(c))
            evidence_merge(&numbers, &c->evidence);
        else if (column_may_be_moment(c))
            evidence_merge(&dates, &c->evidence);
    }
    value_syntax syntax = *given;
    if (!syntax.decimal_separator)
        syntax.decimal_separator = evidence_decimal_separator(&numbers);
    // Else a sync would doubt 1.234 in those of the files that have no 1.5.
    if (!syntax.decimal_separator && p->has_semicolons && numbers.point && !numbers.comma &&
        !numbers.doubtful_comma)
        syntax.decimal_separator = '.';
    if (!syntax.date_format)
        syntax.date_format = evidence_date_format(&dates);
    syntax.doubts_point = p->has_semicolons || numbers.comma;
    return syntax;
}

static void set_character(json *read, const char *key, char c) {
    json_set(read, key, json_new_string((char[]){c, '\0'}));
}

static void write_options(const table_profile *p, const value_syntax *syntax, json *read) {
    if (p->is_misnamed)
        json_set(read, "format", json_new_string(file_format_names[p->format]));
    if (p->sheet)
        json_set(read, "sheet", json_new_string(p->sheet));
    if (p->rows)
        json_set(read, "rows", json_new_string(p->rows));
    if (p->format == FILE_CSV && p->delimiter && p->delimiter != ',')
        set_character(read, "delimiter", p->delimiter);
    if (p->trim)
        json_set(read, "trim", json_new_boolean(true));
    if (p->skip_rows || json_get(read, "skip_rows"))
        json_set(read, "skip_rows", json_new_int(p->skip_rows));
    if (syntax->decimal_separator && read_option_applies("decimal_separator", p->format))
        set_character(read, "decimal_separator", syntax->decimal_separator);
    if (syntax->date_format)
        json_set(read, "date_format", json_new_string(syntax->date_format));
}

// A column's name has no control character, begins with no $, and is unlike the others in any case.
static char *fit_name(const char *field, GHashTable *taken) {
    g_autoptr(GString) name = g_string_new(*field == '$' || !*field ? "_" : "");
    for (const char *at = field; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        g_string_append_unichar(name, g_unichar_iscntrl(c) ? ' ' : c);
    }
    size_t size = name->len;
    for (int i = 2; !g_hash_table_add(taken, g_utf8_casefold(name->str, -1)); i++)
        g_string_append_printf(g_string_truncate(name, size), "_%d", i);
    return g_strdup(name->str);
}

static void map_field(json *fields, const char *name, const column_profile *c, column_type type) {
    if (c->json_kinds == 1U << JSON_NUMBER && type.kind == TYPE_STRING) {
        json *binding = json_add(fields, name, json_new_object());
        json_add(binding, "field", json_new_string(c->name));
        json_add(binding, "format", json_new_string("text"));
    } else if (!g_str_equal(name, c->name)) {
        json_add(fields, name, json_new_string(c->name));
    }
}

schema *table_profile_to_schema(const table_profile *p, const value_syntax *given, json *read,
                                json *doubts) {
    value_syntax syntax = choose_syntax(p, given);
    write_options(p, &syntax, read);
    schema *s = schema_new();
    g_autoptr(json) fields = json_new_object();
    g_autoptr(GHashTable) taken = text_set_new();
    for (guint i = 0; i < p->columns->len; i++) {
        const column_profile *c = p->columns->pdata[i];
        const char *doubt = NULL;
        column_type type = column_choose_type(c, &syntax, &doubt);
        g_autofree char *name = fit_name(c->name, taken);
        schema_add_column(s, name, type, c->value_count < p->row_count || c->value_count == 0);
        map_field(fields, name, c, type);
        g_autofree char *said = column_describe_doubt(c, type, doubt);
        if (said)
            json_add(doubts, name, json_new_string(said));
    }
    if (json_count(fields) > 0)
        json_set(read, "fields", g_steal_pointer(&fields));
    return s;
}
