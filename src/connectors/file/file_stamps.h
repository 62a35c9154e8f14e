// Remembers which digests a sync's local files had, so that one whose stamp is as it was need not
// be hashed again. Such stamps mean nothing on another machine, so they stay out of the checkpoint.
//
// It only ever confirms a digest that the checkpoint has. So losing or damaging it costs just time.
#pragma once

#include "connectors/common/connector.h"

typedef struct file_stamps file_stamps;

file_stamps *file_stamps_open(const connector_context *context, const char *sync_id);
void file_stamps_free(file_stamps *s);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(file_stamps, file_stamps_free)

bool file_stamps_confirm(const file_stamps *s, const char *stamp, const char *digest);
void file_stamps_add(file_stamps *s, const char *stamp, const char *digest);
void file_stamps_save(const file_stamps *s); // Keeps only those that were added.
