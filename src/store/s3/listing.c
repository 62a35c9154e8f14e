#include "store/s3/listing.h"

#include "net/url.h"
#include "store/s3/xml.h"

// Replaces `*token` by that of the next page.
static tarn_error *list_page(bucket *b, const char *prefix, bool deep, const char *after,
                             char **token, GPtrArray *objects) {
    g_autofree char *used = g_steal_pointer(token);
    g_autoptr(GString) query = g_string_new(NULL);
    if (used)
        form_add(query, "continuation-token", used);
    if (!deep)
        form_add(query, "delimiter", "/");
    form_add(query, "list-type", "2");
    form_add(query, "prefix", prefix);
    if (after)
        form_add(query, "start-after", after);
    g_autoptr(http_reply) reply = NULL;
    TRY(bucket_send(b, &(bucket_request){"GET", .query = query->str, .result = "ListBucketResult"},
                    &reply));
    TRY_AS(xml_read_listing(reply->body, bucket_prefix(b), objects, token), "%s",
           bucket_location(b));
    if (used && g_strcmp0(used, *token) == 0)
        return error_new(TARN_FAILED, "%s: the listing repeats a page", bucket_location(b));
    return NULL;
}

tarn_error *s3_list_objects(bucket *b, const char *start, bool deep, const char *after_key,
                            GPtrArray *objects) {
    g_autofree char *prefix = g_strconcat(bucket_prefix(b), start, NULL);
    g_autofree char *after = after_key ? g_strconcat(bucket_prefix(b), after_key, NULL) : NULL;
    g_autofree char *token = NULL;
    do
        TRY(list_page(b, prefix, deep, after, &token, objects));
    while (token);
    return NULL;
}

tarn_error *s3_holds_objects(bucket *b, bool *out) {
    g_autoptr(GPtrArray) objects =
        g_ptr_array_new_with_free_func((GDestroyNotify)store_object_free);
    g_autofree char *token = NULL;
    TRY(list_page(b, bucket_prefix(b), false, NULL, &token, objects));
    *out = objects->len > 0 || token;
    return NULL;
}
