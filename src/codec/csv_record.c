#include "codec/csv_record.h"

#include <string.h>

#include "base/scan.h"

static inline bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

// Holds two bytes, if the input has them, so that CRLF is never seen by halves.
static inline tarn_error *look_ahead(window *w) {
    while (window_size(w) < 2 && !w->ended)
        TRY(window_fill(w));
    return NULL;
}

static inline void pass_line_end(window *w) {
    w->at += w->at[0] == '\r' && window_size(w) > 1 && w->at[1] == '\n' ? 2 : 1;
    w->lines++;
}

tarn_error *csv_skip_line_ends(window *w) {
    for (;;) {
        TRY(look_ahead(w));
        if (w->at == w->end || !is_line_end(*w->at))
            return NULL;
        pass_line_end(w);
    }
}

tarn_error *csv_skip_lines(window *w, int64_t count) {
    for (int64_t last = w->lines + count; w->lines < last;) {
        TRY(look_ahead(w));
        if (w->at == w->end)
            break;
        if (is_line_end(*w->at))
            pass_line_end(w);
        else
            w->at++;
    }
    return NULL;
}

// Passes a byte at which a search stopped, but which is only text.
static const char *pass_text(const char *at, const char *end, csv_cell *cell) {
    if ((uint8_t)*at <= INT8_MAX)
        return at + 1;
    int size = scan_utf8(at, end);
    if (size > 0)
        return at + size;
    cell->flags |= CELL_NOT_UTF8;
    return at + 1;
}

// Returns the end of the cell.
static inline const char *scan_plain(const char *at, const char *end, char delimiter,
                                     csv_cell *cell) {
    for (;;) {
        at = scan_text(at, end, delimiter, delimiter);
        if (at == end || *at == delimiter || is_line_end(*at))
            return at;
        at = pass_text(at, end, cell);
    }
}

static bool starts_escape(const csv_dialect *d, const char *at, const char *end) {
    if (end - at < 2)
        return false;
    if (*at == d->quote)
        return at[1] == d->quote;
    return d->escape && *at == d->escape && (at[1] == d->quote || at[1] == d->escape);
}

// Returns the closing quote, or `end` if there is none.
static const char *scan_quoted(const char *at, const char *end, const csv_dialect *d,
                               csv_cell *cell, int64_t *lines) {
    while ((at = scan_text(at, end, d->quote, d->escape)) < end) {
        if (starts_escape(d, at, end)) {
            cell->flags |= CELL_ESCAPED;
            at += 2;
        } else if (*at == d->quote) {
            break;
        } else {
            *lines += *at == '\r' || (*at == '\n' && at[-1] != '\r');
            at = pass_text(at, end, cell);
        }
    }
    return at;
}

// Returns the end of the cell, or NULL if its quote is not closed.
static const char *scan_quoted_cell(const char *at, const char *end, const csv_dialect *d,
                                    csv_cell *cell, int64_t *lines) {
    const char *closing = scan_quoted(at + 1, end, d, cell, lines);
    if (closing == end)
        return NULL;
    const char *after = closing + 1;
    if (after == end || *after == d->delimiter || is_line_end(*after)) {
        *cell = (csv_cell){at + 1, (uint32_t)(closing - at - 1), cell->flags | CELL_QUOTED};
        return after;
    }
    after = scan_plain(after, end, d->delimiter, cell);
    *cell =
        (csv_cell){at, (uint32_t)(after - at), (cell->flags & CELL_NOT_UTF8) | CELL_AFTER_QUOTE};
    return after;
}

// False if a quote is not closed.
static bool scan_record(const char *start, const char *end, const csv_dialect *d, csv_record *r) {
    const char delimiter = d->delimiter, quote = d->quote;
    size_t count = 0;
    uint32_t flags = 0;
    r->inner_lines = 0;
    const char *at = start;
    for (;; at++) {
        csv_cell cell = {.data = at};
        if (at < end && *at == quote && quote) {
            at = scan_quoted_cell(at, end, d, &cell, &r->inner_lines);
            if (!at)
                return false;
        } else {
            at = scan_plain(at, end, delimiter, &cell);
            cell.size = (uint32_t)(at - cell.data);
        }
        flags |= cell.flags;
        if (count < r->capacity)
            r->cells[count] = cell;
        count++;
        if (at == end || *at != delimiter)
            break;
    }
    r->count = count;
    r->flags = flags;
    r->size = (size_t)(at - start);
    return true;
}

tarn_error *csv_read_record(window *w, const csv_dialect *dialect, csv_record *record) {
    for (;;) {
        bool closed = scan_record(w->at, w->end, dialect, record);
        if (closed && (w->ended || record->size < window_size(w)))
            return window_check_row(record->size);
        if (w->ended) {
            tarn_error *e =
                error_new(TARN_REFUSED, "a quote is never closed: the file may be cut off");
            return error_hint(e, "get a complete copy of the file, or set quote or escape in the "
                                 "sync's read options");
        }
        TRY(window_fill(w));
    }
}

// Up to the next quote every line end ends a record, so the window can jump to the last of them.
static void jump_over_plain_records(window *w, char quote, int64_t to) {
    size_t size = (size_t)MIN((int64_t)window_size(w), to - window_offset(w));
    const char *at = quote ? memchr(w->at, quote, size) : NULL;
    if (!at)
        at = w->at + size;
    while (at > w->at && !is_line_end(at[-1]))
        at--;
    w->at = at;
}

tarn_error *csv_seek(window *w, const csv_dialect *dialect, int64_t to) {
    csv_record record = {0};
    for (;;) {
        if (window_offset(w) < to)
            jump_over_plain_records(w, dialect->quote, to);
        TRY(csv_skip_line_ends(w));
        if (w->at == w->end || window_offset(w) >= to)
            return NULL;
        TRY(csv_read_record(w, dialect, &record));
        csv_pass_record(w, &record);
    }
}

size_t csv_unescape(const csv_dialect *dialect, const csv_cell *cell, char *out) {
    size_t size = 0;
    for (const char *at = cell->data, *end = at + cell->size; at < end; at++) {
        at += starts_escape(dialect, at, end);
        out[size++] = *at;
    }
    return size;
}
