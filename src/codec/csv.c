// Turns CSV's records into a header and rows.
#include "base/limits.h"
#include "base/text.h"
#include "codec/formats.h"
#include "codec/json_row.h"

#define ENCODING_HINT                                                                              \
    "set encoding in the sync's read options, such as windows-1252 or utf-16, or save the file "   \
    "as UTF-8"

void csv_header_free(csv_header *header) {
    if (!header)
        return;
    g_strfreev(header->names);
    g_array_unref(header->links);
    g_free(header);
}

static bool is_blank(const csv_record *record) {
    const csv_cell *cell = &record->cells[0];
    if (record->count > 1 || cell->flags)
        return false;
    for (size_t i = 0; i < cell->size; i++) {
        if (cell->data[i] != ' ' && cell->data[i] != '\t')
            return false;
    }
    return true;
}

static char *name_of(const csv_dialect *d, const csv_cell *cell) {
    char *name = g_strndup(cell->data, cell->size);
    if (cell->flags & CELL_ESCAPED)
        name[csv_unescape(d, cell, name)] = '\0';
    size_t size = strlen(g_strstrip(name));
    // Spaces beside its quotes kept them from being taken as such.
    if (!(cell->flags & CELL_QUOTED) && size > 1 && *name == d->quote && name[size - 1] == *name) {
        name[0] = name[size - 1] = ' ';
        g_strstrip(name);
    }
    return name;
}

static bool gives_key(const mapping *m, const GArray *links, size_t position) {
    for (guint i = 0; i < links->len; i++) {
        const table_link *link = &g_array_index(links, table_link, i);
        for (size_t k = 0; link->position == position && k < m->schema->key_count; k++) {
            if (m->columns[m->schema->key[k]].field == link->field)
                return true;
        }
    }
    return false;
}

static bool names_a_field(const mapping *m, const GPtrArray *names) {
    for (guint i = 0; i < names->len; i++) {
        for (guint k = 0; k < m->keys->len; k++) {
            if (text_same_name(names->pdata[i], ((const mapped_key *)m->keys->pdata[k])->name))
                return true;
        }
    }
    return false;
}

static tarn_error *not_a_header(const window *w, const csv_record *record) {
    g_autofree char *line = text_excerpt(w->at, record->size);
    tarn_error *e =
        error_new(TARN_REFUSED, "the header %s names none of the dataset's columns", line);
    return error_hint(e, "in the sync's read options, set delimiter if the file has another, "
                         "skip_rows to pass a title, or fields to map other names");
}

static tarn_error *link_header(const window *w, const csv_dialect *d, const csv_record *record,
                               const mapping *m, csv_header **out) {
    if (record->flags & CELL_NOT_UTF8 || memchr(w->at, '\0', record->size))
        return error_hint(error_new(TARN_REFUSED, "the header is not UTF-8 text"), ENCODING_HINT);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < MIN(record->count, record->capacity); i++)
        g_ptr_array_add(names, name_of(d, &record->cells[i]));
    if (names->len <= LIMIT_COLUMNS && !names_a_field(m, names))
        return not_a_header(w, record);
    csv_header header = {.width = record->count};
    TRY(mapping_link_table(m, (const char *const *)names->pdata, names->len, &header.links));
    while (gives_key(m, header.links, header.leading_key_cells))
        header.leading_key_cells++;
    header.names = g_new0(char *, names->len + 1);
    for (guint i = 0; i < names->len; i++)
        header.names[i] = text_excerpt(names->pdata[i], strlen(names->pdata[i]));
    *out = g_memdup2(&header, sizeof header);
    return NULL;
}

tarn_error *csv_read_header(window *w, const csv_dialect *dialect, const mapping *m,
                            csv_header **out) {
    g_autofree csv_cell *cells = g_new(csv_cell, LIMIT_COLUMNS + 1);
    csv_record record = {.cells = cells, .capacity = LIMIT_COLUMNS + 1};
    TRY(csv_skip_lines(w, dialect->skip_rows));
    do {
        csv_pass_record(w, &record);
        TRY(csv_skip_line_ends(w));
        if (w->at == w->end)
            return error_hint(error_new(TARN_REFUSED, "the file ends before its header"),
                              "a table with no rows still needs the line that names its columns");
        TRY(csv_read_record(w, dialect, &record));
    } while (is_blank(&record));
    TRY(link_header(w, dialect, &record, m, out));
    csv_pass_record(w, &record);
    return NULL;
}

typedef struct {
    const csv_dialect *dialect;
    const csv_header *header;
    mapped_row *row;
    csv_record record;
    GString *unescaped;
} csv_reader;

static void unescape_cells(csv_reader *r, size_t count) {
    char *out = g_string_set_size(r->unescaped, r->record.size)->str;
    for (csv_cell *cell = r->record.cells; cell < r->record.cells + count; cell++) {
        if (!(cell->flags & CELL_ESCAPED))
            continue;
        cell->size = (uint32_t)csv_unescape(r->dialect, cell, out);
        cell->data = out;
        out += cell->size;
    }
}

static bool means_null(char *const *words, const csv_cell *cell) {
    for (; words && *words; words++) {
        if (strlen(*words) == cell->size && memcmp(*words, cell->data, cell->size) == 0)
            return true;
    }
    return false;
}

// Fills the fields that the first `count` cells give.
static void fill_fields(csv_reader *r, size_t count) {
    if (r->record.flags & CELL_ESCAPED)
        unescape_cells(r, count);
    const GArray *links = r->header->links;
    for (guint i = 0; i < links->len; i++) {
        table_link link = g_array_index(links, table_link, i);
        if (link.position >= count)
            continue;
        const csv_cell *cell = &r->record.cells[link.position];
        if (cell->flags & (CELL_NOT_UTF8 | CELL_AFTER_QUOTE) ||
            means_null(r->dialect->null_values, cell))
            continue;
        r->row->values[link.field] =
            (field_value){.data = cell->data,
                          .size = cell->size,
                          .kind = cell->flags & CELL_QUOTED ? VALUE_QUOTED_CELL : VALUE_CELL};
        if (link.has_children)
            json_row_scan_cell(r->row, link.field, cell->data, cell->size);
    }
}

static void refuse_bad_cell(csv_reader *r) {
    for (size_t i = 0; i < MIN(r->record.count, r->header->width); i++) {
        const csv_cell *cell = &r->record.cells[i];
        if (!(cell->flags & (CELL_NOT_UTF8 | CELL_AFTER_QUOTE)))
            continue;
        g_autofree char *shown = text_excerpt(cell->data, cell->size);
        const char *name = r->header->names[i];
        if (cell->flags & CELL_NOT_UTF8)
            mapped_row_fault(r->row, ENCODING_HINT, "column %s: %s is not valid UTF-8", name,
                             shown);
        else
            mapped_row_fault(r->row,
                             "double each quote inside quotes, or set escape or quote in the "
                             "sync's read options",
                             "column %s: %s has text after its closing quote", name, shown);
        return;
    }
}

static tarn_error *decode_record(const window *w, csv_reader *r) {
    size_t count = r->record.count, width = r->header->width;
    if (r->record.flags & (CELL_NOT_UTF8 | CELL_AFTER_QUOTE))
        refuse_bad_cell(r);
    if (count != width) {
        if (is_blank(&r->record))
            return NULL;
        if (count < width && r->record.size == window_size(w)) {
            tarn_error *e = error_new(
                TARN_REFUSED, "the last line is cut off, with %zu of the header's %zu columns",
                count, width);
            return error_hint(e, "get a complete copy of the file");
        }
        mapped_row_fault(r->row,
                         "give each row a cell for each column, with quotes around any "
                         "that holds the delimiter",
                         "the row has %zu cell%s, but the header has %zu", count,
                         count == 1 ? "" : "s", width);
        count = MIN(count, r->header->leading_key_cells);
    }
    fill_fields(r, count);
    return mapped_row_put(r->row, w->lines + 1, w->at, r->record.size);
}

tarn_error *csv_decode(window *w, int64_t to, const csv_dialect *dialect, const csv_header *header,
                       mapped_row *row) {
    g_autofree csv_cell *cells = g_new(csv_cell, header->width);
    g_autoptr(GString) unescaped = g_string_new(NULL);
    csv_reader r = {dialect, header, row, {.cells = cells, .capacity = header->width}, unescaped};
    for (;;) {
        TRY(csv_skip_line_ends(w));
        if (w->at == w->end || window_offset(w) >= to)
            return NULL;
        TRY(csv_read_record(w, dialect, &r.record));
        TRY(decode_record(w, &r));
        csv_pass_record(w, &r.record);
    }
}
