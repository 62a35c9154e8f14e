#include "project/branch.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/job/scratch.h"
#include "base/text.h"

static const char *const admitted_commands[] = {
    "run",      "write",     "test",     "check",         "query", "rows", "datasets",
    "describe", "objects",   "diff",     "versions",      "runs",  "logs", "rejects",
    "blob get", "blob stat", "branches", "branches drop", "help",  NULL};

char *branches_root(const project *p) {
    return g_build_filename(project_settings_of(p)->folder, ".tarn", "branches", NULL);
}

char *branch_folder(const project *p, const char *name) {
    g_autofree char *root = branches_root(p);
    return g_build_filename(root, name, NULL);
}

tarn_error *branch_check_name(const project *p, const char *name) {
    TRY_AS(id_check(name), "the branch's name");
    // A plan's programs are given the name of its folder.
    if (g_str_has_prefix(name, SCRATCH_PREFIX) && !branch_exists(p, name))
        return error_new(TARN_INVALID, "a branch's name cannot begin with " SCRATCH_PREFIX);
    return NULL;
}

bool branch_exists(const project *p, const char *name) {
    g_autoptr(tarn_error) unfit = id_check(name);
    g_autofree char *folder = branch_folder(p, name);
    return !unfit && g_file_test(folder, G_FILE_TEST_IS_DIR);
}

tarn_error *branches_list(const project *p, GPtrArray **out) {
    g_autofree char *root = branches_root(p);
    g_autoptr(GDir) folder = g_dir_open(root, 0, NULL);
    if (!folder && errno != ENOENT)
        return error_from_errno("cannot list %s", root);
    *out = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (!g_str_has_prefix(name, SCRATCH_PREFIX) && branch_exists(p, name))
            g_ptr_array_add(*out, g_strdup(name));
    text_sort(*out);
    return NULL;
}

tarn_error *branch_remove(const project *p, const char *name) {
    if (!branch_exists(p, name))
        return NULL;
    g_autofree char *root = branches_root(p), *folder = branch_folder(p, name);
    scratch *bin = NULL;
    TRY(scratch_new(root, &bin));
    g_autofree char *aside = g_build_filename(scratch_path(bin), name, NULL);
    tarn_error *e = rename(folder, aside) == 0 || errno == ENOENT
                        ? file_remove_tree(aside)
                        : error_from_errno("cannot remove %s", folder);
    scratch_free(bin);
    return e ?: file_sync(root);
}

void branches_remove_abandoned(const project *p) {
    g_autofree char *root = branches_root(p);
    scratch_remove_abandoned(root);
}

tarn_error *branch_admit_command(const char *command_name) {
    if (g_strv_contains(admitted_commands, command_name))
        return NULL;
    return error_hint(
        error_new(TARN_INVALID, "`tarn %s` does not work on a branch", command_name),
        "to use it on the lake itself, leave out --branch and unset " BRANCH_VARIABLE);
}

bool branch_passes_over(const definition *d) {
    return d->kind != DEFINITION_STEP && d->kind != DEFINITION_PIPELINE;
}

static tarn_error *admit_step(const step_def *step, bool with_programs) {
    if (options_get(step->def.options, "engine"))
        return error_hint(
            error_new(TARN_INVALID, "%s runs on Trino, which no branch or plan does", step->def.id),
            "Trino would write to the lake; name the other steps to run them without it");
    if (!step->sql && options_get(step->def.options, "run") && !with_programs)
        return error_hint(error_new(TARN_INVALID,
                                    "%s is a program, which a branch or plan runs only with "
                                    "--programs",
                                    step->def.id),
                          "a program can reach anything that you can; add --programs if this one "
                          "is safe");
    return NULL;
}

tarn_error *branch_admit_run(const definition *d, bool with_programs) {
    if (branch_passes_over(d))
        return error_hint(error_new(TARN_INVALID, "%s is a %s, which does not run on a branch",
                                    d->id, definition_kind_name(d->kind)),
                          "a branch runs steps over the rows that the lake has; give it others "
                          "with `tarn write`");
    if (d->kind == DEFINITION_STEP)
        return admit_step((const step_def *)d, with_programs);
    const pipeline_def *pipeline = (const pipeline_def *)d;
    tarn_error *faults = NULL;
    for (size_t i = 0; i < pipeline->step_count; i++)
        if (!branch_passes_over(&pipeline->steps[i]->def))
            error_add(&faults, admit_step(pipeline->steps[i], with_programs));
    return faults;
}
