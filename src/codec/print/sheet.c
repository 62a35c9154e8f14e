#include "codec/print/sheet.h"

#include <inttypes.h>
#include <math.h>
#include <zip.h>

#include "model/value/calendar.h"
#include "model/value/number.h"

#define DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n"
#define SCHEMAS "http://schemas.openxmlformats.org/"
#define MAIN " xmlns=\"" SCHEMAS "spreadsheetml/2006/main\""
#define RELATIONS SCHEMAS "officeDocument/2006/relationships"
#define RELATIONSHIPS "<Relationships xmlns=\"" SCHEMAS "package/2006/relationships\">"
#define MEDIA "application/vnd.openxmlformats-"

enum {
    MOST_ROWS = 1048576,
    LONGEST_TEXT = 32767, // In UTF-16.
    SERIAL_OF_1970 = 25569,
    FIRST_TRUE_SERIAL = 61,   // Spreadsheets take 1900 for a leap year.
    LAST_FINE_SERIAL = 65535, // Later ones have no room for microseconds.
};

// Indexes of the styles' cellXfs.
typedef enum {
    STYLE_NONE,
    STYLE_DATE,
    STYLE_TIME,
    STYLE_HEADING,
    STYLE_TEXT, // It stays one when it is edited.
} cell_style;

static const char *const fixed_parts[][2] = {
    {"[Content_Types].xml",
     DECLARATION "<Types xmlns=\"" SCHEMAS "package/2006/content-types\">"
                 "<Default Extension=\"rels\" ContentType=\"" MEDIA "package.relationships+xml\"/>"
                 "<Default Extension=\"xml\" ContentType=\"application/xml\"/>"
                 "<Override PartName=\"/xl/workbook.xml\" ContentType=\"" MEDIA
                 "officedocument.spreadsheetml.sheet.main+xml\"/>"
                 "<Override PartName=\"/xl/worksheets/sheet1.xml\" ContentType=\"" MEDIA
                 "officedocument.spreadsheetml.worksheet+xml\"/>"
                 "<Override PartName=\"/xl/styles.xml\" ContentType=\"" MEDIA
                 "officedocument.spreadsheetml.styles+xml\"/></Types>"},
    {"_rels/.rels", DECLARATION RELATIONSHIPS "<Relationship Id=\"rId1\" Type=\"" RELATIONS
                                              "/officeDocument\" Target=\"xl/workbook.xml\"/>"
                                              "</Relationships>"},
    {"xl/workbook.xml", DECLARATION
     "<workbook" MAIN " xmlns:r=\"" RELATIONS "\">"
     "<sheets><sheet name=\"Sheet1\" sheetId=\"1\" r:id=\"rId1\"/></sheets></workbook>"},
    {"xl/_rels/workbook.xml.rels", DECLARATION RELATIONSHIPS
     "<Relationship Id=\"rId1\" Type=\"" RELATIONS "/worksheet\" Target=\"worksheets/sheet1.xml\"/>"
     "<Relationship Id=\"rId2\" Type=\"" RELATIONS "/styles\" Target=\"styles.xml\"/>"
     "</Relationships>"},
    {"xl/styles.xml", DECLARATION
     "<styleSheet" MAIN "><numFmts count=\"2\">"
     "<numFmt numFmtId=\"164\" formatCode=\"yyyy\\-mm\\-dd\"/>"
     "<numFmt numFmtId=\"165\" formatCode=\"yyyy\\-mm\\-dd\\ hh:mm:ss\"/></numFmts>"
     "<fonts count=\"2\"><font><sz val=\"11\"/><name val=\"Calibri\"/></font>"
     "<font><b/><sz val=\"11\"/><name val=\"Calibri\"/></font></fonts>"
     "<fills count=\"2\"><fill><patternFill patternType=\"none\"/></fill>"
     "<fill><patternFill patternType=\"gray125\"/></fill></fills>"
     "<borders count=\"1\"><border/></borders><cellStyleXfs count=\"1\"><xf/></cellStyleXfs>"
     "<cellXfs count=\"5\"><xf xfId=\"0\"/>"
     "<xf numFmtId=\"164\" xfId=\"0\" applyNumberFormat=\"1\"/>"
     "<xf numFmtId=\"165\" xfId=\"0\" applyNumberFormat=\"1\"/>"
     "<xf numFmtId=\"49\" fontId=\"1\" xfId=\"0\" applyNumberFormat=\"1\" applyFont=\"1\"/>"
     "<xf numFmtId=\"49\" xfId=\"0\" applyNumberFormat=\"1\"/></cellXfs>"
     "<cellStyles count=\"1\"><cellStyle name=\"Normal\" xfId=\"0\" builtinId=\"0\"/></cellStyles>"
     "</styleSheet>"},
};

static void write_letters(GString *out, size_t column_index) {
    if (column_index >= 26)
        write_letters(out, column_index / 26 - 1);
    g_string_append_c(out, (char)('A' + column_index % 26));
}

// Leaves its tag open.
static void begin_cell(GString *out, size_t column_index, int64_t row_number, cell_style style) {
    write_letters(g_string_append(out, "<c r=\""), column_index);
    g_string_append_printf(out, "%" PRId64 "\" s=\"%d\"", row_number, (int)style);
}

static bool looks_escaped(const char *text, const char *end) {
    bool does = end - text >= 7 && text[0] == '_' && text[1] == 'x' && text[6] == '_';
    for (int i = 2; does && i < 6; i++)
        does = g_ascii_isxdigit(text[i]);
    return does;
}

// Ends the cell. What XML cannot carry is spelled _xHHHH_. Returns the text's length in UTF-16.
static size_t write_text(GString *out, const char *text, size_t size) {
    g_string_append(out, " t=\"inlineStr\"><is><t xml:space=\"preserve\">");
    size_t length = 0;
    for (const char *at = text, *end = text + size; at < end; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        length += c > UINT16_MAX ? 2 : 1;
        if (c == '&' || c == '<' || c == '>' || c == '\r')
            g_string_append_printf(out, "&#%u;", c);
        else if ((c < ' ' && c != '\t' && c != '\n') || (c | 1) == UINT16_MAX ||
                 looks_escaped(at, end))
            g_string_append_printf(out, "_x%04X_", c);
        else
            g_string_append_unichar(out, c);
    }
    g_string_append(out, "</t></is></c>");
    return length;
}

static bool write_serial(GString *out, int64_t instant_us) {
    if (!timestamp_in_range(instant_us))
        return false;
    double serial = (double)((long double)(instant_us + SERIAL_OF_1970 * DAY_US) / DAY_US);
    float_write(out, serial);
    return serial >= FIRST_TRUE_SERIAL &&
           (serial < LAST_FINE_SERIAL || instant_us % MILLISECOND_US == 0);
}

// False if a spreadsheet's number would be another value.
static bool write_number(GString *out, column_type type, value v) {
    if (type.kind == TYPE_DATE)
        return date_in_range(v.date) && write_serial(out, v.date * DAY_US);
    if (type.kind == TYPE_TIMESTAMP)
        return write_serial(out, v.timestamp);
    value_write_text(out, type, v);
    if (type.kind == TYPE_FLOAT64)
        return isfinite(v.float64);
    return scaled_fits_float(type.kind == TYPE_INT64 ? v.int64 : v.decimal);
}

static tarn_error *write_cell(job *j, GString *out, const batch *b, size_t at, size_t row,
                              int64_t row_number, GString *text) {
    const column *c = &b->schema->columns[at];
    value v = batch_get(b, at, row);
    if (c->type.kind == TYPE_BOOLEAN) {
        begin_cell(out, at, row_number, STYLE_NONE);
        g_string_append_printf(out, " t=\"b\"><v>%d</v></c>", v.boolean);
        return NULL;
    }
    bool is_text = type_is_bytes(c->type.kind);
    if (!is_text && write_number(g_string_truncate(text, 0), c->type, v)) {
        begin_cell(out, at, row_number,
                   c->type.kind == TYPE_DATE        ? STYLE_DATE
                   : c->type.kind == TYPE_TIMESTAMP ? STYLE_TIME
                                                    : STYLE_NONE);
        g_string_append_printf(out, "><v>%s</v></c>", text->str);
        return NULL;
    }
    if (!is_text)
        job_warn_counted(j, 1, "column %s: written as text, since a spreadsheet would change it",
                         c->name);
    value_write_text(g_string_truncate(text, 0), c->type, v);
    begin_cell(out, at, row_number, STYLE_TEXT);
    if (write_text(out, text->str, text->len) <= LONGEST_TEXT)
        return NULL;
    return error_hint(error_new(TARN_REFUSED,
                                "row %" PRId64 ": column %s: a cell holds at most %d characters",
                                row_number - 1, c->name, LONGEST_TEXT),
                      "shorten it with left(), or choose another format");
}

void sheet_begin(GString *out, const schema *s) {
    g_string_append(out,
                    DECLARATION "<worksheet" MAIN "><sheetViews><sheetView workbookViewId=\"0\">"
                                "<pane ySplit=\"1\" topLeftCell=\"A2\" activePane=\"bottomLeft\" "
                                "state=\"frozen\"/></sheetView></sheetViews>");
    // A time that its column is too narrow for shows as ####.
    g_string_append_printf(
        out,
        "<cols><col min=\"1\" max=\"%zu\" width=\"20\" customWidth=\"1\"/></cols>"
        "<sheetData><row r=\"1\">",
        s->column_count);
    for (size_t i = 0; i < s->column_count; i++) {
        begin_cell(out, i, 1, STYLE_HEADING);
        write_text(out, s->columns[i].name, strlen(s->columns[i].name));
    }
    g_string_append(out, "</row>");
}

tarn_error *sheet_add(job *j, GString *out, const batch *b, int64_t before) {
    if (before + (int64_t)b->count >= MOST_ROWS)
        return error_hint(error_new(TARN_REFUSED, "a sheet holds at most %d rows", MOST_ROWS - 1),
                          "write fewer, or choose another format");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < b->count; row++) {
        int64_t number = before + (int64_t)row + 2;
        g_string_append_printf(out, "<row r=\"%" PRId64 "\">", number);
        for (size_t i = 0; i < b->schema->column_count; i++)
            if (batch_has(b, i, row))
                TRY(write_cell(j, out, b, i, row, number, text));
        g_string_append(out, "</row>");
    }
    return NULL;
}

void sheet_end(GString *out) {
    g_string_append(out, "</sheetData></worksheet>");
}

static bool add_part(zip_t *book, const char *name, zip_source_t *source) {
    zip_int64_t index = source ? zip_file_add(book, name, source, 0) : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 &&
           zip_set_file_compression(book, (zip_uint64_t)index, ZIP_CM_DEFLATE, 3) == 0;
}

static int is_cancelled(G_GNUC_UNUSED zip_t *book, void *j) {
    g_autoptr(tarn_error) stop = job_check(j);
    return stop != NULL;
}

tarn_error *sheet_pack(job *j, const char *sheet_path, const char *path) {
    zip_t *book = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    if (!book)
        return error_from_errno("cannot write %s", path);
    bool is_sound = zip_register_cancel_callback_with_state(book, is_cancelled, NULL, j) == 0;
    for (size_t i = 0; is_sound && i < G_N_ELEMENTS(fixed_parts); i++)
        is_sound =
            add_part(book, fixed_parts[i][0],
                     zip_source_buffer(book, fixed_parts[i][1], strlen(fixed_parts[i][1]), 0));
    if (is_sound &&
        add_part(book, "xl/worksheets/sheet1.xml", zip_source_file(book, sheet_path, 0, -1)) &&
        zip_close(book) == 0)
        return NULL;
    tarn_error *e =
        job_check(j) ?: error_new(TARN_FAILED, "cannot write %s: %s", path, zip_strerror(book));
    zip_discard(book);
    return e;
}
