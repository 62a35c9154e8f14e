#include "connectors/target/position.h"

#include <inttypes.h>

#include "connectors/target/shape.h"
#include "connectors/target/statements.h"

#define COLUMNS "project, dataset, delta_id, version, version_us, table_identity, has_rows"

typedef struct {
    arena *memory;
    table_position *out;
} reading;

static tarn_error *note_position(void *context, const db_value *cells) {
    const reading *r = context;
    *r->out = (table_position){arena_strdup(r->memory, cells[0].text),
                               arena_strdup(r->memory, cells[1].text),
                               {arena_strdup(r->memory, cells[2].text),
                                g_ascii_strtoll(cells[3].text, NULL, 10),
                                g_ascii_strtoll(cells[4].text, NULL, 10)},
                               arena_strdup(r->memory, cells[5].text),
                               g_str_equal(cells[6].text, "1")};
    return NULL;
}

tarn_error *positions_identity(const target_table *t, const char **out) {
    target_table positions = *t;
    positions.name = POSITIONS_TABLE;
    TRY(shape_find_table(&positions));
    *out = positions.exists ? positions.identity : NULL;
    return NULL;
}

tarn_error *position_read(const target_table *t, bool writes, table_position *out) {
    *out = (table_position){0};
    const char *identity = NULL, *name = target_sibling(t, POSITIONS_TABLE);
    TRY(positions_identity(t, &identity));
    if (identity) {
        const char *sql =
            arena_printf(t->memory, "SELECT " COLUMNS " FROM %s WHERE table_name = %s", name,
                         target_text(t, t->name));
        return t->dialect->run(t->link, sql, note_position, &(reading){t->memory, out}, NULL);
    }
    if (!writes)
        return NULL;
    return target_execute(t,
                          "CREATE TABLE IF NOT EXISTS %s (table_name %s NOT NULL PRIMARY KEY, "
                          "project text NOT NULL, dataset text NOT NULL, delta_id text NOT NULL, "
                          "version bigint NOT NULL, version_us bigint NOT NULL, "
                          "table_identity text NOT NULL, has_rows integer NOT NULL)%s",
                          name, t->dialect->name_type, target_options(t));
}

tarn_error *position_forget(const target_table *t) {
    return target_execute(t, "DELETE FROM %s WHERE table_name = %s",
                          target_sibling(t, POSITIONS_TABLE), target_text(t, t->name));
}

tarn_error *position_write(const target_table *t, const table_position *p) {
    TRY(position_forget(t));
    return target_execute(t,
                          "INSERT INTO %s (table_name, " COLUMNS
                          ") VALUES (%s, %s, %s, %s, %" PRId64 ", %" PRId64 ", %s, %d)",
                          target_sibling(t, POSITIONS_TABLE), target_text(t, t->name),
                          target_text(t, p->project_id), target_text(t, p->dataset_id),
                          target_text(t, p->at.table_id), p->at.version, p->at.created_us,
                          target_text(t, p->identity), p->has_rows);
}

tarn_error *positions_follow(const target_table *t, const char *before, const char *after) {
    if (!t->dialect->shares_identity || g_strcmp0(before, after) == 0)
        return NULL;
    return target_execute(t, "UPDATE %s SET table_identity = %s WHERE table_identity = %s",
                          target_sibling(t, POSITIONS_TABLE), target_text(t, after),
                          target_text(t, before));
}
