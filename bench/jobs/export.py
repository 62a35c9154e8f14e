"""Exports to PostgreSQL: the first, and one of 1,000 changes from a tail."""

import json
import subprocess
from pathlib import Path

from bench.harness import Bench, Race, Rival, Sample, define, measure
from bench.jobs.mirror import psql, server_url

CHANGES = 1000
QUIET = "set client_min_messages = warning"


def exporting(bench: Bench) -> Path:
    name, project = bench.workload.name, bench.project("tarn")
    dataset = {"columns": bench.workload.shape.columns, "primary_key": "id", "tail": True}
    define(
        project,
        datasets={name: dataset},
        connectors={"pg": {"type": "postgres", "url": server_url()}},
        exports={"out": {"from": name, "to": "pg", "write": {"schema": "sent"}}},
    )
    bench.write(project, "snapshot", bench.workload.table("csv"))
    return project


def first_run(bench: Bench, project: Path) -> Sample:
    subprocess.run(psql(QUIET, "drop schema if exists sent cascade", "checkpoint"), check=True)
    return bench.tarn(project, "run", "out", "--json")


def first(bench: Bench) -> Race:
    project, table = exporting(bench), f"sent.{bench.workload.name}"
    rows = bench.fresh("peer") / "rows"
    count = json.loads(first_run(bench, project).output)["inserted"]
    subprocess.run(psql(f"\\copy {table} to '{rows}' (format binary)"), check=True)

    def copy() -> Sample:
        empty = ("drop table if exists copied", f"create table copied (like {table})", "checkpoint")
        subprocess.run(psql(QUIET, *empty), check=True)
        load = f"\\copy copied from '{rows}' (format binary)"
        return measure(
            *psql(
                "begin",
                "truncate copied",
                load,
                "alter table copied add primary key (id)",
                "commit",
            )
        )

    def tarn() -> Sample:
        sample = first_run(bench, project)
        subprocess.run(psql(f"select 1 / (count(*) = {count})::int from {table}"), check=True)
        return sample

    return Race(tarn, [Rival("COPY from a binary file, then the key", copy, 1 / 1.3)])


def changes(bench: Bench) -> Race:
    project, name = exporting(bench), bench.workload.name
    first_run(bench, project)
    some = bench.fresh("peer") / "some.jsonl"
    sql = f"from {name} order by hash(id) limit {CHANGES}"
    bench.tarn(project, "query", sql, "--output", str(some))

    def tarn() -> Sample:
        bench.write(project, "merge", some)  # A tail takes each as a change.
        sample = bench.tarn(project, "run", "out", "--json")
        assert json.loads(sample.output)["updated"] == CHANGES
        return sample

    return Race(tarn, [Rival("The first export", lambda: first_run(bench, project), 10)])
