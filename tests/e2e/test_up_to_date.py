"""A model is run only if something that it is made from has changed."""

import json

import pytest
from support.api import Server, token_for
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


def test_only_the_variables_and_macros_that_a_model_uses_count(project):
    def settle(least=0, limit=100, other=0, body="x + $least"):
        define(
            project,
            "select id, plus(n) as n from raw",
            output={**RAW, "checks": {"small": "n < $limit"}},
            vars={"least": least, "limit": limit, "other": other},
            macros={"plus(x)": body, "unused(x)": f"x + {other}"},
        )

    settle()
    project.write("raw", "snapshot", ROWS)
    project.run("m")
    settle(other=1)
    assert project.run("m")["up_to_date"]
    assert not project.run("m", "--var", "least=1")["up_to_date"]
    assert [row["n"] for row in rows(project)] == [11, 21]
    assert_runs_once(project)
    settle(limit=99)
    assert_runs_once(project)
    settle(limit=99, body="x + year(now())*0")
    assert [project.run("m")["up_to_date"] for _ in range(2)] == [False, False]


def outdated(project):
    return {s["id"]: s["outdated"] for s in project.json("status") if s["outdated"]}


def define_chain(project, a="from raw", **more):
    steps = {
        "a": {"sql": a},
        "b": {"sql": "select id, now() > '2000-01-01' as ok from a"},
        "c": {"sql": "select count(*) as n from b"},
        "apart": {"sql": "select 1 as n"},
    }
    pipelines = {"first": {"steps": ["a", "apart"]}, "second": {"steps": ["b", "c"]}}
    project.define({"datasets": {"raw": RAW}, "steps": steps, "pipelines": pipelines, **more})


@pytest.mark.parametrize("settings", [{}, {"sql_types": "keep"}])
def test_status_shows_what_is_outdated_at_any_depth(project, settings):
    define_chain(project, **settings)
    assert outdated(project)["first"]["a"] == "it has not been built"
    assert not project.lake.exists()
    project.write("raw", "snapshot", ROWS)
    project.tarn("run")
    assert outdated(project) == {}
    assert "outdated" not in project.tarn("status").stdout

    project.write("raw", "merge", [{"id": 3}])
    later = {"b": "it depends on a, which is outdated", "c": "it depends on b, which is outdated"}
    assert outdated(project) == {"first": {"a": "its input raw has changed"}, "second": later}
    lines = [line.split(None, 1) for line in project.tarn("status").stdout.splitlines()]
    assert ["c", later["c"]] in lines
    assert lines[2][1].startswith("outdated")
    project.run("first")
    assert outdated(project) == {"second": {**later, "b": "its input a has changed"}}
    project.run("second")

    define_chain(project, "from raw where id > 1", **settings)
    assert outdated(project) == {"first": {"a": "its definition has changed"}, "second": later}


def test_status_shows_an_outdated_step_that_is_in_no_pipeline(built):
    assert built.json("status") == []
    built.write("m", "merge", [{"id": 9}])
    (shown,) = built.json("status")
    assert (shown["kind"], list(shown["outdated"])) == ("step", ["m"])
    state_path(built.lake / "m", 1).write_text("{")
    assert outdated(built) == {"m": {"m": "its output or an input cannot be read"}}


def test_another_writer_does_not_outdate_a_step_that_only_adds(project):
    define(project, step={"mode": "merge"})
    project.write("raw", "snapshot", ROWS)
    project.run("m")
    project.write("m", "merge", [{"id": 9}])
    assert outdated(project) == {}
    project.write("raw", "merge", [{"id": 3}])
    assert outdated(project) == {"m": {"m": "its input raw has changed"}}


def test_the_api_gives_a_pipelines_outdated_steps(project, daemons):
    define_chain(project)
    project.tarn("run")
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    project.write("raw", "snapshot", ROWS)
    expected = outdated(project)
    assert set(expected) == {"first", "second"}
    assert {p["id"]: p["outdated"] for p in server.items("/api/pipelines")} == expected
