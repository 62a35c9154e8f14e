// Recognises the rows of people who were erased, by keyed digests of their values.
//
// A value is compared in a "spelling": its text, after a letter that tells a number from any other
// value. So 7 is the same in an integer and a decimal column, while "007" and "7" are two strings.
#pragma once

#include "base/json.h"
#include "model/batch/batch.h"

// All that a typed value may have become in a row: a string, a number, or a source's `hash`.
char **erased_spellings(const char *text, const char *secret_key);
bool erased_is_number(const char *text);
char *erased_digest(const char *secret_key, const char *subject, const char *spelling);

// The people of some subjects, in one dataset. Once it is filled, threads may share it.
typedef struct erased erased;

// With NULL for the key, it takes spellings in place of their digests.
erased *erased_new(const char *secret_key);
void erased_free(erased *e); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(erased, erased_free)

// Begins a subject, to which erased_add() then adds. `columns` is an array of names.
void erased_add_subject(erased *e, const char *subject, const json *columns);
void erased_add(erased *e, const char *digest);
size_t erased_count(const erased *e);  // Of digests. Accepts NULL.
json *erased_columns(const erased *e); // An object from each subject to its columns.

// Fails unless the rows of `s` have all the columns by which to tell them.
MUST_USE tarn_error *erased_check_columns(const erased *e, const char *dataset_id, const schema *s);
bool erased_has_columns(const erased *e, const schema *s); // The same question.
bool erased_reads(const erased *e, const char *column_name);
// Sets the flag of each row that is one of theirs, and leaves the others. Returns whether any is.
bool erased_flag(const erased *e, const batch *b, bool *flags);

typedef enum {
    ERASED_NOT_NAMED, // No member has the name of a subject's column.
    ERASED_OTHERS,
    ERASED_THEIRS,
} erased_verdict;

// For text that may be JSON, and hold rows at any depth.
erased_verdict erased_judge_text(const erased *e, const char *text);

// Takes their rows and refusals out of a batch that is to be staged, and returns how many. With
// `deletes`, a row becomes a delete of its key, which may be stored as somebody else's.
int64_t erased_leave_out(const erased *e, batch *b, bool deletes);
bool erased_is_in_key(const erased *e, const schema *s);
