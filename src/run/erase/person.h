// What an erasure knows of the person: their value, and what it has learnt from their rows.
#pragma once

#include "base/mentions.h"
#include "lake/stage/erased.h"

// Owns its members.
typedef struct {
    const char *subject_id; // Borrowed.
    char **spellings;
    mentions *value;
    // It is no short number, which any count or position could happen to be.
    bool is_distinctive;
    mentions *texts;   // The value, and the texts in their rows.
    GHashTable *blobs; // A set of the digests that their rows name.
} person;

person person_new(const char *subject_id, const char *text, const char *secret_key);
void person_clear(person *who);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(person, person_clear)

erased *person_in_columns(const person *who, const json *columns);
bool person_has_id(const person *who, const char *text, size_t size); // An object's, as text.
void person_learn(person *who, const batch *b, const bool *flags);
// Whether a row, as its source spelled it, may be theirs. `by_columns` is from person_in_columns().
bool person_is_in_text(const person *who, const erased *by_columns, const char *text);
