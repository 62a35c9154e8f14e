#include "support/binlog_rig.h"

#include "connectors/mysql/binlog/payload.h"
#include "connectors/mysql/capture/changes.h"
#include "connectors/mysql/read/types.h"
#include "support/collector.h"

enum {
    WIDTH = 6
};

struct binlog_rig {
    mysql_server server;
    log_settings settings;
    collector *rows;
    source_column columns[WIDTH];
    const source_column *selected[WIDTH];
    size_t places[WIDTH];
    source_table table;
    table_plan plan;
    table_definition definition;
    cascade_cause cause;
    logged_table logged;
    mysql_changes *changes;
    binlog_reader *reader;
    uint32_t offset;
};

static void describe_table(binlog_rig *rig) {
    static const mysql_type types[WIDTH] = {
        {.name = "int"},  {.name = "decimal", .precision = 12, .scale = 2}, {.name = "datetime"},
        {.name = "time"}, {.name = "char", .charset = "utf8mb4"},           {.name = "json"}};
    for (size_t i = 0; i < WIDTH; i++) {
        rig->columns[i].source_type = types[i].name;
        mysql_type_assign(&types[i], rig->server.memory, &rig->columns[i]);
        rig->selected[i] = &rig->columns[i];
        rig->places[i] = i;
    }
    rig->table.name = "t";
    rig->plan = (table_plan){.table = &rig->table,
                             .columns = rig->selected,
                             .column_count = WIDTH,
                             .schema = rig->rows->sink.schema};
    rig->definition = (table_definition){.database = "d", .name = "t", .column_count = WIDTH};
    rig->cause = (cascade_cause){&rig->definition, 1}; // As if a foreign key referred to `d`.
    rig->logged = (logged_table){.plan = &rig->plan,
                                 .definition = &rig->definition,
                                 .places = rig->places,
                                 .causes = &rig->cause,
                                 .cause_count = 1};
}

binlog_rig *binlog_rig_new(job *j) {
    static const char rotation[] = "\4\4\0\0\0\0\0\0\0bin.000001", format[80] = "\17";
    binlog_rig *rig = g_new0(binlog_rig, 1);
    rig->server = (mysql_server){.job = j, .memory = arena_new()};
    rig->rows = collector_new(
        "*id:int64 d:decimal? at:timestamp? tm:string? c:string? j:json? _raw:json?", MODE_MERGE);
    rig->rows->sink.is_mirror = true;
    describe_table(rig);
    rig->changes = mysql_changes_new(&rig->server, &rig->settings, (binlog_place){0});
    mysql_changes_keep(rig->changes, &rig->logged, (binlog_place){0});
    rig->reader = binlog_reader_new(gtid_set_parse("", false), mysql_changes_add, rig->changes);
    g_assert_null(binlog_rig_add(rig, (binlog_bytes){rotation, sizeof rotation - 1}, 0));
    g_assert_null(binlog_rig_add(rig, (binlog_bytes){format, sizeof format}, 0));
    return rig;
}

void binlog_rig_free(binlog_rig *rig) {
    binlog_reader_free(rig->reader);
    mysql_changes_free(rig->changes);
    collector_free(rig->rows);
    arena_free(rig->server.memory);
    g_free(rig);
}

tarn_error *binlog_rig_add(binlog_rig *rig, binlog_bytes event, uint32_t skipped) {
    size_t size = EVENT_HEADER_BYTES + event.size - 1;
    rig->offset += skipped + (uint32_t)size;
    g_autoptr(GString) whole = g_string_new(NULL);
    append_little(whole, 0, 4);
    g_string_append_c(whole, event.data[0]);
    append_little(whole, 1, 4);
    append_little(whole, size, 4);
    append_little(whole, rig->offset, 4);
    append_little(whole, 0, 2);
    g_string_append_len(whole, event.data + 1, (gssize)event.size - 1);
    g_autofree char *exact = g_memdup2(whole->str, size); // For the sanitizer to see its end.
    return binlog_reader_add(rig->reader, (binlog_bytes){exact, size});
}

const binlog_progress *binlog_rig_progress(const binlog_rig *rig) {
    return binlog_reader_progress(rig->reader);
}

tarn_error *binlog_rig_replay(binlog_rig *rig, char **out) {
    TRY(mysql_changes_replay(rig->changes, &rig->plan, &rig->rows->sink));
    *out = collector_describe(rig->rows);
    return NULL;
}
