// Seeds: unit/test_postgres_wire.c
#include "connectors/postgres/capture/changes.h"
#include "connectors/postgres/read/catalog.h"
#include "fuzz/fuzz.h"
#include "support/collector.h"

static const char description[] =
    "R\0\0\0\1public\0t\0d\0\2\1id\0\0\0\0\27\377\377\377\377\0v\0\0\0\0\31\377\377\377\377";

static void add(pg_changes *b, const char *bytes, size_t size) {
    g_autoptr(log_message) m = log_message_new();
    if (fuzz_passes(log_message_read(m, bytes, size)))
        g_assert_true(fuzz_passes(pg_changes_add(b, m)));
}

// The input is messages about a table of two columns, with a bar between each and the next.
void fuzz_one(const char *text, size_t size) {
    const pg_column whole = {
        .form = FORM_INTEGER, .type.kind = TYPE_INT64, .oid = 23, .modifier = -1};
    const pg_column words = {.form = FORM_STRING, .oid = 25, .modifier = -1};
    const source_column id = {.name = "id", .detail = &whole}, v = {.name = "v", .detail = &words};
    const pg_table detail = {.oid = 1,
                             .is_partitioned = true,
                             .partitions = (uint32_t[]){1, 2, 0},
                             .column_names = (const char *[]){"id", "hidden", "v", NULL}};
    g_autoptr(collector) c =
        collector_new("*id:int64 v:string? patch:json? _raw:json?", MODE_MERGE);
    c->sink.is_mirror = true;
    const table_plan plan = {.table = &(source_table){.name = "t", .detail = &detail},
                             .columns = (const source_column *const[]){&id, &v},
                             .column_count = 2,
                             .schema = c->sink.schema};
    g_autoptr(pg_changes) b = pg_changes_new(fuzz_sandbox()->job);
    pg_changes_keep(b, &plan, 0);
    add(b, description, sizeof description - 1);
    for (size_t at = 0; at < size; at++) {
        const char *bar = memchr(text + at, '|', size - at);
        size_t length = bar ? (size_t)(bar - text) - at : size - at;
        add(b, text + at, length);
        at += length;
    }
    g_autoptr(tarn_error) fault = pg_changes_replay(b, &plan, &c->sink);
    g_assert_true(!fault || fault->kind == TARN_CURSOR_GAP);
}
