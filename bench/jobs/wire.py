"""The server in PostgreSQL's protocol: many rows, and a small query in an open session."""

import atexit
import ctypes
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from bench.harness import Bench, Race, Rival, Sample, define
from bench.jobs import mirror
from bench.jobs.webhooks import wait_until
from tests.support.postgres_server import program

SMALL_ROWS = 1000
SMALL_QUERY = "select id % 10 as digit, count(*) as n from small where id > 5 group by 1 order by 1"


class Session:
    """A connection of libpq's, which gathers a result and throws it away."""

    def __init__(self, url: str, server_pid: int | None = None):
        self.libpq = ctypes.CDLL("libpq.so.5")
        self.libpq.PQconnectdb.restype = self.libpq.PQexec.restype = ctypes.c_void_p
        self.connection = ctypes.c_void_p(self.libpq.PQconnectdb(url.encode()))
        self.server_pid = server_pid

    def seconds(self, sql: str, rows: int) -> float:
        started = time.perf_counter()
        result = ctypes.c_void_p(self.libpq.PQexec(self.connection, sql.encode()))
        seconds = time.perf_counter() - started
        if self.libpq.PQntuples(result) != rows:
            sys.exit(f"error: this did not give {rows} rows: {sql}")
        self.libpq.PQclear(result)
        return seconds

    def sample(self, sql: str, rows: int, repeats: int = 1) -> Sample:
        """Its memory is the peak of the process that answers."""
        seconds = median(self.seconds(sql, rows) for _ in range(repeats))
        pids = [self.libpq.PQbackendPID(self.connection)]
        if self.server_pid:
            listings = Path(f"/proc/{self.server_pid}/task").glob("*/children")
            pids = [pid for listing in listings for pid in listing.read_text().split()]
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return Sample(seconds, max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 1024, "")


def serve(bench: Bench, project: Path) -> tuple[str, Session]:
    token = bench.tarn(project, "token", "create", "bench", "--role", "admin").output.strip()
    log = project / "serve.log"
    flags = ["--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0", "--query-timeout", "10m"]
    with log.open("w") as file:
        server = subprocess.Popen([bench.program, "-C", project, "serve", *flags], stderr=file)
    atexit.register(server.terminate)
    wait_until(lambda: "/api/datasets" in log.read_text(), "the server")
    address = re.findall(r"postgresql://([\d.:]+)", log.read_text())[0]
    url = f"postgresql://bench:{token}@{address}/bench"
    return url, Session(url, server.pid)


def digest_of_rows(url: str, sql: str) -> bytes:
    command = 'PGTZ=UTC "$0" -XAt -v FETCH_COUNT=50000 -c "$1" "$2" | LC_ALL=C sort | md5sum'
    return subprocess.check_output(
        ["bash", "-o", "pipefail", "-c", command, program("psql"), sql, url]
    )


def many_rows(bench: Bench) -> Race:
    project = bench.project("tarn")
    bench.write(project, "snapshot", bench.workload.table("csv"))
    mirror.fill_table(bench.workload)
    url, ours = serve(bench, project)
    theirs = Session(mirror.server_url())
    sql, rows = f"select * from {bench.workload.name}", bench.workload.rows
    if digest_of_rows(url, sql) != digest_of_rows(mirror.server_url(), sql):
        sys.exit("error: psql does not print the same rows from Tarn as from PostgreSQL")
    rival = Rival("PostgreSQL", lambda: theirs.sample(sql, rows), 1 / 1.25)
    return Race(lambda: ours.sample(sql, rows), [rival])


def small_query(bench: Bench) -> Race:
    project = bench.fresh("tarn")
    define(project, datasets={"small": {"columns": {"id": "int64"}}})
    (project / "small.csv").write_text("\n".join(["id", *map(str, range(SMALL_ROWS))]))
    bench.tarn(project, "write", "small", project / "small.csv", "--mode", "snapshot", "--json")
    _, session = serve(bench, project)
    rival = Rival("tarn query", lambda: bench.tarn(project, "query", SMALL_QUERY), 5)
    return Race(lambda: session.sample(SMALL_QUERY, 10, repeats=21), [rival])
