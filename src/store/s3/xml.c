#include "store/s3/xml.h"

#include <string.h>

#include "base/clock.h"
#include "store/store.h"

// Told of each element at its end. `path` is its name under those around it, as in "Error/Code".
typedef void (*xml_handler)(void *context, const char *path, const char *text);

typedef struct {
    GString *path, *text;
    xml_handler handler;
    void *context;
} walk;

static void begin_element(G_GNUC_UNUSED GMarkupParseContext *parser, const char *name,
                          G_GNUC_UNUSED const char **attributes, G_GNUC_UNUSED const char **values,
                          void *context, G_GNUC_UNUSED GError **error) {
    walk *w = context;
    g_string_append_printf(w->path, "/%s", name);
    g_string_truncate(w->text, 0);
}

static void end_element(G_GNUC_UNUSED GMarkupParseContext *parser, const char *name, void *context,
                        G_GNUC_UNUSED GError **error) {
    walk *w = context;
    w->handler(w->context, w->path->str + 1, w->text->str);
    g_string_truncate(w->path, w->path->len - strlen(name) - 1);
}

static void add_text(G_GNUC_UNUSED GMarkupParseContext *parser, const char *text, gsize size,
                     void *context, G_GNUC_UNUSED GError **error) {
    g_string_append_len(((walk *)context)->text, text, (gssize)size);
}

// False unless the document is well-formed and whole.
static bool xml_walk(const GString *document, xml_handler handler, void *context) {
    static const GMarkupParser events = {
        .start_element = begin_element, .end_element = end_element, .text = add_text};
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    walk w = {path, text, handler, context};
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&events, 0, &w, NULL);
    return g_utf8_validate_len(document->str, document->len, NULL) &&
           g_markup_parse_context_parse(parser, document->str, (gssize)document->len, NULL) &&
           g_markup_parse_context_end_parse(parser, NULL);
}

typedef struct {
    const char *path;
    char *text;
} search;

static void keep_first(void *context, const char *path, const char *text) {
    search *s = context;
    if (!s->text && g_str_equal(path, s->path))
        s->text = g_strdup(text);
}

char *xml_find(const GString *document, const char *path) {
    search s = {.path = path};
    xml_walk(document, keep_first, &s);
    return s.text;
}

#define LISTING "ListBucketResult/"

typedef struct {
    const char *prefix;
    GPtrArray *objects;
    store_object object; // The one being read.
    char *token;
    bool says_if_more, has_more, is_unfit;
} page;

// Upkeep removes by age, so an object with no time must not pass for an old one.
static int64_t instant_of(const char *text) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return time ? g_date_time_to_unix(time) * SECOND_US + g_date_time_get_microsecond(time) : 0;
}

static void end_object(page *p, bool is_folder) {
    g_autofree char *key = p->object.key;
    if (key && g_str_has_prefix(key, p->prefix) && (is_folder || p->object.modified_us)) {
        p->object.key = g_strdup(key + strlen(p->prefix));
        g_ptr_array_add(p->objects, g_memdup2(&p->object, sizeof p->object));
    } else {
        p->is_unfit = true;
        g_free(p->object.tag);
    }
    p->object = (store_object){0};
}

static void read_field(void *context, const char *path, const char *text) {
    page *p = context;
    const char *field = g_str_has_prefix(path, LISTING) ? path + strlen(LISTING) : "";
    if (g_str_equal(field, "Contents/Key") || g_str_equal(field, "CommonPrefixes/Prefix")) {
        g_free(p->object.key);
        p->object.key = g_strdup(text);
    } else if (g_str_equal(field, "Contents/ETag") && !p->object.tag && *text) {
        p->object.tag = g_strdup(text);
    } else if (g_str_equal(field, "Contents/Size")) {
        p->object.size = g_ascii_strtoll(text, NULL, 10);
    } else if (g_str_equal(field, "Contents/LastModified")) {
        p->object.modified_us = instant_of(text);
    } else if (g_str_equal(field, "Contents") || g_str_equal(field, "CommonPrefixes")) {
        end_object(p, g_str_equal(field, "CommonPrefixes"));
    } else if (g_str_equal(field, "IsTruncated")) {
        p->says_if_more = true;
        p->has_more = g_str_equal(text, "true");
    } else if (g_str_equal(field, "NextContinuationToken") && !p->token && *text) {
        p->token = g_strdup(text);
    }
}

tarn_error *xml_read_listing(const GString *document, const char *prefix, GPtrArray *objects,
                             char **next) {
    page p = {.prefix = prefix, .objects = objects};
    bool is_whole = xml_walk(document, read_field, &p);
    g_free(p.object.key);
    g_free(p.object.tag);
    g_autofree char *token = p.token;
    if (!is_whole || p.is_unfit || !p.says_if_more || (p.has_more && !token))
        return error_hint(error_new(TARN_FAILED, "the reply is no listing of objects"),
                          "check that AWS_ENDPOINT_URL names an S3 server");
    *next = p.has_more ? g_steal_pointer(&token) : NULL;
    return NULL;
}
