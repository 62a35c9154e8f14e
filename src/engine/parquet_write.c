#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "engine/feed.h"
#include "engine/parquet.h"
#include "engine/pool.h"

// A writer holds its queue, one row group, and that group's encoded pages.
#define QUEUE_BYTES (4 * MIB)
#define ROW_GROUP_BYTES (16 * MIB)
// A dictionary that DuckDB gives up on early saves it a quarter of its time.
#define COPY_OPTIONS                                                                               \
    " (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 2000, "        \
    "WRITE_BLOOM_FILTER false, USE_TMP_FILE false, ROW_GROUP_SIZE_BYTES %zu)"

struct parquet_writer {
    batch_feed feed; // First, so that the feed's address is the writer's.
    schema *schema;
    connection *connection;
    char *path;
    GThread *thread;
    int64_t rows_put;
    bool is_complete;

    // The thread's, until it has stopped.
    batch *current;
    int64_t rows_written;
    tarn_error *error;

    GMutex lock; // Of all below.
    GCond changed;
    GQueue queue;
    size_t queued_bytes;
    bool has_all_rows, has_stopped;
};

// DuckDB counts room for BATCH_ROWS rows, and some padding, from the first row on. With very many
// columns that alone would fill a row group, and each short batch would become one.
static size_t row_group_bytes(const schema *s) {
    size_t room = 0;
    for (size_t i = 0; i < s->column_count; i++)
        room += vector_cell_size(s->columns[i].type) * BATCH_ROWS * 5 / 4;
    return MAX(ROW_GROUP_BYTES, room + ROW_GROUP_BYTES / 2);
}

// Takes `query`.
static char *copy_statement(GString *query, const char *path, size_t group_bytes) {
    g_autofree char *absolute = path_absolute(path);
    g_string_append(g_string_prepend(query, "COPY ("), ") TO ");
    quote_text(query, absolute);
    g_string_append_printf(query, COPY_OPTIONS, group_bytes);
    return g_string_free(query, FALSE);
}

static const batch *take_batch(batch_feed *feed) {
    parquet_writer *w = (parquet_writer *)feed;
    batch_free(w->current);
    g_mutex_lock(&w->lock);
    while (g_queue_is_empty(&w->queue) && !w->has_all_rows)
        g_cond_wait(&w->changed, &w->lock);
    w->current = g_queue_pop_head(&w->queue);
    if (w->current)
        w->queued_bytes -= batch_size_bytes(w->current);
    // Waking the producer for each batch would cost two switches of thread for each.
    if (w->queued_bytes <= QUEUE_BYTES / 2)
        g_cond_broadcast(&w->changed);
    g_mutex_unlock(&w->lock);
    return w->current;
}

static void *write_file(void *self) {
    parquet_writer *w = self;
    GString *query = g_string_new(NULL);
    feed_write_query(query, &w->feed, JSON_AS_TEXT);
    g_autofree char *statement = copy_statement(query, w->path, row_group_bytes(w->schema));
    w->error = connection_count(w->connection, statement, &w->rows_written);
    g_mutex_lock(&w->lock);
    w->has_stopped = true;
    g_cond_broadcast(&w->changed);
    g_mutex_unlock(&w->lock);
    return NULL;
}

tarn_error *parquet_writer_open(engine *e, const schema *s, const char *path,
                                parquet_writer **out) {
    connection *c = NULL;
    TRY(engine_connect(e, &c));
    parquet_writer *w = g_new0(parquet_writer, 1);
    w->schema = schema_ref(s);
    w->feed = (batch_feed){.schema = w->schema, .next = take_batch};
    w->connection = c;
    w->path = g_strdup(path);
    g_mutex_init(&w->lock);
    g_cond_init(&w->changed);
    w->thread = g_thread_new("tarn-parquet", write_file, w);
    *out = w;
    return NULL;
}

static tarn_error *writer_failure(const parquet_writer *w) {
    TRY(job_check(w->connection->job));
    if (w->error)
        return error_wrap(error_copy(w->error), "cannot write %s", w->path);
    return error_new(TARN_FAILED, "%s was given %" PRId64 " rows but holds %" PRId64, w->path,
                     w->rows_put, w->rows_written);
}

tarn_error *parquet_writer_put(parquet_writer *w, batch *b) {
    g_autoptr(batch) taken = b;
    TRY(job_check(w->connection->job));
    if (b->count == 0)
        return NULL;
    w->rows_put += (int64_t)b->count;
    g_mutex_lock(&w->lock);
    while (w->queued_bytes >= QUEUE_BYTES && !w->has_stopped)
        g_cond_wait(&w->changed, &w->lock);
    bool has_stopped = w->has_stopped;
    if (!has_stopped) {
        w->queued_bytes += batch_size_bytes(b);
        g_queue_push_tail(&w->queue, g_steal_pointer(&taken));
        g_cond_broadcast(&w->changed);
    }
    g_mutex_unlock(&w->lock);
    return has_stopped ? writer_failure(w) : NULL;
}

static void end_rows(parquet_writer *w) {
    g_mutex_lock(&w->lock);
    w->has_all_rows = true;
    g_cond_broadcast(&w->changed);
    g_mutex_unlock(&w->lock);
    if (w->thread)
        g_thread_join(g_steal_pointer(&w->thread));
    g_clear_pointer(&w->current, batch_free);
}

// Only a head start: the commit's fsync reports any fault.
static void start_write_back(const char *path) {
    g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
#ifdef SYNC_FILE_RANGE_WRITE
    if (fd >= 0)
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

tarn_error *parquet_writer_close(parquet_writer *w) {
    end_rows(w);
    if (w->error || w->rows_written != w->rows_put)
        return writer_failure(w);
    w->is_complete = true;
    start_write_back(w->path);
    return NULL;
}

void parquet_writer_free(parquet_writer *w) {
    if (!w)
        return;
    duckdb_interrupt(w->connection->handle);
    end_rows(w);
    connection_close(w->connection);
    if (!w->is_complete)
        unlink(w->path);
    while (!g_queue_is_empty(&w->queue))
        batch_free(g_queue_pop_head(&w->queue));
    g_cond_clear(&w->changed);
    g_mutex_clear(&w->lock);
    error_free(w->error);
    schema_unref(w->schema);
    g_free(w->path);
    g_free(w);
}

tarn_error *parquet_write_json(engine *e, const json *columns, const json *rows, const char *path) {
    g_autoptr(connection) c = NULL;
    TRY(engine_connect(e, &c));
    GString *query = g_string_new(NULL);
    relation_write_rows(query, columns, rows);
    g_autofree char *statement = copy_statement(query, path, ROW_GROUP_BYTES);
    TRY_AS(connection_run(c, statement), "cannot write %s", path);
    return NULL;
}
