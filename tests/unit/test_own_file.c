// Tarn's reader of its own Parquet files, held against the rows that were written and DuckDB.
#include "base/limits.h"
#include "base/text.h"
#include "engine/parquet/own_file.h"
#include "engine/parquet/parquet.h"
#include "support/rig.h"

static const column_type types[] = {
    {.kind = TYPE_STRING},
    {.kind = TYPE_BINARY},
    {.kind = TYPE_BOOLEAN},
    {.kind = TYPE_INT64},
    {.kind = TYPE_FLOAT64},
    {.kind = TYPE_DATE},
    {.kind = TYPE_TIMESTAMP},
    {.kind = TYPE_DECIMAL, .precision = 9, .scale = 2},
    {.kind = TYPE_DECIMAL, .precision = 18},
    {.kind = TYPE_DECIMAL, .precision = 38, .scale = 9},
};

static schema *every_type(void) {
    schema *s = schema_new();
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        schema_add_column(s, (char[]){(char)('a' + i), '\0'}, types[i], true);
    return s;
}

static void set_from_number(batch *b, size_t index, size_t row, int32_t n) {
    column_type type = types[index];
    g_autoptr(GString) text = g_string_new(NULL);
    value v = {.int64 = (int64_t)n * 1000003};
    if (type_is_bytes(type.kind)) {
        size_t size = n % 97 == 0 ? (size_t)ABS(n) % 200 : (size_t)ABS(n) % 20;
        while (text->len < size)
            g_string_append_printf(text, n % 3 ? "%d" : "\xc3\xa9%d", n);
        v = (value){.bytes = {text->str, text->len}};
    } else if (type.kind == TYPE_BOOLEAN) {
        v = (value){.boolean = n % 2 != 0};
    } else if (type.kind == TYPE_FLOAT64) {
        v = (value){.float64 = n / 7.0};
    } else if (type.kind == TYPE_DATE) {
        v = (value){.date = n % 700000};
    } else if (type.kind == TYPE_DECIMAL) {
        v = (value){.decimal = type.precision > 18 ? (int128)n * INT64_MAX : n};
    }
    batch_set(b, index, row, v);
}

// What a column's values are like for a while. These decide the form of its pages.
typedef struct {
    int32_t variety;
    double null_share;
} habit;

static habit random_habit(GRand *random) {
    static const int32_t varieties[] = {1, 20, 400, 100000000};
    static const double null_shares[] = {0, 0, 0.001, 0.5, 1};
    return (habit){varieties[g_rand_int_range(random, 0, G_N_ELEMENTS(varieties))],
                   null_shares[g_rand_int_range(random, 0, G_N_ELEMENTS(null_shares))]};
}

static batch *random_batch(GRand *random, const schema *s, const habit *habits, size_t count) {
    batch *b = batch_new(s, count);
    b->count = count;
    for (size_t i = 0; i < s->column_count; i++)
        for (size_t row = 0; row < count; row++)
            if (g_rand_double(random) >= habits[i].null_share)
                set_from_number(b, i, row,
                                g_rand_int_range(random, -habits[i].variety, habits[i].variety));
    return b;
}

// Returns copies of the batches.
static GPtrArray *write_random_file(engine *e, GRand *random, const schema *s, const char *path,
                                    size_t rows) {
    GPtrArray *written = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    g_autoptr(parquet_writer) w = NULL;
    assert_ok(parquet_writer_open(e, s, path, &w));
    g_autofree char *large = g_strnfill(MIB + 5, 'x');
    habit habits[G_N_ELEMENTS(types)];
    while (rows > 0) {
        for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
            if (written->len == 0 || g_rand_int_range(random, 0, 50) == 0)
                habits[i] = random_habit(random);
        size_t most = (size_t)g_rand_int_range(random, 1, BATCH_ROWS + 1);
        batch *b = random_batch(random, s, habits, MIN(rows, most));
        if (written->len % 40 == 39)
            batch_set(b, written->len / 40 % 2, b->count / 2, (value){.bytes = {large, MIB + 5}});
        rows -= b->count;
        g_ptr_array_add(written, batch_slice(b, 0, b->count));
        assert_ok(parquet_writer_put(w, b));
    }
    assert_ok(parquet_writer_close(w));
    return written;
}

// Down to the zeros in a null's cell and after a short text, on which hashes and keys rely.
static void assert_same_row(const batch *a, size_t a_row, const batch *b, size_t b_row) {
    for (size_t i = 0; i < a->schema->column_count; i++) {
        size_t size = type_cell_size(types[i].kind);
        const void *x = (char *)a->columns[i].cells + a_row * size;
        const void *y = (char *)b->columns[i].cells + b_row * size;
        const bytes_cell *text = x;
        bool is_long = type_is_bytes(types[i].kind) && text->small.size > BYTES_CELL_INLINE;
        assert_true(batch_has(a, i, a_row) == batch_has(b, i, b_row));
        assert_true(memcmp(x, y, is_long ? offsetof(bytes_cell, large.data) : size) == 0);
        assert_true(!is_long ||
                    memcmp(text->large.data, bytes_cell_data(y), text->large.size) == 0);
    }
}

static void assert_reads_as_written(engine *e, const parquet_scan *scan, const GPtrArray *written) {
    g_autoptr(parquet_reader) r = NULL;
    assert_ok(parquet_reader_open(e, scan, &r));
    g_autoptr(batch) b = NULL;
    size_t row = 0;
    int64_t number = 0;
    for (guint i = 0; i < written->len; i++) {
        const batch *expected = written->pdata[i];
        for (size_t k = 0; k < expected->count; k++) {
            if (number++ < scan->offset)
                continue;
            if (!b || row == b->count) {
                g_clear_pointer(&b, batch_free);
                assert_ok(parquet_reader_next(r, &b));
                row = 0;
            }
            assert_same_row(expected, k, b, row++);
        }
    }
    assert_true(b && row == b->count);
    g_clear_pointer(&b, batch_free);
    assert_ok(parquet_reader_next(r, &b));
    assert_null(b);
}

static bool is_read_directly(const sandbox *box, const parquet_file *file, const schema *s) {
    g_autoptr(own_file) f = own_file_open(box->job, file, s, s);
    return f != NULL;
}

static void random_files_read_as_written_from_any_row(void **state) {
    static const size_t sizes[] = {1, 7, 8, 9, 64, 65, 3000, 40000, 140000};
    sandbox *box = *state;
    g_autoptr(schema) s = every_type();
    g_autofree char *path = g_build_filename(box->folder, "f", NULL);
    parquet_file file = {.path = path, .width = s->column_count};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes) * (size_t)rig_effort(); i++) {
        size_t rows = sizes[i % G_N_ELEMENTS(sizes)];
        g_autoptr(GRand) random = g_rand_new_with_seed(i);
        g_autoptr(GPtrArray) written = write_random_file(box->engine, random, s, path, rows);
        assert_true(is_read_directly(box, &file, s));
        parquet_scan scan = {.schema = s, .files = &file, .file_count = 1, .through_duckdb = true};
        assert_reads_as_written(box->engine, &scan, written);
        scan.through_duckdb = false;
        assert_reads_as_written(box->engine, &scan, written);
        scan.offset = (int64_t)rows - 1 - g_rand_int_range(random, 0, (int32_t)rows / 20 + 1);
        assert_reads_as_written(box->engine, &scan, written);
    }
}

static void other_writers_and_changed_types_are_left_to_duckdb(void **state) {
    sandbox *box = *state;
    g_autoptr(schema) s = every_type();
    g_autofree char *path = g_build_filename(box->folder, "f", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_ptr_array_unref(write_random_file(box->engine, random, s, path, 10));
    parquet_file file = {.path = path, .width = s->column_count};
    for (size_t i = 0; i < s->column_count; i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(types); k++) {
            g_autoptr(schema) changed = schema_copy(s);
            changed->columns[i].type = types[k];
            assert_true(is_read_directly(box, &file, changed) == (i == k));
        }
    }
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    *(char *)memmem(bytes, size, PARQUET_OWN_WRITER, strlen(PARQUET_OWN_WRITER)) = 'y';
    assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
    assert_false(is_read_directly(box, &file, s));
}

// Returns whether it was refused.
static bool read_damaged(own_file *f, size_t rows) {
    g_autoptr(batch) b = NULL;
    g_autoptr(tarn_error) error = own_file_next(f, &b);
    if (error) {
        assert_int_equal(error->kind, TARN_FAILED);
        assert_non_null(strstr(error->message, "damaged"));
        return true;
    }
    assert_int_equal(b->count, rows);
    for (size_t row = 0; row < rows; row++) {
        value text = batch_get(b, 0, row);
        assert_true(text_is_utf8(text.bytes.data, text.bytes.size));
    }
    return false;
}

// Pages have no checksum, so a changed value shows only in the digest.
static void a_damaged_byte_gives_an_error_or_as_many_well_formed_rows(void **state) {
    enum {
        ROWS = 21
    };
    sandbox *box = *state;
    g_autoptr(schema) s = every_type();
    g_autofree char *path = g_build_filename(box->folder, "f", NULL), *bytes = NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    habit habits[G_N_ELEMENTS(types)];
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        habits[i] = (habit){1000, i % 2 ? 0 : 0.3};
    g_autoptr(parquet_writer) w = NULL;
    assert_ok(parquet_writer_open(box->engine, s, path, &w));
    assert_ok(parquet_writer_put(w, random_batch(random, s, habits, ROWS)));
    assert_ok(parquet_writer_close(w));
    size_t size = 0, refused = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    for (size_t i = 0; i < 2 * size; i++) {
        uint8_t *byte = (uint8_t *)bytes + i / 2, flipped = i % 2 ? 0x80 : 0x02;
        *byte ^= flipped;
        assert_true(g_file_set_contents_full(path, bytes, (gssize)size, 0, 0600, NULL));
        *byte ^= flipped;
        g_autoptr(own_file) f =
            own_file_open(box->job, &(parquet_file){.path = path, .width = s->column_count}, s, s);
        refused += f && read_damaged(f, ROWS);
    }
    assert_true(refused > size / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(random_files_read_as_written_from_any_row),
        sandbox_test(other_writers_and_changed_types_are_left_to_duckdb),
        sandbox_test(a_damaged_byte_gives_an_error_or_as_many_well_formed_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
