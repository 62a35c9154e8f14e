#include "query/names.h"

#include "base/text.h"

const char *name_without_project(const char *project_id, const char *name) {
    size_t size = strlen(project_id);
    bool has_project = g_ascii_strncasecmp(name, project_id, size) == 0 && name[size] == '.';
    return has_project ? name + size + 1 : name;
}

const char *name_find(const sql_name *name, const char *project_id,
                      const char *const *dataset_ids) {
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    const char *found = NULL;
    for (; *dataset_ids; dataset_ids++) {
        if (text_same_name(dotted, *dataset_ids))
            return *dataset_ids;
        if (text_same_name(name_without_project(project_id, dotted), *dataset_ids))
            found = *dataset_ids;
    }
    return found;
}

static const char *nearest_name(const char *dotted, const char *const *known) {
    for (const char *const *id = known; *id; id++) {
        const char *last_dot = strrchr(*id, '.');
        if (last_dot && text_same_name(dotted, last_dot + 1))
            return *id;
    }
    return text_nearest(dotted, known);
}

tarn_error *name_unknown(const sql_name *name, const char *project_id, const char *const *known,
                         const char *what, const char *advice) {
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    g_autofree char *shown = text_excerpt(dotted, strlen(dotted));
    tarn_error *e =
        error_sqlstate(error_new(TARN_INVALID, "there is no %s named %s", what, shown), "42P01");
    const char *nearest = nearest_name(name_without_project(project_id, dotted), known);
    return nearest ? error_hint(e, "did you mean %s?", nearest) : error_hint(e, "%s", advice);
}
