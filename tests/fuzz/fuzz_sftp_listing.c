// Seeds: unit/test_sftp_listing.c
#include "connectors/file/place/sftp_listing.h"
#include "fuzz/fuzz.h"

void fuzz_one(const char *text, size_t size) {
    g_autoptr(GHashTable) files = NULL;
    if (!fuzz_passes(sftp_listing_parse(text, size, &files)))
        return;
    g_autoptr(GList) names = g_hash_table_get_keys(files);
    for (const GList *name = names; name; name = name->next)
        g_assert_true(!strchr(name->data, '/') && !g_str_equal(name->data, ".."));
}
