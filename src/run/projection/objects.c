#include "run/projection/objects.h"

#include <inttypes.h>

#include "run/consumers/projection_record.h"
#include "run/projection/projection_sql.h"
#include "run/projection/telemetry.h"

// A query of objects while it is written. Its result has the id, each property, each link's ids,
// and the instant and the value of each telemetry property.
typedef struct {
    lake *lake;
    projection_sql sql;
    GPtrArray *links;    // Those that are visible.
    GHashTable *checked; // Projection to table or NULL, so that each is read at one version.
    bool is_of_few;      // Of one object or one page, so looking rows up beats reading them all.
} object_query;

static object_query object_query_new(lake *l, bool is_of_few) {
    return (object_query){l, projection_sql_new(), NULL, g_hash_table_new(NULL, NULL), is_of_few};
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
        TRY(projection_open_checked(q->lake, d, &t));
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

// Writes " from ... where ..." for the rows of `t` whose id, in that column, may be among `ids`.
// That names a relation with the column `id`, or is NULL for all.
static void write_rows(object_query *q, const table *t, const char *id_column, const char *ids) {
    projection_sql_from(&q->sql, t);
    if (ids && q->is_of_few)
        projection_sql_narrow(&q->sql, t, id_column, ids);
}

// Ends a selection that has the column `id`, and keeps only the rows of `ids`.
static void write_among(object_query *q, const char *ids) {
    if (ids)
        WRITE(q, ") where id in (select id from %s)", ids);
    else
        WRITE(q, ") where id is not null");
}

// These three select for the objects in `ids`, and end inside a where clause.

// `id`, and with `properties` also p0, p1 and so on.
static tarn_error *write_objects(object_query *q, const projection_def *type, bool properties,
                                 const char *ids) {
    const table *t = NULL;
    TRY(open_checked(q, type, &t));
    WRITE(q, "from (select ");
    projection_sql_id(&q->sql, t, type->id_column);
    WRITE(q, " as id");
    for (guint i = 0; properties && i < type->properties->len; i++) {
        WRITE(q, ", ");
        projection_sql_column(&q->sql, t, ((const options *)type->properties->pdata[i])->text);
        WRITE(q, " as p%u", i);
    }
    write_rows(q, t, type->id_column, ids);
    write_among(q, ids);
    return NULL;
}

// `id` and `target`, whether or not the target exists.
static tarn_error *write_edges(object_query *q, const link_def *link, const char *ids) {
    const table *t = NULL;
    TRY(open_checked(q, link->supplier, &t));
    WRITE(q, "from (select ");
    projection_sql_id(&q->sql, t, link->supplier->id_column);
    WRITE(q, " as id, ");
    projection_sql_id(&q->sql, t, link->to_column);
    WRITE(q, " as target");
    write_rows(q, t, link->supplier->id_column, ids);
    write_among(q, ids);
    return NULL;
}

// `id`, `instant` and `reading`.
static tarn_error *write_points(object_query *q, const projection_def *property, const char *ids) {
    g_autofree char *id = telemetry_dataset_id(property);
    table *opened = NULL;
    TRY(table_open(q->lake, id, &opened));
    const table *t = projection_sql_keep(&q->sql, opened);
    if (table_version(t)->number == NO_VERSION) {
        WRITE(q, "from (select '' as id, null::timestamptz as instant, null::json as reading) "
                 "where false");
        return NULL;
    }
    WRITE(q, "from (select id, t.\"at\" as instant, t.\"value\" as reading");
    write_rows(q, t, "id", ids);
    write_among(q, ids);
    return NULL;
}

// Begins the query with the relation `asked`, which has that one id.
static void write_asked(object_query *q, const char *id) {
    WRITE(q, "with asked as (select ");
    if (id && g_utf8_validate(id, -1, NULL))
        projection_sql_text(&q->sql, id);
    else // No object has an id that SQL cannot spell.
        WRITE(q, "null::varchar");
    WRITE(q, " as id)");
}

// SQL's literals cannot hold a NUL.
static void write_id(object_query *q, const GString *id) {
    for (const char *part = id->str; part <= id->str + id->len; part += strlen(part) + 1) {
        WRITE(q, "%s", part == id->str ? "(" : " || chr(0) || ");
        projection_sql_text(&q->sql, part);
    }
    WRITE(q, ")");
}

// Chosen first, so that links and points are gathered for these objects alone.
static tarn_error *write_chosen(object_query *q, const object_read *read) {
    write_asked(q, read->link ? read->linked_from : read->id);
    const char *ids = read->id ? "asked" : NULL;
    if (read->link) {
        WRITE(q, ", linked as materialized (select target as id ");
        TRY(write_edges(q, read->link, "asked"));
        WRITE(q, ")");
        ids = "linked";
    }
    WRITE(q, ", chosen as materialized (");
    TRY(write_objects(q, read->type, true, ids));
    if (read->first_id) {
        WRITE(q, " and id >= ");
        write_id(q, read->first_id);
    }
    if (read->limit)
        WRITE(q, " order by id limit %" PRId64, read->limit);
    WRITE(q, ")");
    return NULL;
}

static tarn_error *write_link_join(object_query *q, const link_def *link, guint number) {
    WRITE(q, " left join (with edges as materialized (");
    TRY(write_edges(q, link, "chosen"));
    WRITE(q, ") select id, list_sort(list(distinct target)) as targets from edges "
             "where target in (");
    TRY(write_objects(q, link->to, false,
                      q->is_of_few ? "(select target as id from edges)" : NULL));
    WRITE(q, ") group by id) as l%u on l%u.id = chosen.id", number, number);
    return NULL;
}

static tarn_error *write_telemetry_join(object_query *q, const projection_def *d, guint number) {
    WRITE(q, " left join (select id, max(instant) as latest, "
             "arg_max(reading, instant)::json as latest_reading ");
    TRY(write_points(q, d, "chosen"));
    WRITE(q, " group by id) as m%u on m%u.id = chosen.id", number, number);
    return NULL;
}

static tarn_error *write_query(object_query *q, const object_read *read) {
    const GPtrArray *telemetry = read->type->telemetry;
    TRY(write_chosen(q, read));
    WRITE(q, " select chosen.*");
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
    g_autoptr(GString) key = g_string_new_len(id.bytes.data, (gssize)id.bytes.size);
    return read->handler(read->context, key, item->str);
}

tarn_error *objects_read(lake *l, const object_read *read) {
    g_auto(object_query) q = object_query_new(l, read->id || read->limit);
    q.links = visible_links(read);
    TRY(write_query(&q, read));
    return each_row(&q, give_object, read);
}

tarn_error *object_exists(lake *l, const projection_def *type, const char *id, bool *out) {
    g_auto(object_query) q = object_query_new(l, true);
    write_asked(&q, id);
    TRY(write_objects(&q, type, false, "asked"));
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
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%" PRId64, batch_get(b, 0, row).timestamp);
    return read->handler(read->context, key, item->str);
}

tarn_error *points_read(lake *l, const point_read *read) {
    g_auto(object_query) q = object_query_new(l, true);
    write_asked(&q, read->id);
    WRITE(&q, " select instant, reading ");
    TRY(write_points(&q, read->property, "asked"));
    WRITE(&q,
          " and epoch_us(instant) >= %" PRId64 " and epoch_us(instant) < %" PRId64
          " order by instant limit %" PRId64,
          read->from_us, read->until_us, read->limit);
    return each_row(&q, give_point, read);
}

tarn_error *object_type_describe(lake *l, const object_read *read, json **out) {
    const projection_def *type = read->type;
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) fault = type->dataset ? projection_open_checked(l, type, &t) : NULL;
    if (!error_is(fault, CAUSE_DAMAGE)) // Else one dataset would fail the list of all types.
        TRY(g_steal_pointer(&fault));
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
