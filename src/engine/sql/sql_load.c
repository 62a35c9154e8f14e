// Loads a query's result into a dataset's sink, on several threads.
#include "base/text.h"
#include "engine/sql/match_columns.h"
#include "engine/sql/sql.h"
#include "model/builder/builder.h"

// A lane writes files of its own, so each takes about a file's worth of rows.
enum {
    PIECE_ROWS = 50 * BATCH_ROWS
};

static int find_column(const schema *s, const char *name) {
    for (size_t i = 0; i < s->column_count; i++) {
        if (text_same_name(s->columns[i].name, name))
            return (int)i;
    }
    return -1;
}

static tarn_error *unknown_column(const schema *target, const char *name) {
    g_autofree const char **names = g_new0(const char *, target->column_count + 1);
    for (size_t i = 0; i < target->column_count; i++)
        names[i] = target->columns[i].name;
    const char *nearest = text_nearest(name, names);
    g_autofree char *shown = text_excerpt(name, strlen(name));
    tarn_error *e = error_new(TARN_INVALID, "the result's column %s is not in the dataset", shown);
    if (nearest)
        return error_hint(e, "did you mean %s?", nearest);
    return error_hint(e, "rename it with AS, leave it out, or add it to the dataset's columns");
}

static tarn_error *check_type(const column *from, const column *to) {
    if (from->type.kind != TYPE_FLOAT64 || to->type.kind != TYPE_DECIMAL)
        return NULL;
    tarn_error *e = error_new(
        TARN_INVALID, "the result's column %s is a float, which a decimal does not take", to->name);
    return error_hint(e, "write CAST(... AS DECIMAL(%d,%d)) to round it", to->type.precision,
                      to->type.scale);
}

static tarn_error *match_column(const schema *result, size_t index, const schema *target,
                                int *sources) {
    const column *from = &result->columns[index];
    int to = find_column(target, from->name);
    if (to < 0)
        return unknown_column(target, from->name);
    if (sources[to] >= 0)
        return error_hint(error_new(TARN_INVALID, "the result has the column %s twice", from->name),
                          "leave one out, or rename it with AS");
    sources[to] = (int)index;
    return check_type(from, &target->columns[to]);
}

tarn_error *sql_match_columns(const schema *result, const schema *target, int *sources) {
    tarn_error *faults = NULL;
    for (size_t i = 0; i < target->column_count; i++)
        sources[i] = -1;
    for (size_t i = 0; i < result->column_count; i++)
        error_add(&faults, match_column(result, i, target, sources));
    for (size_t i = 0; i < target->column_count; i++) {
        const column *c = &target->columns[i];
        if (sources[i] >= 0 || c->nullable)
            continue;
        tarn_error *e = error_new(TARN_INVALID, "the result lacks the required column %s", c->name);
        error_add(&faults, error_hint(e, "select it, or make the column nullable"));
    }
    return faults;
}

tarn_error *sql_check_columns(const schema *result, const schema *target) {
    g_autofree int *sources = g_new(int, target->column_count);
    return sql_match_columns(result, target, sources);
}

// Threads take turns to fetch a piece of the result into memory. Each builds its piece while the
// next fetches, so that checking and writing run on every core and the rows keep their order.
typedef struct {
    batch_sink *sink;
    const int *sources;
    sql_batch_edit edit; // May be NULL.
    const void *edit_context;
    const char *origin_name;
    size_t piece_bytes; // Past this size, a piece is built while it is fetched.
    atomic_bool has_ended;

    GMutex turn; // Guards all below, and the sink.
    sql_query *query;
    int64_t rows_drawn;
} loading;

typedef struct {
    builder *builder; // NULL until the piece has a row.
    GQueue batches;
    size_t size_bytes;
    int64_t next_place;
} piece;

static void piece_clear(piece *p) {
    while (!g_queue_is_empty(&p->batches))
        batch_free(g_queue_pop_head(&p->batches));
    builder_free(p->builder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(piece, piece_clear)

static tarn_error *open_piece(loading *l, piece *p) {
    static const value_syntax syntax = {0};
    p->builder = builder_new(sql_job(l->query), l->sink, l->sink->open_lane(l->sink), &syntax);
    p->next_place = l->rows_drawn + 1;
    g_autoptr(origin) o = origin_new(l->origin_name, true);
    return builder_set_origin(p->builder, o);
}

static tarn_error *build_oldest(const loading *l, piece *p) {
    g_autoptr(batch) b = g_queue_pop_head(&p->batches);
    int64_t first_place = p->next_place;
    p->size_bytes -= batch_size_bytes(b);
    p->next_place += (int64_t)b->count;
    if (l->edit)
        TRY(l->edit(l->edit_context, b));
    return builder_add_batch(p->builder, g_steal_pointer(&b), l->sources, first_place);
}

static tarn_error *fetch_piece(loading *l, piece *p) {
    for (int64_t end = l->rows_drawn + PIECE_ROWS; l->rows_drawn < end && !l->has_ended;) {
        g_autoptr(batch) b = NULL;
        TRY(sql_next(l->query, &b));
        if (!b) {
            l->has_ended = true;
            break;
        }
        if (!p->builder)
            TRY(open_piece(l, p));
        l->rows_drawn += (int64_t)b->count;
        p->size_bytes += batch_size_bytes(b);
        g_queue_push_tail(&p->batches, g_steal_pointer(&b));
        while (p->size_bytes > l->piece_bytes)
            TRY(build_oldest(l, p));
    }
    return NULL;
}

static tarn_error *load_piece(loading *l) {
    g_auto(piece) p = {0};
    g_mutex_lock(&l->turn);
    tarn_error *error = fetch_piece(l, &p);
    if (error)
        l->has_ended = true;
    g_mutex_unlock(&l->turn);
    TRY(error);
    while (!g_queue_is_empty(&p.batches))
        TRY(build_oldest(l, &p));
    return p.builder ? builder_finish(p.builder) : NULL;
}

static tarn_error *load_pieces(void *context, size_t thread_index G_GNUC_UNUSED) {
    loading *l = context;
    tarn_error *error = NULL;
    while (!error && !l->has_ended)
        error = load_piece(l);
    l->has_ended = true;
    return error;
}

tarn_error *sql_load(sql_query *q, const char *origin_name, batch_sink *sink) {
    g_autofree int *sources = g_new(int, sink->schema->column_count);
    TRY(sql_match_columns(sql_result_schema(q), sink->schema, sources));
    return sql_load_edited(q, origin_name, sink, sources, NULL, NULL);
}

tarn_error *sql_load_edited(sql_query *q, const char *origin_name, batch_sink *sink,
                            const int *sources, sql_batch_edit edit, const void *context) {
    job *j = sql_job(q);
    size_t threads = (size_t)job_threads(j);
    loading l = {.sink = sink,
                 .sources = sources,
                 .edit = edit,
                 .edit_context = context,
                 .origin_name = origin_name,
                 .piece_bytes = threads > 1 ? job_memory_bytes(j) / 8 / threads : 0,
                 .query = q};
    g_mutex_init(&l.turn);
    tarn_error *error = job_parallel(j, threads, load_pieces, &l);
    g_mutex_clear(&l.turn);
    return error;
}
