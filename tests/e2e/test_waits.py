"""Every wait ends: for SQL that is being planned, and for a source that has fallen silent."""

import contextlib
import hashlib
import os
import signal
import socket
import threading
from pathlib import Path

import pytest
from support.daemons import statuses
from support.programs import python, wait_until

NUMBERS = {"columns": {"n": "int64"}}
# DuckDB takes many minutes to plan this, and looks for no interrupt meanwhile.
SUM = "+".join(["1"] * 900)
SLOW = f"greatest({', '.join([SUM] * 20)})"
SLOW_STEP = {"inputs": {"t": "raw"}, "output": "out", "sql": f"select {SLOW} as n from t"}


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def busy(project, *args):
    with project.start(*args) as process:
        try:
            wait_until(lambda: process.poll() is not None or cpu_seconds(process.pid) > 1)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def checked(check):
    return {"datasets": {"raw": NUMBERS | {"checks": {"slow": check}}}}


WRITE = ("write", "raw", "in.csv", "--mode", "append")


@pytest.mark.parametrize(
    ("definitions", "command", "number"),
    [
        ({}, ("query", f"select {SLOW}"), signal.SIGINT),
        ({"steps": {"slow": SLOW_STEP}}, ("check",), signal.SIGTERM),
        (checked(f"n < {SLOW}"), WRITE, signal.SIGTERM),
        (checked({"sql": f"from raw where n > {SLOW}"}), WRITE, signal.SIGTERM),
    ],
    ids=["query", "check", "condition", "query check"],
)
def test_a_signal_is_obeyed_while_sql_is_planned(project, definitions, command, number):
    project.define({"datasets": {"raw": NUMBERS}} | definitions)
    project.file("in.csv", "n\n1\n")
    with busy(project, *command) as process:
        process.send_signal(number)
        assert (process.wait(30), "cancelled" in process.stderr.read()) == (1, True)
    assert project.versions("raw") == []


def test_cancel_is_obeyed_while_a_step_is_planned(project):
    project.define({"datasets": {"raw": NUMBERS}, "steps": {"slow": SLOW_STEP}})
    with busy(project, "run", "slow") as process:
        wait_until(lambda: statuses(project, "slow"))
        project.tarn("cancel", "slow")
        assert process.wait(30) == 1
    assert (statuses(project, "slow"), project.versions("out")) == (["cancelled"], [])


def test_the_time_limit_holds_while_a_step_is_planned_and_the_rest_goes_on(project):
    project.file("in.csv", "n\n1\n")
    project.define(
        {
            "connectors": {"here": {"type": "file", "root": "."}},
            "datasets": {"raw": NUMBERS},
            "syncs": {"load": {"from": "here", "read": {"path": "in.csv"}, "into": "raw"}},
            "steps": {"slow": SLOW_STEP | {"timeout": "1s"}},
        }
    )
    slow, load = project.json("run", "slow", "load", status=1)
    assert "stopped at its time limit of 1s" in slow["error"]
    assert (load["inserted"], project.versions("out")) == (1, [])


def test_a_step_that_is_stopped_or_fails_leaves_the_pipelines_next_one_sound(project):
    steps = {
        "planning": {"sql": f"select {SLOW} as n from app.raw", "timeout": "1s"},
        "running": {
            "sql": "select max(hash(range)) as n from app.raw, range(1e15::int8)",
            "timeout": "1s",
        },
        "failing": {"sql": "select error('no') as n from app.raw"},
        "last": {"sql": "from app.raw"},
    }
    pipeline = {"steps": list(steps), "on_failure": "continue"}
    project.define(
        {"datasets": {"app.raw": NUMBERS}, "steps": steps, "pipelines": {"all": pipeline}}
    )
    project.write("app.raw", "append", [{"n": 1}])
    planning, running, failing, _ = project.run("all", status=1)["steps"]
    assert "time limit" in planning["error"]
    assert "time limit" in running["error"]
    assert failing["error"].endswith("no")
    assert project.rows("last") == [{"n": 1}]


def define_sync(project, connector, **sync):
    sync = {"from": "source", "into": "raw", "retries": 0, **sync}
    project.define(
        {"connectors": {"source": connector}, "datasets": {"raw": NUMBERS}, "syncs": {"load": sync}}
    )


@pytest.mark.parametrize(("kind", "read"), [("exec", {}), ("singer", {"table": "t"})])
def test_a_program_that_falls_silent_is_stopped(project, kind, read):
    command = ["sh", "-c", "echo connecting >&2; exec sleep 600"]
    define_sync(project, {"type": kind, "command": command, "read_timeout": "1s"}, read=read)
    error = project.fails("run", "load")
    assert "sh was silent for 1 s, after saying:\n    connecting" in error
    assert "raise the connector's read_timeout" in error


def test_a_program_that_only_logs_is_not_silent(project):
    body = """
        for _ in range(30):
            print("thinking", file=sys.stderr, flush=True)
            time.sleep(0.1)
        emit({"n": 1})
    """
    command = python(project, "feed.py", body)
    define_sync(project, {"type": "exec", "command": command, "read_timeout": "2s"})
    assert project.run("load")["inserted"] == 1


@contextlib.contextmanager
def trickling(start):
    """The URL of a server that answers with `start`, and then with spaces for ever."""
    done = threading.Event()

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as peer:
            peer.sendall(start)
            while not done.wait(0.01):
                peer.sendall(b" " if start else b"")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        done.set()


@pytest.mark.parametrize(
    ("start", "words"),
    [(b"", "did not answer in"), (b"HTTP/1.1 200 OK\r\n\r\n", "did not finish its reply in")],
)
def test_a_token_that_never_arrives_is_given_up(project, start, words):
    project.env["no_proxy"] = "*"
    with trickling(start) as url:
        auth = {
            "type": "client_credentials",
            "client_id": "tarn",
            "client_secret": "s3cret",
            "token_url": url,
        }
        connector = {"type": "rest", "base_url": url, "auth": auth, "timeout": "1s", "attempts": 1}
        define_sync(project, connector, read={"path": "/rows"})
        assert words in project.fails("run", "load")


def test_a_named_pipe_is_no_file_to_read(project):
    os.mkfifo(project.path / "in.csv")
    define_sync(project, {"type": "sqlite", "path": "in.csv"}, read={"table": "t"})
    assert "is not a regular file" in project.fails("run", "load")
    assert "is not a regular file" in project.fails(*WRITE)
    define_sync(project, {"type": "file", "root": "."}, read={"path": "in.csv"})
    assert "in.csv" in project.fails("run", "load")


def test_a_blob_waits_for_the_writer_of_a_named_pipe_until_a_signal(project):
    project.define({})
    pipe = project.path / "pipe"
    os.mkfifo(pipe)
    with project.start("blob", "put", "pipe") as process:
        pipe.write_text("late")
        assert hashlib.sha256(b"late").hexdigest() in process.stdout.read()
    with project.start("blob", "put", "pipe") as process:
        try:
            files = Path(f"/proc/{process.pid}/fd")
            wait_until(lambda: pipe.resolve() in [file.resolve() for file in files.iterdir()])
            process.terminate()
            assert process.wait(30) == 1
        finally:
            process.kill()
