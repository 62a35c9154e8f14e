// Where a file connector's files lie: on this machine, in a bucket, or on a web or SFTP server.
//
// A file's name is its path below the connector's root, with `/` between its parts. The name of a
// folder is empty or ends with `/`.
#pragma once

#include "connectors/common/connector.h"

typedef enum {
    ENTRY_NONE,
    ENTRY_FILE,
    ENTRY_FOLDER,
} entry_kind;

typedef struct {
    entry_kind kind;
    // The rest is of a file.
    int64_t size; // 0 also if it is not known.
    char *stamp;  // What the place tells of its version without reading it. May be NULL.
    // It cannot change any more and keep its stamp, as it might while the stamp's time is recent.
    bool is_settled;
} place_entry;

void place_entry_clear(place_entry *entry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place_entry, place_entry_clear)

typedef struct file_place file_place;

typedef struct {
    void (*check_config)(const options *config, tarn_error **faults);
    tarn_error *(*open)(const connector_context *context, const options *config, file_place **out);
    tarn_error *(*has_root)(file_place *self, bool *out);
    // Says that `list` and `look` will now be asked about names that begin with `start`: with
    // `is_deep`, also about those in further folders. May be NULL.
    tarn_error *(*expect)(file_place *self, const char *start, bool is_deep);
    // Adds the last part of each name in the folder, which may not exist. NULL if there are no
    // lists.
    tarn_error *(*list)(file_place *self, const char *folder, GPtrArray *names);
    tarn_error *(*look)(file_place *self, const char *name, place_entry *out); // Follows links.
    bool (*is_link)(file_place *self, const char *name);                       // May be NULL.
    // Copies a file that `look` has found to the start of `fd`, and corrects `entry`, above all its
    // size. It fails if the copy may be incomplete or mixed. NULL on this machine.
    tarn_error *(*fetch)(file_place *self, const char *name, place_entry *entry, int fd);
    // As job_parallel(), for fetches. NULL if they must take turns.
    tarn_error *(*parallel)(file_place *self, size_t count, job_work work, void *context);
    // These two are NULL if the place takes no files. The stamp changes when the file does, or
    // goes. The file at `source` appears whole or not at all, in place of any of that name.
    tarn_error *(*stamp_written)(file_place *self, const char *name, char **out);
    tarn_error *(*put)(file_place *self, const char *name, const char *source);
    void (*close)(file_place *self);
} place_ops;

struct file_place {
    const place_ops *ops;
    job *job;
    char *shown_root; // With no secret in it.
};

extern const place_ops local_place, bucket_place, web_place, sftp_place;

// The kind that a connector's `root` names. NULL if it names none, or its variable is not set.
const place_ops *place_kind_of(const options *config);
const place_ops *place_kind_of_url(const char *text); // NULL if it is the URL of none.
void place_check_config(const options *config, tarn_error **faults);
// Checks the text of a sync's or an export's `path`, as far as every place has the same rules.
void place_check_path(const options *path, tarn_error **faults);

// Asks nothing of a server yet.
MUST_USE tarn_error *place_open(const connector_context *context, const options *config,
                                file_place **out);
void place_close(file_place *p); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(file_place, place_close)

// Fetches a file into the job's scratch folder. The caller frees `*path`, also after a failure.
MUST_USE tarn_error *place_copy(file_place *p, const char *name, place_entry *entry, char **path);
char *place_shown_name(const file_place *p, const char *name);
// On a server, a name must stay below the root.
MUST_USE tarn_error *place_check_name(const file_place *p, const char *name);

// For the places themselves.
void place_list_keys(GHashTable *table, GPtrArray *names); // Adds copies. `table` may be NULL.
char *place_shown_url(const options *config);
char *place_hidden_name(const char *path); // How the name begins under which it is written.
MUST_USE tarn_error *place_file_changed(void);
// Whether a file with that time has settled, where times count in steps of `step_us`.
bool place_has_settled(int64_t changed_us, int64_t now_us, int64_t step_us);
