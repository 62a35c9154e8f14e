"""The exec connector: what a program is given, what it may print, and how it ends."""

import json
import os
import signal

import pytest
from support.programs import announced, has_ended, python, wait_until
from support.project import TARN


def define(project, body, connector=None, **sync):
    command = python(project, "source.py", body)
    columns = {"id": "int64", "amount": "decimal?", "note": "string?"}
    project.define(
        {
            "connectors": {"erp": {"type": "exec", "command": command, **(connector or {})}},
            "datasets": {"orders": {"columns": columns, "primary_key": "id"}},
            "syncs": {"load": {"from": "erp", "into": "orders", **sync}},
        }
    )


def ids(project):
    return sorted(row["id"] for row in project.rows("orders"))


def test_a_program_learns_its_context_from_a_private_file(project):
    body = """
        path = os.environ["TARN_CONTEXT"]
        announce("seen", json.dumps({
            "context": context, "path": path, "mode": os.stat(path).st_mode & 0o777,
            "key": os.environ["KEY"], "bin": os.environ["TARN_BIN"], "stdin": sys.stdin.read(),
            "leads_group": os.getpgrp() == os.getpid(),
        }))
    """
    connector = {"config": {"region": "eu", "page": 50}, "env": {"KEY": "a b"}}
    define(project, body, connector, read={"entity": "orders"})
    record = project.run("load", stdin="not for the program")
    seen = json.loads(announced(project, "seen"))
    assert seen["context"] == {
        "project_id": "acme",
        "project_folder": str(project.path.resolve()),
        "sync_id": "load",
        "run_id": record["run_id"],
        "config": {"region": "eu", "page": 50},
        "read": {"entity": "orders"},
        "full": False,
        "from": None,
        "to": None,
    }
    assert (seen["mode"], seen["key"], seen["stdin"]) == (0o600, "a b", "")
    assert seen["leads_group"]
    assert os.path.samefile(seen["bin"], TARN)
    assert not os.path.exists(seen["path"])


def test_the_record_of_a_run_is_the_one_in_the_history(project):
    define(project, 'emit({"id": 1}, {"id": 2}, {"$delete": {"id": 1}})', mode="merge")
    record = project.run("load")
    assert project.json("runs") == [record]
    assert record.pop("run_id")
    assert record.pop("started_at") and record.pop("finished_at")
    assert record == {
        "id": "load",
        "kind": "sync",
        "status": "succeeded",
        "trigger": "manual",
        "dataset": "orders",
        "rows_read": 3,
        "inserted": 1,
        "updated": 0,
        "deleted": 0,
        "rejected": 0,
        "version": project.versions("orders")[0],
        "new_version": True,
        "warnings": [],
        "error": None,
    }
    assert ids(project) == [2]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ('sys.exit("the ERP said no")', ["status 1", "the ERP said no"]),
        ("os.kill(os.getpid(), 9)", ["signal 9"]),
        ('print("Done!")', ["stdout:3"]),
        ('print(\'{"id": 3\', end="")', ["stdout:3"]),
        ('print(\'{"id": 3\', end="", flush=True); os._exit(7)', ["status 7"]),
        ('emit({"id": 3, "amount": 1.5})', ["stdout:3", "amount"]),
        ('emit({"$error": {"kind": "other", "message": "no licence"}})', ["no licence"]),
    ],
)
def test_a_program_that_goes_wrong_leaves_rows_and_checkpoint(project, ending, words):
    sync = {"mode": "merge", "checkpoint": True}
    define(project, 'emit({"id": 1}, {"$checkpoint": "first"})', **sync)
    version = project.run("load")["version"]
    define(project, 'emit({"id": 2}, {"$checkpoint": "second"})\n' + ending, **sync)
    record = project.run("load", status=1)
    assert (record["status"], record["version"]) == ("failed", version)
    assert all(word in record["error"] for word in words), record["error"]
    assert ids(project) == [1]
    assert project.lines("checkpoint", "show", "load") == ["first"]


def test_a_missing_program_is_explained(project):
    define(project, "", {"command": ["python3 source.py"]})
    error = project.fails("run", "load")
    assert "python3 source.py" in error
    assert "no shell" in error


def test_refused_rows_stop_a_program_that_would_never_end(project):
    define(project, 'while True: emit({"id": "x"})')
    assert "stdout:10" in project.fails("run", "load")


def test_the_log_keeps_the_start_and_the_end_of_a_chatty_program(project):
    define(project, 'sys.stderr.write("".join(f"line {n}\\n" for n in range(30000)))')
    run_id = project.run("load")["run_id"]
    log = [line["text"] for line in project.json("logs", run_id)]
    assert log[:10000] == [f"line {n}" for n in range(10000)]
    assert log[10000].startswith("19800 lines")
    assert log[10001:-1] == [f"line {n}" for n in range(29800, 30000)]


def test_a_secret_that_a_program_prints_is_blanked(project):
    project.env["ERP_KEY"] = "sk-0123456789"
    define(project, 'sys.exit("bad key " + os.environ["KEY"])', {"env": {"KEY": "${ERP_KEY}"}})
    record = project.run("load", status=1)
    assert "bad key ***" in record["error"]
    assert "sk-0123456789" not in project.tarn("logs", record["run_id"]).stdout


FLAKY = """
    with open("attempts", "a") as file:
        file.write("x")
    attempt = os.path.getsize("attempts")
    emit({"id": attempt})
    if attempt < 2:
        emit({"$error": {"kind": context["read"]["kind"], "message": "try later"}})
"""


def test_a_transient_fault_is_retried_without_the_rows_before_it(project):
    define(project, FLAKY, mode="append", read={"kind": "transient"})
    record = project.run("load")
    assert ids(project) == [2]
    assert "try later" in project.tarn("logs", record["run_id"]).stdout


@pytest.mark.parametrize(
    ("kind", "retries", "flags"),
    [("transient", 0, []), ("cursor_gap", 2, []), ("transient", 2, ["--expect-version", "none"])],
)
def test_other_failures_are_not_retried(project, kind, retries, flags):
    define(project, FLAKY, read={"kind": kind}, retries=retries)
    assert "try later" in project.fails("run", "load", *flags)
    assert announced(project, "attempts") == "x"


SLEEPER = """
    emit({"id": 1})
    print("waiting", file=sys.stderr, flush=True)
    child = subprocess.Popen(["sleep", "600"])
    announce("pids", f"{os.getpid()} {child.pid}")
    child.wait()
"""


def test_a_timeout_stops_the_program(project):
    define(project, SLEEPER, timeout="1s")
    assert "time limit" in project.fails("run", "load")
    assert ids(project) == []


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")]
)
def test_nothing_outlives_a_run_that_is_stopped(project, how, status):
    define(project, SLEEPER)
    with project.start("run", "load") as tarn:
        try:
            pids = announced(project, "pids").split()
            (record,) = project.json("runs")
            assert record["status"] == "running"
            wait_until(lambda: "waiting" in project.tarn("logs", record["run_id"]).stdout)
        finally:
            tarn.send_signal(how)
        tarn.communicate()
    wait_until(lambda: all(map(has_ended, pids)))
    assert [run["status"] for run in project.json("runs")] == [status]
    assert project.versions("orders") == []


def test_a_program_that_says_it_left_rows_out_makes_no_snapshot(project):
    body = 'emit({"id": 1})\nemit({"$complete": False})'
    define(project, body, mode="snapshot")
    project.write("orders", "snapshot", [{"id": 2}])
    assert "left rows out" in project.fails("run", "load")
    assert ids(project) == [2]
    define(project, body, mode="merge")
    project.run("load")
    assert ids(project) == [1, 2]


def test_a_dry_run_says_that_it_runs_programs(project):
    command = python(project, "acts.py", "announce('acted'); emit({'n': 1})")
    project.define(
        {
            "connectors": {"feed": {"type": "exec", "command": command}},
            "datasets": {name: {"columns": {"n": "int64"}} for name in ("raw", "out")},
            "syncs": {"load": {"from": "feed", "into": "raw"}},
            "steps": {"shape": {"inputs": {"t": "raw"}, "output": "out", "run": command}},
        }
    )
    for definition in ("load", "shape"):
        (warning,) = project.run(definition, "--dry-run")["warnings"]
        assert warning.startswith("a dry run still runs the program")
        (project.path / "acted").unlink()
        assert project.run(definition)["warnings"] == []
