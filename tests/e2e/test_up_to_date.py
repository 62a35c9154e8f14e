"""A model is run only if something that it is made from has changed."""

import json

import pytest
from support.delta import actions, add_entry, head, state_path
from support.gate import Gated

COLUMNS = {"id": "int64", "n": "int64?"}
RAW = {"columns": COLUMNS, "primary_key": "id"}
ROWS = [{"id": 1, "n": 10}, {"id": 2, "n": 20}]


def define(project, sql="from raw", step=None, output=None, raw=RAW, **more):
    project.define(
        {
            "datasets": {"raw": raw, "m": output or RAW},
            "steps": {"m": {"sql": sql, **(step or {})}},
            **more,
        }
    )


@pytest.fixture
def built(project):
    define(project)
    project.write("raw", "snapshot", ROWS)
    assert not project.run("m")["up_to_date"]
    return project


def assert_runs_once(project):
    assert [project.run("m")["up_to_date"] for _ in range(2)] == [False, True]


def rows(project):
    return sorted(project.rows("m"), key=lambda row: row["id"])


def test_an_unchanged_model_is_not_run_and_says_so(built):
    read_at = built.json("datasets")[0]["read_at"]
    record = built.run("m")
    assert (record["status"], record["up_to_date"], record["rows_read"]) == ("succeeded", True, 0)
    assert (record["version"], record["new_version"], head(built.lake / "m")) == (0, False, 0)
    assert built.json("runs", "m")[0] == record
    assert "up to date" in built.tarn("logs", "m").stdout
    assert built.json("datasets")[0]["read_at"] > read_at
    assert "m  stays at version 0: up to date" in built.tarn("run", "m").stdout


def test_flags_run_an_unchanged_model(built):
    for flag in ("--force", "--full", "--dry-run"):
        record = built.run("m", flag)
        assert (record["up_to_date"], record["rows_read"]) == (False, 2)
    assert head(built.lake / "m") == 0
    assert built.run("m", "--expect-version", 0)["up_to_date"]
    assert "version 7 was expected" in built.fails("run", "m", "--expect-version", 7)


def test_each_part_of_the_definition_counts(built):
    changed = {}
    for part in (
        {"sql": "from raw where id > 0"},
        {"step": {"on_bad_row": "quarantine"}},
        {"output": {**RAW, "checks": {"positive": "n > 0"}}},
        {"sql_types": "keep"},
    ):
        changed |= part
        define(built, **changed)
        assert_runs_once(built)


def test_what_cannot_change_the_rows_does_not_count(built):
    built.write("raw", "snapshot", ROWS)
    built.write("m", "merge", ROWS)
    define(built, step={"retries": 5, "timeout": "1h"}, output={**RAW, "tail": True})
    built.tarn("maintain")
    assert built.run("m")["up_to_date"]


def test_a_new_input_version_runs_the_model_once_even_if_its_rows_stay(project):
    define(project, "from raw where id < 3")
    project.write("raw", "snapshot", ROWS)
    project.run("m")
    project.write("raw", "merge", [{"id": 3}])
    assert_runs_once(project)
    assert project.versions("m") == [0]


def test_an_input_that_was_dropped_and_has_its_old_version_number_counts(built):
    built.tarn("drop", "raw", "--yes")
    assert built.write("raw", "snapshot", ROWS[:1])["version"] == 0
    assert_runs_once(built)
    assert rows(built) == ROWS[:1]


def test_a_column_that_an_input_declares_counts_before_it_is_stored(project):
    define(project, output={"primary_key": "id"})
    project.write("raw", "snapshot", ROWS[:1])
    project.run("m")
    wider = {**RAW, "columns": {**COLUMNS, "x": "string?"}}
    define(project, output={"primary_key": "id"}, raw=wider)
    assert_runs_once(project)
    assert rows(project) == [{**ROWS[0], "x": None}]


def test_a_write_a_restore_or_a_drop_of_the_output_is_undone(built):
    built.write("m", "merge", [{"id": 9}])
    assert_runs_once(built)
    assert rows(built) == ROWS
    # Version 0 has the record that was true of it, and version 1 the same record with other rows.
    for change in (("restore", "m", 1), ("restore", "m", 0), ("drop", "m", "--yes")):
        built.tarn(*change)
        assert_runs_once(built)
        assert rows(built) == ROWS


def test_another_engines_write_is_not_passed_over(built):
    table = built.lake / "m"
    add_entry(table)
    assert_runs_once(built)
    (add,) = actions(table, 0, "add")
    add_entry(table, {"remove": {"path": add["path"], "dataChange": True}})
    assert "another engine changed the rows" in built.fails("run", "m")


def test_a_write_that_raced_the_models_commit_makes_it_run_again(built):
    built.write("raw", "merge", [{"id": 3, "n": 30}])
    with Gated(built, "run", "m") as run:
        run.until(lambda call: call.name == "link" and call.path.parent.name == "_delta_log")
        built.write("m", "merge", [{"id": 9}])
        assert run.finish() == 0
    assert_runs_once(built)
    assert [row["id"] for row in rows(built)] == [1, 2, 3]


@pytest.mark.parametrize(
    "age", [lambda record: record["provenance"].update(tarn="0.0.1"), lambda r: r.pop("provenance")]
)
def test_a_model_that_another_tarn_built_is_run(built, age):
    path = state_path(built.lake / "m", 0)
    state = json.loads(path.read_text())
    age(state["writers"]["step:m"])
    path.write_text(json.dumps(state))
    assert_runs_once(built)


def test_a_failed_run_leaves_the_model_to_be_run(built):
    define(built, output={**RAW, "checks": {"small": "n < 15"}})
    for _ in range(2):
        assert built.run("m", status=1)["up_to_date"] is False


@pytest.mark.parametrize(
    "step",
    [
        {"mode": "merge", "sql": "from raw"},
        {"inputs": {"r": "raw"}, "run": ["cat"]},
    ],
)
def test_only_sql_that_replaces_its_output_is_ever_up_to_date(project, step):
    project.define({"datasets": {"raw": RAW, "m": RAW}, "steps": {"m": {"output": "m", **step}}})
    project.write("raw", "snapshot", ROWS)
    assert [project.run("m")["rows_read"] for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    "more",
    [
        {"sql": "from raw where now() > '2000-01-01'"},
        {"sql": "from raw where id in (select 1 + 0 * random())"},
        {"sql": "from raw using sample 100%"},
        {"output": {**RAW, "checks": {"timely": "n < year(current_date)"}}},
    ],
)
def test_what_may_give_another_answer_is_always_run(project, more):
    define(project, **more)
    project.write("raw", "snapshot", ROWS)
    assert [project.run("m")["up_to_date"] for _ in range(2)] == [False, False]
