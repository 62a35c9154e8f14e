// Seeds: e2e/test_singer.py
#include "connectors/singer/spool.h"
#include "fuzz/fuzz.h"

static void assert_is_json(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const GString *key,
                           json_span spelled, G_GNUC_UNUSED json_span member) {
    if (!spelled.data)
        return;
    json_scanner s = {.at = spelled.data, .end = spelled.data + spelled.size};
    g_assert_true(json_scan_value(&s, 0) && json_scan_finish(&s));
}

static void read_as_message(const char *text, size_t size) {
    g_autoptr(singer_message) message = singer_message_new();
    if (!singer_message_read(message, text, size) && message->type == MESSAGE_RECORD)
        singer_message_each_field(message, assert_is_json, NULL);
}

// Selecting every stream changes none of the tables.
static void read_as_catalog(json *catalog) {
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GPtrArray) tables = g_ptr_array_new(), again = g_ptr_array_new();
    if (!fuzz_passes(singer_catalog_read(catalog, memory, tables)))
        return;
    g_autofree stream_choice *choices = g_new0(stream_choice, tables->len);
    for (guint i = 0; i < tables->len; i++) {
        choices[i].table = tables->pdata[i];
        choices[i].replication = singer_catalog_replication(choices[i].table, NULL, false);
    }
    g_autoptr(json) selected = singer_catalog_select(catalog, choices, tables->len);
    g_assert_true(fuzz_passes(singer_catalog_read(selected, memory, again)));
    g_assert_cmpuint(again->len, ==, tables->len);
}

void fuzz_one(const char *text, size_t size) {
    read_as_message(text, size);
    g_autoptr(json) catalog = NULL;
    if (fuzz_passes(json_parse(text, size, &catalog)))
        read_as_catalog(catalog);
}
