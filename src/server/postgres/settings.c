#include "server/postgres/settings.h"

#include "base/clock.h"
#include "base/options.h"
#include "base/text.h"
#include "pgwire/error.h"
#include "pgwire/tokens.h"
#include "server/postgres/reply.h"

enum {
    LONGEST_VALUE = 1024
};

typedef struct {
    const char *name, *usual;
    // Gives the value to keep for a text, or NULL to refuse it. Without one, the setting is fixed.
    char *(*read)(const char *text);
    const char *takes; // For the hint.
    bool is_reported;
    bool is_ignored; // Any value is taken, and it stays as it is.
} setting;

static char *read_any(const char *text) {
    return g_strdup(text);
}

static char *only_letters(const char *text) {
    GString *letters = g_string_new(NULL);
    for (; *text; text++)
        if (g_ascii_isalnum(*text))
            g_string_append_c(letters, g_ascii_tolower(*text));
    return g_string_free(letters, FALSE);
}

// SQL_ASCII asks for the bytes as they are.
static char *read_encoding(const char *text) {
    g_autofree char *name = only_letters(text);
    if (g_str_equal(name, "sqlascii"))
        return g_strdup("SQL_ASCII");
    return g_strv_contains(NAMES("utf8", "unicode"), name) ? g_strdup("UTF8") : NULL;
}

static char *read_date_style(const char *text) {
    g_autofree char *words = only_letters(text);
    return g_str_has_prefix(words, "iso") || g_strv_contains(NAMES("mdy", "dmy", "ymd"), words)
               ? g_strdup("ISO, MDY")
               : NULL;
}

// Java's `GMT-03:00` has POSIX's sign, as does the database's Etc/GMT-3.
static char *read_time_zone(const char *text) {
    if (g_regex_match_simple("^(Etc/)?(UTC|GMT|Z|UCT|Zulu)([+-]0+(:00)?)?$", text, G_REGEX_CASELESS,
                             0))
        return g_strdup("UTC");
    bool is_offset = g_regex_match_simple("^(GMT|UTC)[+-][0-9]{1,2}(:00)?$", text, 0, 0);
    g_autofree char *name =
        is_offset ? g_strdup_printf("Etc/GMT%+d", (int)g_ascii_strtoll(text + 3, NULL, 10))
                  : g_strdup(text);
    // GLib would also take a path, and POSIX's rules.
    if (!g_regex_match_simple("^[A-Z][A-Za-z_-]*(/[A-Za-z0-9_+-]+)*$", name, 0, 0))
        return NULL;
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(name);
    return zone ? g_steal_pointer(&name) : NULL;
}

// -1 if it is none.
static int64_t duration_us(const char *text) {
    static const struct {
        const char *name;
        int64_t us;
    } units[] = {{"", MILLISECOND_US}, {"ms", MILLISECOND_US}, {"s", SECOND_US},
                 {"min", MINUTE_US},   {"h", HOUR_US},         {"d", DAY_US}};
    char *unit = NULL;
    double count = g_ascii_isdigit(*text) ? g_ascii_strtod(text, &unit) : 0;
    for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++)
        if (g_str_equal(unit + strspn(unit, " "), units[i].name))
            return (int64_t)MIN(count * (double)units[i].us, 1000.0 * DAY_US);
    return -1;
}

static char *read_duration(const char *text) {
    return duration_us(text) < 0 ? NULL : g_strdup(text);
}

static const setting known[] = {
    {"TimeZone", "UTC", read_time_zone, "a name such as Europe/Paris", .is_reported = true},
    {"search_path", "\"$user\", public", .read = read_any},
    {"statement_timeout", "0", read_duration, .takes = "a time such as 500ms or 10s"},
    {"application_name", "", read_any, .is_reported = true},
    {"client_encoding", "UTF8", read_encoding, "UTF8", .is_reported = true},
    {"DateStyle", "ISO, MDY", read_date_style, "ISO", .is_reported = true},

    {"IntervalStyle", "postgres", .is_reported = true},
    {"integer_datetimes", "on", .is_reported = true},
    {"is_superuser", "off", .is_reported = true},
    {"server_encoding", "UTF8", .is_reported = true},
    {"server_version", "15.0 (Tarn " TARN_VERSION ")", .is_reported = true},
    {"standard_conforming_strings", "on", .is_reported = true},
    {"in_hot_standby", "off", .is_reported = true},
    {"server_version_num", .usual = "150000"},
    {"bytea_output", .usual = "hex"},
    {"lc_collate", .usual = "C"},
    {"lc_ctype", .usual = "C"},
    {"max_identifier_length", .usual = "255"},
    {"max_index_keys", .usual = "32"},
    {"role", .usual = "none"},

    {"default_transaction_read_only", "on", .is_reported = true, .is_ignored = true},
    {"transaction_read_only", "on", .is_ignored = true},
    {"default_transaction_isolation", "repeatable read", .is_ignored = true},
    {"transaction_isolation", "repeatable read", .is_ignored = true},

    // Drivers and tools send these, and they change nothing.
    {"client_min_messages", "notice", .read = read_any},
    {"extra_float_digits", "1", .read = read_any},
    {"geqo", "on", .read = read_any},
    {"idle_in_transaction_session_timeout", "0", .read = read_any},
    {"idle_session_timeout", "0", .read = read_any},
    {"jit", "off", .read = read_any},
    {"lc_messages", "C", .read = read_any},
    {"lc_monetary", "C", .read = read_any},
    {"lc_numeric", "C", .read = read_any},
    {"lc_time", "C", .read = read_any},
    {"lock_timeout", "0", .read = read_any},
    {"row_security", "on", .read = read_any},
    {"synchronous_commit", "on", .read = read_any},
    {"work_mem", "4MB", .read = read_any},
};

static tarn_error *find(const char *name, const setting **out) {
    const char *names[G_N_ELEMENTS(known) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        *out = &known[i];
        names[i] = known[i].name;
        if (g_ascii_strcasecmp(name, known[i].name) == 0)
            return NULL;
    }
    g_autofree char *shown = text_excerpt(name, strlen(name));
    tarn_error *e = pgwire_error("42704", "there is no setting %s", shown);
    const char *nearest = text_nearest(name, names);
    return nearest ? error_hint(e, "did you mean %s?", nearest)
                   : error_hint(e, "SHOW ALL lists them");
}

static const char *value_of(const json *settings, const setting *s) {
    return json_text_at(settings, s->name) ?: s->usual;
}

tarn_error *settings_set(json *settings, const json *initial, const char *name, const char *text) {
    const setting *s = NULL;
    TRY(find(name, &s));
    text = text ?: value_of(initial, s);
    if (s->is_ignored || (!s->read && g_ascii_strcasecmp(text, s->usual) == 0))
        return NULL;
    g_autofree char *kept = s->read && strlen(text) <= LONGEST_VALUE ? s->read(text) : NULL;
    if (!kept) {
        g_autofree char *shown = text_excerpt(text, strlen(text));
        return error_hint(pgwire_error("22023", "%s cannot be set to %s", s->name, shown),
                          "it takes %s", s->read ? s->takes ?: "a shorter text" : s->usual);
    }
    json_set(settings, s->name, json_new_string(kept));
    return NULL;
}

tarn_error *settings_show(const json *settings, const char *name, const char **spelled,
                          const char **text) {
    const setting *s = NULL;
    TRY(find(name, &s));
    *spelled = s->name;
    *text = value_of(settings, s);
    return NULL;
}

void settings_report(const json *settings, json **reported, GString *out) {
    for (const setting *s = known; s < known + G_N_ELEMENTS(known); s++)
        if (s->is_reported &&
            (!*reported || !g_str_equal(value_of(settings, s), value_of(*reported, s))))
            reply_setting(out, s->name, value_of(settings, s));
    json_free(*reported);
    *reported = json_copy(settings);
}

int64_t settings_timeout_us(const json *settings) {
    return duration_us(json_text_at(settings, "statement_timeout") ?: "0");
}

const char *settings_time_zone(const json *settings) {
    return json_says(settings, "TimeZone", "UTC") ? NULL : json_text_at(settings, "TimeZone");
}

// A schema may have dots in its name.
static json *list_schemas(const char *path) {
    json *schemas = json_new_array();
    g_autoptr(GArray) tokens = tokens_scan(path);
    g_autoptr(GString) name = g_string_new(NULL);
    for (guint i = 0; i < tokens->len; i++) {
        const sql_token *t = &g_array_index(tokens, sql_token, i);
        g_autofree char *part = token_value(t);
        if (t->kind != TOKEN_END && !token_is(t, ",")) {
            g_string_append(name, part);
            continue;
        }
        if (name->len > 0 && !g_str_equal(name->str, "$user"))
            json_push(schemas, json_new_string(name->str));
        g_string_truncate(name, 0);
    }
    return schemas;
}

void settings_describe(const json *settings, json *client) {
    json *all = json_add(client, "settings", json_new_object());
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        json_add(all, known[i].name, json_new_string(value_of(settings, &known[i])));
    json_add(client, "search_path", list_schemas(json_text_at(all, "search_path")));
    json_add(client, "zone", json_new_string(settings_time_zone(settings)));
}
