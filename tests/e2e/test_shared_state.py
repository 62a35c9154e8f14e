"""The state in PostgreSQL, with a folder for each machine."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.api import Server as Api
from support.api import token_for
from support.daemons import Daemons, state, wait_for_runs
from support.follower import status
from support.mirror import define_source
from support.postgres import Session, connector, live
from support.postgres_server import PASSWORD, Server
from support.programs import announced, has_ended, python, wait_until
from support.project import TARN, Project
from support.provider import Provider

NUMBERS = {"columns": {"n": "int64"}}
# It keeps no checkpoint, so only the run's id stands between it and a repeated row.
SLOW = """
    emit({"n": 1})
    announce("pid", os.getpid())
    wait_for("go")
"""
ENDED = "select 1 from tarn.runs where id = 'load' and status = 'succeeded'"


def define(project, url, lake=None):
    project.env["STATE_URL"] = url
    sync = {"from": "feed", "into": "raw", "mode": "append", "when": {"dataset_updated": "bell"}}
    project.define(
        {
            "state": "${STATE_URL}",
            "lake": str(lake or project.lake),
            "connectors": {"feed": {"type": "exec", "command": python(project, "feed.py", SLOW)}},
            "datasets": {"raw": NUMBERS, "bell": NUMBERS},
            "syncs": {"load": sync},
        }
    )


def ring(project):
    project.write("bell", "append", [{"n": 1}])


def outcome(project):
    return [run["status"] for run in project.json("runs", "load")], len(project.rows("raw"))


@pytest.fixture
def elsewhere(tmp_path):
    """Starts commands that stay up in a second folder."""
    with contextlib.closing(Daemons(Project(tmp_path / "elsewhere" / "project"))) as started:
        yield started


@pytest.fixture
def own_server():
    with tempfile.TemporaryDirectory(prefix="tarn-postgres-") as folder:
        server = Server(Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.mark.parametrize("suite", ["test_state", "test_queue"])
def test_the_suites_of_the_state_pass_on_postgresql(postgres, suite):
    env = dict(os.environ, TARN_TEST_STATE=postgres.url, G_SLICE="always-malloc")
    subprocess.run([TARN.parent / "tests" / suite], env=env, check=True, timeout=300)
    assert postgres.value("select count(*) from tarn.migrations") > 0


def test_reading_creates_nothing_and_writing_needs_only_the_schema(project, postgres):
    role, url = postgres.role("app")
    postgres.sql("create table runs (mine int)")
    define(project, url)
    assert project.json("runs") == []
    assert "create the schema tarn" in project.fails("pause", "load")
    postgres.sql(f"create schema tarn authorization {role}")
    project.tarn("status", status=None)
    assert postgres.sql("select 1 from pg_tables where schemaname = 'tarn'") == []
    ring(project)
    assert postgres.value("select status from tarn.runs") == "succeeded"
    assert not (project.path / ".tarn" / "state.db").exists()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://admin:wrong-sesame@127.0.0.1:{port}/postgres", "password authentication"),
        ("postgresql://admin:{password}@127.0.0.1:{port}/absent", "does not exist"),
        ("postgresql://admin:a@sesame@127.0.0.1:{port}/postgres", "%40"),
        ("mysql://admin:{password}@127.0.0.1:{port}/postgres", "postgresql:// URL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(project, postgres_server, url, words):
    define(project, url.format(port=postgres_server.port, password=PASSWORD))
    message = project.tarn("runs", status=None).stderr
    assert words in message
    assert "sesame" not in message
    assert "connector" not in message


def test_no_machine_makes_a_secret_key_of_its_own(project, postgres):
    postgres.sql("create table people (id int primary key, email text)")
    shared = {
        "state": postgres.url,
        "connectors": {"pg": {"type": "postgres", "url": postgres.url}},
        "sources": {"shop": {"from": "pg", "overrides": {"people": {"hash": ["email"]}}}},
    }
    project.define(shared)
    assert "secret_key must be set" in project.tarn("run", "shop", status=None).stderr
    project.define({**shared, "secret_key": "the same everywhere"})
    project.run("shop")
    assert not (project.path / ".tarn" / "secret_key").exists()


def test_a_copy_carries_every_row_and_work_goes_on(project, daemons, postgres):
    define(project, ".tarn/state.db")
    ring(project)
    token = token_for(project, "admin")
    scheduler = daemons("scheduler")
    wait_for_runs(project, "load", "queued")
    scheduler.stop()
    many = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 450)"
    state(project, f"{many} insert into log_lines select 'r', i, i, 'info', null, 'é''' from n")
    assert "first set `state`" in project.fails("state", "copy", ".tarn/state.db", status=2)

    define(project, postgres.url)
    assert "no file" in project.fails("state", "copy", "absent.db", status=2)
    assert PASSWORD not in project.fails("state", "copy", postgres.url, status=2)
    (counts,) = project.json("state", "copy", ".tarn/state.db")
    for (table,) in state(project, "select name from sqlite_master where type = 'table'"):
        rows = state(project, f"select * from {table}")
        assert set(postgres.sql(f"select * from tarn.{table}")) == set(rows)
        assert table == "migrations" or counts[table] == len(rows)
    assert "in use already" in project.fails("state", "copy", ".tarn/state.db", status=2)

    project.file("go", "")
    api = Api(daemons, "serve", admin=token)
    daemons("worker", "sync")
    postgres.wait_for(ENDED)
    assert outcome(project) == (["succeeded"], 1)
    assert api.get("/api/runs").status == 200


def test_commands_and_routes_find_what_they_stored(project, daemons, postgres):
    define(project, postgres.url)
    project.file("go", "")
    ring(project)
    run_id = project.run("load")["run_id"]
    assert "1 inserted" in project.tarn("logs", run_id).stdout
    project.tarn("pause", "load")
    assert "paused" in project.tarn("status", status=None).stdout
    project.tarn("resume", "load")
    api = Api(daemons, "serve", admin=token_for(project, "admin"))
    assert run_id in api.get("/api/runs").text
    assert api.get("/metrics").status == 200
    assert [token["name"] for token in project.json("token", "list")] == ["admin"]
    project.tarn("token", "revoke", "admin")
    assert api.get("/api/runs").status == 401
    project.tarn("maintain")
    project.tarn("drop", "raw", "--yes")
    assert postgres.sql("select dataset from tarn.dataset_reads") == [("bell",)]


def test_a_carried_connection_is_refreshed_once_between_two_machines(project, tmp_path, postgres):
    other = Project(tmp_path / "other")
    with Provider() as crm:
        crm.notes = {"a": [1, 2]}
        sync = {"from": "crm", "mode": "append", "read": {"path": "/notes"}, "retries": 0}
        definitions = {
            "connectors": {"crm": crm.connector()},
            "datasets": {name: {"columns": {"id": "int64"}} for name in ("notes", "copy")},
            "syncs": {"pull": sync | {"into": "notes"}, "again": sync | {"into": "copy"}},
        }
        project.define(definitions)
        crm.connect(project, "crm", "a")
        key = (project.path / ".tarn" / "secret_key").read_text()
        for machine in (project, other):
            machine.define(definitions | {"state": postgres.url, "secret_key": key})
        project.tarn("state", "copy", ".tarn/state.db")

        crm.access.clear()
        crm.requests.clear()
        crm.inject(lambda: time.sleep(0.3), when=lambda request: request.path == "/token")
        with project.start("run", "pull") as one, other.start("run", "again") as two:
            assert (one.wait(60), two.wait(60)) == (0, 0)
        assert [request.path for request in crm.requests].count("/token") == 1
        assert len(project.rows("notes")) == len(other.rows("copy")) == 2
        crm.connect(other, "crm", "a")
        project.run("pull")


def test_a_file_with_a_run_at_work_is_not_copied(project, postgres):
    define(project, ".tarn/state.db")
    with project.start("run", "load"):
        try:
            announced(project, "pid")
            project.env["STATE_URL"] = postgres.url
            assert "is at work" in project.fails("state", "copy", ".tarn/state.db", status=2)
        finally:
            project.file("go", "")


def test_a_run_and_its_daemons_outlast_a_restart_of_the_server(project, own_server):
    define(project, own_server.url("postgres"))
    with contextlib.closing(Daemons(project)) as daemons:
        ring(project)
        daemons("scheduler")
        worker = daemons("worker", "sync")
        program = announced(project, "pid")
        for pid in (worker.process.pid, *worker.children()):
            assert PASSWORD not in Path(f"/proc/{pid}/cmdline").read_text()
        own_server.stop()
        project.file("go", "")
        wait_until(lambda: has_ended(program))
        own_server.resume()
        worker.wait_for("ok ")
        assert outcome(project) == (["succeeded"], 1)
        ring(project)
        worker.wait_for("ok ", 2)
        assert outcome(project) == (["succeeded"] * 2, 2)


def writers_held_up(postgres):
    """Takes the turn to write, until it is closed."""
    session = Session(postgres.url)
    session.sql("begin; select pg_advisory_xact_lock(1952543342)")
    return contextlib.closing(session)


def test_a_worker_frozen_in_a_transaction_holds_up_nobody_and_repeats_nothing(
    project, daemons, elsewhere, postgres
):
    define(project, postgres.url)
    define(elsewhere.project, postgres.url, project.lake)
    ring(project)
    daemons("scheduler")
    frozen = daemons("worker", "sync", "--lease", 1)
    announced(project, "pid")
    (child,) = frozen.children()
    with writers_held_up(postgres):
        postgres.wait_for(
            "select 1 from pg_stat_activity"
            " where wait_event = 'advisory' and datname = current_database()"
        )
        for pid in (frozen.process.pid, child):
            os.kill(pid, signal.SIGSTOP)
    try:
        elsewhere.project.file("go", "")
        successor = elsewhere("worker", "sync")
        successor.wait_for("ok ")
        successor.stop()
        project.file("go", "")
    finally:
        os.kill(child, signal.SIGCONT)
    wait_until(lambda: has_ended(child))
    frozen.signal(signal.SIGCONT)
    assert outcome(project) == (["succeeded"], 1)
    ring(project)
    postgres.wait_for(f"{ENDED} offset 1")
    assert outcome(project) == (["succeeded"] * 2, 2)


def test_a_follower_tells_of_its_lag_through_the_shared_state(project, postgres, daemons):
    postgres.sql("create table t (id integer primary key)")
    source = {"cdc": True, "follow": True, "tables": ["t"]}
    define_source(project, connector(postgres.url), source, state=postgres.url)
    daemons("dev")
    wait_until(lambda: status(project)["following"] and status(project)["lag_seconds"] is not None)
    postgres.sql("insert into t values (1)")
    project.run("shop")
    assert live(project, "t", "id") == [(1,)]
