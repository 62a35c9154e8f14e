"""Pipelines of many small models."""

import json
import resource
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench.duck import Duck
from bench.harness import Bench, Race, Rival, Sample, define

MODELS = 100
MANY_MODELS = 300
ROWS = 1000


def query(number: int) -> str:
    """Ten chains of filters, joins and groups."""
    before = "seed" if number < 10 else f"m{number - 10:02}"
    return (
        f"select id, kind, n + {number} as n from {before} where id % 97 <> {number % 97}",
        f"select a.id, b.kind, a.n from {before} a join seed b using (id)",
        f"select id, kind, max(n) as n from {before} group by all",
    )[number % 3]


def prepare(bench: Bench, models: int) -> Path:
    """A project whose seed is loaded, and whose models are not yet built."""
    project = bench.fresh("tarn")
    definitions = {
        "datasets": {"seed": {"columns": {"id": "int64", "kind": "string", "n": "int64"}}},
        "pipelines": {"models": {"steps": ["m*"]}},
    }
    define(project, **definitions)
    (project / "steps").mkdir()
    for number in range(models):
        (project / "steps" / f"m{number:02}.sql").write_text(query(number))
    seed = project / "seed.csv"
    seed.write_text("id,kind,n\n" + "".join(f"{i},k{i % 7},{i * 3}\n" for i in range(ROWS)))
    bench.tarn(project, "write", "seed", seed, "--mode", "snapshot")
    return project


def run_many(bench: Bench, project: Path, field: str) -> Sample:
    sample = bench.tarn(project, "run", "models", "--json")
    if sum(step[field] for step in json.loads(sample.output)["steps"]) != MANY_MODELS:
        sys.exit(f"error: {field} is not true of every model")
    return replace(sample, seconds=sample.cpu_seconds)


def beside_first_run(bench: Bench, command: Callable[[Path], Sample]) -> Race:
    """A command on models that are built. The times are CPU times."""
    start = prepare(bench, MANY_MODELS)
    built = bench.fresh("built", copy_of=start)
    bench.tarn(built, "run", "models")

    def first() -> Sample:
        return run_many(bench, bench.fresh("first", copy_of=start), "new_version")

    return Race(lambda: command(built), [Rival("Their first run", first, 10)])


def up_to_date(bench: Bench) -> Race:
    return beside_first_run(bench, lambda project: run_many(bench, project, "up_to_date"))


def check(bench: Bench) -> Race:
    def command(project: Path) -> Sample:
        sample = bench.tarn(project, "check", "--json")
        if json.loads(sample.output)["steps"] != MANY_MODELS:
            sys.exit("error: not every model was checked")
        return replace(sample, seconds=sample.cpu_seconds)

    return beside_first_run(bench, command)


def forced(bench: Bench) -> Race:
    """Every model is run, and gives the rows that it has."""
    project = prepare(bench, MODELS)
    bench.tarn(project, "run", "models")

    duck = Duck(bench.program)
    for folder in (project / ".tarn" / "lake").glob("[!.]*"):
        duck.run(f"create view {folder.name} as from '{folder}/*.parquet'")

    def tarn() -> Sample:
        sample = bench.tarn(project, "run", "models", "--force", "--json")
        steps = json.loads(sample.output)["steps"]
        if len(steps) != MODELS or any(s["new_version"] or s["up_to_date"] for s in steps):
            sys.exit("error: a model was not run, or changed although its inputs did not")
        return sample

    def queries() -> Sample:
        seconds = sum(duck.run(query(number)) for number in range(MODELS))
        return Sample(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "")

    return Race(tarn, [Rival("Their queries in DuckDB", queries, 1 / 4)])
