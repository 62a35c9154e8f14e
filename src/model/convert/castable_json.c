#include "model/convert/castable_json.h"

#include "base/json_scan.h"

static bool has_year(const sql_type *t) {
    type_kind stored = sql_kind_stored_as(t->kind);
    return stored == TYPE_DATE || stored == TYPE_TIMESTAMP;
}

static bool is_exact_number(const sql_type *t) {
    return sql_kind_stored_as(t->kind) == TYPE_DECIMAL || t->kind == SQL_BIGNUM;
}

static bool is_rewritten(const sql_type *t) {
    return t->kind == SQL_JSON || t->kind == SQL_BLOB || is_exact_number(t) || has_year(t);
}

bool castable_json_is_needed(const sql_type *t) {
    return sql_type_has(t, is_rewritten);
}

typedef struct {
    json_scanner in;
    GString *out;
    GString *text; // The last string, unescaped.
} rewriting;

static const char *unescape(rewriting *r, const char *quoted, size_t size) {
    json_unescape(g_string_truncate(r->text, 0), (json_string){quoted + 1, size - 2, true});
    return r->text->str;
}

static void write_blob(GString *out, const char *base64) {
    static const char digits[] = "0123456789ABCDEF";
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    g_string_append_c(out, '"');
    for (gsize i = 0; i < size; i++) {
        char escape[] = {'\\', '\\', 'x', digits[bytes[i] >> 4], digits[bytes[i] & 15]};
        g_string_append_len(out, escape, sizeof escape);
    }
    g_string_append_c(out, '"');
}

// Takes the value from `start` to where the scanner stands. `t` is NULL for an unknown field.
static void write_scanned(rewriting *r, const sql_type *t, const char *start) {
    size_t size = (size_t)(r->in.at - start);
    bool is_typed = t && *start != 'n', is_string = *start == '"';
    if (is_typed && (t->kind == SQL_JSON || (!is_string && is_exact_number(t))))
        json_write_string(r->out, start, size);
    else if (is_typed && is_string && t->kind == SQL_BLOB)
        write_blob(r->out, unescape(r, start, size));
    else if (is_typed && is_string && start[1] == '+' && has_year(t)) // A year after 9999.
        g_string_append_len(g_string_append_c(r->out, '"'), start + 2, (gssize)size - 2);
    else
        g_string_append_len(r->out, start, (gssize)size);
}

// Fields are mostly stored in the type's order, so the search begins at `likely`.
static const sql_type *find_field(const sql_type *t, const char *name, guint likely) {
    for (guint i = 0; i < t->names->len; i++) {
        guint at = (likely + i) % t->names->len;
        if (g_str_equal(t->names->pdata[at], name))
            return sql_type_member(t, at);
    }
    return NULL;
}

// Sets `*member` to the type of the value that follows.
static bool rewrite_key(rewriting *r, const sql_type *t, guint index, const sql_type **member) {
    json_string key;
    if (!json_scan_string(&r->in, &key))
        return false;
    bool is_map = t->kind == SQL_MAP;
    write_scanned(r, is_map ? sql_type_member(t, 0) : NULL, key.data - 1);
    g_string_append_c(r->out, ':');
    *member = is_map ? sql_type_member(t, 1)
                     : find_field(t, unescape(r, key.data - 1, key.size + 2), index);
    return json_scan_expect(&r->in, ':');
}

static bool rewrite_value(rewriting *r, const sql_type *t);

static bool rewrite_members(rewriting *r, const sql_type *t, char closer) {
    g_string_append_c(r->out, *r->in.at++);
    for (guint i = 0; !json_scan_take(&r->in, closer); i++) {
        if (i > 0 && !json_scan_expect(&r->in, ','))
            return false;
        if (i > 0)
            g_string_append_c(r->out, ',');
        const sql_type *member = sql_type_member(t, 0);
        if ((closer == '}' && !rewrite_key(r, t, i, &member)) || !rewrite_value(r, member))
            return false;
    }
    g_string_append_c(r->out, closer);
    return true;
}

static bool rewrite_value(rewriting *r, const sql_type *t) {
    char next = json_scan_peek(&r->in);
    bool is_object = t && (t->kind == SQL_STRUCT || t->kind == SQL_MAP);
    if (sql_type_is_nested(t) && next == (is_object ? '{' : '['))
        return rewrite_members(r, t, is_object ? '}' : ']');
    const char *start = r->in.at;
    if (!json_scan_value(&r->in, 0))
        return false;
    write_scanned(r, t, start);
    return true;
}

bool castable_json_write(GString *out, const sql_type *t, const char *stored, size_t size,
                         GString *scratch) {
    rewriting r = {{.at = stored, .end = stored + size}, out, scratch};
    return rewrite_value(&r, t) && json_scan_finish(&r.in);
}
