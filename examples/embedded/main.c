// Tarn inside a program: a merge sync that follows a change log, and a step in C.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tarn.h>

// Stands for the client of another system. A change without a body is a delete.
typedef struct {
    const char *id, *body;
} note_change;

typedef struct {
    const note_change *changes;
    int64_t count;
} notebook;

static tarn_error *apply(tarn_read *read, const note_change *change) {
    if (!change->body)
        return tarn_delete(read, TARN_VALUES(TARN_STRING("id", change->id)));
    tarn_blob content = {
        .bytes = change->body, .size = strlen(change->body), .media_type = "text/plain"};
    char *file = NULL;
    TARN_TRY(tarn_blob_put(read, &content, &file));
    tarn_error *error = tarn_upsert(read, TARN_VALUES(TARN_STRING("id", change->id),
                                                      TARN_STRING("body", change->body),
                                                      TARN_FILE_REF("file", file)));
    tarn_free(file);
    return error;
}

static tarn_error *read_notes(void *client, tarn_read *read) {
    const notebook *book = client;
    for (int64_t next = tarn_checkpoint_int64(read, "next", 0); next < book->count; next++)
        TARN_TRY(apply(read, &book->changes[next]));
    tarn_complete(read); // This log never expires, so a read from its start is of everything.
    return tarn_set_checkpoint_int64(read, "next", book->count);
}

static tarn_error *measure_each(tarn_read *read, tarn_rows *notes) {
    for (;;) {
        const tarn_value *note = NULL;
        TARN_TRY(tarn_rows_next(notes, &note));
        if (!note)
            return NULL;
        TARN_TRY(tarn_upsert(read, TARN_VALUES(note[0], TARN_INT64("bytes", note[1].size))));
    }
}

static tarn_error *measure(void *client, tarn_read *read) {
    (void)client;
    tarn_rows *notes = NULL;
    TARN_TRY(tarn_input_rows(read, "notes",
                             &(tarn_rows_options){.columns = TARN_NAMES("id", "body")}, &notes));
    tarn_error *error = measure_each(read, notes);
    tarn_rows_free(notes);
    return error;
}

static tarn_error *define(tarn_project *project, notebook *book) {
    tarn_dataset_def notes = {
        .columns = TARN_COLUMNS({"id", "string"}, {"body", "string"}, {"file", "file_ref"}),
        .primary_key = TARN_NAMES("id"),
    };
    tarn_dataset_def sizes = {.columns = TARN_COLUMNS({"id", "string"}, {"bytes", "int64"})};
    tarn_sync_def sync = {
        .mode = TARN_MERGE,
        .checkpoint = TARN_COLUMNS({"next", "int64"}),
        .from = "notebook",
        .read = read_notes,
        .into = "notes",
    };
    tarn_step_def step = {
        .inputs = TARN_INPUTS({"notes", "notes"}),
        .run = measure,
        .output = "sizes",
    };
    TARN_TRY(tarn_define_connector(project, "notebook", &(tarn_connector_def){.client = book}));
    TARN_TRY(tarn_define_dataset(project, "notes", &notes));
    TARN_TRY(tarn_define_dataset(project, "sizes", &sizes));
    TARN_TRY(tarn_define_sync(project, "sync-notes", &sync));
    return tarn_define_step(project, "measure", &step);
}

static tarn_error *run(tarn_project *project, const char *id) {
    tarn_result *result = NULL;
    tarn_error *error = tarn_run(project, id, &(tarn_run_options){.result = &result});
    if (!error)
        printf("%s: %" PRId64 " read, version %" PRId64 "\n", id, result->rows_read,
               result->version);
    tarn_result_free(result);
    return error;
}

static tarn_error *show(tarn_project *project, const char *dataset) {
    tarn_rows *rows = NULL;
    TARN_TRY(tarn_dataset_rows(project, dataset, NULL, &rows));
    const char *row = NULL;
    tarn_error *error = NULL;
    while (!(error = tarn_rows_next_json(rows, &row)) && row)
        puts(row);
    tarn_rows_free(rows);
    return error;
}

static tarn_error *follow(tarn_project *project, notebook *book) {
    TARN_TRY(define(project, book));
    TARN_TRY(run(project, "sync-notes"));
    book->count += 2; // The notebook moves on, and the next run reads only what is new.
    TARN_TRY(run(project, "sync-notes"));
    TARN_TRY(run(project, "measure"));
    return show(project, "sizes");
}

int main(int count, char **arguments) {
    const note_change changes[] = {
        {"a", "Buy oats"}, {"b", "Mend the gate"}, {"a", NULL}, {"b", "Mend the north gate"}};
    notebook book = {changes, 2};
    tarn_project *project = NULL;
    tarn_error *error = tarn_open(count > 1 ? arguments[1] : ".", NULL, &project);
    if (!error)
        error = follow(project, &book);
    tarn_close(project);
    if (!error)
        return 0;
    for (const tarn_error *e = error; e; e = tarn_error_next(e))
        fprintf(stderr, "error: %s\n", tarn_error_message(e));
    tarn_error_free(error);
    return 1;
}
