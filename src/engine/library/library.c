#include "engine/library/library.h"

#include <dlfcn.h>

const duckdb_functions *_Atomic duckdb_loaded;

static tarn_error *load_failure(void) {
    return error_hint(error_new(TARN_FAILED, "cannot load DuckDB 1.5 or later: %s", dlerror()),
                      "install Tarn again, or in its source run `make`");
}

// It stays loaded, since its threads may outlive any caller.
tarn_error *duckdb_load(void) {
    static GMutex lock;
    static duckdb_functions functions;
    static const struct {
        const char *name;
        void *member;
    } symbols[] = {
#define DUCKDB_SYMBOL(name) {"duckdb_" #name, &functions.name},
        DUCKDB_FUNCTIONS(DUCKDB_SYMBOL)};
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (duckdb_loaded)
        return NULL;
    void *library = dlopen("libduckdb.so", RTLD_LAZY);
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        void *function = library ? dlsym(library, symbols[i].name) : NULL;
        if (!function)
            return load_failure();
        *(void **)symbols[i].member = function;
    }
    duckdb_loaded = &functions;
    return NULL;
}

const duckdb_functions *duckdb_load_or_abort(void) {
    tarn_error *e = duckdb_load();
    if (e)
        g_error("%s", e->message);
    return duckdb_loaded;
}
