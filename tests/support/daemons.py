"""The commands that stay up, and ways to watch them that start no process."""

import contextlib
import os
import signal
import sqlite3
from pathlib import Path

from support.programs import wait_until


class Daemon:
    def __init__(self, project, log, args):
        self.log = log
        with log.open("w") as file:
            self.process = project.start(*args, stdout=file, stderr=file)

    def output(self):
        return self.log.read_text()

    def wait_for(self, words, count=1):
        wait_until(lambda: self.output().count(words) >= count or self.process.poll() is not None)
        assert self.output().count(words) >= count, self.output()

    def children(self, command=b"do-queued-run"):
        """The processes that do its runs, or that have another hidden command."""
        found = []
        for listing in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                for pid in listing.read_text().split():
                    if command in Path(f"/proc/{pid}/cmdline").read_bytes():
                        found.append(int(pid))
        return found

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.output()


class Daemons:
    """Calling it starts one. Those still up at the end must stop cleanly."""

    def __init__(self, project):
        self.project = project
        self.started = []

    def __call__(self, *args):
        if args[0] in ("dev", "serve"):  # The usual port may be taken.
            args += ("--listen", "127.0.0.1:0")
        log = self.project.path.parent / f"daemon-{len(self.started)}.log"
        self.started.append(Daemon(self.project, log, args))
        return self.started[-1]

    def close(self):
        try:
            for daemon in self.started:
                if daemon.process.poll() is None:
                    daemon.signal(signal.SIGCONT)
                    daemon.stop()
        finally:
            for daemon in self.started:
                daemon.kill()
                print(daemon.process.args[1:], daemon.output())


def state(project, sql, *parameters):
    """The rows of a statement on the state database; none until that has its tables."""
    address = f"file:{project.path}/.tarn/state.db?mode=rw"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=30)) as db, db:
            return db.execute(sql, parameters).fetchall()
    except sqlite3.OperationalError as error:
        assert "no such table" in str(error) or "unable to open" in str(error), error
        return []


def freeze(project, *pids):
    """Stops processes at a moment when none of them is writing to the state database."""
    with contextlib.closing(sqlite3.connect(project.path / ".tarn" / "state.db", 30)) as db:
        db.execute("begin immediate")
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        threads = [stat for pid in pids for stat in Path(f"/proc/{pid}/task").glob("*/stat")]
        wait_until(lambda: all(not t.exists() or ") T " in t.read_text() for t in threads))


def statuses(project, definition):
    """Of its runs, oldest first."""
    sql = "select status from runs where id = ? and place = 0 order by started_at"
    return [status for (status,) in state(project, sql, definition)]


def wait_for_runs(project, definition, *expected):
    wait_until(lambda: statuses(project, definition) == list(expected))


def wait_for_scheduler(project):
    """Until one has looked at every definition."""
    wait_until(lambda: state(project, "select 1 from standings where id = 'maintain'"))


def wait_for_rest(project):
    """Until every event is delivered and every run has ended."""
    busy = "select 1 from events union select 1 from queue"
    wait_until(lambda: not state(project, busy))


def turn_back(project, definition, seconds):
    """As if no scheduler had run for so long."""
    sql = "update standings set ticked_at = ticked_at - ? where id = ?"
    state(project, sql, seconds * 10**6, definition)
