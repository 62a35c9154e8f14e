#include "support/state_place.h"

#define URL_VARIABLE "TARN_TEST_STATE"

char *state_place(const sandbox *box) {
    const char *url = g_getenv(URL_VARIABLE);
    return url ? g_strdup(url) : g_build_filename(box->folder, "private", "state.db", NULL);
}

db *state_place_open(const sandbox *box) {
    g_autofree char *place = state_place(box);
    db *d = NULL;
    assert_ok(g_getenv(URL_VARIABLE) ? db_open_postgres(place, &d) : db_open_sqlite(place, &d));
    return d;
}

int state_place_setup(void **state) {
    int status = sandbox_setup(state);
    if (g_getenv(URL_VARIABLE)) {
        g_autoptr(db) d = state_place_open(*state);
        assert_ok(db_execute(d, DB_SQL("drop schema if exists tarn cascade")));
    }
    return status;
}
