"""Following PostgreSQL: the lag under load, catching up, and one busy table among many."""

import bisect
import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import define, measure
from bench.jobs import s3
from tests.support.postgres_server import Server, program

ROWS_PER_SECOND = 5000
ROWS_PER_TRANSACTION = 10
TABLE = """
    create table {name} (id bigint primary key, n bigint, amount numeric(12,2), at timestamptz,
        status text, note text);
    insert into {name} select i, 0, i % 100000 / 100.0, to_timestamp(1767225600 + i),
        (array['new', 'paid', 'sent'])[i % 3 + 1], md5(i::text) from generate_series(1, {rows}) i;
"""


class Mirror:
    """A database, and a project that follows it."""

    def __init__(self, tarn: Path, project: Path, url: str) -> None:
        self.tarn, self.project, self.url = tarn, project, url
        source = {"from": "pg", "cdc": {"slot": "tarn", "publication": "tarn"}, "follow": True}
        connectors = {"pg": {"type": "postgres", "url": url}}
        define(project, project="bench", connectors=connectors, sources={"db": source})

    def sql(self, *statements: str) -> str:
        options = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        command = [str(program("psql")), *options, self.url]
        return subprocess.check_output(command, input=";\n".join(statements), text=True).strip()

    def load(self) -> None:
        self.sql("vacuum freeze analyze", "checkpoint")
        measure(self.tarn, "-C", self.project, "run", "db", "--json")

    def check(self, table: str) -> int:
        """Compares it with its mirror, and gives the number of changes that it has had."""
        totals = "select count(*), sum(n), sum(n * id) from"
        query = ("query", f"{totals} db.{table} where not _deleted", "--format", "jsonl")
        found = json.loads(measure(self.tarn, "-C", self.project, *query).output).values()
        expected = self.sql(f"{totals} {table}").split("|")
        if list(map(str, found)) != expected:
            sys.exit(f"error: the mirror of {table} has {list(found)}, not {expected}")
        return int(expected[1])

    def as_of(self) -> float:
        """The instant up to which all commits can be read. It is stored only once they can."""
        with contextlib.closing(sqlite3.connect(self.project / ".tarn" / "state.db", 30)) as state:
            rows = state.execute("select as_of from followers").fetchall()
        return float(rows[0][0]) / 1e6 if rows else 0

    def catch_up(self, follower: subprocess.Popen[bytes]) -> None:
        now = time.time()
        while self.as_of() < now:
            if follower.poll() is not None:
                sys.exit("error: the follower has ended")
            time.sleep(0.02)

    @contextlib.contextmanager
    def following(self) -> Iterator[subprocess.Popen[bytes]]:
        command = [str(self.tarn), "-C", str(self.project), "run", "db", "--follow"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as follower:
            try:
                self.catch_up(follower)
                yield follower
            finally:
                follower.terminate()

    def write(self, script: str, per_second: int, seconds: int) -> subprocess.Popen[bytes]:
        (self.project / "script.sql").write_text(script)
        options = ["-n", "-c2", f"-R{per_second}", f"-T{seconds}", "--max-tries=5", "-fscript.sql"]
        command = [str(program("pgbench")), *options, self.url]
        return subprocess.Popen(command, cwd=self.project, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def mirror(tarn: Path, folder: Path) -> Iterator[Mirror]:
    # Not in the benchmark's folder, which the server's user may be unable to reach.
    server = Server(Path(tempfile.mkdtemp(prefix="tarn-postgres-")))
    try:
        server.start(wal_level="logical", autovacuum="off", max_wal_size="4GB")
        with tempfile.TemporaryDirectory(dir=folder) as project:
            yield Mirror(tarn, Path(project), server.url("postgres"))
    finally:
        server.stop()
        shutil.rmtree(server.folder)


def cpu_seconds(pid: int) -> float:
    """To the nanosecond: this is how Linux names another process's clock."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def watch_lags(m: Mirror, writer: subprocess.Popen[bytes]) -> list[float]:
    """For a commit at every millisecond while it writes, how long until it could be read."""
    began, cuts, seen = time.time(), [m.as_of()], [time.time()]
    ended = None
    while not ended or cuts[-1] < ended:
        ended = ended or (time.time() if writer.poll() is not None else None)
        time.sleep(0.02)
        if (as_of := m.as_of()) > cuts[-1]:
            cuts.append(as_of)
            seen.append(time.time())
    commits = (began + ms / 1000 for ms in range(int((ended - began) * 1000)))
    return sorted(seen[bisect.bisect_left(cuts, at)] - at for at in commits)


def report_lag(tarn: Path, folder: Path, rows: int, seconds: int, on_minio: bool) -> None:
    with mirror(tarn, folder) as m:
        if on_minio:
            define(m.project, lake=s3.server(folder).new_lake())
        m.sql(TABLE.format(name="t", rows=rows))
        m.load()
        keys = [f"k{i}" for i in range(ROWS_PER_TRANSACTION)]
        script = "".join(f"\\set {key} random(1, {rows})\n" for key in keys)
        script += f"update t set n = n + 1, at = now() where id in (:{', :'.join(keys)});"
        with m.following() as follower:
            before = cpu_seconds(follower.pid)
            with m.write(script, ROWS_PER_SECOND // ROWS_PER_TRANSACTION, seconds) as writer:
                lags = watch_lags(m, writer)
            cores, peak = (cpu_seconds(follower.pid) - before) / seconds, peak_mib(follower.pid)
        rate = m.check("t") / seconds
    print(f"\nFollowing {rate:,.0f} changed rows a second, for {seconds} s, over {rows:,} rows\n")
    print("| Lake | Median lag | 99% within | Longest | Cores | Peak memory |")
    print("|---|---|---|---|---|---|")
    shown = " | ".join(f"{lags[int(part * (len(lags) - 1))]:.2f} s" for part in (0.5, 0.99, 1))
    print(f"| {'MinIO' if on_minio else 'Disk'} | {shown} | {cores:.2f} | {peak:.0f} MiB |")


def report_catching_up(tarn: Path, folder: Path, changes: int) -> None:
    with mirror(tarn, folder) as m:
        m.sql(TABLE.format(name="t", rows=changes))
        m.load()
        m.sql("select pg_copy_logical_replication_slot('tarn', 'peer')")
        update = "update t set n = n + 1 where id > {} and id <= {}"
        m.sql(*(update.format(at, at + 1000) for at in range(0, changes, 1000)))
        end = m.sql("checkpoint", "select pg_current_wal_flush_lsn()")
        options = ["--start", "--slot=peer", f"--endpos={end}", "--file=/dev/null"]
        options += ["--option=proto_version=1", "--option=publication_names=tarn"]
        peer = measure(str(program("pg_recvlogical")), f"--dbname={m.url}", *options).seconds
        began = time.perf_counter()
        with m.following() as follower:
            seconds, peak = time.perf_counter() - began, peak_mib(follower.pid)
        m.check("t")
    print(f"\nCatching up on {changes:,} changes\n")
    print("| Tarn | Peak memory | pg_recvlogical, thrown away | Ratio |\n|---|---|---|---|")
    print(f"| {seconds:.2f} s | {peak:.0f} MiB | {peer:.2f} s | {seconds / peer:.2f} |")


def bytes_written(pid: int) -> int:
    """To files and sockets alike."""
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("wchar"))


def cost_of_a_row(tarn: Path, folder: Path, tables: int, changes: int) -> tuple[float, float]:
    """In milliseconds of CPU, and bytes written."""
    with mirror(tarn, folder) as m:
        m.sql(*(TABLE.format(name=f"t{i}", rows=100) for i in range(tables)))
        m.load()
        with m.following() as follower:
            time.sleep(3)  # For it to have looked at every table's tail.
            cpu, written = cpu_seconds(follower.pid), bytes_written(follower.pid)
            for _ in range(changes):
                m.sql("update t0 set n = n + 1 where id = 1")
                m.catch_up(follower)
            cpu, written = cpu_seconds(follower.pid) - cpu, bytes_written(follower.pid) - written
        m.check("t0")
    return 1000 * cpu / changes, written / changes


def report_many_tables(tarn: Path, folder: Path, changes: int) -> None:
    few, many = (cost_of_a_row(tarn, folder, tables, changes) for tables in (10, 1000))
    print(f"\nOne changed row in each of {changes} cuts, while following\n")
    print("| For each | 10 tables | 1,000 tables | Ratio |\n|---|---|---|---|")
    print(f"| CPU | {few[0]:.1f} ms | {many[0]:.1f} ms | {many[0] / few[0]:.2f} |")
    print(f"| Bytes written | {few[1]:,.0f} | {many[1]:,.0f} | {many[1] / few[1]:.2f} |")
