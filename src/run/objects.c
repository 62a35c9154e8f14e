#include "run/objects.h"

#include <inttypes.h>

#include "run/projected.h"
#include "run/projection_sql.h"
#include "run/telemetry.h"

// A query of objects while it is written. Its result has the id, each property, each link's ids,
// and the instant and the value of each telemetry property.
typedef struct {
    lake *lake;
    projection_sql sql;
    GPtrArray *links;    // Those that are visible.
    GHashTable *checked; // Projection to table or NULL, so that each is read at one version.
} object_query;

static object_query object_query_new(lake *l) {
    return (object_query){l, projection_sql_new(), NULL, g_hash_table_new(NULL, NULL)};
}

static void object_query_clear(object_query *q) {
    projection_sql_clear(&q->sql);
    g_clear_pointer(&q->links, g_ptr_array_unref);
    g_hash_table_unref(q->checked);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(object_query, object_query_clear)

#define WRITE(q, ...) g_string_append_printf((q)->sql.text, __VA_ARGS__)

static tarn_error *open_checked(object_query *q, const projection_def *d, const table **out) {
    void *known = NULL;
    if (!g_hash_table_lookup_extended(q->checked, d, NULL, &known)) {
        table *t = NULL;
        TRY(definition_check_usable(&d->def));
        TRY(projected_open(q->lake, d, &t));
        known = projection_sql_keep(&q->sql, t);
        g_hash_table_insert(q->checked, (void *)d, known);
    }
    *out = known;
    return NULL;
}

static GPtrArray *visible_links(const object_read *read) {
    GPtrArray *links = g_ptr_array_new();
    for (guint i = 0; i < read->type->links->len; i++) {
        link_def *link = read->type->links->pdata[i];
        if (!read->is_visible || read->is_visible(read->context, link->to->name))
            g_ptr_array_add(links, link);
    }
    return links;
}

// Selects `id`, and with `properties` also p0, p1 and so on. Blank ids are still there, as nulls.
static tarn_error *write_objects(object_query *q, const projection_def *type, bool properties) {
    const table *t = NULL;
    TRY(open_checked(q, type, &t));
    WRITE(q, "(select ");
    projection_sql_id(&q->sql, t, type->id_column);
    WRITE(q, " as id");
    for (guint i = 0; properties && i < type->properties->len; i++) {
        WRITE(q, ", ");
        projection_sql_column(&q->sql, t, ((const options *)type->properties->pdata[i])->text);
        WRITE(q, " as p%u", i);
    }
    projection_sql_from(&q->sql, t);
    WRITE(q, ")");
    return NULL;
}

// Selects `id` and `target`, whether or not those objects exist.
static tarn_error *write_edges(object_query *q, const link_def *link) {
    const table *t = NULL;
    TRY(open_checked(q, link->supplier, &t));
    WRITE(q, "(select ");
    projection_sql_id(&q->sql, t, link->supplier->id_column);
    WRITE(q, " as id, ");
    projection_sql_id(&q->sql, t, link->to_column);
    WRITE(q, " as target");
    projection_sql_from(&q->sql, t);
    WRITE(q, ")");
    return NULL;
}

// Selects `id`, `instant` and `reading`, and ends inside its where clause.
static tarn_error *write_points(object_query *q, const projection_def *property) {
    g_autofree char *id = telemetry_dataset_id(property);
    table *opened = NULL;
    TRY(table_open(q->lake, id, &opened));
    const table *t = projection_sql_keep(&q->sql, opened);
    if (table_version(t)->number == NO_VERSION) {
        WRITE(q, "select * from (select '' as id, null::timestamptz as instant, "
                 "null::json as reading) where false");
        return NULL;
    }
    WRITE(q, "select id, t.\"at\" as instant, t.\"value\" as reading");
    projection_sql_from(&q->sql, t);
    return NULL;
}

static void write_bound(object_query *q, const char *comparison, const char *id) {
    if (!id)
        return;
    if (!g_utf8_validate(id, -1, NULL)) { // No object has such an id, and SQL cannot spell it.
        WRITE(q, " and false");
        return;
    }
    WRITE(q, " and id %s ", comparison);
    projection_sql_text(&q->sql, id);
}

// Chosen first, so that links and points are gathered for these objects alone.
static tarn_error *write_chosen(object_query *q, const object_read *read) {
    WRITE(q, "select * from ");
    TRY(write_objects(q, read->type, true));
    WRITE(q, " where id is not null");
    write_bound(q, "=", read->id);
    write_bound(q, ">=", read->first_id);
    if (read->link) {
        WRITE(q, " and id in (select target from ");
        TRY(write_edges(q, read->link));
        WRITE(q, " where true");
        write_bound(q, "=", read->linked_from);
        WRITE(q, ")");
    }
    if (read->limit)
        WRITE(q, " order by id limit %" PRId64, read->limit);
    return NULL;
}

static tarn_error *write_link_join(object_query *q, const link_def *link, guint number) {
    WRITE(q, " left join (select id, list_sort(list(distinct target)) as targets from ");
    TRY(write_edges(q, link));
    WRITE(q, " where id in (select id from chosen) and target in (select id from ");
    TRY(write_objects(q, link->to, false));
    WRITE(q, ") group by id) as l%u on l%u.id = chosen.id", number, number);
    return NULL;
}

static tarn_error *write_telemetry_join(object_query *q, const projection_def *d, guint number) {
    WRITE(q, " left join (select id, max(instant) as latest, "
             "arg_max(reading, instant)::json as latest_reading from (");
    TRY(write_points(q, d));
    WRITE(q, " and id in (select id from chosen)) group by id) as m%u on m%u.id = chosen.id",
          number, number);
    return NULL;
}

static tarn_error *write_query(object_query *q, const object_read *read) {
    const GPtrArray *telemetry = read->type->telemetry;
    WRITE(q, "with chosen as materialized (");
    TRY(write_chosen(q, read));
    WRITE(q, ") select chosen.*");
    for (guint i = 0; i < q->links->len; i++)
        WRITE(q, ", coalesce(l%u.targets, [])", i);
    for (guint i = 0; i < telemetry->len; i++)
        WRITE(q, ", m%u.latest, m%u.latest_reading", i, i);
    WRITE(q, " from chosen");
    for (guint i = 0; i < q->links->len; i++)
        TRY(write_link_join(q, q->links->pdata[i], i));
    for (guint i = 0; i < telemetry->len; i++)
        TRY(write_telemetry_join(q, telemetry->pdata[i], i));
    WRITE(q, " order by chosen.id");
    return NULL;
}

static void write_key(GString *out, const char *key) {
    if (out->str[out->len - 1] != '{')
        g_string_append_c(out, ',');
    json_write_string(out, key, strlen(key));
    g_string_append_c(out, ':');
}

static void write_member(GString *out, const char *key, const batch *b, size_t index, size_t row) {
    write_key(out, key);
    if (batch_has(b, index, row))
        value_write_json(out, b->schema->columns[index].type, batch_get(b, index, row));
    else
        g_string_append(out, "null");
}

static void write_point(GString *out, const batch *b, size_t index, size_t row) {
    if (!batch_has(b, index, row)) {
        g_string_append(out, "null");
        return;
    }
    write_member(g_string_append_c(out, '{'), "at", b, index, row);
    write_member(out, "value", b, index + 1, row);
    g_string_append_c(out, '}');
}

static void write_object(GString *out, const projection_def *type, const GPtrArray *links,
                         const batch *b, size_t row) {
    size_t index = 0;
    write_member(g_string_assign(out, "{"), "id", b, index++, row);
    g_string_append(out, ",\"properties\":{");
    for (guint i = 0; i < type->properties->len; i++)
        write_member(out, ((const options *)type->properties->pdata[i])->key, b, index++, row);
    g_string_append(out, "},\"links\":{");
    for (guint i = 0; i < links->len; i++)
        write_member(out, ((const link_def *)links->pdata[i])->name, b, index++, row);
    g_string_append(out, "},\"telemetry\":{");
    for (guint i = 0; i < type->telemetry->len; i++, index += 2) {
        write_key(out, ((const projection_def *)type->telemetry->pdata[i])->name);
        write_point(out, b, index, row);
    }
    g_string_append(out, "}}");
}

typedef tarn_error *(*row_handler)(const object_query *q, const void *read, const batch *b,
                                   size_t row);

static tarn_error *each_row(const object_query *q, row_handler handler, const void *read) {
    g_autoptr(sql_query) result = NULL;
    TRY(projection_sql_open(&q->sql, q->lake, &result));
    for (;;) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(result, &b));
        if (!b)
            return NULL;
        for (size_t row = 0; row < b->count; row++)
            TRY(handler(q, read, b, row));
    }
}

static tarn_error *give_object(const object_query *q, const void *context, const batch *b,
                               size_t row) {
    const object_read *read = context;
    g_autoptr(GString) item = g_string_new(NULL);
    write_object(item, read->type, q->links, b, row);
    value id = batch_get(b, 0, row);
    g_autofree char *key = g_strndup(id.bytes.data, id.bytes.size);
    return read->handler(read->context, key, item->str);
}

tarn_error *objects_read(lake *l, const object_read *read) {
    g_auto(object_query) q = object_query_new(l);
    q.links = visible_links(read);
    TRY(write_query(&q, read));
    return each_row(&q, give_object, read);
}

tarn_error *object_exists(lake *l, const projection_def *type, const char *id, bool *out) {
    g_auto(object_query) q = object_query_new(l);
    WRITE(&q, "select id from ");
    TRY(write_objects(&q, type, false));
    WRITE(&q, " where true");
    write_bound(&q, "=", id);
    g_autoptr(sql_query) result = NULL;
    TRY(projection_sql_open(&q.sql, l, &result));
    g_autoptr(batch) b = NULL;
    TRY(sql_next(result, &b));
    *out = b != NULL;
    return NULL;
}

static tarn_error *give_point(G_GNUC_UNUSED const object_query *q, const void *context,
                              const batch *b, size_t row) {
    const point_read *read = context;
    g_autoptr(GString) item = g_string_new(NULL);
    write_point(item, b, 0, row);
    g_autofree char *key = g_strdup_printf("%" PRId64, batch_get(b, 0, row).timestamp);
    return read->handler(read->context, key, item->str);
}

tarn_error *points_read(lake *l, const point_read *read) {
    g_auto(object_query) q = object_query_new(l);
    WRITE(&q, "select instant, reading from (");
    TRY(write_points(&q, read->property));
    write_bound(&q, "=", read->id);
    WRITE(&q,
          ") where epoch_us(instant) >= %" PRId64 " and epoch_us(instant) < %" PRId64
          " order by instant limit %" PRId64,
          read->from_us, read->until_us, read->limit);
    return each_row(&q, give_point, read);
}

tarn_error *object_type_describe(lake *l, const object_read *read, json **out) {
    const projection_def *type = read->type;
    g_autoptr(table) t = NULL;
    if (type->dataset)
        TRY(projected_open(l, type, &t));
    json *facts = *out = json_new_object();
    json_add(facts, "type", json_new_string(type->name));
    json_add(facts, "projection", json_new_string(type->def.id));
    json_add(facts, "version", t ? json_new_int(table_version(t)->number) : NULL);
    json *properties = json_add(facts, "properties", json_new_array());
    for (guint i = 0; i < type->properties->len; i++)
        json_push(properties, json_new_string(((const options *)type->properties->pdata[i])->key));
    json *targets = json_add(facts, "links", json_new_object());
    g_autoptr(GPtrArray) links = visible_links(read);
    for (guint i = 0; i < links->len; i++) {
        const link_def *link = links->pdata[i];
        json_add(targets, link->name, json_new_string(link->to->name));
    }
    json *telemetry = json_add(facts, "telemetry", json_new_array());
    for (guint i = 0; i < type->telemetry->len; i++)
        json_push(telemetry,
                  json_new_string(((const projection_def *)type->telemetry->pdata[i])->name));
    return NULL;
}
