"""`tarn run SOURCE --follow` on PostgreSQL."""

import errno
import json
import random
import shutil
import signal
from pathlib import Path

import pytest
from support.daemons import state, statuses
from support.effort import EFFORT
from support.follower import catch_up, follow, lake_files, status
from support.gate import Gated
from support.mirror import define_source
from support.postgres import complete_reads, connector, live
from support.programs import announced, python, wait_until

SLOT = "from pg_replication_slots where database = current_database()"
TOTALS = "select (select sum(n) from shop.a)::int a, (select sum(n) from shop.b)::int b"


@pytest.fixture
def define(project, postgres):
    """Two tables of one row each, and a function that defines their source."""
    for name in "ab":
        postgres.sql(f"create table {name} (id integer primary key, n integer)")
        postgres.sql(f"insert into {name} values (1, 0)")

    def define_shop(source=None, **sections):
        define_source(project, connector(postgres.url), {"cdc": True, **(source or {})}, **sections)

    define_shop()
    return define_shop


def add_to_both(postgres):
    postgres.sql("update a set n = n + 1; update b set n = n + 1")


def totals(project):
    (row,) = project.query(TOTALS)
    return row["a"], row["b"]


def test_it_is_one_run_that_commits_what_it_has_when_it_is_stopped(project, postgres, define):
    with project.start("run", "shop", "--follow", "--json") as follower:
        try:
            catch_up(project)
            idle = lake_files(project, "shop.b")
            postgres.sql("insert into a values (2, 5); delete from a where id = 1")
            assert project.run("shop")["tables"] == []  # It only waits for the follower.
            assert live(project, "a", "id", "n") == [(2, 5)]
            seen = status(project)
            assert "being followed" in project.fails("run", "shop", "--full")
            postgres.sql("update a set n = 6")
        finally:
            follower.send_signal(signal.SIGTERM)
        record = json.loads(follower.communicate()[0])
    assert (follower.returncode, live(project, "a", "n")) == (0, [(6,)])
    assert [table["rows_read"] for table in record["tables"]] == [4, 1]
    assert (statuses(project, "shop"), record["warnings"]) == (["succeeded"], [])
    assert {v["producer"]["run_id"] for v in project.json("versions", "shop.a")} == {
        record["run_id"]
    }
    assert lake_files(project, "shop.b") == idle
    assert seen["following"] and seen["lag_seconds"] >= 0 and seen["retained_log_bytes"] >= 0
    record = project.run("shop")
    assert (record["rows_read"], complete_reads(record)) == (0, [])


def test_the_slot_advances_while_the_tables_are_idle(project, postgres, define, daemons):
    postgres.sql("create table other as select 1 n")
    define({"tables": ["a", "b"]})
    follower = follow(project, daemons)
    files = lake_files(project, "shop.a")
    postgres.sql("insert into other values (2)")
    written = postgres.value("select pg_current_wal_flush_lsn()")
    postgres.wait_for(f"select {SLOT} and confirmed_flush_lsn >= '{written}'")
    follower.kill()
    assert lake_files(project, "shop.a") == files
    add_to_both(postgres)
    assert (project.run("shop")["rows_read"], totals(project)) == (2, (1, 1))


@pytest.mark.parametrize("next_run", [[], ["--follow"]], ids=["plain", "follower"])
def test_no_reader_sees_the_half_transaction_of_a_kill(
    project, postgres, define, daemons, next_run
):
    project.run("shop")
    add_to_both(postgres)
    with Gated(project, "run", "shop", "--follow") as dying:
        dying.until(lambda call: call.path.is_relative_to(project.lake / "shop.b"))
    assert project.rows("shop.a", "--version", 1)[0]["n"] == 1
    steps = {"total": {"sql": "select sum(n)::int n from shop.a"}}
    define(steps=steps, retention={"versions": "0s", "grace": "0s"})
    project.tarn("maintain")
    project.run("total")
    assert project.rows("total") == [{"n": 0}]
    assert (totals(project), live(project, "a", "n")) == ((0, 0), [(0,)])
    assert project.query(TOTALS, "--at", "2999-01-01T00:00:00Z") == [{"a": 0, "b": 0}]

    if next_run:
        follow(project, daemons).stop()
    else:
        project.run("shop")
    assert totals(project) == (1, 1)
    assert project.json("runs", "shop")[0]["rows_read"] == 1  # The first table has its change.


@pytest.mark.many_runs
def test_a_fault_of_the_lake_shows_no_half_transaction(project, postgres, define):
    project.run("shop")
    chance = random.Random(1)
    with Gated(project, "run", "shop", "--follow") as follower:
        calls = (call for call in follower if call.path.is_relative_to(project.lake))
        for total in range(1, 1 + 3 * EFFORT):
            add_to_both(postgres)
            failing, seen = chance.randrange(40), None
            for number, call in enumerate(calls):
                if number == failing:
                    follower.answer = chance.choice([errno.EIO, -errno.EIO])
                # Just before and just after a log entry or a cut is put.
                is_put = call.name == "link" and call.path.stem.isdigit()
                if is_put or (call.name == "unlink" and "cuts" in call.path.parts):
                    seen = totals(project)
                    assert seen[0] == seen[1], call
                if seen == (total, total):
                    break
            assert seen == (total, total), follower.process.communicate()
    assert complete_reads(project.run("shop")) == []
    project.tarn("verify")


def test_a_pipeline_reads_one_cut_in_all_its_steps(project, postgres, define, daemons):
    pause = python(project, "pause.py", 'announce("paused"); wait_for("go")')
    steps = {
        "first": {"sql": "select sum(n)::int n from shop.a"},
        "pause": {"inputs": {"first": "first"}, "output": "paused", "run": pause},
        "last": {"sql": "select sum(n)::int n from shop.b"},
    }
    define(
        steps=steps,
        datasets={"paused": {"columns": {"n": "int64"}}},
        pipelines={"report": {"steps": list(steps)}},
    )
    follow(project, daemons)
    with project.start("run", "report") as run:
        try:
            announced(project, "paused")
            add_to_both(postgres)
            catch_up(project)
        finally:
            project.file("go", "")
        assert run.wait() == 0, run.stderr.read()
    assert (project.rows("last"), totals(project)) == ([{"n": 0}], (1, 1))
    a, b = (project.json("versions", table)[0]["created_at"] for table in ("shop.a", "shop.b"))
    assert a == b


def test_a_new_table_whose_read_waits_stops_no_other(project, postgres, define, daemons):
    postgres.sql("create publication p for all tables")
    define({"cdc": {"publication": "p"}})
    follow(project, daemons)
    postgres.sql("create table c (id integer primary key); insert into c values (1)")
    holder = postgres.session()
    holder.sql("begin; lock table c")
    postgres.wait_for("select from pg_locks where not granted and relation = 'c'::regclass")
    postgres.sql("alter table b add note text default 'new'")
    add_to_both(postgres)
    wait_until(lambda: totals(project)[0] == 1)
    assert status(project)["tables_behind"] >= 1
    holder.sql("insert into c values (2); commit")
    catch_up(project)
    assert live(project, "c", "id") == [(1,), (2,)]
    assert live(project, "b", "n", "note") == [(1, "new")]


def test_ddl_that_the_log_hides_has_the_table_read_again(project, postgres, define, daemons):
    postgres.sql("""
        create type mood as enum ('sad'); create table c (id integer primary key, m mood);
        insert into c values (1, 'sad')""")
    follower = follow(project, daemons)
    postgres.sql("alter type mood rename value 'sad' to 'blue'; truncate b; update a set n = 1")
    wait_until(lambda: live(project, "c", "m") == [("blue",)])
    catch_up(project)
    assert (live(project, "a", "n"), live(project, "b", "n")) == ([(1,)], [])
    follower.wait_for("shop.c: the enum or composite type of a column was altered")
    assert "shop.a" not in follower.output()


def test_a_schema_change_that_waits_stops_only_its_table(project, postgres, define, daemons):
    follow(project, daemons)
    postgres.sql("alter table b alter n type text; update b set n = 'x'; update a set n = 1")
    wait_until(lambda: live(project, "a", "n") == [(1,)] and status(project, None)["failed"])
    assert "shop.b: a schema change waits" in status(project, 1)["trouble"]
    project.tarn("schema-changes", "accept", 1)
    catch_up(project)
    assert (live(project, "b", "n"), status(project)["trouble"]) == ([("x",)], None)


def test_a_table_that_fails_stops_no_other_and_loses_nothing(project, postgres, define, daemons):
    follower = follow(project, daemons)
    log = project.lake / "shop.b" / "_delta_log"
    obstacle = log / f"{len(list(log.glob('*.json'))):020}.json"
    obstacle.write_text("not an entry")
    add_to_both(postgres)
    follower.wait_for("the other tables go on without it")
    add_to_both(postgres)
    wait_until(lambda: live(project, "a", "n") == [(2,)])
    obstacle.unlink()
    catch_up(project)
    assert totals(project) == (2, 2) and "read completely" not in follower.output()


def test_a_table_that_is_restored_or_dropped_is_read_again(project, postgres, define, daemons):
    follow(project, daemons)
    add_to_both(postgres)
    catch_up(project)
    project.tarn("restore", "shop.a", 0)
    project.tarn("drop", "shop.b", "--yes")
    both = ("query", f"select a + b from ({TOTALS})", "--format", "csv")
    wait_until(lambda: project.tarn(*both, status=None).stdout.split()[-1:] == ["2"])


def test_a_sweep_corrects_rows_while_its_table_streams(project, postgres, define, daemons):
    # The text of such a value changes with its role's name, which neither log nor guard sees.
    role, _ = postgres.role("old")
    postgres.sql(f"alter table a add r regrole; insert into a values (2, 0, '{role}')")
    project.run("shop")
    postgres.sql(f"alter role {role} rename to new_{role}")
    state(project, "update sweeps set swept_at = 0 where dataset = 'shop.a'")
    holder = postgres.session()
    holder.sql("begin; lock table a")
    follower = follow(project, daemons)
    postgres.wait_for("select from pg_locks where not granted and relation = 'a'::regclass")
    catch_up(project)  # So both tables are still in the cut.
    holder.sql("update a set n = 1 where id = 1; insert into a values (3, 3); commit")
    postgres.sql("update a set n = 2 where id = 1; delete from a where id = 3")
    follower.wait_for("shop.a: a sweep has corrected rows that the log did not tell of (1)")
    catch_up(project)
    assert live(project, "a", "id", "n", "r") == [(1, 2, None), (2, 0, f"new_{role}")]
    assert "read completely" not in follower.output()


def test_a_table_that_the_log_cannot_serve_is_read_on_schedule(project, postgres, define, daemons):
    postgres.sql("create table keyless (n integer)")
    define({"when": {"every": "1s"}})
    follower = follow(project, daemons)
    postgres.sql("insert into keyless values (1)")
    wait_until(lambda: live(project, "keyless", "n") == [(1,)])
    assert follower.output().count("shop.keyless: it is not followed") == 1


def test_a_large_value_follows_its_row(project, postgres, define, daemons):
    body = random.Random(1).randbytes(32_000).hex()
    postgres.sql("alter table a add body text; update a set body = %s", body)
    follow(project, daemons)
    for change in ("n = 1", "id = 2"):
        postgres.sql(f"update a set {change}")
        catch_up(project)
    assert live(project, "a", "id", "n", "body") == [(2, 1, body)]


def test_commits_that_wait_for_no_disk_are_whole_too(project, postgres, define, daemons):
    postgres.sql("set synchronous_commit = off")
    follower, seen = daemons("run", "shop", "--follow"), set()
    while len(seen) < 3:
        add_to_both(postgres)
        found = project.tarn("query", TOTALS, "--format", "jsonl", status=None)
        assert follower.process.poll() is None
        row = json.loads(found.stdout or '{"a": null, "b": null}')
        assert row["a"] == row["b"]
        seen.add(row["a"])


def test_a_check_that_warns_raises_its_event(project, postgres, define, daemons):
    check = {"sql": "from shop.a where n = 0", "severity": "warn"}
    define(datasets={"shop.a": {"checks": {"counted": check}}})
    follower = follow(project, daemons)
    events = "select type from events where id = 'shop.a' and type like 'check%' order by number"
    wait_until(lambda: state(project, events) == [("check_warned",)])
    add_to_both(postgres)
    follower.stop()
    assert state(project, events) == [("check_warned",), ("checks_passed",)]


def test_a_copy_of_the_lake_is_readable_whatever_its_cuts(project, postgres, define, daemons):
    follower = follow(project, daemons)
    earlier = shutil.copytree(project.lake / "shop.a", project.path / "earlier")
    add_to_both(postgres)
    follower.stop()
    shutil.rmtree(project.lake / "shop.a")
    earlier.rename(project.lake / "shop.a")
    assert totals(project) == (0, 1)
    shutil.rmtree(project.lake / ".tarn" / "cuts")
    assert totals(project) == (0, 1)
    project.run("shop")
    assert totals(project) == (1, 1)


def test_a_long_first_read_appears_whole(project, postgres, define, daemons):
    postgres.sql("insert into a select generate_series(2, 20), 1; analyze a")
    define({"long_read_rows": 6})
    follow(project, daemons)
    postgres.sql("delete from a where id > 10")
    catch_up(project)
    assert len(live(project, "a", "id")) == 10 and len(project.versions("shop.a")) == 2


def test_a_lost_slot_is_made_again(project, postgres, define, daemons):
    follower = follow(project, daemons)
    follower.signal(signal.SIGSTOP)
    postgres.sql(f"select pg_terminate_backend(active_pid) {SLOT}")
    wait_until(lambda: not postgres.sql(f"select {SLOT} and active"))
    add_to_both(postgres)
    postgres.sql(f"select pg_drop_replication_slot(slot_name) {SLOT}")
    follower.signal(signal.SIGCONT)
    catch_up(project)
    assert totals(project) == (1, 1)
    follower.wait_for("is lost, so a new one is made")


@pytest.mark.measures_memory
def test_a_transaction_may_be_larger_than_memory(project, postgres, define, daemons):
    postgres.sql("alter table a add body text")
    define(limits={"memory": "256MiB", "threads": 1})
    follower = follow(project, daemons)
    postgres.sql("""
        insert into a select n, 1, n || repeat('x', 100000) from generate_series(2, 3001) n;
        update b set n = 3000""")
    catch_up(project)
    peak = Path(f"/proc/{follower.process.pid}/status").read_text().split("VmHWM:")[1]
    assert totals(project) == (3000, 3000)
    assert int(peak.split()[0]) < 256 * 1024


def test_what_cannot_be_followed_is_refused_with_its_cause(project, postgres, define, db):
    assert "one source" in project.fails("run", "--follow", status=2)
    assert "takes no --full" in project.fails("run", "shop", "--follow", "--full", status=2)
    define({"cdc": False})
    assert "cdc: true" in project.fails("run", "shop", "--follow", status=2)
    define({"cdc": False, "follow": True})
    assert "cdc: true" in project.fails("check", status=2)
    define_source(project, db.connector, {"follow": True})
    assert "a sqlite source cannot be followed" in project.fails("check", status=2)

    acting, _ = postgres.role("acting", "superuser")
    login, url = postgres.role("login", f"in role {acting}")
    postgres.sql(f"alter role {login} set role {acting}")
    define_source(project, connector(url), {"cdc": True, "follow": True})
    assert "needs a replication connection" in project.fails("check", "--connect")
    assert "needs a replication connection" in project.fails("run", "shop", "--follow")
