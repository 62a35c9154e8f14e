"""When checks run: after a later model, and in a run that changes no row."""

import json
import sqlite3
import time

import pytest

IDS = {"columns": {"id": "int64"}}
IN_C = {"sql": "from b anti join c using (id)"}


def write(project, dataset, *ids):
    project.write(dataset, "snapshot", [{"id": n} for n in ids])


def define(project, models, checks, steps=("*",), **sections):
    datasets = {"a": IDS, "known": IDS} | {name: {"checks": of} for name, of in checks.items()}
    project.define(
        {
            "datasets": datasets,
            "steps": {name: {"sql": sql} for name, sql in models.items()},
            "pipelines": {"all": {"steps": list(steps)}},
            **sections,
        }
    )


def statuses(record):
    return {step["id"]: step["status"] for step in record["steps"]}


@pytest.mark.parametrize("check", [IN_C, {"column": "id", "references": "c.id"}])
def test_a_check_that_reads_a_later_model_runs_once_that_is_built(project, check):
    define(project, {"b": "from a", "c": "from b where id < 10"}, {"b": {"kept": check}})
    write(project, "a", 1)
    project.tarn("check")
    project.run("b")
    assert project.json("test")[0]["status"] == "skipped"
    project.run("all")
    write(project, "a", 1, 2, 11)
    for _ in range(2):  # The second time both are up to date.
        record = project.run("all", status=1)
        assert statuses(record) == {"b": "succeeded", "c": "failed"}
        assert 'check kept of b found 1 row:\n    {"id":11}' in record["error"]
    assert len(project.rows("c")) == 2
    assert "kept of b" in project.run("c", status=1)["error"]
    write(project, "a", 3)
    project.run("all")


def test_a_check_waits_for_a_step_that_the_pipeline_lists_later(project):
    define(project, {"b": "from a", "c": "from known"}, {"b": {"kept": IN_C}}, ["b", "c"])
    write(project, "a", 1)
    write(project, "known", 1)
    project.run("all")
    write(project, "a", 2)
    assert statuses(project.run("all", status=1)) == {"b": "succeeded", "c": "failed"}
    write(project, "known", 2)
    project.run("all")


def test_two_models_may_check_each_other(project):
    checks = {"b": {"in-c": IN_C}, "c": {"in-b": {"column": "id", "references": "b.id"}}}
    define(project, {"b": "from a", "c": "from known"}, checks)
    for a, known, failed in ([1], [1], None), ([1, 2], [1], "in-c"), ([1], [1, 2], "in-b"):
        write(project, "a", *a)
        write(project, "known", *known)
        error = project.run("all", status=1 if failed else 0)["error"]
        assert not failed or f"check {failed}" in error


def test_a_model_that_is_up_to_date_is_checked_again_when_that_could_differ(project):
    checks = {
        "known": {"column": "id", "references": "known.id"},
        "small": {"column": "id", "max": 0, "where": "id > $most"},
    }
    define(project, {"b": "from a"}, {"b": checks}, vars={"most": 5})
    write(project, "a", 1, 2)
    write(project, "known", 1, 2)
    project.run("b")
    write(project, "known", 1, 2, 3)
    assert project.run("b")["up_to_date"]
    assert "check small found 1 row" in project.run("b", "--var", "most=1", status=1)["error"]
    write(project, "known", 1)
    for flags in [], [], ["--force"], ["--dry-run"]:
        assert "check known found 1 row" in project.run("b", *flags, status=1)["error"]
    write(project, "known", 1, 2)
    assert project.run("b")["up_to_date"]
    define(project, {"b": "from a"}, {"b": {"new": {"column": "id", "min": 2}}})
    assert "check new found 1 row" in project.run("b", status=1)["error"]


def test_a_check_that_has_passed_is_not_run_again_on_the_same_versions(project):
    checks = {"known": {"column": "id", "references": "known.id"}, "one": {"unique": "id"}}
    define(project, {"b": "from a"}, {"b": checks})
    write(project, "a", 1)
    write(project, "known", 1)
    project.run("b")
    for file in project.lake.glob("known/*.parquet"):
        file.write_bytes(b"A check that read this would fail.")
    assert project.run("b")["up_to_date"]
    assert project.json("test", status=1)[0]["error"]


def test_a_check_on_freshness_fails_on_stale_rows_although_none_has_changed(project):
    database = sqlite3.connect(project.path / "shop.db", isolation_level=None)
    database.executescript("create table t (id integer primary key); insert into t values (1)")
    project.file("rows", json.dumps({"id": 1}))
    last = "(select max(changed_at) from _tarn.datasets)"
    fresh = {"sql": f"select 1 where {last} < now() - to_days($days)"}
    project.define(
        {
            "vars": {"days": 1},
            "connectors": {
                "db": {"type": "sqlite", "path": "shop.db"},
                "cat": {"type": "exec", "command": ["cat", "rows"]},
            },
            "sources": {"shop": {"from": "db"}},
            "syncs": {"load": {"from": "cat", "into": "a"}},
            "steps": {"b": {"sql": "from a"}},
            "datasets": {name: {"checks": {"fresh": fresh}} for name in ("b", "shop.t")}
            | {"a": IDS | {"checks": {"fresh": fresh}}},
        }
    )
    for name in "shop", "load", "b":
        project.run(name)
        record = project.run(name, "--var", "days=0", status=1)
        assert "check fresh found 1 row" in record["error"]
        assert not record["new_version"]


@pytest.mark.parametrize(
    "check",
    [
        {"column": "seen", "within": "1s"},
        {"sql": "from b where is_stale(seen)"},
        "not is_stale(seen)",
    ],
)
def test_a_check_that_depends_on_the_time_runs_each_time(project, check):
    """The rows age, however slow the machine is: the margin grows until the first run passes."""
    project.define(
        {
            "macros": {"is_stale(t)": "t < now() - interval 1 second"},
            "datasets": {
                "a": {"columns": {"seen": "timestamp"}},
                "b": {"checks": {"fresh": check}},
            },
            "steps": {"b": {"sql": "from a"}},
        }
    )
    for margin in 0, 2, 8, 32:
        seen = int(time.time()) + margin + 1
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen))
        project.write("a", "snapshot", [{"seen": stamp}])
        if project.run("b", status=None)["status"] == "succeeded":
            break
    assert project.versions("b") == [0]
    time.sleep(max(0, seen + 1.05 - time.time()))
    assert "check fresh" in project.run("b", status=1)["error"]
