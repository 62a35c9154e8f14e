#include "connectors/mysql/read/rows.h"

#include "base/text.h"
#include "connectors/mysql/read/types.h"

typedef struct {
    builder *builder;
    mysql_cell_route *routes; // For each column that is selected.
    size_t route_count;
    int64_t place;
} row_reader;

// A dataset with a sequence asks whether a timestamp has a zone, which its text does not tell.
static bool reads_alike(const schema *into, size_t column_index, column_type from) {
    type_kind to = into->columns[column_index].type.kind;
    return to == from.kind && to != TYPE_JSON && (to != TYPE_TIMESTAMP || into->sequence < 0);
}

mysql_cell_route mysql_cell_route_to(const schema *into, size_t column_index,
                                     const source_column *field, GString *buffer) {
    return (mysql_cell_route){.column_index = column_index,
                              .own = {.type = field->type, .buffer = buffer},
                              .is_direct = reads_alike(into, column_index, field->type),
                              .has_second_cell = mysql_column_may_lose_bytes(field)};
}

static void set_converted(builder *b, mysql_cell_route *route, const char *text, size_t size) {
    value v;
    g_autoptr(tarn_error) fault = convert_cell(&route->own, text, size, &v);
    if (!fault)
        builder_value(b, route->column_index, route->own.type, v);
    else if (route->own.type.kind == TYPE_DATE || route->own.type.kind == TYPE_TIMESTAMP)
        builder_unheld(b, route->column_index, text, size, "is not a real date");
    else
        builder_unheld(b, route->column_index, text, size, "does not fit its column's type");
}

void mysql_cell_set(builder *b, mysql_cell_route *route, const char *text, size_t size) {
    type_kind kind = route->own.type.kind;
    if (kind == TYPE_BINARY)
        builder_value(b, route->column_index, route->own.type, (value){.bytes = {text, size}});
    else if (type_is_bytes(kind) && !text_is_utf8(text, size))
        builder_misfit(b, route->column_index, text, size, "is not valid UTF-8");
    else if (route->is_direct)
        builder_cell(b, route->column_index, text, size, true);
    else
        set_converted(b, route, text, size);
}

void mysql_cell_set_lost(builder *b, const mysql_cell_route *route, const char *digits) {
    g_autofree char *lower = g_ascii_strdown(digits, -1),
                    *text = g_strconcat("x'", lower, "'", NULL);
    builder_misfit(b, route->column_index, text, strlen(text),
                   "has bytes that its character set does not map to Unicode");
}

static tarn_error *put_row(void *context, char *const *cells, const unsigned long *sizes) {
    row_reader *r = context;
    builder_begin(r->builder, CHANGE_UPSERT, ++r->place);
    size_t at = 0;
    for (mysql_cell_route *route = r->routes; route < r->routes + r->route_count; route++) {
        if (route->has_second_cell && cells[at + 1])
            mysql_cell_set_lost(r->builder, route, cells[at + 1]);
        else if (cells[at])
            mysql_cell_set(r->builder, route, cells[at], sizes[at]);
        at += 1 + route->has_second_cell;
    }
    return builder_end(r->builder, NULL, 0);
}

tarn_error *mysql_rows_stream(job *j, mysql_link *link, const char *sql,
                              const database_select *select, batch_sink *sink) {
    g_autoptr(GString) buffer = g_string_new(NULL);
    g_autofree mysql_cell_route *routes = g_new(mysql_cell_route, select->column_count);
    g_autoptr(builder) b = builder_new(j, sink, sink->open_lane(sink), &(value_syntax){0});
    row_reader reader = {.builder = b, .routes = routes};
    for (size_t i = 0; i < select->column_count; i++) {
        const source_column *field = select->columns[i];
        if (field)
            routes[reader.route_count++] = mysql_cell_route_to(sink->schema, i, field, buffer);
    }
    g_autoptr(origin) from = origin_new(select->origin, true);
    TRY(builder_set_origin(b, from));
    TRY(mysql_link_query(link, sql, &(mysql_receiver){.row = put_row, .context = &reader}));
    TRY(mysql_link_check_whole(link));
    return builder_finish(b);
}
