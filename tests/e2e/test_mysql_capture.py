"""Change capture from the binary log of MySQL and MariaDB, on a server that stays as it is."""

import pytest
from support.binlog import TWO_TABLES, Capture, purge, started
from support.gate import Gated
from support.mariadb import IS_MYSQL, numbers
from support.mirror import CHURN_TABLE, churn, values
from support.project import TARN


def test_a_run_reads_only_the_changes_and_marks_deletes(project, binlog):
    capture = started(project, binlog, deletes="mark")
    binlog.script("""
        insert into a values (4, 'four');
        update a set v = 'TWO' where id = 2;
        delete from a where id = 1;
        replace into a values (3, 'THREE');
        begin;
        insert into b values (9, 'undone');
        rollback
    """)
    tables = capture.run()
    assert (tables["a"]["rows_read"], tables["b"]["rows_read"]) == (4, 0)
    assert values(project, "shop.a", "id", "v", "_deleted") == [
        (1, "one", True),
        (2, "TWO", False),
        (3, "THREE", False),
        (4, "four", False),
    ]
    assert capture.run()["a"]["rows_read"] == 0


def test_a_run_writes_nothing_for_a_table_that_did_not_change(project, binlog):
    capture = started(project, binlog)

    def files():
        return sorted(path for path in project.lake.rglob("*") if "shop.b" in path.parts)

    before = files()
    for number in range(2):
        binlog.sql(f"insert into a values ({10 + number}, 'new')")
        capture.run()
    assert files() == before != []
    binlog.sql("insert into b values (2, 'two')")
    assert capture.run()["b"]["rows_read"] == 1
    capture.check("a", "b")


def test_a_table_that_was_left_out_catches_up_and_a_dry_run_takes_nothing(project, binlog):
    capture = started(project, binlog)
    binlog.script("update a set v = 'x' where id = 1;\n update b set v = 'x'")
    capture.run("--table", "a")
    binlog.script("update a set v = 'y' where id = 2;\n insert into b values (2, 'y')")
    for args in ["--dry-run"], []:
        assert [table["rows_read"] for table in capture.run(*args).values()] == [1, 2]
    capture.check("a", "b")


def test_keys_that_move_or_change_only_their_case(project, binlog):
    script = """
        create table t (v int, name varchar(9), n int not null, primary key (name, n));
        insert into t values (1, 'a', 1), (2, 'b', 1), (3, 'b', 2), (4, 'c', 1)
    """
    capture = started(project, binlog, script)
    binlog.script("""
        update t set name = 'A' where name = 'a';
        update t set n = n + 1 where name = 'b' order by n desc;
        replace into t values (5, 'C', 1)
    """)
    capture.run()
    capture.check("t")


def test_every_database_is_followed_where_the_url_names_none(project, binlog):
    other = binlog.name + "x"
    binlog.script(f"""
        create database {other};
        create table {other}.a (id int primary key, v varchar(20));
        grant select on {other}.* to {binlog.name}
    """)
    capture = started(project, binlog, url=binlog.url(database=""))
    binlog.script(f"insert into {other}.a values (7, 'x');\n delete from a where id > 1")
    capture.run()
    assert capture.stored(f"{other}_a") == [(7, "x")]
    assert capture.stored(f"{binlog.name}_a") == [(1, "one")]


@pytest.mark.parametrize(
    "statements",
    [
        "truncate a",
        "/* a comment */ /*!40000 TRUNCATE TABLE `a` */",
        "use mysql;\n truncate {db} . a;\n use {db}",
        "alter table a modify v varchar(20) first;\n alter table a modify id int first",
        "alter table a drop v;\n alter table a add v varchar(20)",
        "drop table a;\n create table a (id int primary key, v varchar(20))",
        "create table ghost like a;\n insert into ghost values (8, 'swapped');\n"
        "rename table a to old, ghost to a;\n drop table old",
    ],
)
def test_a_statement_that_changes_a_table_has_just_that_read_again(project, binlog, statements):
    capture = started(project, binlog)
    binlog.sql("insert into a values (4, 'before')")
    binlog.script(statements.format(db=binlog.name))
    binlog.script("insert into a values (5, 'after');\n insert into b values (2, 'two')")
    capture.run(reread=["a"])
    capture.check("a", "b")
    binlog.sql("insert into a values (6, 'later')")
    assert capture.run()["a"]["rows_read"] == 1


def test_names_that_are_not_plain_are_found_in_any_character_set(project, binlog):
    script = """
        create table `café` (id int primary key);
        create table `x``y` (id int primary key);
        insert into `café` values (1);
        insert into `x``y` values (1)
    """
    capture = started(project, binlog, script)
    binlog.sql("set names latin1")
    for name in "café", "x``y":
        binlog.connection.query(f"truncate `{name}`".encode("latin1"))
    names = list(capture.run(reread=["cafe", "x_y"]))
    assert [capture.stored(name) for name in names] == [[], []]


def test_statements_that_change_no_mirrored_table_have_nothing_read_again(project, binlog):
    capture = started(project, binlog, tables=["a", "b"])
    binlog.script(f"""
        create table ab like a;
        truncate ab;
        create table copied as select * from a;
        create view seen as select * from a;
        analyze table a;
        grant select on {binlog.name}.ab to {binlog.name};
        create database {binlog.name}x;
        use {binlog.name}x;
        create table a (id int primary key);
        insert into a values (77);
        drop table a;
        drop database {binlog.name}x
    """)
    assert [table["rows_read"] for table in capture.run().values()] == [0, 0]


def test_a_dropped_database_empties_its_tables(project, binlog):
    capture = started(project, binlog)
    binlog.script(f"drop database {binlog.name};\n create database {binlog.name}")
    binlog.script(f"use {binlog.name};\n" + TWO_TABLES + ";\n delete from a where id = 1")
    capture.run(reread=["a", "b"])
    capture.check("a", "b")


def test_partitions_that_are_dropped_or_exchanged(project, binlog):
    script = """
        create table p (id int primary key) partition by range (id)
            (partition low values less than (10), partition high values less than (99));
        create table q (id int primary key);
        insert into p values (1), (11);
        insert into q values (12)
    """
    capture = started(project, binlog, script)
    for statement, reread in [
        ("update p set id = 13 where id = 1", []),
        ("alter table p exchange partition high with table q", ["p", "q"]),
        ("alter table p drop partition high", ["p"]),
    ]:
        binlog.sql(statement)
        capture.run(reread=reread)
        capture.check("p", "q")


def test_an_alteration_that_was_not_logged_is_noticed(project, binlog):
    script = "create table t (id int primary key, e enum('a', 'b'));\n insert into t values (1, 1)"
    capture = started(project, binlog, script)
    binlog.script("""
        insert into t values (2, 'a');
        set sql_log_bin = 0;
        alter table t modify e enum('b', 'a')
    """)
    capture.run(reread=["t"], because="altered")
    capture.check("t")


def test_a_sweep_finds_rows_that_were_not_logged(project, binlog):
    capture = started(project, binlog)
    binlog.script("set sql_log_bin = 0;\n delete from a where id = 1")
    assert capture.run()["a"]["rows_read"] == 0
    Capture(project, binlog, sweep="0s").run()
    capture.check("a")


def test_a_session_that_logs_only_some_columns(project, binlog):
    capture = started(project, binlog)
    binlog.script("set binlog_row_image = 'MINIMAL';\n update a set id = 7 where id = 1")
    capture.run(reread=["a"], because="binlog_row_image")
    capture.check("a")


def test_savepoints_also_beside_a_table_without_transactions(project, binlog):
    script = TWO_TABLES + ";\n create table m (id int primary key) engine = myisam"
    capture = started(project, binlog, script)
    mixed = [] if IS_MYSQL else ["insert into m values (1)"]  # With GTIDs, MySQL forbids it.
    for number, beside in enumerate(["do 1", *mixed]):
        binlog.script(f"""
            begin;
            insert into a values ({10 + number}, 'kept');
            savepoint s;
            insert into a values (20, 'undone');
            {beside};
            rollback to s;
            commit
        """)
        capture.run(reread=["a"] * number, because="undone")
        capture.check("a", "m")


def test_triggers_are_in_the_log(project, binlog):
    capture = started(project, binlog)
    binlog.sql("create trigger t after insert on a for each row insert into b values (new.id, 't')")
    binlog.sql("insert into a values (5, 'x'), (6, 'y')")
    assert capture.run()["b"]["rows_read"] == 2
    capture.check("a", "b")


def test_tables_that_the_log_cannot_serve_are_read_completely(project, binlog):
    binlog.script("""
        create table logged (id int primary key) /*!80000 tablespace innodb_system */;
        create table keyless (id int);
        create table rekeyed (id int primary key, n int);
        create table filtered (id int primary key);
        create table myisam (id int primary key) engine = myisam;
        create table zoned (id int primary key, at timestamp null, day date as (date(at)));
        create table partly (id int primary key, hidden int);
        create table unseen (id int primary key);
        create table child (id int primary key, foreign key (id) references unseen (id)
            on delete cascade);
        create view viewed as select * from logged
    """)
    expected = {
        "keyless": "no key",
        "rekeyed": "primary key",
        "filtered": "where",
        "myisam": "InnoDB",
        "zoned": "virtual column day",
        "child": "unseen changes",
        "viewed": "view",
    }
    if not IS_MYSQL:
        binlog.sql("create table versioned (id int primary key) with system versioning")
        expected["versioned"] = "system-versioned"
    grants = [f"select on {binlog.name}.{name}" for name in ["logged", *expected]]
    grants += [
        f"select (id) on {binlog.name}.partly",
        "replication client, replication slave on *.*",
    ]
    expected["partly"] = "whole table"
    overrides = {"rekeyed": {"primary_key": "n"}, "filtered": {"where": "id > 0"}}
    url = binlog.url(user=binlog.account("few", *grants))
    capture = Capture(project, binlog, url, overrides=overrides, tables=["logged", *expected])
    notes = capture.notes()
    assert notes.keys() == expected.keys()
    assert all(expected[name] in note for name, note in notes.items()), notes
    capture.run()
    binlog.script("insert into myisam values (1);\n insert into partly values (1, 2)")
    capture.run()
    assert capture.stored("myisam") == capture.stored("partly") == [(1,)]


def test_check_names_each_missing_grant(project, binlog):
    select = f"select on {binlog.name}.*"
    for number, held in enumerate([[], ["CLIENT"], ["SLAVE"]]):
        user = binlog.account(f"u{number}", select, *(f"replication {r} on *.*" for r in held))
        Capture(project, binlog, binlog.url(user=user))
        for error in project.fails("check", "--connect", status=None), project.fails("run"):
            named = [r for r in ("CLIENT", "SLAVE") if f"REPLICATION {r} ON *.* TO {user}" in error]
            assert sorted(named + held) == ["CLIENT", "SLAVE"], error
    started(project, binlog)
    project.tarn("check", "--connect")


def test_check_names_a_missing_log(project, mariadb):
    Capture(project, mariadb)
    error = project.fails("check", "--connect")
    assert "log_bin = ON" in error and "REPLICATION CLIENT" in error and "SLAVE" in error


def test_a_long_first_read_goes_on_after_a_kill_and_catches_up(project, binlog):
    binlog.script(f"""
        create table t (id int primary key, v int);
        insert into t select seq, 0 from {numbers(40)};
        analyze table t
    """)
    capture = Capture(project, binlog, long_read_rows=10)
    with Gated(project, "run") as run:
        for _ in range(2):
            run.until(lambda call: call.name == "link" and call.path.parent.name == "_delta_log")
    binlog.script("update t set v = 1 where id % 7 = 0;\n delete from t where id % 9 = 1")
    assert capture.run()["t"]["rows_read"] < 40
    capture.check("t")


@pytest.mark.many_runs
def test_the_mirror_ends_equal_although_runs_are_killed(project, binlog):
    binlog.sql(CHURN_TABLE)
    Capture(project, binlog, deletes="mark")
    churn(project, binlog.sql, seed=1)


@pytest.mark.measures_memory
def test_a_transaction_larger_than_memory(project, binlog):
    capture = started(
        project,
        binlog,
        "create table t (id int primary key, n int, pad longtext)",
        overrides={"t": {"exclude": ["pad"]}},
    )
    binlog.sql("insert into t values (1, 0, repeat('x', 1000000))")
    binlog.sql("begin")
    for _ in range(120):
        binlog.sql("update t set n = n + 1")
    binlog.sql("commit")
    project.shell(f"/usr/bin/time --format %M --output peak_kib {TARN} run")
    assert int((project.path / "peak_kib").read_text()) < 120 * 1024  # Half of the transaction.
    assert capture.stored("t") == [(1, 120)]
    purge(binlog)
