// The numbers of the fields are from the format's parquet.thrift.
#include "engine/parquet/format/footer.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/parquet/format/thrift_reader.h"
#include "model/batch/batch.h"

enum {
    MAGIC_BYTES = 4,
    CONVERTED_DECIMAL = 5,
    CONVERTED_UINT32 = 13,
    CONVERTED_UINT64 = 14,
    MOST_FIELD_DEPTH = 2 * LIMIT_JSON_DEPTH + 1, // A list or a map takes two groups.
};

static tarn_error *damaged(void) {
    return error_hint(error_new(TARN_REFUSED, "the Parquet footer is damaged"),
                      PARQUET_DAMAGED_HINT);
}

static tarn_error *encrypted(void) {
    return error_hint(error_new(TARN_REFUSED, "the Parquet file is encrypted"),
                      "write a decrypted copy with a program that has its keys");
}

// A TimeType or a TimestampType.
static void read_time_type(thrift_reader *r, footer_field *field) {
    static const int64_t units_ns[] = {[1] = 1000000, [2] = 1000, [3] = 1};
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 1)
            field->is_utc = thrift_read_boolean(&f);
        if (f.id != 2 || !thrift_read_struct(&f))
            continue;
        for (thrift_field unit = {0}; thrift_next(r, &unit);)
            field->unit_ns = (size_t)unit.id < G_N_ELEMENTS(units_ns) ? units_ns[unit.id] : 0;
    }
}

static void read_decimal_type(thrift_reader *r, footer_field *field) {
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 1)
            field->scale = thrift_read_int(r, &f);
        else if (f.id == 2)
            field->precision = thrift_read_int(r, &f);
    }
}

// The converted type of an IntType, if it is needed to read the value.
static int read_int_type(thrift_reader *r, const footer_field *field) {
    bool is_signed = true;
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 2)
            is_signed = thrift_read_boolean(&f);
    }
    if (is_signed)
        return -1;
    return field->physical == PHYSICAL_INT64 ? CONVERTED_UINT64 : CONVERTED_UINT32;
}

// The converted type of a logical type that has no parameters, or -1.
static int converted_type_of(int logical) {
    static const struct {
        int logical, converted;
    } pairs[] = {{1, 0} /* string */, {2, 1} /* map */,  {3, 3} /* list */,
                 {4, 4} /* enum */,   {6, 6} /* date */, {12, 19} /* JSON */};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (pairs[i].logical == logical)
            return pairs[i].converted;
    return -1;
}

// Returns the converted type that means the same, or -1.
static int read_logical_type(thrift_reader *r, footer_field *field) {
    int converted = -1;
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        converted = converted_type_of(f.id);
        if (f.id == 5 && thrift_read_struct(&f)) {
            field->meaning = MEANING_DECIMAL;
            converted = CONVERTED_DECIMAL;
            read_decimal_type(r, field);
        } else if ((f.id == 7 || f.id == 8) && thrift_read_struct(&f)) {
            field->meaning = f.id == 7 ? MEANING_TIME : MEANING_TIMESTAMP;
            read_time_type(r, field);
        } else if (f.id == 10 && thrift_read_struct(&f)) {
            converted = read_int_type(r, field);
        } else if (f.id == 16) {
            field->meaning = MEANING_VARIANT;
        }
    }
    return converted;
}

static tarn_error *read_name(footer *into, thrift_reader *r, thrift_field *f, footer_field *field) {
    size_t size = 0;
    size_t start = (size_t)(r->at - into->bytes);
    const char *name = thrift_read_bytes(r, f, &size);
    if (!name)
        return NULL;
    field->name = arena_strndup(into->memory, name, size);
    field->name_start = start;
    field->name_end = (size_t)(r->at - into->bytes);
    if (into->fields->len == 0 || g_utf8_validate_len(name, size, NULL))
        return NULL;
    g_autofree char *shown = text_excerpt(name, size);
    return error_hint(error_new(TARN_REFUSED, "the name %s has a NUL, or is not UTF-8", shown),
                      "rename that column or field where the file is written");
}

static tarn_error *read_field(footer *into, thrift_reader *r) {
    footer_field field = {.start = (size_t)(r->at - into->bytes)};
    int64_t converted = -1;
    int implied = -1;
    int64_t *const numbers[] = {
        [1] = &field.physical,    [2] = &field.fixed_size, [3] = &field.repetition,
        [5] = &field.child_count, [7] = &field.scale,      [8] = &field.precision};
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if ((size_t)f.id < G_N_ELEMENTS(numbers) && numbers[f.id])
            *numbers[f.id] = thrift_read_int(r, &f);
        else if (f.id == 4)
            TRY(read_name(into, r, &f, &field));
        else if (f.id == 6)
            converted = thrift_read_int(r, &f);
        else if (f.id == 10 && thrift_read_struct(&f))
            implied = read_logical_type(r, &field);
    }
    if (converted == CONVERTED_DECIMAL)
        field.meaning = MEANING_DECIMAL;
    field.missing_converted_type = converted < 0 ? implied : -1;
    if (r->failed || !field.name || field.child_count < 0)
        return damaged();
    field.end = (size_t)(r->at - into->bytes);
    g_array_append_val(into->fields, field);
    return NULL;
}

// Fills in what follows from the tree, for the field at `*next` and those in it. Adds those that
// are primitive to `primitives`.
static tarn_error *link_field(GArray *fields, size_t *next, const footer_field *parent, int depth,
                              GPtrArray *primitives) {
    if (*next == fields->len)
        return damaged();
    size_t index = (*next)++;
    footer_field *field = &g_array_index(fields, footer_field, index);
    field->column = depth == 1 ? field->name : parent->column;
    field->is_in_variant = parent->is_in_variant || parent->meaning == MEANING_VARIANT;
    if (depth > MOST_FIELD_DEPTH)
        return error_new(TARN_REFUSED, "column %s: it is nested deeper than the limit of %d",
                         field->column, LIMIT_JSON_DEPTH);
    if (field->child_count == 0 && depth > 0)
        g_ptr_array_add(primitives, field);
    for (int64_t i = 0; i < field->child_count; i++)
        TRY(link_field(fields, next, field, depth + 1, primitives));
    field->descendant_count = *next - index - 1;
    return NULL;
}

static void read_column_metadata(thrift_reader *r, footer_chunk *chunk) {
    int64_t dictionary_start = 0;
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 4)
            chunk->codec = thrift_read_int(r, &f);
        else if (f.id == 5)
            chunk->value_count = thrift_read_int(r, &f);
        else if (f.id == 6)
            chunk->plain_bytes = thrift_read_int(r, &f);
        else if (f.id == 7)
            chunk->size = thrift_read_int(r, &f);
        else if (f.id == 9)
            chunk->start = thrift_read_int(r, &f);
        else if (f.id == 11)
            dictionary_start = thrift_read_int(r, &f);
    }
    if (dictionary_start >= MAGIC_BYTES) // Some writers give 0 for none.
        chunk->start = dictionary_start;
}

static tarn_error *read_chunk(footer *into, thrift_reader *r, const footer_field *field) {
    footer_chunk chunk = {.field = field};
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 3 && thrift_read_struct(&f))
            read_column_metadata(r, &chunk);
    }
    g_array_append_val(into->chunks, chunk);
    return r->failed ? damaged() : NULL;
}

static tarn_error *read_row_group(footer *into, thrift_reader *r, const GPtrArray *primitives) {
    int64_t plain_bytes = 0, rows = 0;
    for (thrift_field f = {0}; thrift_next(r, &f);) {
        if (f.id == 2 || f.id == 3)
            *(f.id == 2 ? &plain_bytes : &rows) = thrift_read_int(r, &f);
        size_t count = f.id == 1 ? thrift_read_structs(r, &f) : 0;
        if (count > primitives->len)
            return damaged();
        for (size_t i = 0; i < count; i++)
            TRY(read_chunk(into, r, primitives->pdata[i]));
    }
    int64_t batch_bytes = plain_bytes / MAX(rows / BATCH_ROWS, 1);
    into->batch_bytes = MAX(into->batch_bytes, (size_t)CLAMP(batch_bytes, 0, UINT32_MAX));
    return r->failed ? damaged() : NULL;
}

static tarn_error *read_schema(footer *into, thrift_reader *r, size_t count,
                               GPtrArray *primitives) {
    for (size_t i = 0; i < count; i++)
        TRY(read_field(into, r));
    size_t linked = 0;
    TRY(link_field(into->fields, &linked, &(footer_field){.column = ""}, 0, primitives));
    return linked == count ? NULL : damaged();
}

static bool names_own_writer(thrift_reader *r, thrift_field *f) {
    size_t size = 0, own_size = strlen(PARQUET_OWN_WRITER);
    const char *name = thrift_read_bytes(r, f, &size);
    return size >= own_size && memcmp(name, PARQUET_OWN_WRITER, own_size) == 0;
}

static tarn_error *read_file_metadata(footer *into) {
    thrift_reader r = {.at = into->bytes, .end = into->bytes + into->size};
    g_autoptr(GPtrArray) primitives = g_ptr_array_new();
    for (thrift_field f = {0}; thrift_next(&r, &f);) {
        if (f.id == 2 && into->fields->len == 0)
            TRY(read_schema(into, &r, thrift_read_structs(&r, &f), primitives));
        for (size_t i = 0, count = f.id == 4 ? thrift_read_structs(&r, &f) : 0; i < count; i++)
            TRY(read_row_group(into, &r, primitives));
        if (f.id == 6)
            into->is_own = names_own_writer(&r, &f);
        if (f.id == 8)
            return encrypted();
    }
    return r.failed || into->fields->len == 0 ? damaged() : NULL;
}

static tarn_error *locate(int fd, const char *path, footer *into) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_from_errno("cannot read %s", path);
    struct {
        uint32_t size;
        char magic[MAGIC_BYTES];
    } tail = {0};
    int64_t end = status.st_size - (int64_t)sizeof tail;
    if (end >= MAGIC_BYTES)
        TRY(descriptor_read_at(fd, path, &tail, sizeof tail, end));
    if (memcmp(tail.magic, "PARE", MAGIC_BYTES) == 0)
        return encrypted();
    if (memcmp(tail.magic, "PAR1", MAGIC_BYTES) != 0)
        return error_hint(error_new(TARN_REFUSED, "%s is cut off, or is no Parquet file", path),
                          PARQUET_DAMAGED_HINT);
    into->size = GUINT32_FROM_LE(tail.size);
    into->start = end - (int64_t)into->size;
    return into->size == 0 || into->start < MAGIC_BYTES ? damaged() : NULL;
}

tarn_error *footer_read(const job *j, int fd, const char *path, footer **out) {
    g_autoptr(footer) f = g_new0(footer, 1);
    f->fields = g_array_new(FALSE, FALSE, sizeof(footer_field));
    f->chunks = g_array_new(FALSE, FALSE, sizeof(footer_chunk));
    f->memory = arena_new();
    TRY(locate(fd, path, f));
    if (f->size > job_memory_bytes(j) / 2)
        return error_hint(error_new(TARN_REFUSED, "the Parquet footer takes %zuMiB", f->size / MIB),
                          "raise limits.memory to more than twice that");
    f->bytes = g_malloc(f->size);
    TRY(descriptor_read_at(fd, path, f->bytes, f->size, f->start));
    TRY(read_file_metadata(f));
    *out = g_steal_pointer(&f);
    return NULL;
}

void footer_free(footer *f) {
    if (!f)
        return;
    g_free(f->bytes);
    g_array_unref(f->fields);
    g_array_unref(f->chunks);
    arena_free(f->memory);
    g_free(f);
}
