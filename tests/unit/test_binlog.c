// What no real server sends, or none at will. The end-to-end tests cover the rest.
#include "connectors/mysql/capture/definition.h"
#include "support/binlog_rig.h"
#include "support/unit.h"

#define BYTES(text) ((binlog_bytes){(text), sizeof(text) - 1})
#define UUID "00000000-0000-0000-0000-0000000000ab"

// As MySQL 9 wrote them for one row: an insert, a partial update, and a compressed delete.
static const char table_map[] =
    "\23\1\0\0\0\0\0\1\0\1d\0\1t\0\6\3\366\22\23\376\365\7\14\2\3\2\376\20\4>\1\1\0\2\1\340";
static const char insert[] =
    "\36\1\0\0\0\0\0\21\0\2\0\6\377\0\1\0\0\0\177\377\377\377\363\315\231\262\272\20\203\17"
    "\240\177\357|\323\2\303\251T\0\0\0\0\3\0S\0\31\0\1\0\32\0\1\0\33\0\1\0\2\34\0\0148\0\17I"
    "\0abc\4\0\34\0\5\1\0\17\20\0\4\0\0\17\26\0\366\4\2\1\202\5\366\4\3\2\2012\20some longer "
    "text\12\10\0\0\0\0\0D\245\31";
static const char update[] =
    "\47\1\0\0\0\0\0\21\0\2\0\6\377\377\0\1\0\0\0\177\377\377\377\363\315\231\262\272\20\203"
    "\17\240\177\357|\323\2\303\251T\0\0\0\0\3\0S\0\31\0\1\0\32\0\1\0\33\0\1\0\2\34\0\0148\0"
    "\17I\0abc\4\0\34\0\5\1\0\17\20\0\4\0\0\17\26\0\366\4\2\1\202\5\366\4\3\2\2012\20some lon"
    "ger text\12\10\0\0\0\0\0D\245\31\1\1\0\1\0\0\0\177\377\377\377\363\315\231\262\272\20"
    "\203\17\240\177\357|\323\2\303\251\24\0\0\0\0\3$.b\3\14\1x\2\11$.a[last]";
static const char delete[] =
    "(\2\1\0\3\3\374&\1\1\1\357\0(\265/\375`&\0-\7\0bM04`m\322\0305H\215)\327\271\263SQ\10)"
    "\251\306A\231\30\327a\254{\304\321\204\217\203\373=\33\342\335\33V\236\0\232S\233\12\325"
    "6f\2355D\310\336R\246\377\257\245pFn\26va<:S\2\270\220\306U\25Z\4\5H\242\322&@!5\300\330"
    "\7\273)C\27v\17\304\207\313\270Nk~\20\17\16\177\342\7\2255\273\236Y\47X\307\314\360k\370"
    "\20Y\222\213\22\321(j\310\20\220\216\21\2239\247\350\327\47\365.\300Q\221tWE\200\262\264"
    "o+\0\47\245\213\245{\324\234\236\351\272\361\234\313fa\327\302\347\362$\234=-\223\336"
    "\274\201\31g\361(\317\350J/x\2353\345\316\257\273Y\330\25\16\0\22#\201\207`\6\27\7Q\5\4"
    "\264\0\273je\16\264\1\277\37a\7\313z@<0\362\0\274";

static const char gtid_7[] = "\41\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\253\7\0\0\0\0\0\0\0";
static const char begin[] = "\2\0\0\0\0\0\0\0\0\1\0\0\0\0d\0BEGIN";
static const char commit[] = "\20\0\0\0\0\0\0\0\0";

static binlog_rig *open_transaction(void **state) {
    binlog_rig *rig = binlog_rig_new(((const sandbox *)*state)->job);
    assert_ok(binlog_rig_add(rig, BYTES(gtid_7), 0));
    assert_ok(binlog_rig_add(rig, BYTES(begin), 0));
    assert_ok(binlog_rig_add(rig, BYTES(table_map), 0));
    return rig;
}

static void events_become_changes(void **state) {
    g_autoptr(binlog_rig) rig = open_transaction(state);
    assert_ok(binlog_rig_add(rig, BYTES(update), 0));
    assert_true(binlog_rig_progress(rig)->is_in_transaction);
    assert_ok(binlog_rig_add(rig, BYTES(commit), 0));
    assert_false(binlog_rig_progress(rig)->is_in_transaction);
    g_autofree char *rows = NULL, *gtids = gtid_set_to_text(binlog_rig_progress(rig)->gtids);
    assert_string_equal(gtids, UUID ":7-7");
    assert_ok(binlog_rig_replay(rig, &rows));
    assert_non_null(strstr(rows, "\"d\":\"-12.5\",\"at\":\"2024-02-29T01:02:03.4"));
    assert_non_null(strstr(rows, "[1,2.5,null],\"b\":\"x\""));
}

static void an_event_that_is_cut_short_gives_no_row(void **state) {
    const binlog_bytes events[] = {BYTES(insert), BYTES(update), BYTES(delete)};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        for (size_t size = 1; size < events[i].size; size++) {
            g_autoptr(binlog_rig) rig = open_transaction(state);
            g_autofree char *rows = NULL;
            g_autoptr(tarn_error) error =
                binlog_rig_add(rig, (binlog_bytes){events[i].data, size}, 0);
            if (!error)
                error = binlog_rig_replay(rig, &rows);
            assert_true(error ? error->kind == TARN_CURSOR_GAP : *rows == '\0');
        }
    }
}

static void what_the_log_does_not_tell_is_a_gap(void **state) {
    const struct {
        binlog_bytes event;
        const char *words;
    } cases[] = {
        {BYTES("\32\1\0\0"), "changes are missing"},
        {BYTES("\22"), "LOAD DATA"},
        {BYTES(gtid_7), "without an end"},
        {BYTES("\2\0\0\0\0\0\0\0\0\1\0\0\0\0d\0ROLLBACK"), "undone"},
        {BYTES("\177"), "a kind of event"},
        {BYTES("\36\2\0\0\0\0\0\0\0\2\0\1\1\0"), "without a table map"},
        {BYTES("\36\1\0\0\0\0\0\0\0\2\0\1\1\0"), "other columns"},
        {BYTES("\246\1\0\0\0\0\0\0\0\6\77\201\5x\234\3\0\0\0\0\1"), "an event"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(binlog_rig) rig = open_transaction(state);
        assert_ok(binlog_rig_add(rig, BYTES(insert), 0));
        g_autofree char *rows = NULL;
        tarn_error *error = binlog_rig_add(rig, cases[i].event, 0);
        assert_error(error ? error : binlog_rig_replay(rig, &rows), TARN_CURSOR_GAP,
                     cases[i].words);
    }
}

static void offsets_go_on_past_the_four_bytes_of_an_event(void **state) {
    g_autoptr(binlog_rig) rig = open_transaction(state);
    uint64_t before = binlog_rig_progress(rig)->place.offset;
    for (int i = 0; i < 2; i++)
        assert_ok(binlog_rig_add(rig, BYTES("\35"), UINT32_C(3000000000) - 19));
    assert_int_equal(binlog_rig_progress(rig)->place.offset, before + UINT64_C(6000000000));
}

static bool covers(const char *whole, const char *part, bool is_mariadb) {
    g_autoptr(gtid_set) a = gtid_set_parse(whole, is_mariadb), b = gtid_set_parse(part, is_mariadb);
    assert_true(a && b);
    return gtid_set_covers(a, b);
}

static void sets_of_gtids_are_compared_by_what_they_hold(G_GNUC_UNUSED void **state) {
    assert_true(covers(UUID ":4-9:1-2,\n" UUID ":3:tag:1", UUID ":2-5," UUID ":tag:1", false));
    assert_false(covers(UUID ":1-2:4-9", UUID ":2-5", false));
    assert_false(covers(UUID ":1-9", UUID ":tag:1", false));
    assert_true(covers("0-2-8,1-1-3", "0-1-7", true));
    assert_false(covers("0-2-7", "0-1-7", true));
    assert_false(covers("0-1-7", "1-1-7", true));
    assert_null(gtid_set_parse("0-1-7'", true));
}

static void statements_are_judged_by_their_words(G_GNUC_UNUSED void **state) {
    const struct {
        const char *text;
        statement_kind kind;
        bool may_change;
    } cases[] = {
        {"-- a\n# b\n/* c */ /*M!100100 Alter*/ table T add x int", STATEMENT_ALTERS, true},
        {"drop table /*!50100t*/", STATEMENT_ALTERS, true},
        {"drop table tt, t_old", STATEMENT_ALTERS, false},
        {"create or replace table t (x int)", STATEMENT_ALTERS, true},
        {"drop schema if exists d", STATEMENT_DROPS_DATABASE, true},
        {"drop database other", STATEMENT_DROPS_DATABASE, false},
        {"INSERT INTO mysql.heartbeat values (1)", STATEMENT_ALTERS, false},
        {"insert into mysqlish values (1)", STATEMENT_UNKNOWN, false},
        {"set statement lock_wait_timeout = 1 for truncate t", STATEMENT_UNKNOWN, false},
        {"SELECT `d`.`f`()", STATEMENT_UNKNOWN, false},
        {"beginning", STATEMENT_UNKNOWN, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        binlog_statement s =
            binlog_statement_read(BYTES("d"), (binlog_bytes){cases[i].text, strlen(cases[i].text)});
        assert_int_equal(s.kind, cases[i].kind);
        assert_int_equal(binlog_statement_may_change(&s, "d", "t"), cases[i].may_change);
    }
}

static void names_cannot_pass_for_parts_of_a_definition(G_GNUC_UNUSED void **state) {
    static const char text[] =
        "CREATE TABLE `t` (\n  `a``\n  ``b` int,\n  `c` int COMMENT ' ENGINE=InnoDB',\n"
        "  CONSTRAINT `k` FOREIGN KEY (`c`) REFERENCES `e`.`ON DELETE CASCADE` (`x`) "
        "ON UPDATE SET NULL\n) ENGINE=MyISAM COMMENT=' ENGINE=InnoDB'";
    g_autoptr(arena) memory = arena_new();
    const table_definition *d = table_definition_parse("d", "t", text, memory);
    assert_null(d->unknown);
    assert_false(d->is_innodb);
    assert_int_equal(table_definition_find(d, "c"), 1);
    assert_int_equal(d->key_count, 1);
    assert_string_equal(d->keys->database, "e");
    assert_true(d->keys->on_delete == ACTION_NONE && d->keys->on_update == ACTION_SET);
    assert_non_null(table_definition_parse("d", "t", "CREATE TABLE `t` (\n  `a", memory)->unknown);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(events_become_changes),
        sandbox_test(an_event_that_is_cut_short_gives_no_row),
        sandbox_test(what_the_log_does_not_tell_is_a_gap),
        sandbox_test(offsets_go_on_past_the_four_bytes_of_an_event),
        cmocka_unit_test(sets_of_gtids_are_compared_by_what_they_hold),
        cmocka_unit_test(statements_are_judged_by_their_words),
        cmocka_unit_test(names_cannot_pass_for_parts_of_a_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
