#include "state/runs/check_passes.h"

#include "state/database/access.h"

tarn_error *check_passes_read(state_db *s, const char *dataset_id, char **digests) {
    return state_query(
        s, DB_SQL_WITH("select digests from check_passes where dataset = $1", DB_TEXT(dataset_id)),
        state_keep_text, digests);
}

tarn_error *check_passes_save(state_db *s, const char *dataset_id, const char *digests) {
    return state_execute(s, DB_SQL_WITH("insert into check_passes values ($1, $2) "
                                        "on conflict (dataset) do update set digests = $2",
                                        DB_TEXT(dataset_id), DB_TEXT(digests)));
}
