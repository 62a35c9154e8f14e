#include "codec/encode.h"

void encode_jsonl(GString *out, const batch *b) {
    for (size_t row = 0; row < b->count; row++) {
        batch_write_json(out, b, row);
        g_string_append_c(out, '\n');
    }
}

// Quotes also protect what a reader might take for another delimiter, padding or a byte-order mark.
static bool needs_quotes(const char *text, size_t size) {
    if (size == 0 || text[0] == ' ' || text[size - 1] == ' ')
        return true;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        return true;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == ',' || text[i] == '"' || text[i] == ';' || (uint8_t)text[i] < ' ')
            return true;
    }
    return false;
}

// Quotes the cell that `out` holds from `start` on, if it needs that.
static void finish_cell(GString *out, size_t start) {
    size_t size = out->len - start;
    if (!needs_quotes(out->str + start, size))
        return;
    g_autofree char *text = g_memdup2(out->str + start, size);
    g_string_truncate(out, start);
    g_string_append_c(out, '"');
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, text[i]);
    }
    g_string_append_c(out, '"');
}

void encode_csv_header(GString *out, const schema *s) {
    for (size_t i = 0; i < s->column_count; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        size_t start = out->len;
        g_string_append(out, s->columns[i].name);
        finish_cell(out, start);
    }
    g_string_append_c(out, '\n');
}

// Alone on its line a null would be a blank line, which readers skip.
static void write_lone_null(job *j, GString *out, const column *c) {
    if (c->type.kind != TYPE_STRING)
        g_string_append(out, "\"\"");
    else
        job_warn_counted(j, 1, "column %s: a null is a blank line, which CSV readers may skip",
                         c->name);
}

static void write_cell(job *j, GString *out, const batch *b, size_t column_index, size_t row) {
    const column *c = &b->schema->columns[column_index];
    if (!batch_has(b, column_index, row)) {
        if (b->schema->column_count == 1)
            write_lone_null(j, out, c);
        return;
    }
    size_t start = out->len;
    value_write_text(out, c->type, batch_get(b, column_index, row));
    if (out->len == start && c->type.kind == TYPE_BINARY)
        job_warn_counted(j, 1, "column %s: an empty binary value in CSV reads back as null",
                         c->name);
    finish_cell(out, start);
}

void encode_csv(job *j, GString *out, const batch *b) {
    for (size_t row = 0; row < b->count; row++) {
        for (size_t i = 0; i < b->schema->column_count; i++) {
            if (i > 0)
                g_string_append_c(out, ',');
            write_cell(j, out, b, i, row);
        }
        g_string_append_c(out, '\n');
    }
}
