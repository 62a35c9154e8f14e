"""Seeded queries and histories: each incremental model must equal its twin, which runs in full."""

import random
import re

import pytest
from support.effort import EFFORT
from support.queries import Queries, Table

pytestmark = pytest.mark.many_runs

MODELS, ROUNDS, KEYS = 8, 6, 12
VALUES = {"x": "int64?", "y": "int64?"}
INPUTS = {
    "tailed": {"columns": {"id": "int64", **VALUES}, "primary_key": "id", "tail": True},
    "plain": {"columns": {"id": "int64", "part": "int64", **VALUES}, "primary_key": ["id", "part"]},
    # Its ids are distinct too, but Tarn does not know.
    "keyless": {"columns": {"id": "int64", **VALUES}},
}
# What a generated query can have that is known to need a full run.
FAIR_CAUSES = re.compile("comes from|without an equality|partitioned by an?|has not been built")


def define(project, rng):
    tables = [
        Table(name, list(d["columns"]), ["id", "part"] if name == "plain" else ["id"])
        for name, d in INPUTS.items()
    ]
    queries = Queries(rng, tables)
    datasets, steps = dict(INPUTS), {}
    for number in range(MODELS):
        sql, columns, key = queries.new(rng.randint(1, 3))
        name = f"kept.m{number}"
        steps[name] = {"sql": sql, "incremental": True}
        steps[f"whole.m{number}"] = {"sql": sql.replace("kept.", "whole.")}
        datasets[name] = {"primary_key": key, "tail": rng.random() < 0.5}
        datasets[f"whole.m{number}"] = {"primary_key": key}
        if len(key) <= 2:
            tables.append(Table(name, columns, key))
    project.define(
        {
            "retention": {"versions": "0s", "grace": "0s"},
            "datasets": datasets,
            "steps": steps,
            "pipelines": {"models": {"steps": ["*"]}},
        }
    )
    return steps


def new_row(rng, name, key):
    row = {"id": key, **{c: rng.choice([None, *range(6)]) for c in VALUES}}
    return {**row, "part": rng.randrange(2)} if name == "plain" else row


def delete_of(row):
    return {"$delete": {name: value for name, value in row.items() if name not in VALUES}}


def change(project, rng, name):
    if name == "keyless":
        kept = [row for row in project.rows(name) if rng.random() < 0.85]
        free = sorted(set(range(KEYS)) - {row["id"] for row in kept})
        rows = [new_row(rng, name, key) for key in rng.sample(free, min(len(free), 2))]
        project.write(name, "snapshot", kept + rows)
        return
    rows = [new_row(rng, name, rng.randrange(KEYS)) for _ in range(rng.randint(1, 3))]
    project.write(name, "merge", [row if rng.randrange(3) else delete_of(row) for row in rows])


def disturb(project, rng):
    name = rng.choice(list(INPUTS))
    kind = rng.randrange(8)
    if kind == 0:
        project.tarn("restore", name, rng.choice(project.versions(name)))
    elif kind == 1:
        project.tarn("maintain")
    elif kind == 2:
        project.tarn("flush")
    else:
        change(project, rng, name)


def differences(project):
    sides = [
        f"select '{a}.m{n}' as model, t::varchar as row from "
        f"(from {a}.m{n} except all from {b}.m{n}) as t"
        for n in range(MODELS)
        for a, b in (("kept", "whole"), ("whole", "kept"))
    ]
    return project.query(" union all ".join(sides))


@pytest.mark.parametrize("seed", range(2 * EFFORT))
def test_incremental_models_equal_their_full_twins(project, seed):
    rng = random.Random(seed)
    steps = define(project, rng)
    for name in INPUTS:
        project.write(name, "snapshot", [new_row(rng, name, key) for key in range(0, KEYS, 2)])
    merges = 0
    for round_number in range(ROUNDS):
        run = project.run("models")
        assert differences(project) == [], (round_number, steps)
        for line in project.tarn("logs", run["run_id"]).stdout.splitlines():
            assert "in full" not in line or FAIR_CAUSES.search(line), (line, steps)
            merges += "computed again" in line
        change(project, rng, rng.choice(list(INPUTS)))
        for _ in range(2):
            disturb(project, rng)
    assert merges >= ROUNDS
