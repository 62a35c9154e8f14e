#include "state/runs/run_rows.h"

#include <string.h>

#include "state/database/access.h"

enum {
    AT_RUN_ID,
    AT_POSITION,
    AT_ID,
    AT_KIND,
    AT_TRIGGER,
    AT_DATASET,
    AT_STATUS,
    AT_OWNER,
    AT_STARTED,
    AT_FINISHED,
    AT_ROWS_READ,
    AT_INSERTED,
    AT_UPDATED,
    AT_DELETED,
    AT_REJECTED,
    AT_VERSION,
    AT_NEW_VERSION,
    AT_WARNINGS,
    AT_ERROR,
    AT_UP_TO_DATE,
    AT_CAUSE,
    RUN_COLUMN_COUNT
};

static const char *const error_kind_names[] = {
    [TARN_TRANSIENT] = "transient",
    [TARN_REFUSED] = "refused",
    [TARN_INVALID] = "invalid",
    [TARN_CURSOR_GAP] = "cursor_gap",
    [TARN_CANCELLED] = "cancelled",
    [TARN_FAILED] = "failed",
    NULL,
};

static char *errors_to_text(const tarn_error *error) {
    g_autoptr(json) chain = json_new_array();
    for (; error; error = error->next) {
        json *j = json_push(chain, json_new_object());
        json_add(j, "kind", json_new_string(error_kind_names[error->kind]));
        json_add(j, "message", run_text_to_json(error->message));
        json_add(j, "hint", run_text_to_json(error->hint));
    }
    return json_to_text(chain);
}

static tarn_error *read_errors(const char *text, run_record *r) {
    g_autoptr(json) chain = NULL;
    TRY(json_parse(text, strlen(text), &chain));
    for (size_t i = 0; i < json_count(chain); i++) {
        const json *j = json_at(chain, i);
        int kind = state_name_index(error_kind_names, json_text_at(j, "kind"), TARN_FAILED);
        tarn_error *error = error_new(kind, "%s", json_text_at(j, "message"));
        error->hint = g_strdup(json_text_at(j, "hint"));
        error_add(&r->error, error);
    }
    return NULL;
}

static tarn_error *read_warnings(const char *text, run_record *r) {
    g_autoptr(json) list = NULL;
    TRY(json_parse(text, strlen(text), &list));
    for (size_t i = 0; i < json_count(list); i++)
        g_ptr_array_add(r->warnings, g_strdup(json_text(json_at(list, i))));
    return NULL;
}

tarn_error *runs_collect(void *records, const db_value *cells) {
    run_record *r = run_record_new(cells[AT_RUN_ID].text, cells[AT_KIND].text, cells[AT_ID].text,
                                   cells[AT_TRIGGER].text);
    g_ptr_array_add(records, r);
    r->position = (int)cells[AT_POSITION].number;
    run_record_set_dataset(r, cells[AT_DATASET].text);
    r->status = state_name_index(run_status_names, cells[AT_STATUS].text, RUN_FAILED);
    r->up_to_date = cells[AT_UP_TO_DATE].number;
    r->cause = g_strdup(cells[AT_CAUSE].text);
    r->started_us = cells[AT_STARTED].number;
    r->finished_us = cells[AT_FINISHED].number;
    r->result = (txn_result){
        .rows_read = cells[AT_ROWS_READ].number,
        .inserted = cells[AT_INSERTED].number,
        .updated = cells[AT_UPDATED].number,
        .deleted = cells[AT_DELETED].number,
        .rejected = cells[AT_REJECTED].number,
        .version = cells[AT_VERSION].number,
        .new_version = cells[AT_NEW_VERSION].number,
    };
    TRY(read_warnings(cells[AT_WARNINGS].text, r));
    return read_errors(cells[AT_ERROR].text, r);
}

tarn_error *runs_put(db *d, const run_record *r, const char *owner) {
    g_autoptr(json) warning_list = run_warnings_to_json(r);
    g_autofree char *warnings = json_to_text(warning_list);
    g_autofree char *errors = errors_to_text(r->error);
    const db_value cells[RUN_COLUMN_COUNT] = {
        [AT_RUN_ID] = DB_TEXT(r->run_id),
        [AT_POSITION] = DB_NUMBER(r->position),
        [AT_ID] = DB_TEXT(r->id),
        [AT_KIND] = DB_TEXT(r->kind),
        [AT_TRIGGER] = DB_TEXT(r->trigger),
        [AT_DATASET] = DB_TEXT(r->dataset),
        [AT_STATUS] = DB_TEXT(run_status_names[r->status]),
        [AT_OWNER] = DB_TEXT(owner),
        [AT_STARTED] = DB_NUMBER(r->started_us),
        [AT_FINISHED] = DB_NUMBER(r->finished_us),
        [AT_ROWS_READ] = DB_NUMBER(r->result.rows_read),
        [AT_INSERTED] = DB_NUMBER(r->result.inserted),
        [AT_UPDATED] = DB_NUMBER(r->result.updated),
        [AT_DELETED] = DB_NUMBER(r->result.deleted),
        [AT_REJECTED] = DB_NUMBER(r->result.rejected),
        [AT_VERSION] = DB_NUMBER(r->result.version),
        [AT_NEW_VERSION] = DB_NUMBER(r->result.new_version),
        [AT_WARNINGS] = DB_TEXT(warnings),
        [AT_ERROR] = DB_TEXT(errors),
        [AT_UP_TO_DATE] = DB_NUMBER(r->up_to_date),
        [AT_CAUSE] = DB_TEXT(r->cause),
    };
    TRY(db_execute(d, DB_SQL_WITH("delete from runs where run_id = $1 and place = $2",
                                  DB_TEXT(r->run_id), DB_NUMBER(r->position))));
    const char *insert = "insert into runs (" RUN_COLUMNS ") values ($1, $2, $3, $4, $5, $6, $7, "
                         "$8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)";
    return db_execute(d, &(db_statement){insert, cells, RUN_COLUMN_COUNT});
}

tarn_error *runs_list_open_parts(db *d, const char *run_id, GPtrArray *records) {
    return db_query(d,
                    DB_SQL_WITH(SELECT_RUNS "where run_id = $1 and status in ('queued', 'running') "
                                            "order by place desc",
                                DB_TEXT(run_id)),
                    runs_collect, records);
}

tarn_error *runs_list_at_work(db *d, const char *owner, GPtrArray *records) {
    return db_query(d,
                    DB_SQL_WITH(SELECT_RUNS
                                "where status = 'running' and owner = $1 order by place desc",
                                DB_TEXT(owner)),
                    runs_collect, records);
}

tarn_error *state_save_progress(state_db *s, const char *run_id, int position, int64_t rows) {
    return state_execute(s, DB_SQL_WITH("update runs set rows_read = $1 "
                                        "where run_id = $2 and place = $3 and status = 'running'",
                                        DB_NUMBER(rows), DB_TEXT(run_id), DB_NUMBER(position)));
}
