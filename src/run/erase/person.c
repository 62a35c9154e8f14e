#include "run/erase/person.h"

#include "base/text.h"

enum {
    DISTINCTIVE_DIGITS = 6,
    SHORTEST_TEXT_BYTES = 4,
    MOST_TEXTS = 20000,
};

person person_new(const char *subject_id, const char *text, const char *secret_key) {
    person who = {subject_id,
                  erased_spellings(text, secret_key),
                  mentions_new(),
                  .is_distinctive = !erased_is_number(text) || strlen(text) >= DISTINCTIVE_DIGITS,
                  .texts = mentions_new(),
                  .blobs = text_set_new()};
    for (char **spelling = who.spellings; *spelling; spelling++) {
        mentions_add(who.value, *spelling + 1, strlen(*spelling + 1));
        mentions_add(who.texts, *spelling + 1, strlen(*spelling + 1));
    }
    return who;
}

void person_clear(person *who) {
    g_clear_pointer(&who->spellings, g_strfreev);
    g_clear_pointer(&who->value, mentions_free);
    g_clear_pointer(&who->texts, mentions_free);
    g_clear_pointer(&who->blobs, g_hash_table_unref);
}

erased *person_in_columns(const person *who, const json *columns) {
    erased *e = erased_new(NULL);
    erased_add_subject(e, who->subject_id, columns);
    for (char **spelling = who->spellings; *spelling; spelling++)
        erased_add(e, *spelling);
    return e;
}

bool person_has_id(const person *who, const char *text, size_t size) {
    for (char **spelling = who->spellings; *spelling; spelling++)
        if (strlen(*spelling + 1) == size && memcmp(*spelling + 1, text, size) == 0)
            return true;
    return false;
}

static void learn_text(person *who, const char *text, size_t size) {
    if (size >= SHORTEST_TEXT_BYTES && mentions_count(who->texts) < MOST_TEXTS)
        mentions_add(who->texts, text, size);
}

static void learn_document(person *who, const json *j) {
    if (json_kind_of(j) == JSON_STRING)
        learn_text(who, json_text(j), json_text_size(j));
    for (size_t i = 0; i < json_count(j); i++)
        learn_document(who, json_at(j, i));
}

static void learn_value(person *who, type_kind kind, value v) {
    enum {
        LARGEST_DOCUMENT_BYTES = 1 << 20
    };
    g_autoptr(json) j = NULL;
    if (kind == TYPE_STRING)
        learn_text(who, v.bytes.data, v.bytes.size);
    if ((kind == TYPE_JSON || kind == TYPE_FILE_REF) && v.bytes.size <= LARGEST_DOCUMENT_BYTES)
        error_free(json_parse(v.bytes.data, v.bytes.size, &j));
    learn_document(who, j);
    if (kind == TYPE_FILE_REF && json_text_at(j, "digest"))
        g_hash_table_add(who->blobs, g_strdup(json_text_at(j, "digest")));
}

void person_learn(person *who, const batch *b, const bool *flags) {
    for (size_t row = 0; row < b->count; row++)
        for (size_t i = 0; flags[row] && i < b->schema->column_count; i++)
            if (batch_has(b, i, row))
                learn_value(who, b->schema->columns[i].type.kind, batch_get(b, i, row));
}

bool person_is_in_text(const person *who, const erased *by_columns, const char *text) {
    if (!text)
        return false;
    erased_verdict verdict = erased_judge_text(by_columns, text);
    return verdict == ERASED_THEIRS ||
           ((verdict == ERASED_NOT_NAMED || who->is_distinctive) && mentions_in(who->value, text));
}
