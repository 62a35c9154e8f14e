#include "lake/merge/outcome.h"

#include "lake/merge/lookup.h"

void tally_add(tally *to, const tally *more) {
    to->counts.inserted += more->counts.inserted;
    to->counts.updated += more->counts.updated;
    to->counts.deleted += more->counts.deleted;
    to->counts.keys_lost += more->counts.keys_lost;
    to->digest_change += more->digest_change;
    to->staged_dropped += more->staged_dropped;
    to->stored_kept += more->stored_kept;
    to->tombstones_changed += more->tombstones_changed;
}

void outcome_drop_staged(const decisions *all, const key_version *staged, tally *sum) {
    row_set_add(all->staged_dropped, staged->row);
    sum->staged_dropped++;
    sum->digest_change -= staged->content;
}

static void record_replaced(const decisions *all, const key_state *k, tally *sum) {
    if (k->had != HOLDS_ROW || k->changed)
        return;
    if (k->seen) {
        row_set_add(all->stored_chosen, k->stored.row);
        sum->digest_change += k->stored.content;
        sum->stored_kept++;
    } else {
        sum->counts.keys_lost++;
    }
}

static bool keeps_tombstone(const key_state *k) {
    return k->had == HOLDS_TOMBSTONE && k->has == HOLDS_TOMBSTONE &&
           k->stored.sequence == k->latest.sequence;
}

static void record_merged(const decisions *all, const key_state *k, tally *sum) {
    if (!k->changed || keeps_tombstone(k))
        return;
    if (k->had == HOLDS_ROW && k->has == HOLDS_ROW && k->stored.content == k->latest.content) {
        outcome_drop_staged(all, &k->latest, sum);
        return;
    }
    if (k->had == HOLDS_ROW) {
        row_set_add(all->stored_chosen, k->stored.row);
        sum->digest_change -= all->rewrite_subtracts_stored ? 0 : k->stored.content;
        sum->counts.updated += k->has == HOLDS_ROW;
        sum->counts.deleted += k->has != HOLDS_ROW;
    } else {
        sum->counts.inserted += k->has == HOLDS_ROW;
    }
    if (k->had == HOLDS_TOMBSTONE) {
        row_set_add(all->tombstones_dropped, k->stored.row);
        sum->tombstones_changed++;
    }
}

// In a mirror a deleted row may be absent or only marked. Stored rows were hashed with
// mirror_neutral_columns(), which is not the hash in the digest, so rewrite_rows() updates the
// digest for them.
static tarn_error *record_mirrored(const decisions *all, const key_state *k, tally *sum) {
    bool was_live = k->had == HOLDS_ROW && k->stored.sequence != MARKED_SEQUENCE;
    bool vanished = all->options->sweeps && !k->changed && !k->seen;
    bool marked = k->marked || (vanished && all->options->mirror->marks_deletes);
    bool has_row = k->has == HOLDS_ROW && (marked || !vanished);
    bool is_staged = k->changed && has_row;
    // A row that returns as it was still has to be written, to clear its mark.
    if (is_staged && k->had == HOLDS_ROW && k->stored.content == k->latest.content &&
        (was_live || marked)) {
        outcome_drop_staged(all, &k->latest, sum);
        is_staged = false;
    }
    if (k->had == HOLDS_ROW && (is_staged || !has_row))
        row_set_add(all->stored_chosen, k->stored.row);
    else if (was_live && marked)
        row_set_add(all->stored_marked, k->stored.row);
    if (is_staged && marked)
        row_set_add(all->staged_marked, k->latest.row);
    if (is_staged && k->handle) {
        row_set_add(all->staged_inheriting, k->latest.row);
        TRY(retired_values_assign(all->retired_values, k->handle, k->latest.row));
    }

    if (is_staged && !marked)
        ++*(k->had == HOLDS_ROW ? &sum->counts.updated : &sum->counts.inserted);
    else
        sum->counts.deleted +=
            is_staged || (was_live && marked) || (k->had == HOLDS_ROW && !has_row);
    return NULL;
}

tarn_error *outcome_record(const decisions *all, const key_state *k, tally *sum) {
    if (all->options->mirror)
        return record_mirrored(all, k, sum);
    if (all->options->replaces)
        record_replaced(all, k, sum);
    else
        record_merged(all, k, sum);
    return NULL;
}

bool outcome_needs_tombstone(const decisions *all, const key_state *k) {
    return !all->options->mirror && !all->options->replaces && k->changed &&
           k->has == HOLDS_TOMBSTONE && !keeps_tombstone(k);
}

// Rows whose sequences differ are not equal, and lookup_keys() reads those that tie.
bool outcome_needs_content(const decisions *all, const key_state *k) {
    return k->had == HOLDS_ROW && k->has == HOLDS_ROW && k->changed &&
           k->stored.content == CONTENT_NOT_READ && all->options->layout->schema->sequence < 0;
}
