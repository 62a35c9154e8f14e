"""A server that is restarted, crashes, or is put back from a copy of its disk."""

from contextlib import closing

import pytest
from support.follower import catch_up, follow
from support.mirror import define_source
from support.postgres import Session, complete_reads, connector, live


@pytest.fixture
def server(own_postgres):
    own_postgres.sql(
        "select pg_drop_replication_slot(slot_name) from pg_replication_slots",
        "drop schema public cascade; create schema public",
        "create table t (id integer primary key, v text); insert into t values (1, 'old')",
        "create table u (id integer primary key)",
    )
    return own_postgres


def mirror(project, server, source):
    define_source(project, connector(server.url("postgres")), source)
    project.run("shop")


# With `first`, a run that leaves the table out is the one to meet the restored server.
@pytest.mark.parametrize("first", [None, "u"])
def test_a_restored_server_is_read_again(project, server, first):
    mirror(project, server, {"cdc": True})
    server.back_up()
    server.sql("insert into t values (2, 'lost')")
    project.run("shop")
    project.run("shop")
    server.restore()
    server.sql("insert into t values (3)", "select pg_switch_wal()", "insert into t values (4)")
    if first:
        project.run("shop", "--table", first)
    assert complete_reads(project.run("shop"))
    assert live(project, "t", "id") == [(1,), (3,), (4,)]
    server.sql("delete from t where id = 1")
    assert project.run("shop")["rows_read"] == 1


def test_a_restore_is_noticed_when_the_server_has_since_written_nothing_published(project, server):
    mirror(project, server, {"cdc": True})
    server.back_up()
    server.sql("update t set v = 'lost'")
    project.run("shop", "--full")
    server.restore()
    server.sql("select pg_switch_wal()", "create table later ()", "drop table later")
    assert "restored" in complete_reads(project.run("shop"))[0]
    assert live(project, "t", "v") == [("old",)]


def test_a_cursor_tells_a_restore_from_a_restart(project, server):
    server.sql("alter table t add at timestamp default now()", "insert into t values (2), (3)")
    mirror(project, server, {"overrides": {"t": {"cursor": "at"}}})
    server.back_up()
    server.sql("insert into t values (4, 'lost')")
    assert complete_reads(project.run("shop")) == []
    server.restore()
    server.sql("insert into t values (5)")
    assert "restore" in complete_reads(project.run("shop"))[0]
    assert live(project, "t", "id") == [(1,), (2,), (3,), (5,)]


def read_during_an_update(project, server):
    """Has a complete read show an update that was committed after its position was taken."""
    with closing(Session(server.url("postgres"))) as writer:
        writer.sql("begin; lock table t; update t set v = 'late'")
        server.sql("create table moves_the_log_on ()")
        with project.start("run", "shop", "--table", "t", "--full") as run:
            writer.wait_for("select from pg_locks where not granted")
            writer.sql("commit")
            assert run.wait() == 0, run.stderr.read()
    assert live(project, "t", "v") == [("late",)]


def test_a_restore_that_loses_only_what_a_complete_read_saw_is_noticed(project, server):
    mirror(project, server, {"cdc": True})
    server.back_up()
    read_during_an_update(project, server)
    server.restore()
    server.sql("select pg_switch_wal()", "create table later ()")
    assert "restored" in complete_reads(project.run("shop"))[0]
    assert live(project, "t", "v") == [("old",)]


def test_a_restart_after_a_complete_read_of_a_busy_table_has_it_not_read_again(project, server):
    mirror(project, server, {"cdc": True, "tables": ["t"]})
    read_during_an_update(project, server)
    server.restart("fast")
    assert complete_reads(project.run("shop")) == []


def test_a_follower_notices_that_its_server_was_restored(project, server, daemons):
    mirror(project, server, {"cdc": True})
    server.back_up()
    follower = follow(project, daemons)
    server.sql("insert into t values (2, 'lost')")
    catch_up(project)
    server.restore()
    server.sql("insert into t values (3)", "select pg_switch_wal()", "insert into t values (4)")
    catch_up(project)
    assert live(project, "t", "id") == [(1,), (3,), (4,)]
    follower.wait_for("restored")
    follower.stop()


def test_a_follower_does_not_become_a_synchronous_standby(project, server):
    mirror(project, server, {"cdc": True})
    server.sql(
        "alter system set synchronous_standby_names = 'any 1 (*)'", "select pg_reload_conf()"
    )
    try:
        assert "synchronous standby" in project.fails("run", "shop", "--follow")
        project.run("shop")
    finally:
        server.sql("alter system reset all", "select pg_reload_conf()")


def test_a_restart_or_a_crash_has_no_table_read_again(project, server):
    mirror(project, server, {"cdc": True})
    for key, mode in enumerate(["immediate", "immediate", "fast"], start=2):
        server.restart(mode)
        server.sql(f"insert into t values ({key})")
        record = project.run("shop")
        assert (complete_reads(record), record["rows_read"]) == ([], 1)
