#include "lake/stage/erased.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/json_large.h"
#include "base/text.h"
#include "model/schema/history_columns.h"

#define OF_NUMBER "n"
#define OF_TEXT "s"
#define WITHHELD "(withheld, since it names somebody who was erased)"

enum {
    DIGEST_BYTES = 16,
};

typedef struct {
    char *name;
    json *columns;
    GHashTable *digests;
} subject;

struct erased {
    char *secret_key;
    GPtrArray *subjects;
};

// Appends the canonical form of a number, which may have a plus and leading zeros.
static bool write_number(GString *out, const char *text, size_t size) {
    g_autoptr(GString) digits = g_string_new_len(text, (gssize)size);
    if (digits->str[0] == '+')
        g_string_erase(digits, 0, 1);
    gssize first = digits->str[0] == '-';
    while (digits->str[first] == '0' && g_ascii_isdigit(digits->str[first + 1]))
        g_string_erase(digits, first, 1);
    if (!g_ascii_isdigit(digits->str[first]))
        return false;
    g_autoptr(tarn_error) unfit = json_canonical_text(out, digits->str, digits->len);
    return !unfit;
}

bool erased_is_number(const char *text) {
    g_autoptr(GString) unused = g_string_new(NULL);
    return write_number(unused, text, strlen(text));
}

char **erased_spellings(const char *text, const char *secret_key) {
    g_autofree char *hashed = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)secret_key, strlen(secret_key), text, -1);
    g_autoptr(GString) number = g_string_new(OF_NUMBER);
    char **spellings = g_new0(char *, 4);
    spellings[0] = g_strconcat(OF_TEXT, text, NULL);
    spellings[1] = g_strconcat(OF_TEXT, hashed, NULL);
    spellings[2] = write_number(number, text, strlen(text)) ? g_strdup(number->str) : NULL;
    return spellings;
}

// Makes the digests of one subject. For one thread.
typedef struct {
    EVP_MAC_CTX *mac; // NULL where spellings stand for themselves.
    GString *input;   // The label, and then a spelling.
    size_t label_size;
    char digits[2 * DIGEST_BYTES + 1];
} digester;

// No UTF-8 text begins as the label does, so no hashed column shows one of these digests.
static digester digester_new(const char *secret_key, const char *subject_name) {
    digester d = {.input = g_string_new(NULL)};
    g_string_printf(d.input, "\377erased %s ", subject_name);
    d.label_size = d.input->len;
    if (!secret_key)
        return d;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    d.mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    OSSL_PARAM with[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char[]){"SHA256"}, 6),
                         OSSL_PARAM_END};
    if (!d.mac || !EVP_MAC_init(d.mac, (const guchar *)secret_key, strlen(secret_key), with))
        g_error("OpenSSL cannot compute HMAC-SHA-256");
    return d;
}

static void digester_clear(digester *d) {
    EVP_MAC_CTX_free(d->mac);
    g_string_free(d->input, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(digester, digester_clear)

// The caller appends the rest of the spelling.
static GString *digester_begin(digester *d, const char *start) {
    return g_string_append(g_string_truncate(d->input, d->label_size), start);
}

static const char *digester_end(digester *d) {
    if (!d->mac) {
        bool has_nul = strlen(d->input->str) < d->input->len;
        return has_nul ? "" : d->input->str + d->label_size;
    }
    guchar sum[EVP_MAX_MD_SIZE];
    size_t size = 0;
    if (!EVP_MAC_init(d->mac, NULL, 0, NULL) ||
        !EVP_MAC_update(d->mac, (const guchar *)d->input->str, d->input->len) ||
        !EVP_MAC_final(d->mac, sum, &size, sizeof sum))
        g_error("OpenSSL cannot compute HMAC-SHA-256");
    for (size_t i = 0; i < sizeof d->digits - 1; i++)
        d->digits[i] = "0123456789abcdef"[sum[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return d->digits;
}

char *erased_digest(const char *secret_key, const char *subject_name, const char *spelling) {
    g_auto(digester) d = digester_new(secret_key, subject_name);
    digester_begin(&d, spelling);
    return g_strdup(digester_end(&d));
}

static void subject_free(void *self) {
    subject *s = self;
    g_free(s->name);
    json_free(s->columns);
    g_hash_table_unref(s->digests);
    g_free(s);
}

erased *erased_new(const char *secret_key) {
    erased *e = g_new(erased, 1);
    *e = (erased){g_strdup(secret_key), g_ptr_array_new_with_free_func(subject_free)};
    return e;
}

void erased_free(erased *e) {
    if (!e)
        return;
    g_free(e->secret_key);
    g_ptr_array_unref(e->subjects);
    g_free(e);
}

static const subject *subject_at(const erased *e, size_t index) {
    return e->subjects->pdata[index];
}

void erased_add_subject(erased *e, const char *subject_name, const json *columns) {
    subject *s = g_new(subject, 1);
    *s = (subject){g_strdup(subject_name), json_copy(columns), text_set_new()};
    g_ptr_array_add(e->subjects, s);
}

void erased_add(erased *e, const char *digest) {
    g_hash_table_add(subject_at(e, e->subjects->len - 1)->digests, g_strdup(digest));
}

size_t erased_count(const erased *e) {
    size_t count = 0;
    for (guint i = 0; e && i < e->subjects->len; i++)
        count += g_hash_table_size(subject_at(e, i)->digests);
    return count;
}

json *erased_columns(const erased *e) {
    json *all = json_new_object();
    for (guint i = 0; i < e->subjects->len; i++)
        json_add(all, subject_at(e, i)->name, json_copy(subject_at(e, i)->columns));
    return all;
}

// A history keeps the values from before a change of type in a column of another name.
static bool subject_reads(const subject *s, const char *column_name) {
    for (size_t i = 0; i < json_count(s->columns); i++) {
        const char *wanted = json_text(json_at(s->columns, i));
        if (text_same_name(wanted, column_name) ||
            text_same_name(wanted, history_original_name(column_name)))
            return true;
    }
    return false;
}

static bool names_column(const erased *e, const char *column_name) {
    for (guint i = 0; i < e->subjects->len; i++)
        if (subject_reads(subject_at(e, i), column_name))
            return true;
    return false;
}

bool erased_reads(const erased *e, const char *column_name) {
    return names_column(e, column_name) || g_str_equal(column_name, RAW_COLUMN);
}

bool erased_is_in_key(const erased *e, const schema *s) {
    for (size_t i = 0; i < s->key_count; i++)
        if (names_column(e, s->columns[s->key[i]].name))
            return true;
    return false;
}

tarn_error *erased_check_columns(const erased *e, const char *dataset_id, const schema *s) {
    for (guint i = 0; i < e->subjects->len; i++) {
        const subject *of = subject_at(e, i);
        for (size_t k = 0; k < json_count(of->columns); k++) {
            const char *name = json_text(json_at(of->columns, k));
            if (history_find_column(s, name) < 0)
                return error_hint(error_new(TARN_INVALID,
                                            "%s has no column %s, by which the rows of an erased "
                                            "%s are told",
                                            dataset_id, name, of->name),
                                  "give its column under subjects: {%s: {%s: COLUMN}}", of->name,
                                  dataset_id);
        }
    }
    return NULL;
}

bool erased_has_columns(const erased *e, const schema *s) {
    g_autoptr(tarn_error) missing = erased_check_columns(e, "", s);
    return !missing;
}

static bool is_listed(const subject *s, digester *d) {
    return g_hash_table_contains(s->digests, digester_end(d));
}

static bool has_value(const subject *s, digester *d, column_type type, value v) {
    bool is_fraction = type.kind == TYPE_DECIMAL || type.kind == TYPE_FLOAT64;
    GString *spelling =
        digester_begin(d, is_fraction || type.kind == TYPE_INT64 ? OF_NUMBER : OF_TEXT);
    if (!is_fraction) {
        value_write_text(spelling, type, v);
        return is_listed(s, d);
    }
    g_autoptr(GString) digits = g_string_new(NULL);
    value_write_text(digits, type, v);
    return write_number(spelling, digits->str, digits->len) && is_listed(s, d);
}

static bool has_scalar(const subject *s, digester *d, const json *j) {
    const char *text = json_text(j);
    if (!text)
        return false;
    g_string_append_len(digester_begin(d, OF_TEXT), text, (gssize)json_text_size(j));
    return is_listed(s, d) ||
           (json_kind_of(j) == JSON_NUMBER &&
            write_number(digester_begin(d, OF_NUMBER), text, strlen(text)) && is_listed(s, d));
}

static erased_verdict judge(const subject *s, digester *d, const json *j, bool goes_deep) {
    erased_verdict verdict = ERASED_NOT_NAMED;
    for (size_t i = 0; i < json_count(j) && verdict != ERASED_THEIRS; i++) {
        const json *member = json_at(j, i);
        erased_verdict own = goes_deep ? judge(s, d, member, true) : ERASED_NOT_NAMED;
        if (json_kind_of(j) == JSON_OBJECT && json_text(member) &&
            subject_reads(s, json_key_at(j, i)))
            own = has_scalar(s, d, member) ? ERASED_THEIRS : ERASED_OTHERS;
        verdict = MAX(verdict, own);
    }
    return verdict;
}

static erased_verdict judge_text(const erased *e, const char *text, size_t size, bool goes_deep) {
    enum {
        MOST_VALUES = 1 << 18
    };
    g_autoptr(json) j = NULL;
    error_free(json_parse_at_most(text, size, MOST_VALUES, &j));
    erased_verdict verdict = ERASED_NOT_NAMED;
    for (guint i = 0; j && i < e->subjects->len; i++) {
        g_auto(digester) d = digester_new(e->secret_key, subject_at(e, i)->name);
        erased_verdict own = judge(subject_at(e, i), &d, j, goes_deep);
        verdict = MAX(verdict, own);
    }
    return verdict;
}

erased_verdict erased_judge_text(const erased *e, const char *text) {
    return judge_text(e, text, strlen(text), true);
}

static void flag_subject(const erased *e, const subject *s, const batch *b, bool *flags) {
    g_auto(digester) d = digester_new(e->secret_key, s->name);
    for (size_t i = 0; i < b->schema->column_count; i++) {
        const column *c = &b->schema->columns[i];
        if (!subject_reads(s, c->name))
            continue;
        for (size_t row = 0; row < b->count; row++)
            flags[row] |= batch_has(b, i, row) && has_value(s, &d, c->type, batch_get(b, i, row));
    }
}

bool erased_flag(const erased *e, const batch *b, bool *flags) {
    for (guint i = 0; i < e->subjects->len; i++)
        flag_subject(e, subject_at(e, i), b, flags);
    // A mirror keeps there the values that did not fit their columns.
    int raw = schema_find(b->schema, RAW_COLUMN);
    bool has_misfits = raw >= 0 && b->schema->columns[raw].type.kind == TYPE_JSON;
    for (size_t row = 0; has_misfits && row < b->count; row++) {
        if (!batch_has(b, raw, row))
            continue;
        value v = batch_get(b, raw, row);
        flags[row] |= judge_text(e, v.bytes.data, v.bytes.size, false) == ERASED_THEIRS;
    }
    return memchr(flags, true, b->count) != NULL;
}

// Only its cells show that a refused row is theirs. Its text may also be a whole delivery.
static int64_t leave_out_refusals(const erased *e, batch *b) {
    int64_t count = 0;
    for (guint i = b->refusals ? b->refusals->len : 0; i-- > 0;) {
        refusal *r = &g_array_index(b->refusals, refusal, i);
        if (r->cells && judge_text(e, r->cells, strlen(r->cells), false) == ERASED_THEIRS) {
            count += !r->has_key;
            g_array_remove_index(b->refusals, i);
        } else if (r->row && erased_judge_text(e, r->row) == ERASED_THEIRS) {
            r->row = r->cause = WITHHELD;
        }
    }
    return count;
}

int64_t erased_leave_out(const erased *e, batch *b, bool deletes) {
    int64_t count = leave_out_refusals(e, b);
    bool flags[BATCH_ROWS] = {0}, kept[BATCH_ROWS];
    if (!erased_flag(e, b, flags))
        return count;
    for (size_t row = 0; row < b->count; row++) {
        count += flags[row];
        kept[row] = !flags[row] || deletes;
        if (!flags[row] || !deletes)
            continue;
        b->changes[row] = CHANGE_DELETE;
        for (size_t i = 0; i < b->schema->column_count; i++)
            if (!schema_in_key(b->schema, i))
                batch_set_null(b, i, row);
    }
    batch_keep(b, kept);
    return count;
}
