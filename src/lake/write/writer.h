// A writer's record in the state: its counter, checkpoint, binding, input versions and provenance.
//
// A writer is a definition that commits to the dataset. Its counter is the fence of txn.h.
#pragma once

#include "lake/write/commit.h"

// Rises with each of the writer's commits, and when its checkpoint is set or restored.
int64_t writer_counter(const table *t, const producer *writer);

// Fails if the writer has a checkpoint that was made under another binding.
MUST_USE tarn_error *writer_check_binding(const table *t, const producer *writer,
                                          const json *binding);

// Whether writer_advance() would change only the counter. `stored` is the table's checkpoint.
bool writer_is_unchanged(const table *t, const txn_options *options, const checkpoint *stored,
                         const checkpoint *position);

// Whether `position` lacks an entry of `seen` that `stored` has.
bool checkpoint_forgets(const checkpoint *stored, const checkpoint *position);

// Puts the writer's next record in the draft, with a higher counter.
MUST_USE tarn_error *writer_advance(draft *d, const txn_options *options, const checkpoint *stored,
                                    const checkpoint *position);
// The provenance for the writer's next record, or NULL. If the draft's rows `are_own`, it also
// names their version.
json *writer_next_provenance(const draft *d, const txn_options *options, bool are_own);
// Whether the draft's record of the writer says that doing its run again would do no harm.
bool writer_is_repeatable(const draft *d, const producer *writer);

// From here on `alias` finds the record of `writer`, unless it has one of its own.
void writer_add_alias(draft *d, const producer *writer, const producer *alias);

// Gives every writer the record that it had in `old`, but a higher counter.
void writers_restore(draft *d, const table *old);
