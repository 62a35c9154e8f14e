#include "connectors/file/file_stamps.h"

#include "base/text.h"

struct file_stamps {
    job *job;
    char *path;
    char *stored;      // Its lines, as they were read.
    GHashTable *known; // The same, one by one.
    GString *added;
};

file_stamps *file_stamps_open(const connector_context *context, const char *sync_id) {
    g_autofree char *owner = g_build_filename(context->project_folder, sync_id, NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owner, -1);
    file_stamps *s = g_new(file_stamps, 1);
    *s = (file_stamps){.job = context->job,
                       .path =
                           g_build_filename(g_get_user_cache_dir(), "tarn", "stamps", name, NULL),
                       .known = text_set_new(),
                       .added = g_string_new(NULL)};
    if (!g_file_get_contents(s->path, &s->stored, NULL, NULL))
        s->stored = g_strdup("");
    for (const char *at = s->stored, *end; (end = strchr(at, '\n')); at = end + 1)
        g_hash_table_add(s->known, g_strndup(at, (size_t)(end + 1 - at)));
    return s;
}

void file_stamps_free(file_stamps *s) {
    g_string_free(s->added, TRUE);
    g_hash_table_unref(s->known);
    g_free(s->stored);
    g_free(s->path);
    g_free(s);
}

bool file_stamps_confirm(const file_stamps *s, const char *stamp, const char *digest) {
    g_autofree char *line = g_strconcat(stamp, " ", digest, "\n", NULL);
    return g_hash_table_contains(s->known, line);
}

void file_stamps_add(file_stamps *s, const char *stamp, const char *digest) {
    g_string_append_printf(s->added, "%s %s\n", stamp, digest);
}

void file_stamps_save(const file_stamps *s) {
    if (g_str_equal(s->added->str, s->stored))
        return;
    g_autofree char *folder = g_path_get_dirname(s->path);
    g_mkdir_with_parents(folder, 0700);
    g_autoptr(GError) failure = NULL;
    if (!g_file_set_contents_full(s->path, s->added->str, (gssize)s->added->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT, 0600, &failure))
        job_log(s->job, LOG_INFO, "the next run must hash its files again: %s", failure->message);
}
