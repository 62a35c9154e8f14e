"""`tarn run SOURCE --follow` on MySQL and MariaDB."""

import contextlib
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pymysql
import pytest
from support.binlog import RESET, TWO_TABLES, Capture, purge, started
from support.follower import catch_up, follow, lake_files, status
from support.mariadb import IS_MYSQL, numbers
from support.programs import wait_until
from support.troubles import IS_LONG, SECONDS, Troubles, assert_level, keep_running

READ_AGAIN = "read completely"


def settles(project, capture, follower, *tables):
    catch_up(project, follower)
    capture.check(*tables)


def test_it_streams_changes_and_a_run_goes_on_from_there(project, binlog, daemons):
    binlog.script(TWO_TABLES)
    capture = Capture(project, binlog, follow=True)
    follower = follow(project, daemons)
    idle = lake_files(project, "shop.b")
    for statement in "insert into a values (4, 'x')", "update a set id = id + 10", "delete from a":
        binlog.sql(statement)
        settles(project, capture, follower, "a")
    assert status(project)["following"] and lake_files(project, "shop.b") == idle
    follower.stop()
    assert READ_AGAIN not in follower.output()
    binlog.sql("insert into b values (2, 'two')")
    assert [table["rows_read"] for table in capture.run().values()] == [0, 1]
    capture.check("a", "b")


def test_altered_truncated_and_new_tables_join_again(project, binlog, daemons):
    capture = started(project, binlog, follow=True)
    follower = follow(project, daemons)
    binlog.script("""
        alter table a add e enum('x', 'y') default 'y';
        insert into a values (4, 'four', 'x');
        create table c (id int primary key, a int, foreign key (a) references a (id)
            on delete cascade);
        insert into c values (1, 1), (2, 2);
        insert into b values (2, 'two')
    """)
    wait_until(lambda: (project.lake / "shop.c").exists())
    settles(project, capture, follower, "a", "b", "c")
    assert "shop.b" not in "".join(s for s in follower.output().split("\n") if READ_AGAIN in s)
    binlog.script("truncate b;\n insert into b values (3, 'x');\n delete from a where id = 1")
    settles(project, capture, follower, "a", "b", "c")


def test_it_outlives_a_cut_connection_a_purge_and_a_reset(project, binlog, daemons):
    capture = started(project, binlog, follow=True)
    follower = follow(project, daemons)
    streams = "select id from information_schema.processlist where command like 'Binlog Dump%%'"
    for (session,) in binlog.sql(streams + " and user = %s", binlog.name):
        with contextlib.suppress(pymysql.OperationalError):  # An earlier one may just have ended.
            binlog.sql(f"kill {session}")
    binlog.sql("insert into a values (4, 'x')")
    settles(project, capture, follower, "a")
    purge(binlog)
    binlog.sql("insert into b values (4, 'x')")
    settles(project, capture, follower, "b")
    assert READ_AGAIN not in follower.output()
    follower.signal(signal.SIGSTOP)
    binlog.script(f"set sql_log_bin = 0;\n delete from a;\n set sql_log_bin = 1;\n {RESET}")
    follower.signal(signal.SIGCONT)
    settles(project, capture, follower, "a", "b")


def move_money(binlog, stop, seed):
    """Each transaction keeps the sums of both tables equal. Rows come, go and change their keys."""
    rng = random.Random(seed)
    while not stop.wait(0.05):
        with contextlib.suppress(pymysql.OperationalError, pymysql.InterfaceError):
            session = binlog.session()
            if IS_MYSQL:
                session.sql(f"set binlog_transaction_compression = {seed % 2}")
            while not stop.wait(0.02):
                amount, key, other = rng.randrange(100), rng.randrange(999), rng.randrange(999)
                session.script(f"""
                    begin;
                    update totals set amount = amount + {amount} where id = {rng.randrange(1, 4)};
                    insert into accounts values ({key}, {amount})
                        on duplicate key update amount = amount + {amount};
                    update ignore accounts set id = {other} where id = {rng.randrange(999)};
                    delete from accounts where id = {other} and amount = 0;
                    commit
                """)


def prepare_sysbench(binlog):
    """Makes the table `sbtest1`. Returns the command that updates, deletes and inserts its rows."""
    # sysbench's own definition has a default that the server's sql_mode refuses.
    binlog.script(f"""
        create table sbtest1 (id int primary key, k int, c char(120), pad char(60), key (k));
        insert into sbtest1 select seq, seq, 'c', 'pad' from {numbers(9999)}
    """)
    place = f"--mysql-socket={binlog.server.socket}", f"--mysql-db={binlog.name}"
    load = "--table-size=9999", "--threads=2", "--rate=100", "--time=0"
    return ["sysbench", "oltp_write_only", *place, "--mysql-user=root", *load, "run"]


def keep_reading(project, stop):
    """The sums that it has seen."""
    sums = (f"(select sum(amount) from shop.{t})::bigint {t}" for t in ("accounts", "totals"))
    query = f"select {', '.join(sums)}, (select count(*) from shop.sbtest1) sbtest1"
    seen = set()
    while not stop.wait(0.3):
        (row,) = project.query(query)
        assert row["accounts"] == row["totals"], row
        assert row["sbtest1"] == 9999, row  # Each transaction puts back the row that it deletes.
        seen.add(row["totals"])
    return seen


@pytest.mark.many_runs
def test_every_query_sees_whole_transactions_and_the_mirror_ends_equal(project, binlog, daemons):
    binlog.script(f"""
        create table accounts (id int primary key, amount bigint);
        create table totals like accounts;
        insert into accounts select seq, 0 from {numbers(500)};
        insert into totals values (1, 0), (2, 0), (3, 0);
        set global sync_binlog = 1, global innodb_flush_log_at_trx_commit = 1
    """)
    sysbench = prepare_sysbench(binlog)
    kept = "5m" if IS_LONG else "1m"
    source = {"flush_after": "1m", "sweep": "2m"} if IS_LONG else {"flush_after": "3s"}
    capture = Capture(
        project,
        binlog,
        sections={"retention": {"versions": kept, "grace": kept}},
        follow=True,
        **source,
    )

    def restart(crashes):
        durable = "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"
        binlog.restart(*durable, how=signal.SIGKILL if crashes else signal.SIGTERM)

    stop = Event()
    with ThreadPoolExecutor() as threads:
        try:
            writers = [threads.submit(move_money, binlog, stop, seed) for seed in range(2)]
            writers.append(threads.submit(keep_running, sysbench, stop))
            troubles = Troubles(project, restart, daemons)
            reading = threads.submit(keep_reading, project, stop)
            samples = troubles.cause(SECONDS, reading)
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    assert len(reading.result()) > 1
    assert binlog.sql("select id from sbtest1 where pad <> 'pad' limit 1")
    settles(project, capture, troubles.follower, "accounts", "totals", "sbtest1")
    troubles.follower.stop()
    binlog.sql("set global sync_binlog = 0, global innodb_flush_log_at_trx_commit = 0")
    said = "".join(daemon.output() for daemon in daemons.started)
    assert READ_AGAIN not in said and "corrected" not in said, said
    project.tarn("verify")
    if IS_LONG:
        assert_level(samples)
