"""A small model with 40 checks, against the same with none. The times are CPU times."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.harness import Bench, Race, Rival, Sample, define

ROWS = 1000
CHECKS = 40
NUMBERS = [f"n{i}" for i in range(8)]


def prepare(bench: Bench, name: str, checks: Sequence[object]) -> Path:
    """A project whose seed is loaded, and whose model is not yet built."""
    project = bench.fresh(name)
    columns = {"id": "int64", "kind": "string"}
    model = {"checks": {f"c{i}": check for i, check in enumerate(checks)}}
    numbers = ", ".join(f"(id + {i}) % {ROWS} as {n}" for i, n in enumerate(NUMBERS))
    sql = f"select id, kind, timestamptz '2999-01-01' as seen, {numbers} from seed"
    define(
        project,
        datasets={"seed": {"columns": columns}, "model": model},
        steps={"model": {"sql": sql}},
    )
    seed = project / "seed.csv"
    seed.write_text("id,kind\n" + "".join(f"{i},k{i % 7}\n" for i in range(ROWS)))
    bench.tarn(project, "write", "seed", seed, "--mode", "snapshot")
    return project


def build(bench: Bench, start: Path) -> Sample:
    project = bench.fresh("run", copy_of=start)
    sample = bench.tarn(project, "run", "model", "--json")
    if json.loads(sample.output)["inserted"] != ROWS:
        sys.exit("error: the model was not built")
    return replace(sample, seconds=sample.cpu_seconds)


def race(bench: Bench, checks: Sequence[object]) -> Race:
    if len(checks) != CHECKS:
        sys.exit(f"error: the job has {len(checks)} checks")
    checked, bare = prepare(bench, "checked", checks), prepare(bench, "bare", [])
    rival = Rival("Tarn, with no check", lambda: build(bench, bare), 0.5)
    return Race(lambda: build(bench, checked), [rival])


def short(bench: Bench) -> Race:
    kinds = [f"k{i}" for i in range(7)]
    checks: list[object] = [{"not_null": n} for n in ["id", "kind", "seen", *NUMBERS]]
    checks += [{"unique": n} for n in ["id", *NUMBERS[:6], ["id", "kind"]]]
    checks += [{"column": n, "min": 0, "max": ROWS} for n in NUMBERS]
    checks += [{"column": "kind", "in": kinds, "where": f"{n} > 5"} for n in NUMBERS[:6]]
    checks += [{"column": n, "references": "seed.id"} for n in NUMBERS[:6]]
    return race(bench, [*checks, {"column": "seen", "within": "24h"}])


def queries(bench: Bench) -> Race:
    forms = [
        "from model where {} is null",
        "from model where {} < 0",
        "from model where {} > 1000 and kind <> 'k1'",
        "select {} from model group by all having count(*) > 1",
        "from model anti join seed on seed.id = {}",
    ]
    return race(bench, [{"sql": form.format(n)} for form in forms for n in NUMBERS])


def conditions(bench: Bench) -> Race:
    forms = ["{} is not null", "{} >= 0", "{} < 1000", "{} + id >= 0", "{} <> -1 or kind = 'k1'"]
    return race(bench, [form.format(n) for form in forms for n in NUMBERS])
