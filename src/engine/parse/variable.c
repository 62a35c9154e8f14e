#include "engine/parse/variable.h"

#include "base/text.h"
#include "engine/parse/variable_uses.h"

enum {
    MOST_DIGITS = 38
};

typedef enum {
    VALUE_TEXT,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_DECIMAL,
    VALUE_FLOAT,
} value_kind;

static value_kind kind_of(const json *value) {
    if (json_kind_of(value) == JSON_BOOLEAN)
        return VALUE_BOOLEAN;
    if (json_kind_of(value) != JSON_NUMBER)
        return VALUE_TEXT;
    if (strpbrk(json_text(value), "eE"))
        return VALUE_FLOAT;
    return strchr(json_text(value), '.') ? VALUE_DECIMAL : VALUE_INTEGER;
}

static size_t count_digits(const char *number) {
    return strlen(number) - (*number == '-') - (strchr(number, '.') != NULL);
}

static tarn_error *check_size(const json *value) {
    value_kind kind = kind_of(value);
    if ((kind == VALUE_INTEGER || kind == VALUE_DECIMAL) &&
        count_digits(json_text(value)) > MOST_DIGITS)
        return error_hint(
            error_new(TARN_INVALID, "the number has more than %d digits", MOST_DIGITS),
            "shorten it, or make the default a float, as 1e3, or a text in quotes");
    return NULL;
}

// NULL if the text is none. A number is spelt so that it keeps its kind.
static json *parse_as(value_kind kind, const char *text) {
    if (kind == VALUE_TEXT)
        return g_utf8_validate(text, -1, NULL) ? json_new_string(text) : NULL;
    g_autoptr(json) value = NULL;
    error_free(json_parse(text, strlen(text), &value));
    value_kind found = kind_of(value);
    if (found == kind)
        return g_steal_pointer(&value);
    if (found < VALUE_INTEGER || found > kind)
        return NULL;
    g_autofree char *wider = g_strconcat(json_text(value), kind == VALUE_FLOAT ? "e0" : ".0", NULL);
    return json_new_number(wider);
}

// `shown` stands for the text in a message.
static tarn_error *read_as(value_kind kind, const char *name, const char *text, const char *shown,
                           json **out) {
    static const char *const forms[] = {
        [VALUE_TEXT] = "UTF-8 text",
        [VALUE_BOOLEAN] = "true or false",
        [VALUE_INTEGER] = "a whole number such as 30",
        [VALUE_DECIMAL] = "a decimal such as 0.25",
        [VALUE_FLOAT] = "a number such as 2.5e3",
    };
    g_autoptr(json) value = parse_as(kind, text);
    if (!value)
        return error_hint(
            error_new(TARN_INVALID, "$%s must be %s, not %s", name, forms[kind], shown),
            "a variable has the type of its default under vars");
    TRY_AS(check_size(value), "$%s", name);
    *out = g_steal_pointer(&value);
    return NULL;
}

// `${RATE:-0.2}` is a decimal, also in the quotes that YAML may need around it. As a text it would
// be rounded to 0 wherever it met an integer.
static value_kind kind_of_default(const options *entry) {
    g_autoptr(json) value = NULL;
    if (!entry->written) {
        value = options_to_json(entry);
        return kind_of(value);
    }
    const char *at = entry->written;
    size_t depth = 0;
    for (; g_str_has_prefix(at, "${"); depth++) {
        at += strlen("${") + strspn(at + strlen("${"), WORD_CHARACTERS);
        if (!g_str_has_prefix(at, ":-"))
            return VALUE_TEXT;
        at += strlen(":-");
    }
    size_t size = strcspn(at, "}");
    if (depth > 0 && strlen(at + size) == depth)
        error_free(json_parse(at, size, &value));
    return kind_of(value);
}

static tarn_error *read_default(const options *entry, json **out) {
    if (entry->kind == OPTIONS_NULL) {
        *out = json_new_null();
        return NULL;
    }
    g_autofree char *shown = options_shown(entry);
    g_autofree char *source = g_strconcat(entry->written ? "the value of " : "", shown, NULL);
    value_kind kind = entry->unset_variable ? VALUE_TEXT : kind_of_default(entry);
    return options_place(entry, read_as(kind, entry->key, entry->text, source, out));
}

tarn_error *variable_read(const options *entry, sql_variable **out) {
    const char *name = entry->key;
    if (!*name || g_ascii_isdigit(*name) || name[strspn(name, WORD_CHARACTERS)]) {
        g_autofree char *shown = text_excerpt(name, strlen(name));
        return error_hint(options_fault(entry, "%s is not a valid name for a variable", shown),
                          "use A-Z, a-z, 0-9 and _, and do not begin with a digit");
    }
    if (entry->kind == OPTIONS_LIST || entry->kind == OPTIONS_MAP)
        return error_hint(options_fault(entry, "the variable $%s must be a single value", name),
                          "for a list, write a text and split it: string_split($%s, ',')", name);
    json *value = NULL;
    TRY(read_default(entry, &value));
    *out = g_new(sql_variable, 1);
    **out = (sql_variable){g_strdup(name), value, .is_secret = entry->secret};
    return NULL;
}

void variable_free(sql_variable *v) {
    g_free(v->name);
    g_free(v->cast);
    json_free(v->value);
    error_free(v->unusable);
    g_free(v);
}

tarn_error *variable_set(sql_variable *v, const char *text) {
    g_autofree char *shown = text_excerpt(text, strlen(text));
    json *value = NULL;
    TRY(read_as(kind_of(v->value), v->name, text, shown, &value));
    json_free(v->value);
    v->value = value;
    v->is_secret = false;
    g_clear_pointer(&v->unusable, error_free);
    return NULL;
}

json *variable_blank(const sql_variable *v) {
    value_kind kind = kind_of(v->value);
    return parse_as(kind, kind == VALUE_TEXT ? "" : kind == VALUE_BOOLEAN ? "false" : "0");
}

// DuckDB's messages put a text in either kind of quotes.
static void name_in_text(const sql_variable *v, char **text) {
    if (!*text)
        return;
    GString *named = g_string_new(*text);
    for (const char *quote = "'\""; *quote; quote++) {
        g_autofree char *quoted = g_strdup_printf("%c%s%c", *quote, json_text(v->value), *quote);
        g_autofree char *shown = v->is_secret ? g_strdup_printf("$%s", v->name)
                                              : g_strdup_printf("%s ($%s)", quoted, v->name);
        g_string_replace(named, quoted, shown, 0);
    }
    g_free(*text);
    *text = g_string_free(named, FALSE);
}

void variable_name_in_fault(const sql_variable *v, tarn_error *fault) {
    if (!json_text(v->value))
        return;
    name_in_text(v, &fault->message);
    name_in_text(v, &fault->hint);
}

static bool is_plain(const char *character) {
    return *character == ' ' || g_unichar_isgraph(g_utf8_get_char(character));
}

// A line break would shift the lines of errors. And DuckDB turns unusual spaces into plain ones
// wherever it takes them to be outside quotes, which an apostrophe in a comment can bring about.
static void write_text(GString *sql, const char *text) {
    g_autoptr(GString) parts = g_string_new("'");
    bool is_joined = false;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        is_joined |= !is_plain(at);
        if (!is_plain(at))
            g_string_append_printf(parts, "', chr(%u), '", g_utf8_get_char(at));
        else if (*at == '\'')
            g_string_append(parts, "''");
        else
            g_string_append_unichar(parts, g_utf8_get_char(at));
    }
    g_string_append_printf(sql, is_joined ? "concat(%s')" : "%s'", parts->str);
}

// As wide as DuckDB makes a literal: a date takes an INTEGER of days, and no BIGINT.
static const char *integer_type(const json *value) {
    int64_t number = json_int(value, INT64_MIN);
    if (number == INT64_MIN)
        return "HUGEINT";
    return number >= INT32_MIN && number <= INT32_MAX ? "INTEGER" : "BIGINT";
}

static void write_texts(GString *sql, const json *value) {
    if (json_text(value)) {
        write_text(sql, json_text(value));
    } else if (json_kind_of(value) == JSON_ARRAY) {
        g_string_append_c(sql, '[');
        for (size_t i = 0; i < json_count(value); i++)
            write_texts(g_string_append(sql, i ? ", " : ""), json_at(value, i));
        g_string_append_c(sql, ']');
    } else {
        g_string_append(sql, "NULL");
    }
}

static void write_parameter(GString *sql, const sql_variable *v) {
    if (v->value)
        write_texts(g_string_append_c(sql, '('), v->value);
    else
        g_string_append_printf(sql, "($" OPEN_PARAMETER "%s", v->name);
    g_string_append_printf(sql, "%s%s)", v->cast ? "::" : "", v->cast ?: "");
}

// A number is cast, since a bare one after ORDER BY or GROUP BY would name a column.
void variable_write(GString *sql, const sql_variable *v) {
    if (v->is_parameter) {
        write_parameter(sql, v);
        return;
    }
    const char *text = json_text(v->value);
    g_string_append_c(sql, '(');
    switch (kind_of(v->value)) {
    case VALUE_TEXT:
        if (text)
            write_text(sql, text);
        else
            g_string_append(sql, "NULL");
        break;
    case VALUE_BOOLEAN:
        g_string_append(sql, json_is_true(v->value) ? "true" : "false");
        break;
    case VALUE_INTEGER:
        g_string_append_printf(sql, "'%s'::%s", text, integer_type(v->value));
        break;
    case VALUE_DECIMAL:
        g_string_append_printf(sql, "'%s'::DECIMAL(%zu,%zu)", text, count_digits(text),
                               strlen(strchr(text, '.') + 1));
        break;
    case VALUE_FLOAT:
        g_string_append_printf(sql, "'%s'::DOUBLE", text);
        break;
    }
    g_string_append_c(sql, ')');
}
