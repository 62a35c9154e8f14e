"""A source with change capture on one MySQL table: its first run, and catching up."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from bench.harness import Bench, Race, Rival, Sample, define, measure
from bench.workload import Workload
from tests.support.mariadb_server import LoggingServer

ROWS_PER_TRANSACTION = 10
TYPES = {
    "string": "varchar(100)",
    "decimal": "decimal(38,9)",
    "timestamp": "timestamp(3)",
    "date": "date",
    "int64": "bigint",
    "float64": "double",
}
ACCOUNT = """
    create database bench;
    create user bench identified by 'bench';
    grant select, replication client, replication slave on *.* to bench;
"""


@cache
def server() -> LoggingServer:
    """MySQL 9, or with TARN_TEST_MYSQL empty, Debian's MariaDB."""
    made = LoggingServer(Path(tempfile.mkdtemp(prefix="tarn-mysql-")))
    atexit.register(shutil.rmtree, made.folder)
    atexit.register(made.stop)
    if "TARN_TEST_MYSQL" not in os.environ:
        made.mysql_home = subprocess.check_output(["scripts/conda.sh", "mysql"], text=True).strip()
    redo = "redo-log-capacity" if made.mysql_home else "log-file-size"
    made.settings += ("--innodb-buffer-pool-size=3G", f"--innodb-{redo}=2G", "--local-infile")
    made.start()
    subprocess.run(client(made), input=ACCOUNT, text=True, check=True)
    return made


def client(to: LoggingServer) -> list[str]:
    options = ["--no-defaults", "--user=root", "--skip-column-names", "--local-infile"]
    return ["mariadb", *options, "--default-character-set=utf8mb4", f"--socket={to.socket}"]


def sql(*statements: str) -> list[str]:
    """The words of their results."""
    session = "set autocommit = 1, time_zone = '+00:00', sql_mode = 0, sql_big_selects = 1"
    script = "".join(f"{statement}//\n" for statement in (session, "use bench", *statements))
    command = [*client(server()), "--delimiter=//"]
    return subprocess.check_output(command, input=script, text=True).split()


def load(workload: Workload, table: str, key: str, rows: Path) -> None:
    """Makes the table, past the binary log."""
    kinds = workload.shape.columns
    columns = ", ".join(f"`{name}` {TYPES[kind.rstrip('?')]} null" for name, kind in kinds.items())
    fields = ", ".join(f"@{name}" for name in kinds)
    values = ", ".join(f"`{name}` = nullif(@{name}, space(0))" for name in kinds)
    sql(
        "set sql_log_bin = 0",
        f"drop table if exists {table}",
        f"create table {table} ({columns.replace(' null', '', 1)}, {key})",
        f"load data local infile '{rows}' into table {table} character set utf8mb4"
        f""" fields terminated by ',' optionally enclosed by '"' escaped by '' ignore 1 lines"""
        f" ({fields}) set {values}",
        f"analyze table {table}",
    )


def new_project(bench: Bench, name: str) -> Path:
    project = bench.fresh(name)
    url = f"mysql://bench:bench@127.0.0.1:{server().port}/bench?ssl-mode=disabled"
    source = {"from": "my", "cdc": True, "tables": [bench.workload.name]}
    connectors = {"my": {"type": "mysql", "url": url}}
    define(project, project="bench", connectors=connectors, sources={"db": source})
    return project


def thrown_away(least_bytes: int, *request: str) -> Sample:
    python = os.environ.get("PYTHON", "/usr/bin/python3")  # It has the tests' driver.
    sample = measure(python, "-m", "bench.peer_mysql", str(server().port), *request)
    seconds, received = sample.output.split()
    if int(received) < least_bytes:
        sys.exit(f"error: the server sent only {received} bytes for {request}")
    return replace(sample, seconds=float(seconds))


def first_mirror(bench: Bench) -> Race:
    name, rows = bench.workload.name, bench.workload.table("csv")
    load(bench.workload, name, "primary key (id)", rows)

    def tarn() -> Sample:
        project = new_project(bench, "tarn")
        sample = bench.tarn(project, "run", "db", "--json")
        bench.check(bench.table(project, f"db.{name}"), rows)
        return sample

    def select() -> Sample:
        return thrown_away(rows.stat().st_size // 2, f"select * from bench.{name}")

    return Race(tarn, [Rival("SELECT, thrown away", select, 1 / 1.3)])


def apply_changes(workload: Workload, changes: Path) -> None:
    load(workload, "changes", "seq serial", changes)
    names = [f"`{name}`" for name in workload.shape.columns]
    sql(
        "drop procedure if exists apply",
        f"""create procedure apply() begin
            declare done bigint default 0;
            declare last bigint default (select max(seq) from changes);
            while done < last do
                insert into {workload.name} select {", ".join(names)} from changes c
                    where seq > done and seq <= done + {ROWS_PER_TRANSACTION}
                    on duplicate key update {", ".join(f"{n} = c.{n}" for n in names)};
                set done = done + {ROWS_PER_TRANSACTION};
            end while;
        end""",
        "call apply()",
    )


def catch_up(bench: Bench) -> Race:
    """On as many changes as the table has rows."""
    workload, rows = bench.workload, bench.workload.table("csv")
    changes = workload.changes(workload.rows, "csv")
    load(workload, workload.name, "primary key (id)", rows)
    behind = new_project(bench, "behind")
    status = "show binary log status" if server().mysql_home else "show master status"
    file, offset, *_ = sql("flush binary logs", status)
    bench.tarn(behind, "run", "db", "--json")
    apply_changes(workload, changes)

    def tarn() -> Sample:
        project = bench.fresh("tarn", copy_of=behind)
        sample = bench.tarn(project, "run", "db", "--json")
        if "read completely" in sample.output:
            sys.exit(f"error: the log was not used: {sample.output}")
        bench.check(bench.table(project, f"db.{workload.name}"), rows, changes)
        return sample

    def dump() -> Sample:
        return thrown_away(changes.stat().st_size // 2, file, offset)

    return Race(tarn, [Rival("The binlog dump, thrown away", dump, 1 / 1.5)])
