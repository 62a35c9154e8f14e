#include "run/history/hiding.h"

#include "base/text.h"
#include "model/schema/history_columns.h"
#include "run/source/mirror_checkpoint.h"

enum {
    HASH_DIGITS = 64
};

static bool names_column(const char *const *names, const char *name) {
    while (*names && !text_same_name(*names, name))
        names++;
    return *names;
}

static const char *const *with_name(const char *const *names, const char *name, arena *memory) {
    if (names_column(names, name))
        return names;
    size_t count = g_strv_length((char **)names);
    const char **more = arena_alloc(memory, (count + 2) * sizeof *more);
    memcpy(more, names, count * sizeof *more);
    more[count] = name;
    return more;
}

// A mirror that was dropped and read again has lost columns that its history still has.
static const char *const *with_absent(const char *const *names, const GPtrArray *written,
                                      const schema *s, arena *memory) {
    for (guint i = 0; i < written->len; i++) {
        const options *node = written->pdata[i];
        if (history_find_column(s, node->text) < 0)
            names = with_name(names, node->text, memory);
    }
    return names;
}

tarn_error *hiding_of_version(const source_def *source, const table *version, arena *memory,
                              hidden_columns *out) {
    static const char *const none[] = {NULL};
    *out = (hidden_columns){none, none};
    if (!source)
        return NULL;
    g_autoptr(checkpoint) stored = checkpoint_new((checkpoint_type){.any = true});
    TRY(table_checkpoint(version, &(producer){.kind = "source", .id = source->def.id}, stored));
    mirror_checkpoint c = mirror_checkpoint_parse(stored->value, memory);
    *out = (hidden_columns){c.hashed, c.emptied};
    const table_override *o =
        source_override(source, table_id(version) + strlen(source->prefix) + 1);
    if (o)
        *out = (hidden_columns){with_absent(c.hashed, o->hash, table_schema(version), memory),
                                with_absent(c.emptied, o->exclude, table_schema(version), memory)};
    return NULL;
}

bool hiding_equal(hidden_columns a, hidden_columns b) {
    return g_strv_equal(a.hashed, b.hashed) && g_strv_equal(a.emptied, b.emptied);
}

static hiding hiding_of_name(const history_position *at, hidden_columns wanted, const char *name) {
    if (names_column(wanted.emptied, name))
        return names_column(at->hidden.emptied, name) ? HIDE_NOTHING : HIDE_BY_NULL;
    if (!names_column(wanted.hashed, name) || names_column(at->hidden.hashed, name))
        return HIDE_NOTHING;
    return names_column(at->ever_hashed, name) ? HIDE_BY_HASH_AGAIN : HIDE_BY_HASH;
}

hiding hiding_of_column(const history_position *at, hidden_columns wanted, const char *name) {
    hiding own = hiding_of_name(at, wanted, name);
    return own != HIDE_NOTHING ? own : hiding_of_name(at, wanted, history_original_name(name));
}

void hiding_note(history_position *at, hidden_columns wanted, arena *memory) {
    g_autoptr(json) hashed = json_new_texts(wanted.hashed),
                    emptied = json_new_texts(wanted.emptied);
    at->hidden = (hidden_columns){json_to_texts(hashed, memory), json_to_texts(emptied, memory)};
    for (const char *const *name = at->hidden.hashed; *name; name++)
        at->ever_hashed = with_name(at->ever_hashed, *name, memory);
}

void hiding_hash(hiding how, const char *secret_key, GString *text) {
    if (how == HIDE_BY_HASH_AGAIN && text->len == HASH_DIGITS &&
        strspn(text->str, "0123456789abcdef") == HASH_DIGITS)
        return;
    g_autofree char *digits =
        g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)secret_key, strlen(secret_key),
                                (const guchar *)text->str, text->len);
    g_string_assign(text, digits);
}
