#include "connectors/mysql/capture/tables.h"

#include "connectors/mysql/read/types.h"
#include "connectors/mysql/values/cells.h"

// What makes an expression's value depend on who computes it, or when.
#define UNSTEADY_PATTERN                                                                           \
    "@|\\b(cur(rent_\\w+|date|time)|utc_\\w+|now|sysdate|unix_timestamp|from_unixtime|rand|"       \
    "\\w*uuid(_short)?|sys_guid|\\w*user|database|version|connection_id|(day|month)name|"          \
    "date_format|week)\\("

enum {
    FINGERPRINT_DIGITS = 16
};

struct log_catalog {
    const mysql_server *server;
    const log_settings *settings;
    arena *memory;
    GHashTable *definitions; // By database and name.
};

log_catalog *log_catalog_new(const mysql_server *s, const log_settings *settings, arena *memory) {
    log_catalog *c = g_new(log_catalog, 1);
    *c = (log_catalog){s, settings, memory,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return c;
}

void log_catalog_free(log_catalog *c) {
    if (!c)
        return;
    g_hash_table_unref(c->definitions);
    g_free(c);
}

static tarn_error *define(log_catalog *c, const char *database, const char *name,
                          const table_definition **out) {
    g_autofree char *key = g_strdup_printf("%zu %s%s", strlen(database), database, name);
    table_definition *d = g_hash_table_lookup(c->definitions, key);
    if (!d) {
        TRY(table_definition_read(c->server, database, name, c->memory, &d));
        if (log_settings_omit(c->settings, database))
            d->unknown = "the server keeps its database out of the binary log";
        g_hash_table_insert(c->definitions, g_steal_pointer(&key), d);
    }
    *out = d;
    return NULL;
}

typedef struct {
    log_catalog *catalog;
    GArray *causes;
    const char *obstacle;
} cause_search;

static bool has_cause(const cause_search *s, cascade_cause wanted) {
    for (guint i = 0; i < s->causes->len; i++) {
        cascade_cause found = g_array_index(s->causes, cascade_cause, i);
        if (found.in == wanted.in && found.column == wanted.column)
            return true;
    }
    return false;
}

// `updated` is NULL for a delete.
static tarn_error *add_cause(cause_search *s, const foreign_key *key, const char *updated) {
    cascade_cause cause = {.column = CAUSE_DELETE};
    TRY(define(s->catalog, key->database, key->table, &cause.in));
    if (updated)
        cause.column = table_definition_find(cause.in, updated);
    if (cause.in->unknown || cause.in->is_versioned || (updated && cause.column < 0))
        s->obstacle = arena_printf(
            s->catalog->memory,
            "foreign keys change it when %s.%s changes, which cannot be watched: %s", key->database,
            key->table,
            cause.in->unknown ? cause.in->unknown : "its rows are logged in another form");
    else if (!has_cause(s, cause))
        g_array_append_val(s->causes, cause);
    return NULL;
}

static tarn_error *add_causes_of_key(cause_search *s, const foreign_key *key, bool by_delete,
                                     bool by_update) {
    if (by_delete)
        TRY(add_cause(s, key, NULL));
    for (const char **updated = key->referenced; by_update && *updated; updated++)
        TRY(add_cause(s, key, *updated));
    return NULL;
}

// A cause may itself be the work of a foreign key.
static tarn_error *add_causes_of_cause(cause_search *s, cascade_cause cause) {
    for (const foreign_key *key = cause.in->keys; key < cause.in->keys + cause.in->key_count;
         key++) {
        if (cause.column == CAUSE_DELETE)
            TRY(add_causes_of_key(s, key, key->on_delete == ACTION_CASCADE, false));
        else if (g_strv_contains(key->columns, cause.in->columns[cause.column].name))
            TRY(add_causes_of_key(s, key, key->on_delete == ACTION_SET, key->on_update));
    }
    return NULL;
}

static tarn_error *find_causes(log_catalog *c, logged_table *t) {
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(cascade_cause));
    cause_search s = {c, causes, NULL};
    for (size_t i = 0; i < t->definition->key_count; i++) {
        const foreign_key *key = &t->definition->keys[i];
        TRY(add_causes_of_key(&s, key, key->on_delete, key->on_update));
    }
    for (guint i = 0; i < causes->len; i++)
        TRY(add_causes_of_cause(&s, g_array_index(causes, cascade_cause, i)));
    t->obstacle = s.obstacle;
    t->causes = arena_copy_array(c->memory, causes);
    t->cause_count = causes->len;
    return NULL;
}

static bool is_virtual(const defined_column *field) {
    return strstr(field->text, " GENERATED ALWAYS AS ") && strstr(field->text, ") VIRTUAL");
}

static bool names_column(const defined_column *field, const defined_column *other) {
    g_autoptr(GString) ticked = g_string_new(NULL);
    text_append_quoted(ticked, '`', other->name);
    return strstr(field->text, ticked->str);
}

// The log has a virtual column as the writer's session computed it, in that session's time zone.
// Only earlier generated columns can be named by one.
static bool is_unsteady(const table_definition *d, size_t index) {
    const defined_column *field = &d->columns[index];
    if (!is_virtual(field))
        return false;
    if (g_str_has_prefix(field->text, " timestamp") ||
        g_regex_match_simple(UNSTEADY_PATTERN, field->text, G_REGEX_CASELESS, 0))
        return true;
    for (size_t i = 0; i < d->column_count; i++)
        if (names_column(field, &d->columns[i]) &&
            (g_str_has_prefix(d->columns[i].text, " timestamp") ||
             (i < index && is_unsteady(d, i))))
            return true;
    return false;
}

static const char *place_columns(const log_catalog *c, logged_table *t) {
    size_t *places = arena_alloc(c->memory, t->plan->column_count * sizeof *places);
    t->places = places;
    for (size_t i = 0; i < t->plan->column_count; i++) {
        const source_column *field = t->plan->columns[i];
        int place = table_definition_find(t->definition, field->name);
        if (place < 0 || !mysql_column_is_decodable(field))
            return arena_printf(c->memory, "Tarn cannot decode the column %s", field->name);
        places[i] = (size_t)place;
        if (is_unsteady(t->definition, places[i]))
            return arena_printf(
                c->memory, "the virtual column %s depends on the session or the time", field->name);
    }
    return NULL;
}

static const char *find_obstacle_in_plan(const table_plan *plan) {
    if (plan->table->is_view)
        return "it is a view";
    if (!plan->has_own_key)
        return "it is not mirrored by its primary key";
    return plan->where ? "`where` cannot be applied to the log" : NULL;
}

static const char *find_obstacle_in_definition(const table_definition *d) {
    if (d->unknown)
        return d->unknown;
    if (!d->is_innodb)
        return "its engine is not InnoDB";
    if (d->is_versioned)
        return "it is system-versioned";
    for (size_t i = 0; i < d->column_count; i++)
        if (strstr(d->columns[i].text, "/* mariadb-5.3 */"))
            return "it has times in an old format, which ALTER TABLE ... FORCE would convert";
    return NULL;
}

static void digest_text(GChecksum *sum, const char *text) {
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static const char *take_fingerprint(const log_catalog *c, const logged_table *t) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < t->definition->column_count; i++) {
        digest_text(sum, t->definition->columns[i].name);
        digest_text(sum, t->definition->columns[i].text);
    }
    for (size_t i = 0; i < t->plan->column_count; i++) {
        const char *charset = mysql_column_type(t->plan->columns[i])->charset;
        digest_text(sum, t->plan->columns[i]->source_type);
        digest_text(sum, charset ? charset : "");
    }
    for (const cascade_cause *cause = t->causes; cause < t->causes + t->cause_count; cause++) {
        digest_text(sum, cause->in->name);
        digest_text(sum, arena_printf(c->memory, "%d", cause->column));
    }
    digest_text(sum, c->settings->only_databases);
    digest_text(sum, c->settings->ignored_databases);
    digest_text(sum, c->settings->unlogged);
    return arena_strndup(c->memory, g_checksum_get_string(sum), FINGERPRINT_DIGITS);
}

tarn_error *log_catalog_study(log_catalog *c, const table_plan *plan, logged_table **out) {
    logged_table *t = *out = arena_alloc(c->memory, sizeof *t);
    *t = (logged_table){.plan = plan, .obstacle = find_obstacle_in_plan(plan)};
    if (t->obstacle)
        return NULL;
    const char *database = plan->table->schema ? plan->table->schema : c->server->url.database;
    TRY(define(c, database, plan->table->name, &t->definition));
    t->obstacle = find_obstacle_in_definition(t->definition);
    if (!t->obstacle)
        t->obstacle = place_columns(c, t);
    if (!t->obstacle)
        TRY(find_causes(c, t));
    if (!t->obstacle)
        t->fingerprint = take_fingerprint(c, t);
    return NULL;
}
