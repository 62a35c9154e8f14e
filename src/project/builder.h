// How a project is made: definitions are declared as options, then built and linked all at once.
//
// Whatever supplies the options, they meet the same checks. Each kind of definition is one
// `section`, in a file of its own.
#pragma once

#include "project/files/fault_list.h"
#include "project/project.h"

#define TRIGGER_KEYS "when", "stale_after"

typedef struct {
    const char *heading; // In PROJECT_FILE, and as a folder. NULL if other definitions make it.
    size_t size;         // Of its struct, which begins with a `definition`.
    bool runnable;       // Runnable kinds share their ids.
    bool triggered;      // It takes the TRIGGER_KEYS.
    // Its `every` where it has no `when`. Such a kind also runs when it is new. May be NULL.
    const char *usual_interval;
    const char *const *keys;      // NULL if they depend on the definition.
    const char *const *sql_paths; // As for variables_fill().
    // In their place, where they depend on the definition. Earlier kinds are declared. May be NULL.
    const char *const *(*sql_paths_of)(const project *p, const options *source);
    // It is read only if `folders` names it, since older projects may have another use for it.
    bool folder_is_optional;
    // Declares the definitions that are written inside this one. May be NULL.
    void (*declare_inner)(project *p, const definition *d, tarn_error **faults);
    // Fills in the struct. All are declared by now, and those of earlier kinds are built.
    void (*build)(project *p, definition *d, tarn_error **faults);
    // Gives a definition of the kind that the project does not list, or NULL. May be NULL.
    const definition *(*find_unlisted)(const project *p, const char *id);
} section;

// Each is defined beside its kind's checks, and listed in project/load/sections.c.
extern const section connector_section, dataset_section, sync_section, source_section,
    history_section, engine_section, step_section, pipeline_section, schedule_section,
    alert_section, webhook_section, role_section, projection_section, test_section, subject_section,
    export_section;

struct project {
    const section *const *sections; // By kind.
    arena *memory;
    sql_globals *globals;
    GPtrArray *arrays, *schemas, *zones; // Freed with the project.
    project_files *files;
    GPtrArray *triggered;
    GPtrArray *table_histories; // See project/ingest/history.h.
    project_settings settings;
    GPtrArray *definitions[DEFINITION_KINDS];
    GHashTable *by_id[DEFINITION_KINDS];
    GHashTable *by_lower_id[DEFINITION_KINDS];
    // Some of the kind's definitions could not be read, so an unknown id is not reported.
    bool incomplete[DEFINITION_KINDS];
    size_t unknown_ids;
    GPtrArray *faults; // A fault_list, which project_finish() returns.
};

project *project_new(const char *folder, project_files *files, const section *const *sections);
// The key of `source` is the id. It must live in the project's memory.
void project_declare(project *p, definition_kind kind, const options *source);
// For the sections.

GPtrArray *project_new_array(project *p);
schema *project_new_schema(project *p);
// The definition that `name` (may be NULL) stands for, which `user` then uses. NULL after a fault,
// or if a variable in it is not set.
definition *project_refer(project *p, definition *user, definition_kind kind, const options *name,
                          tarn_error **faults);
// The same for a dataset that is read, which may also be one of a source's, or a history.
const dataset_def *project_refer_input(project *p, definition *user, const options *name,
                                       tarn_error **faults);
