#include "query/names.h"

#include "base/text.h"

static const char *without_project(const char *project_id, const char *dataset_id) {
    size_t size = strlen(project_id);
    bool has_project = strncmp(dataset_id, project_id, size) == 0 && dataset_id[size] == '.';
    return has_project ? dataset_id + size + 1 : dataset_id;
}

const char *name_find(const sql_name *name, const char *project_id,
                      const char *const *dataset_ids) {
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    const char *found = NULL;
    for (; *dataset_ids; dataset_ids++) {
        if (text_same_name(dotted, *dataset_ids))
            return *dataset_ids;
        if (!found && text_same_name(dotted, without_project(project_id, *dataset_ids)))
            found = *dataset_ids;
    }
    return found;
}

static const char *nearest_name(const char *dotted, const char *project_id,
                                const char *const *known) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; *known; known++) {
        const char *last_dot = strrchr(*known, '.');
        if (last_dot && text_same_name(dotted, last_dot + 1))
            return without_project(project_id, *known);
        g_ptr_array_add(names, (char *)without_project(project_id, *known));
    }
    g_ptr_array_add(names, NULL);
    return text_nearest(without_project(project_id, dotted), (const char *const *)names->pdata);
}

tarn_error *name_unknown(const sql_name *name, const char *project_id, const char *const *known,
                         const char *what, const char *advice) {
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    g_autofree char *shown = text_excerpt(dotted, strlen(dotted));
    tarn_error *e = error_new(TARN_INVALID, "there is no %s named %s", what, shown);
    const char *nearest = nearest_name(dotted, project_id, known);
    return nearest ? error_hint(e, "did you mean %s?", nearest) : error_hint(e, "%s", advice);
}
