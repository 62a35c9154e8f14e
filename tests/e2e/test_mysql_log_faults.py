"""What a server may do to its binary log, or do without it: the mirror still ends equal."""

import shutil
import signal
import threading
import time

import pytest
from support.binlog import RESET, TWO_TABLES, Capture, purge, started
from support.mariadb import IS_MYSQL, PASSWORD, Database, numbers
from support.mariadb_server import LoggingServer
from support.programs import wait_until

FAMILY = """
    create table top (id int primary key, code int unique, note int);
    create table middle (id int primary key, code int, top int, key (code),
        foreign key (top) references top (id) on delete cascade,
        foreign key (code) references top (code) on update cascade);
    create table low (id int primary key, middle int,
        foreign key (middle) references middle (id) on delete set null);
    create table tree (id int primary key, parent int,
        foreign key (parent) references tree (id) on delete cascade);
    create table strict (id int primary key, top int, foreign key (top) references top (id));
    insert into top values (1, 1, 0), (2, 2, 0), (3, 3, 0);
    insert into middle values (1, 3, 1), (2, 2, 2);
    insert into low values (1, 1), (2, 2);
    insert into tree values (1, null), (2, 1), (3, null)
"""


@pytest.fixture
def restarted(binlog):
    """A database whose server has its usual settings again after the test."""
    yield binlog
    binlog.restart()


def check_cascades(project, binlog, are_logged):
    capture = started(project, binlog, FAMILY, exclude_tables=["top"])
    for statement, reread in [
        ("update top set note = 1", []),
        ("update top set code = 7 where id = 2", ["middle"]),
        ("delete from top where id = 1", ["middle", "low"]),
        ("delete from tree where id = 1", ["tree"]),
    ]:
        binlog.sql(statement)
        capture.run(reread=[] if are_logged else reread, because="foreign key")
        capture.check("middle", "low", "tree", "strict")


def test_cascades_of_foreign_keys(project, binlog):
    check_cascades(project, binlog, are_logged=IS_MYSQL)


@pytest.mark.mysql_only
def test_cascades_that_mysql_leaves_to_innodb(project, restarted):
    restarted.restart("--innodb-native-foreign-keys")
    check_cascades(project, restarted, are_logged=False)


def test_a_cascade_through_a_key_that_was_since_dropped(project, binlog):
    capture = started(project, binlog, FAMILY, tables=["low"])
    binlog.script(
        "delete from top where id = 1;\n alter table middle drop foreign key middle_ibfk_1"
    )
    capture.run(reread=["low"])
    capture.check("low")


def test_a_session_that_logs_statements_has_all_tables_read_again(project, binlog):
    capture = started(project, binlog)
    binlog.sql("create view disguised as select * from a")
    binlog.script("set binlog_format = 'STATEMENT';\n update disguised set v = 'new'")
    capture.run(reread=["a", "b"], because="binlog_format")
    capture.check("a")


def test_rotation_and_files_without_checksums(project, binlog):
    capture = started(project, binlog)
    for number, statement in enumerate(
        [
            "flush binary logs",
            "set global binlog_checksum = NONE",
            "set global binlog_checksum = CRC32",
        ]
    ):
        binlog.script(f"insert into a values ({10 + number}, 'x');\n {statement}")
    binlog.sql("insert into a values (20, 'x')")
    assert capture.run()["a"]["rows_read"] == 4
    capture.check("a")


def test_a_purge_costs_a_complete_read_only_if_it_took_changes(project, binlog):
    capture = started(project, binlog)
    purge(binlog)
    binlog.sql("insert into a values (4, 'after')")
    assert capture.run()["a"]["rows_read"] == 1
    binlog.sql("delete from a where id = 1")
    purge(binlog)
    capture.run(reread=["a", "b"], because="purged")
    capture.check("a", "b")


def test_a_table_that_never_changes_does_not_fall_behind_the_purges(project, binlog):
    capture = started(project, binlog)
    binlog.script("insert into a values (4, 'x');\n flush binary logs")
    newest = binlog.sql("show binary logs")[-1][0]
    capture.run()
    purge(binlog, to=newest)
    binlog.sql("insert into b values (2, 'x')")
    assert capture.run()["b"]["rows_read"] == 1


def test_a_log_that_was_reset_and_has_grown_just_as_before(project, binlog):
    binlog.script(TWO_TABLES + f";\n {RESET};\n update a set v = 'ONE' where id = 1")
    capture = Capture(project, binlog)
    capture.run()
    binlog.script(f"{RESET};\n update a set v = 'TWO' where id = 2")
    capture.run(reread=["a", "b"], because="reset")
    capture.check("a")


def test_compressed_events(project, binlog):
    capture = started(project, binlog, TWO_TABLES + ";\n create table c (id int primary key)")
    on = "binlog_transaction_compression = 1" if IS_MYSQL else "global log_bin_compress = 1"
    binlog.sql(f"set {on}")
    binlog.script(f"""
        begin;
        insert into a select seq + 10, 'many' from {numbers(5000)};
        update a set v = 'some' where id % 3 = 0;
        insert into c values (1);
        delete from a where id % 5 = 0;
        commit;
        truncate b /* {"long " * 99} */
    """)
    binlog.sql(f"set {on[:-1]}0")
    file = binlog.sql("show binary logs")[-1][0]
    kinds = {row[2] for row in binlog.sql(f"show binlog events in '{file}'")}
    assert kinds >= ({"Transaction_payload"} if IS_MYSQL else {"Query_compressed"})
    capture.run(reread=["b"])
    capture.check("a", "b", "c")


def test_xa_transactions_count_only_once_committed(project, binlog):
    capture = started(project, binlog)

    def prepare(name, key):
        binlog.script(f"xa start '{name}';\n insert into a values ({key}, 'xa');\n xa end '{name}'")
        binlog.sql(f"xa prepare '{name}'")

    prepare("undone", 4)
    binlog.sql("xa rollback 'undone'")
    capture.run()
    prepare("quick", 5)
    binlog.sql("xa commit 'quick'")
    capture.run(reread=["a"], because="XA")
    prepare("slow", 6)
    capture.run()
    assert [row[0] for row in capture.stored("a")] == [1, 2, 3, 5]
    binlog.sql("xa commit 'slow'")
    capture.run(reread=["a", "b"], because="XA")
    binlog.script("xa start 'one';\n delete from b;\n xa end 'one';\n xa commit 'one' one phase")
    capture.run(reread=["b"] if IS_MYSQL else [])
    capture.check("a", "b")


def test_a_restart_costs_nothing_and_a_crash_a_complete_read_unless_durable(project, binlog):
    capture = started(project, binlog)
    binlog.sql("insert into a values (4, 'before')")
    binlog.restart()
    binlog.sql("set global sync_binlog = 1, global innodb_flush_log_at_trx_commit = 1")
    binlog.sql("insert into a values (5, 'durable')")
    binlog.restart("--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1", how=signal.SIGKILL)
    assert capture.run()["a"]["rows_read"] == 2
    binlog.sql("set global sync_binlog = 0, global innodb_flush_log_at_trx_commit = 0")
    binlog.sql("insert into a values (6, 'may be lost')")
    binlog.restart(how=signal.SIGKILL)
    capture.run(reread=["a", "b"], because="crashed")
    capture.check("a", "b")


def test_a_restored_server_that_has_given_the_same_gtids_again(project, binlog, tmp_path):
    capture = started(project, binlog)
    data, saved = binlog.server.folder / "data", tmp_path / "saved"
    binlog.restart(meanwhile=lambda: shutil.copytree(data, saved))
    binlog.sql("insert into a values (4, 'lost')")
    capture.run()
    binlog.restart(meanwhile=lambda: (shutil.rmtree(data), shutil.move(saved, data)))
    binlog.script("insert into a values (5, 'else');\n insert into a values (6, 'more')")
    capture.run(reread=["a", "b"], because="restored")
    capture.check("a", "b")


def test_check_names_each_setting_that_is_wrong(project, restarted):
    binlog = restarted
    capture = started(project, binlog)
    binlog.restart(
        "--binlog-format=mixed", "--binlog-row-image=minimal", f"--binlog-ignore-db={binlog.name}"
    )
    for error in project.fails("check", "--connect"), project.fails("run"):
        assert "binlog_format = ROW, not MIXED" in error
        assert "binlog_row_image = FULL, not MINIMAL" in error
        assert "binlog_ignore_db" in error
    capture.check("a")


def test_a_server_whose_sql_mode_is_ansi(project, binlog):
    binlog.sql("set @before = @@global.sql_mode, global sql_mode = 'ANSI'")
    try:
        check_cascades(project, binlog, are_logged=IS_MYSQL)
        assert Capture(project, binlog).notes() == {}
    finally:
        binlog.sql("set global sql_mode = @before")


def test_a_damaged_event_has_the_tables_read_again(project, binlog):
    capture = started(project, binlog)
    binlog.script("insert into a values (4, 'sound value');\n flush binary logs")
    file = binlog.server.folder / "data" / binlog.sql("show binary logs")[-2][0]
    file.write_bytes(file.read_bytes().replace(b"sound value", b"other value"))
    capture.run(reread=["a", "b"], because="checksum")
    capture.check("a")
    binlog.sql("insert into a values (5, 'x')")
    assert capture.run()["a"]["rows_read"] == 1


@pytest.fixture
def without_gtids(binlog):
    modes = ["ON", "ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"]
    for mode in modes[1:]:
        binlog.sql(f"set global gtid_mode = {mode}")
    yield binlog
    for mode in modes[-2::-1]:
        binlog.sql(f"set global gtid_mode = {mode}")


@pytest.mark.mysql_only
def test_mysql_without_gtids(project, without_gtids):
    binlog = without_gtids
    capture = started(project, binlog)
    binlog.script("delete from a where id = 1;\n flush binary logs;\n delete from a where id = 2")
    assert capture.run()["a"]["rows_read"] == 2
    purge(binlog)
    capture.run(reread=["a", "b"], because="purged")
    capture.check("a")


@pytest.mark.mysql_only
def test_tagged_gtids_and_those_of_transactions_that_were_never_logged(project, binlog):
    capture = started(project, binlog)
    binlog.script(
        "set gtid_next = 'AUTOMATIC:mine';\n delete from b;\n set gtid_next = 'AUTOMATIC'"
    )
    assert capture.run()["b"]["rows_read"] == 1
    binlog.script(f"""
        set sql_log_bin = 0;
        delete from a where id = 1;
        set global gtid_purged = '+{binlog.sql("select uuid()")[0][0]}:1-5'
    """)
    capture.run(reread=["a", "b"], because="log lacks")
    capture.check("a", "b")
    capture.run()


def check_first_read_awaits_a_logged_commit(project, binlog):
    """Semisynchronous replication holds a commit that is logged until a replica has seen it."""
    name = "rpl_semi_sync_source" if IS_MYSQL else "rpl_semi_sync_master"
    if not IS_MYSQL:
        binlog.sql(f"set global {name}_wait_point = 'AFTER_SYNC'")
    elif not binlog.sql(f"show variables like '{name}_enabled'"):
        binlog.sql(f"install plugin {name} soname 'semisync_source.so'")
    binlog.script(TWO_TABLES)
    binlog.sql(f"set global {name}_timeout = 1500, global {name}_enabled = 1")
    before = binlog.sql("show binary logs")
    other = binlog.session()
    writer = threading.Thread(target=other.sql, args=["insert into a values (4, 'held')"])
    writer.start()
    try:
        wait_until(lambda: binlog.sql("show binary logs") != before)
        capture = Capture(project, binlog)
        capture.run()
    finally:
        writer.join()
        other.connection.close()
        binlog.sql(f"set global {name}_enabled = 0")
    capture.run()
    capture.check("a")


def test_a_first_read_misses_no_commit_that_is_logged_but_not_yet_visible(project, binlog):
    check_first_read_awaits_a_logged_commit(project, binlog)


@pytest.mark.mysql_only
def test_nor_does_it_without_gtids(project, without_gtids):
    check_first_read_awaits_a_logged_commit(project, without_gtids)


@pytest.fixture
def replica(binlog, tmp_path_factory):
    """An administrator's session on a second server, which can replicate the database."""
    server = LoggingServer(tmp_path_factory.mktemp("replica"))
    server.settings = (*server.settings, "--server-id=2", "--log-slave-updates", "--log-bin=other")
    server.start()
    binlog.script(f"drop database {binlog.name};\n drop user {binlog.name};\n {RESET}")
    binlog.script(f"create database {binlog.name};\n use {binlog.name}")
    binlog.account("", f"select on {binlog.name}.*", "replication client, replication slave on *.*")
    admin = Database(server)
    address = {"host": "'127.0.0.1'", "port": binlog.server.port, "ssl": 1}
    account = {"user": f"'{binlog.name}'", "password": f"'{PASSWORD}'"}
    by_gtid = {"auto_position": 1} if IS_MYSQL else {"use_gtid": "slave_pos"}
    word = "source" if IS_MYSQL else "master"
    settings = ", ".join(f"{word}_{k} = {v}" for k, v in (address | account | by_gtid).items())
    admin.script(f"{RESET};\n change {'replication source' if IS_MYSQL else word} to {settings}")
    yield admin
    server.stop()


def catch_up(replica, binlog):
    gtids = binlog.sql("select @@global." + ("gtid_executed" if IS_MYSQL else "gtid_binlog_pos"))[
        0
    ][0]
    wait = "wait_for_executed_gtid_set" if IS_MYSQL else "master_gtid_wait"
    replica.sql("start replica")
    assert replica.sql(f"select {wait}(%s, 60)", gtids) == [(0,)]
    replica.sql("stop replica")


def test_after_a_failover_the_gtids_find_the_place_in_the_new_servers_log(project, binlog, replica):
    capture = started(project, binlog)
    if IS_MYSQL:
        binlog.script(
            "set gtid_next = 'AUTOMATIC:tag';\n delete from b;\n set gtid_next = 'AUTOMATIC'"
        )
    binlog.sql("insert into a values (4, 'read')")
    capture.run()
    time.sleep(1)  # MariaDB's tables are known by the second in which they were made.
    catch_up(replica, binlog)
    binlog.sql("insert into a values (5, 'also read')")
    capture.run()
    promoted = binlog.session(replica.server)
    moved = Capture(project, promoted)
    assert "another database" in project.fails("run")

    binlog.sql("insert into a values (6, 'unread')")
    catch_up(replica, binlog)
    promoted.sql("delete from a where id = 1")
    assert [table["rows_read"] for table in moved.run().values()] == [2, 0]
    promoted.sql("insert into b values (7, 'later')")
    assert [table["rows_read"] for table in moved.run().values()] == [0, 1]
    moved.check("a", "b")

    promoted.restart("--log-slave-updates=0")
    promoted.sql("start replica")
    assert "_updates = ON" in project.fails("check", "--connect")


def test_a_first_read_on_a_busy_server(project, binlog):
    binlog.sql("create table t (id int auto_increment primary key)")
    other, is_done = binlog.session(), threading.Event()

    def write():
        while not is_done.is_set():
            other.sql("insert into t values ()")

    writer = threading.Thread(target=write)
    writer.start()
    capture = Capture(project, binlog)
    try:
        capture.run()
        capture.run()
    finally:
        is_done.set()
        writer.join()
    capture.run()
    capture.check("t")
