"""Sources, with SQLite for their database."""

import hashlib
import hmac
import shutil
import stat
import time

import pytest
from support.mirror import CHURN_TABLE, churn, define_source, tables_of, values

PEOPLE = """
    create table people (id integer primary key, name text, stamp integer);
    insert into people values (1, 'Ada', 1), (2, 'Bo', 2), (3, 'Cy', 3);
"""
BY_STAMP = {"overrides": {"people": {"cursor": "stamp"}}}


def people(project):
    return values(project, "shop.people", "id", "name", "_deleted")


def lake_files(project):
    return sorted(path for path in project.lake.rglob("*") if path.is_file())


def test_rows_that_vanish_are_marked_and_come_back(project, db):
    db.script(PEOPLE + "create table empty (id integer primary key);")
    define_source(project, db.connector)
    first = tables_of(project.run())
    assert (first["people"]["inserted"], first["empty"]["new_version"]) == (3, True)
    before = project.rows("shop.people")
    assert list(before[0]) == ["id", "name", "stamp", "_deleted", "_synced_at"]

    files = lake_files(project)
    assert not project.run()["new_version"]
    assert lake_files(project) == files
    looked = "select read_at > changed_at as later from _tarn.datasets where id = 'shop.people'"
    assert project.query(looked) == [{"later": True}]

    db.script("delete from people where id = 2; update people set name = 'Di' where id = 3")
    record = project.run()
    assert (record["updated"], record["deleted"]) == (1, 1)
    assert people(project) == [(1, "Ada", False), (2, "Bo", True), (3, "Di", False)]
    assert before[0] in project.rows("shop.people")
    db.execute("insert into people values (2, 'Bo', 2)")
    project.run()
    assert people(project)[1] == (2, "Bo", False)
    assert tables_of(project.json("runs", "shop")[0])["people"]["updated"] == 1

    db.execute("delete from people where id = 1")
    define_source(project, db.connector, {"deletes": "remove"})
    project.run()
    assert people(project) == [(2, "Bo", False), (3, "Di", False)]


def test_equal_rows_of_a_table_without_a_key_are_counted(project, db):
    db.script("create table log (v text); insert into log values ('a'), ('a'), ('b'), (null)")
    define_source(project, db.connector)
    assert project.run()["inserted"] == 4
    assert not project.run()["new_version"]
    db.execute("delete from log where rowid = 1")
    project.run()
    expected = [("a", False), ("a", True), ("b", False), (None, False)]
    assert values(project, "shop.log", "v", "_deleted") == expected


def test_a_cursor_serves_after_a_complete_read_and_a_sweep_finds_deletes(project, db):
    db.script(PEOPLE)
    define_source(project, db.connector, BY_STAMP)
    first = project.run()["tables"][0]["version"]
    db.script("delete from people where id = 1; insert into people values (4, 'Di', 4)")
    assert project.run()["rows_read"] == 2
    assert people(project)[0] == (1, "Ada", False)

    define_source(project, db.connector, {**BY_STAMP, "sweep": "0s"})
    assert project.run()["deleted"] == 1
    files = lake_files(project)
    assert project.run()["rows_read"] == 3
    assert lake_files(project) == files

    define_source(project, db.connector, BY_STAMP)
    assert project.run()["rows_read"] == 1
    assert project.run("--full")["rows_read"] == 3
    project.tarn("restore", "shop.people", first)
    assert project.run()["rows_read"] == 3
    assert [deleted for _, _, deleted in people(project)] == [True, False, False, False]


def test_a_table_that_fails_holds_back_no_other(project, db):
    db.script(PEOPLE + "create table a (k text primary key); insert into a values ('x'), (null)")
    define_source(project, db.connector)
    record = project.run(status=1)
    assert [table["status"] for table in record["tables"]] == ["failed", "succeeded"]
    assert "shop.a: a: row 2: column k" in record["error"]
    assert list(tables_of(project.run("shop", "--table", "people"))) == ["people"]
    assert "people" in project.fails("run", "shop", "--table", "peple", status=2)


def test_looking_and_dry_runs_leave_the_lake_alone(project, db):
    db.script(PEOPLE + "create view v as select 1 as x; alter table people add updated_at datetime")
    define_source(project, db.connector)
    listed = {table["table"]: table for table in project.json("tables", "shop")}
    assert listed["people"]["suggested_cursor"] == "updated_at"
    assert (listed["people"]["read"], listed["v"]["selected"]) == ("complete", False)
    assert "updated_at could be its cursor" in project.tarn("tables", "shop").stdout
    project.tarn("check", "--connect")
    assert project.run("--dry-run")["inserted"] == 3
    assert not project.lake.exists()
    define_source(project, {"type": "sqlite", "path": "missing.db"})
    project.tarn("check")
    assert "missing.db" in project.fails("check", "--connect")


def test_names_that_clash_or_do_not_fit_keep_their_mapping(project, db):
    db.script("""
        create table "a b" (id integer primary key, _deleted text, "$x" text, "q`""; --" text);
        insert into "a b" values (1, 'mine', 'x', 'q');
        create table audit_1 (v); create view seen as select 7 as v; create view unseen as select 1;
    """)
    selection = {"tables": ["*", "seen"], "exclude_tables": ["audit_*"]}
    define_source(project, db.connector, selection)
    assert list(tables_of(project.run())) == ["a_b", "seen"]
    db.script("create table a_b (id integer primary key); insert into a_b values (2)")
    (project.path / ".tarn" / "state.db").unlink()
    project.run()
    assert values(project, "shop.a_b", "_deleted_2", "_x", 'q`"; --') == [("mine", "x", "q")]
    assert values(project, "shop.a_b_2", "id") == [(2,)]


def test_overrides_act_before_anything_is_written(project, db):
    db.script("""
        create table cards (code text, pin text, mail text, cost text);
        insert into cards values ('a', 'pin-1234', 'ada@example.com', '1.50'), ('b', '', '', '2');
    """)
    cards = {"primary_key": "code", "exclude": ["pin"], "hash": ["mail"], "where": "code < 'b' --"}
    source = {"overrides": {"cards": {**cards, "types": {"cost": "decimal(6,2)"}}}}
    define_source(project, db.connector, source)
    project.run()
    key = project.path / ".tarn" / "secret_key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    (row,) = project.rows("shop.cards")
    assert row["mail"] == hmac.new(key.read_bytes(), b"ada@example.com", hashlib.sha256).hexdigest()
    assert (row["cost"], "pin" in row) == ("1.5", False)

    define_source(project, db.connector, source, secret_key="${TEST_KEY}")
    project.tarn("check")
    assert "TEST_KEY" in project.fails("run")
    project.env["TEST_KEY"] = "k"
    assert "every hash changes" in project.tarn("run").stderr
    assert not project.tarn("run").stderr
    digest = hmac.new(b"k", b"ada@example.com", hashlib.sha256).hexdigest()
    assert values(project, "shop.cards", "mail") == [(digest,)]

    define_source(project, db.connector, {"overrides": {"cards": {**cards, "cursor": "mail"}}})
    assert "the cursor mail is hashed" in project.fails("run")

    define_source(project, db.connector, source)
    db.execute("alter table cards rename column pin to pin_code")
    assert '"pin"' in project.fails("run")
    define_source(project, db.connector, {"overrides": {"card": cards}})
    assert "cards" in project.fails("run", status=2)


def listed_changes(project):
    changes = project.json("schema-changes")
    return [(change["kind"], change["column"], change["status"]) for change in changes]


def test_added_and_dropped_columns_and_tables_are_listed(project, db):
    db.script(PEOPLE + "create table old (id integer primary key); insert into old values (1)")
    define_source(project, db.connector, BY_STAMP)
    project.run()
    db.script("""
        alter table people add city text default 'Oslo'; drop table old; create table new (v);
    """)
    project.run()
    db.execute("alter table people drop column name")
    assert not project.run()["new_version"]
    assert values(project, "shop.people", "name", "city")[0] == ("Ada", "Oslo")
    assert values(project, "shop.old", "id", "_deleted") == [(1, False)]
    assert listed_changes(project) == [
        ("table_dropped", None, "applied"),
        ("table_added", None, "applied"),
        ("column_added", "city", "applied"),
        ("column_dropped", "name", "applied"),
    ]
    assert "waits for nothing" in project.fails("schema-changes", "accept", 1, status=2)


def test_a_dropped_column_keeps_its_values_when_rows_change(project, db):
    db.script("""
        create table t (id integer primary key, n integer, words text, price real);
        insert into t values (1, 0, 'more than a dozen bytes', 1.5), (2, 0, '', null),
                             (3, 0, null, null), (4, 0, 'gone', 2.5);
    """)
    define_source(project, db.connector)
    project.run()
    db.script("""
        alter table t drop column words; alter table t drop column price;
        alter table t add more text default 'x';
        delete from t where id = 4; insert into t (id, n) values (5, 0);
    """)
    project.run()
    db.execute("update t set n = 7")
    assert project.run()["updated"] == 4
    assert values(project, "shop.t", "id", "n", "words", "price", "more") == [
        (1, 7, "more than a dozen bytes", 1.5, "x"),
        (2, 7, "", None, "x"),
        (3, 7, None, None, "x"),
        (4, 0, "gone", 2.5, None),
        (5, 7, None, None, "x"),
    ]
    assert not project.run()["new_version"]
    project.tarn("verify")


def test_a_read_by_cursor_keeps_dropped_values_and_revives_an_equal_row(project, db):
    db.script("""
        create table t (id integer primary key, stamp integer, words text);
        insert into t values (1, 1, 'changed'), (2, 5, 'same'), (3, 5, 'back');
    """)
    for number in range(50, 99):  # So that the cursor reads a small share of the rows.
        db.execute("insert into t values (?, 0, null)", number)
    source = {"overrides": {"t": {"cursor": "stamp"}}}
    define_source(project, db.connector, source)
    project.run()
    db.script("alter table t drop column words; delete from t where id = 3")
    assert project.run("--full")["deleted"] == 1
    db.script("update t set stamp = 6 where id = 1; insert into t values (3, 5)")
    record = project.run()
    assert (record["rows_read"], record["updated"]) == (3, 2)
    assert values(project, "shop.t", "id", "stamp", "words", "_deleted")[:3] == [
        (1, 6, "changed", False),
        (2, 5, "same", False),
        (3, 5, "back", False),
    ]
    project.tarn("verify")


@pytest.mark.parametrize(("policy", "select"), [("hold", "id"), ("apply", "* exclude (name)")])
def test_a_new_column_waits_under_hold_or_if_it_would_break_a_step(project, db, policy, select):
    db.script("create table people (id integer primary key, name text)")
    sql = f"select {select} from (select * exclude (_deleted, _synced_at) from p)"
    define_source(
        project,
        db.connector,
        {"schema_changes": policy},
        datasets={"ids": {"columns": {"id": "int64"}}},
        steps={"list": {"inputs": {"p": "shop.people"}, "output": "ids", "sql": sql}},
        pipelines={"report": {"steps": ["list"]}},
    )
    project.tarn("check")
    assert [record["id"] for record in project.json("run")] == ["shop", "report"]
    db.script("alter table people add city text; insert into people values (1, 'Ada', 'Oslo')")
    for _ in range(2):
        assert "schema-changes accept 1" in project.run("shop")["warnings"][0]
    assert "city" not in project.rows("shop.people")[0]
    (change,) = project.json("schema-changes")
    assert (change["status"], change["steps"]) == ("waiting", ["list"])
    assert change["breaks"] == (["list"] if policy == "apply" else [])
    project.tarn("schema-changes", "accept", 1)
    project.run("shop")
    assert values(project, "shop.people", "city") == [("Oslo",)]


def test_a_retyped_column_stops_its_table_until_accepted(project, db):
    db.script("""
        create table t (id integer primary key, v text);
        insert into t values (1, '10'), (2, '20'), (3, 'many');
    """)
    define_source(project, db.connector)
    old = project.run()["tables"][0]["version"]
    db.execute("delete from t where id > 1")
    project.run()
    db.script("""
        drop table t; create table t (id integer primary key, v integer);
        insert into t values (1, 11), (4, 40);
    """)
    assert "accept 1" in project.fails("run")
    assert listed_changes(project) == [("column_retyped", "v", "waiting")]
    project.tarn("schema-changes", "accept", 1)
    project.run("--dry-run")
    assert listed_changes(project) == [("column_retyped", "v", "accepted")]
    assert "(1 value)" in project.run()["warnings"][0]
    assert listed_changes(project) == [("column_retyped", "v", "applied")]
    assert values(project, "shop.t", "id", "v", "_deleted", "_raw") == [
        (1, 11, False, None),
        (2, 20, True, None),
        (3, None, True, {"v": "many"}),
        (4, 40, False, None),
    ]
    assert project.rows("shop.t", "--version", old)[0]["v"] == "10"
    assert not project.run()["new_version"]
    project.tarn("verify")


def test_a_change_that_the_source_takes_back_is_withdrawn_even_if_accepted(project, db):
    db.script(PEOPLE)
    define_source(project, db.connector, {"schema_changes": "hold"})
    project.run()
    db.script("alter table people add city text; alter table people add land text")
    project.run()
    project.tarn("schema-changes", "accept", 1)
    db.execute("alter table people drop column city")
    define_source(project, db.connector)
    project.run()
    assert [status for _, _, status in listed_changes(project)] == ["withdrawn", "applied"]


def test_a_hidden_column_that_is_dropped_stays_hidden_and_stops_nothing(project, db):
    db.script(PEOPLE)
    define_source(project, db.connector, {"overrides": {"people": {"hash": ["name"]}}})
    project.run()
    hashes = people(project)
    db.script("alter table people drop column name; alter table people drop column stamp")
    project.run()
    db.execute("alter table people add city text default 'Oslo'")
    project.run()
    assert people(project) == hashes
    assert values(project, "shop.people", "stamp", "city")[0] == (1, "Oslo")

    hidden = {"hash": ["name"], "exclude": ["stamp"]}
    define_source(project, db.connector, {"overrides": {"people": hidden}})
    project.run()
    assert people(project) == hashes
    assert values(project, "shop.people", "stamp") == [(None,)] * 3


def test_what_a_hashed_column_cannot_hold_is_hashed_too(project, db):
    db.script("create table t (id integer primary key, v text); insert into t values (1, x'ff')")
    define_source(project, db.connector, {"overrides": {"t": {"hash": ["v"]}}}, secret_key="k")
    project.run()
    digest = hmac.new(b"k", b"x'ff'", hashlib.sha256).hexdigest()
    assert values(project, "shop.t", "v", "_raw") == [(None, {"v": digest})]


def test_a_new_key_waits_too_and_deleted_rows_stay(project, db):
    db.script("create table t (id integer); insert into t values (1), (2), (null)")
    define_source(project, db.connector)
    project.run()
    db.script("drop table t; create table t (id integer primary key); insert into t values (2)")
    assert "key changed" in project.fails("run")
    project.tarn("schema-changes", "accept", 1)
    assert "were left out (1 value)" in project.run()["warnings"][0]
    assert values(project, "shop.t", "id", "_deleted") == [(1, True), (2, False)]


def test_a_long_first_read_resumes_after_a_kill_and_shows_all_at_once(project, db):
    db.script("""
        create table t (a text, b integer, stamp integer, primary key (a, b));
        with recursive n(i) as (select 0 union all select i + 1 from n where i < 299)
        insert into t select 'it''s ' || (i % 7), i, 1 + i / 290 from n;
    """)
    source = {"long_read_rows": 20, "overrides": {"t": {"cursor": "stamp"}}}
    define_source(project, db.connector, source)
    second = project.lake / "shop.t" / "_delta_log" / f"{1:020}.json"
    with project.start("run") as process:
        while not second.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        process.kill()
    assert project.versions("shop.t") == []
    db.execute("update t set stamp = 9 where b = 0")
    assert project.run()["rows_read"] <= 300 - 40 + 11
    assert len(project.versions("shop.t")) == 1
    stored = values(project, "shop.t", "a", "b", "stamp")
    assert stored == sorted(db.execute("select * from t"), key=repr)
    project.tarn("verify")


@pytest.mark.parametrize("cursor", [None, "stamp"])
@pytest.mark.many_runs
def test_the_mirror_ends_equal_to_a_table_that_changes_while_runs_are_killed(project, db, cursor):
    db.execute(CHURN_TABLE)
    source = {"long_read_rows": 10, "overrides": {"items": {"cursor": cursor}}}
    define_source(project, db.connector, source)

    def sweep():
        define_source(project, db.connector, {**source, "sweep": "0s"})

    churn(project, db.execute, seed=4, sweep=sweep if cursor else None)


def test_faults_of_a_source_are_found_at_load(project):
    project.define("""
        connectors: {db: {type: sqlite, path: a.db}, drop: {type: file}}
        datasets: {shop.orders: {columns: {id: int64}}}
        sources:
          shop: {from: db, sweep: often, cdc: true, overrides: {t: {types: {v: text}}}}
          twin: {from: db, prefix: shop, exclude_tables: [orders]}
          files: {from: drop}
    """)
    faults = project.fails("check", status=2)
    expected = ["second writer of shop.orders", "the first is the source shop", "or never", '"cdc"']
    assert [text for text in [*expected, '"text"', "no tables"] if text not in faults] == []


def test_add_makes_a_project_and_loads_a_sqlite_file(project, db):
    db.script(PEOPLE)
    (record,) = project.json("add", "shop.db", "--run")
    assert (record["id"], record["inserted"]) == ("shop", 3)
    assert "--as" in project.fails("add", "shop.db", status=2)
    project.tarn("add", "sqlite:///shop.db", "--as", "copy-2", "--run")
    assert project.query("select count(*) as n from copy_2.people") == [{"n": 3}]
    shutil.copy(project.path / "shop.db", project.path / "${x}.db")
    assert project.json("add", "${x}.db", "--as", "odd", "--run")[0]["inserted"] == 3


def test_add_keeps_a_password_in_a_private_file(project):
    project.file(".env", "OTHER=1")
    url = 'postgresql://reader:hush$"1@127.0.0.1:1/Shop?sslmode=disable'
    result = project.tarn("add", url)
    assert stat.S_IMODE((project.path / ".env").stat().st_mode) == 0o600
    holding = [p.name for p in project.path.rglob("*") if p.is_file() and "hush" in p.read_text()]
    assert holding == [".env"]
    assert project.json("check")[0]["sources"] == 1
    refused = project.fails("add", url, status=2) + project.fails("add", f"x{url}", status=2)
    assert "hush" not in result.stdout + result.stderr + refused


def test_the_examples_in_help_run(project, db):
    db.script("create table t (v text)")
    examples = {entry["command"]: entry["examples"] for entry in project.json("help")}
    for example in examples["add"] + examples["tables"]:
        project.tarn(*example.split()[1:])
    db.script("drop table t; create table t (v integer)")
    project.fails("run", "shop")
    for example in examples["schema-changes"]:
        assert "column retyped: v" in project.tarn(*example.split()[1:]).stdout


def test_a_column_that_is_excluded_later_leaves_deleted_rows_too(project, db):
    db.script(PEOPLE)
    define_source(project, db.connector)
    project.run()
    db.execute("delete from people where id = 2")
    project.run()
    define_source(project, db.connector, {"overrides": {"people": {"exclude": ["name"]}}})
    project.run()
    assert people(project) == [(1, None, False), (2, None, True), (3, None, False)]
    files = lake_files(project)
    project.run()
    assert lake_files(project) == files


def test_a_source_without_a_log_takes_cdc_false(project, db):
    define_source(project, db.connector, {"cdc": False})
    project.tarn("check")


def test_a_dropped_table_that_comes_back_is_read_completely(project, db):
    db.script(PEOPLE)
    define_source(project, db.connector, BY_STAMP)
    project.run()
    db.execute("drop table people")
    project.run()
    db.script(PEOPLE + "delete from people where id > 1; update people set name = 'Di'")
    project.run()
    assert people(project) == [(1, "Di", False), (2, "Bo", True), (3, "Cy", True)]


def test_a_time_limit_holds_for_all_tables_and_is_named_as_it_was_set(project, db):
    db.script(PEOPLE)
    endless = "with recursive r(n) as (select 1 union all select n from r) select n from r"
    db.execute(f"create view stuck as {endless} where n < 0")
    define_source(project, db.connector, {"tables": ["people", "stuck"], "timeout": "1s"})
    assert "its time limit of 1s" in project.fails("run")
