// Seeds: unit/test_binlog.c
#include "connectors/mysql/capture/definition.h"
#include "fuzz/fuzz.h"
#include "support/binlog_rig.h"

// The table as the rig knows it, so that rows alone are input enough.
static const char table_map[] =
    "\23\1\0\0\0\0\0\1\0\1d\0\1t\0\6\3\366\22\23\376\365\7\14\2\3\2\376\20\4>";

static bool is_read(tarn_error *error) {
    g_assert_true(!error || error->kind == TARN_CURSOR_GAP);
    return fuzz_passes(error);
}

// The input is events with two tildes between each and the next.
static void read_events(const char *text, size_t size) {
    g_autoptr(binlog_rig) rig = binlog_rig_new(fuzz_sandbox()->job);
    bool goes_on = is_read(binlog_rig_add(rig, (binlog_bytes){table_map, sizeof table_map - 1}, 0));
    for (size_t at = 0; goes_on && at < size; at += 2) {
        const char *end = memmem(text + at, size - at, "~~", 2);
        binlog_bytes event = {text + at, end ? (size_t)(end - text) - at : size - at};
        goes_on = event.size == 0 || is_read(binlog_rig_add(rig, event, 0));
        at += event.size;
    }
    g_autofree char *rows = NULL;
    is_read(binlog_rig_replay(rig, &rows));
}

static void read_gtids(const char *text, bool is_mariadb) {
    g_autoptr(gtid_set) set = gtid_set_parse(text, is_mariadb);
    g_autofree char *printed = set ? gtid_set_to_text(set) : NULL;
    g_autoptr(gtid_set) again = gtid_set_parse(printed, is_mariadb);
    g_assert_true(!set || (gtid_set_covers(set, again) && gtid_set_covers(again, set)));
}

void fuzz_one(const char *text, size_t size) {
    read_events(text, size);
    g_autoptr(arena) memory = arena_new();
    const char *ended = arena_strndup(memory, text, size);
    read_gtids(ended, false);
    read_gtids(ended, true);
    table_definition_parse("d", "t", ended, memory);
    binlog_statement s = binlog_statement_read((binlog_bytes){"d", 1}, (binlog_bytes){text, size});
    binlog_statement_may_change(&s, "d", "caf\303\251");
}
