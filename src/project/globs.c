#include "project/globs.h"

#include <fnmatch.h>

bool subject_is_glob(const char *subject) {
    return strpbrk(subject, "*?[") != NULL;
}

bool subjects_match(const GPtrArray *subjects, const char *id) {
    for (guint i = 0; i < subjects->len; i++)
        if (fnmatch(subjects->pdata[i], id, 0) == 0)
            return true;
    return false;
}

bool subject_may_be_discovered(const definition *d, const char *subject) {
    const char *start = d->discovers_under;
    size_t literal = strcspn(subject, "*?[");
    if (!start)
        return false;
    return strncmp(subject, start,
                   subject[literal] ? MIN(literal, strlen(start)) : strlen(start)) == 0;
}

void subject_check(const options *node, const char *what, GPtrArray *ids, tarn_error **faults) {
    for (guint i = 0; i < ids->len; i++)
        if (fnmatch(node->text, ids->pdata[i], 0) == 0)
            return;
    g_ptr_array_add(ids, NULL);
    g_autofree char *shown = options_shown(node);
    if (subject_is_glob(node->text))
        error_add(faults, error_hint(options_fault(node, "%s matches no %s", shown, what),
                                     "a glob is matched against whole ids, with their case"));
    else
        error_add(faults, options_unknown(node, what, (const char *const *)ids->pdata));
}
