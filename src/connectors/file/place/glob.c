#include "connectors/file/place/glob.h"

#include <fnmatch.h>
#include <string.h>

#define WILDCARDS "*?["

typedef struct {
    file_place *place;
    GPtrArray *matches;
} search;

static tarn_error *descend(search *s, const char *folder, const char *const *parts);

static void place_file_free(void *file) {
    place_entry_clear(&((place_file *)file)->entry);
    g_free(((place_file *)file)->name);
    g_free(file);
}

// Goes on with `parts` from a name in the folder.
static tarn_error *step(search *s, const char *folder, const char *last, const char *const *parts) {
    g_autofree char *name = g_strconcat(folder, last, *parts ? "/" : "", NULL);
    if (*parts)
        return descend(s, name, parts);
    g_auto(place_entry) entry = {0};
    TRY(s->place->ops->look(s->place, name, &entry));
    if (entry.kind != ENTRY_FILE)
        return NULL;
    place_file file = {g_steal_pointer(&name), entry};
    entry.stamp = NULL;
    g_ptr_array_add(s->matches, g_memdup2(&file, sizeof file));
    return NULL;
}

static tarn_error *try_entry(search *s, const char *folder, const char *last,
                             const char *const *parts) {
    // Excel keeps such a file beside each workbook that is open.
    if (g_str_has_prefix(last, "~$") && **parts != '~')
        return NULL;
    if (!g_str_equal(*parts, "**"))
        return fnmatch(*parts, last, FNM_PERIOD) == 0 ? step(s, folder, last, parts + 1) : NULL;
    g_autofree char *name = g_strconcat(folder, last, NULL);
    const place_ops *ops = s->place->ops;
    bool is_skipped = *last == '.' || (ops->is_link && ops->is_link(s->place, name));
    return is_skipped ? NULL : step(s, folder, last, parts);
}

static tarn_error *descend(search *s, const char *folder, const char *const *parts) {
    TRY(job_check(s->place->job));
    if (!strpbrk(*parts, WILDCARDS) || !s->place->ops->list)
        return step(s, folder, *parts, parts + 1);
    static const char *const any_file[] = {"*", NULL};
    if (g_str_equal(*parts, "**"))
        TRY(descend(s, folder, parts[1] ? parts + 1 : any_file));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    TRY(s->place->ops->list(s->place, folder, names));
    // A name such as "report [1].csv" means itself where there is such a file.
    if (!strpbrk(*parts, "*?") &&
        g_ptr_array_find_with_equal_func(names, *parts, g_str_equal, NULL))
        return step(s, folder, *parts, parts + 1);
    for (guint i = 0; i < names->len; i++)
        TRY(try_entry(s, folder, names->pdata[i], parts));
    return NULL;
}

static GStrv split_pattern(const char *pattern) {
    g_auto(GStrv) all = g_strsplit(pattern, "/", -1);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (char **part = all; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_strv_builder_add(parts, *part);
    return g_strv_builder_end(parts);
}

static tarn_error *announce(file_place *p, GStrv parts) {
    g_autofree char *plain = g_strjoinv("/", parts);
    size_t size = strcspn(plain, WILDCARDS);
    g_autofree char *start = g_strndup(plain, size);
    if (plain[size] && strchr(start, '\\')) // It may escape what follows.
        *strchr(start, '\\') = '\0';
    const char *rest = plain + strlen(start);
    if (!p->ops->list && strpbrk(rest, "*?"))
        return error_hint(
            error_new(TARN_INVALID,
                      "the path %s has a wildcard, and a web server "
                      "does not list its files",
                      plain),
            "give a list of paths; a query, such as ?format=csv, belongs to the root");
    return p->ops->expect ? p->ops->expect(p, start, strchr(rest, '/') || strstr(rest, "**"))
                          : NULL;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(place_file *const *)a)->name, (*(place_file *const *)b)->name);
}

tarn_error *place_glob(file_place *p, const char *pattern, GPtrArray **out) {
    TRY(place_check_name(p, pattern));
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(place_file_free);
    g_auto(GStrv) parts = split_pattern(pattern);
    TRY(announce(p, parts));
    if (*parts)
        TRY(descend(&(search){p, matches}, g_path_is_absolute(pattern) ? "/" : "",
                    (const char *const *)parts));
    g_ptr_array_sort(matches, compare_names);
    // Two `**` in a pattern can reach one file by two ways.
    for (guint i = matches->len; i > 1; i--) {
        if (compare_names(&matches->pdata[i - 1], &matches->pdata[i - 2]) == 0)
            g_ptr_array_remove_index(matches, i - 1);
    }
    *out = g_steal_pointer(&matches);
    return NULL;
}
