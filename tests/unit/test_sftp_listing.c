#include "connectors/file/place/sftp_listing.h"
#include "support/unit.h"

static void each_servers_line_gives_its_name_and_stamp(G_GNUC_UNUSED void **state) {
    const char *const cases[][3] = {
        {"-rw-r--r--    1 ann      staff          12 Dec 31 11:20 a.csv\n", "a.csv",
         "12 Dec 31 11:20"},
        {"-rw-r--r--+   1 ann  domain users 5000000000 Jan  2  2024  b 1 Jan 2 2024 c\n",
         " b 1 Jan 2 2024 c", "5000000000 Jan  2  2024"},
        {"-rw-r--r--   1 0        0               7 02 Jan 09:05 a -> b\n", "a -> b",
         "7 02 Jan 09:05"},
        {"drwx------ 2 - - 0 May 1 9:05 ..\nlrwxrwxrwx 1 - - 3 May 1 9:05 a -> ../b", "a",
         "3 May 1 9:05"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GHashTable) files = NULL;
        assert_ok(sftp_listing_parse(cases[i][0], strlen(cases[i][0]), &files));
        const listed_file *file = g_hash_table_lookup(files, cases[i][1]);
        assert_int_equal(g_hash_table_size(files), 1);
        assert_string_equal(file ? file->stamp : "none", cases[i][2]);
    }
}

static void a_line_in_doubt_is_a_fault(G_GNUC_UNUSED void **state) {
    const char *const lines[] = {"a.csv\n", "-rw-r--r-- 1 a b 1 2026-12-31 11:20 a.csv\n",
                                 "-rw-r--r-- 1 a b 1 May 1 2024 ../a.csv\n",
                                 "lrwxrwxrwx 1 a b 1 May 1 2024 a -> b -> c\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(GHashTable) files = NULL;
        assert_error(sftp_listing_parse(lines[i], strlen(lines[i]), &files), TARN_FAILED,
                     "its listing has the line");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_servers_line_gives_its_name_and_stamp),
        cmocka_unit_test(a_line_in_doubt_is_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
