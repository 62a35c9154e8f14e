"""A source's first run, on one PostgreSQL table."""

import atexit
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from bench.harness import Bench, Race, Rival, Sample, define, measure
from bench.workload import Workload
from tests.support.postgres_server import Server, program

TYPES = {
    "string": "text",
    "decimal": "numeric(38,9)",
    "timestamp": "timestamptz",
    "date": "date",
    "int64": "bigint",
    "float64": "double precision",
}


@cache
def server_url() -> str:
    # Not in the benchmark's folder, which the server's user may be unable to reach.
    server = Server(Path(tempfile.mkdtemp(prefix="tarn-postgres-")))
    atexit.register(shutil.rmtree, server.folder)
    atexit.register(server.stop)
    server.start(wal_level="minimal", max_wal_senders=0, autovacuum="off")
    return server.url("postgres")


def psql(*statements: str) -> list[str | Path]:
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--output=/dev/null"]
    return [program("psql"), *options, *(f"--command={s}" for s in statements), server_url()]


def fill_table(workload: Workload) -> None:
    columns = (f'"{n}" {TYPES[kind.rstrip("?")]}' for n, kind in workload.shape.columns.items())
    statements = (
        "set client_min_messages = warning",
        f"drop table if exists {workload.name}",
        f"create table {workload.name} ({', '.join(columns)})",
        f"copy {workload.name} from stdin (format csv, header)",
        f"alter table {workload.name} add primary key (id)",
        f"vacuum freeze analyze {workload.name}",
        "checkpoint",
    )
    with workload.table("csv").open() as rows:
        subprocess.run(psql(*statements), stdin=rows, check=True)


def postgres(bench: Bench) -> Race:
    name = bench.workload.name
    fill_table(bench.workload)
    environment = subprocess.check_output(["scripts/conda.sh", "connectorx"], text=True).strip()

    def tarn() -> Sample:
        project = bench.fresh("tarn")
        definitions = {
            "project": "bench",
            "connectors": {"pg": {"type": "postgres", "url": server_url()}},
            "sources": {"db": {"from": "pg", "tables": [name]}},
        }
        define(project, **definitions)
        sample = bench.tarn(project, "run", "db", "--json")
        bench.check(bench.table(project, f"db.{name}"), bench.workload.table("csv"))
        return sample

    def connectorx() -> Sample:
        arguments = (server_url(), name, bench.fresh("peer") / "table.parquet")
        sample = measure(f"{environment}/bin/python", "-m", "bench.peer_connectorx", *arguments)
        return replace(sample, seconds=float(sample.output))

    def copy() -> Sample:
        return measure(*psql(f"copy {name} to stdout (format binary)"))

    rivals = [
        Rival("ConnectorX to Parquet", connectorx, 2),
        Rival("COPY, thrown away", copy, 1 / 1.3),
    ]
    return Race(tarn, rivals)
