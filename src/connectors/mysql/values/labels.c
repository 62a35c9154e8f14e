#include "connectors/mysql/values/labels.h"

#include <inttypes.h>

#include "base/text.h"
#include "connectors/mysql/read/types.h"

struct mysql_labels {
    mysql_link *link;
    const char *from;
    const source_column *field;
    bool is_set;
    GPtrArray *listed;   // Of GString, or NULL for one that the catalog may have misspelt.
    GHashTable *learned; // From a number to the GString that the table has shown for it.
};

static void free_text(void *text) {
    if (text)
        g_string_free(text, TRUE);
}

// Reads from after an opening quote to after the closing one.
static GString *read_label(const char **text) {
    static const char letters[] = "0nr", meanings[] = "\0\n\r";
    GString *label = g_string_new(NULL);
    const char *at = *text;
    for (; *at && (*at != '\'' || at[1] == '\''); at++) {
        bool is_escape = *at == '\\' && at[1];
        at += is_escape || *at == '\'';
        const char *letter = is_escape ? strchr(letters, *at) : NULL;
        g_string_append_c(label, letter ? meanings[letter - letters] : *at);
    }
    *text = at + (*at != '\0');
    return label;
}

// The catalog has only three bytes for a character, and puts a question mark for any other. An
// empty label in a set does not always get its comma.
static bool is_doubtful(const mysql_labels *l, const GString *label) {
    const char *charset = mysql_column_type(l->field)->charset;
    if (!charset || g_str_equal(charset, "binary") || (l->is_set && label->len == 0))
        return true;
    return memchr(label->str, '?', label->len) &&
           !g_strv_contains(NAMES("latin1", "utf8", "utf8mb3", "ucs2"), charset);
}

mysql_labels *mysql_labels_new(mysql_link *link, const char *from, const source_column *field) {
    mysql_labels *l = g_new(mysql_labels, 1);
    *l = (mysql_labels){link,
                        from,
                        field,
                        g_str_equal(mysql_column_type(field)->name, "set"),
                        g_ptr_array_new_with_free_func(free_text),
                        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, free_text)};
    for (const char *at = field->source_type; (at = strchr(at, '\''));) {
        at++;
        GString *label = read_label(&at);
        if (is_doubtful(l, label))
            free_text(g_steal_pointer(&label));
        g_ptr_array_add(l->listed, label);
    }
    return l;
}

void mysql_labels_free(mysql_labels *l) {
    if (!l)
        return;
    g_ptr_array_unref(l->listed);
    g_hash_table_unref(l->learned);
    g_free(l);
}

static bool write_label(const mysql_labels *l, uint64_t index, GString *out) {
    const GString *label = index < l->listed->len ? l->listed->pdata[index] : NULL;
    return label && g_string_append_len(out, label->str, (gssize)label->len);
}

static bool write_listed(const mysql_labels *l, uint64_t number, GString *out) {
    if (!l->is_set)
        return number == 0 || write_label(l, number - 1, out);
    for (; number; number &= number - 1) {
        if (!write_label(l, (uint64_t)__builtin_ctzll(number), out))
            return false;
        if (number & (number - 1))
            g_string_append_c(out, ',');
    }
    return true;
}

typedef struct {
    bool has_second_cell;
    GString *text;
} shown_value;

static tarn_error *keep_text(void *context, char *const *cells, const unsigned long *sizes) {
    shown_value *shown = context;
    if (!shown->text && cells[0] && !(shown->has_second_cell && cells[1]))
        shown->text = g_string_new_len(cells[0], (gssize)sizes[0]);
    return NULL;
}

static tarn_error *learn(mysql_labels *l, uint64_t number) {
    g_autoptr(GString) sql = g_string_new("SELECT ");
    mysql_column_write_selected(sql, l->field);
    g_string_append_printf(sql, " FROM %s WHERE CAST(", l->from);
    text_append_quoted(sql, '`', l->field->name);
    g_string_append_printf(sql, " AS UNSIGNED) = %" PRIu64 " LIMIT 1", number);
    shown_value shown = {mysql_column_may_lose_bytes(l->field), NULL};
    tarn_error *error =
        mysql_link_query(l->link, sql->str, &(mysql_receiver){.row = keep_text, .context = &shown});
    if (shown.text)
        g_hash_table_insert(l->learned, g_memdup2(&number, sizeof number), shown.text);
    return error;
}

tarn_error *mysql_labels_write(mysql_labels *l, uint64_t number, GString *out) {
    size_t start = out->len;
    if (write_listed(l, number, out))
        return NULL;
    if (!g_hash_table_contains(l->learned, &number))
        TRY(learn(l, number));
    const GString *text = g_hash_table_lookup(l->learned, &number);
    if (!text)
        return error_new(TARN_CURSOR_GAP, "the server does not tell the text of a value of %s",
                         l->field->name);
    g_string_append_len(g_string_truncate(out, start), text->str, (gssize)text->len);
    return NULL;
}
