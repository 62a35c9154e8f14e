"""Steps that are little more than their SQL, and incremental steps."""

import random
import sqlite3

import pytest
from support.effort import EFFORT

RAW = {"columns": {"id": "int64", "n": "int64?", "gone": "boolean?"}, "primary_key": "id"}
NO_RETENTION = {"versions": "0s", "grace": "0s"}


def define(project, models, **definitions):
    definitions["datasets"] = {"raw.t": RAW, **definitions.get("datasets", {})}
    project.define(definitions)
    for name, sql in models.items():
        project.file(f"steps/{name}.sql", sql)


def types(project, dataset):
    (described,) = project.json("describe", dataset)
    return {c["name"]: c["type"] + "?" * c["nullable"] for c in described["columns"]}


def pairs(project, dataset):
    return sorted((row["id"], row["n"]) for row in project.rows(dataset))


def test_files_alone_are_steps_that_run_in_dependency_order(project):
    models = {
        "a/mart.a": "select id, n * 1.5 as x, now()::date > date '2000-01-01' as ok from mart.z;",
        "mart.z": "with t as (from ACME.raw.T) select id, n from t -- done",
    }
    define(project, models, pipelines={"all": {"steps": ["mart.*"]}})
    project.tarn("check")
    assert not project.lake.exists()
    project.write("raw.t", "snapshot", [{"id": 1, "n": 3}])
    assert [step["id"] for step in project.run("all")["steps"]] == ["mart.z", "mart.a"]
    assert project.rows("mart.a") == [{"id": 1, "x": "4.5", "ok": True}]
    assert types(project, "mart.a") == {"id": "int64?", "x": "decimal(21,1)?", "ok": "boolean?"}
    assert project.json("versions", "mart.a")[0]["inputs"] == {"mart.z": 0}
    assert not any(step["new_version"] for step in project.run("all")["steps"])


def test_upstream_runs_models_that_no_pipeline_names(project):
    define(project, {"a": "from raw.t", "b": "from a", "c": "from b", "other": "from a"})
    project.write("raw.t", "snapshot", [{"id": 1}])
    assert [run["id"] for run in project.json("run", "c", "--upstream")] == ["a", "b", "c"]
    assert len(project.rows("c")) == 1


def test_a_model_whose_input_has_never_run_reads_it_as_empty(project):
    define(project, {"a": "select id from raw.t", "b": "select count(id) as n from a"})
    assert "has no version yet" in project.run("b")["warnings"][0]
    assert project.rows("b") == [{"n": 0}]


def test_a_file_that_a_step_names_is_no_step_of_its_own(project):
    step = {"sql_file": "./steps/shared.sql", "inputs": {"t": "raw.t"}}
    define(project, {"shared": "from t"}, steps={"mine": step})
    project.run("mine")
    assert "shared" in project.fails("run", "shared", status=2)


@pytest.mark.parametrize(
    ("models", "definitions", "words"),
    [
        ({"a": "select id\nfrom raw.tt"}, {}, ["steps/a.sql:2:", "did you mean raw.t?"]),
        ({"a": "select id,\n\nfrom from"}, {}, ["steps/a.sql:3:", "syntax error"]),
        ({"a": "select id from raw.t", "b": "select\n\n  n from a"}, {}, ["steps/b.sql:3:", '"n"']),
        ({"a": "select id, n as ID from raw.t"}, {}, ["steps/a.sql:1:", "ID"]),
        ({"a": "select id from raw.t union from a"}, {}, ["steps/a.sql:1:", "declare its columns"]),
        ({"x/a": "from raw.t", "y/a": "from raw.t"}, {}, ["steps/y/a.sql:1:", "duplicate id"]),
        (
            {"a": "from c", "b": "from a", "c": "from b"},
            {"pipelines": {"p": {"steps": ["*"]}}},
            ["cycle: b -> c -> a -> b"],
        ),
        ({"a": "from raw.t"}, {"datasets": {"a": {"primary_key": "idd"}}}, ["did you mean id?"]),
        ({"a": "from raw.t"}, {"datasets": {"a": {"checks": {"c": "m > 0"}}}}, ["check c", '"m"']),
        ({}, {"datasets": {"a": {"primary_key": "id"}}}, ["a has no columns"]),
        ({"a": "from raw.t"}, {"datasets": {"b": {"derive": {"from": "a"}}}}, ["no columns"]),
        (
            {"a": "from t"},
            {"steps": {"a": {"inputs": {"t": {"dataset": "raw.t", "changes": True}}}}},
            ["snapshot step", "mode: merge"],
        ),
    ],
)
def test_check_finds_a_fault_before_any_model_has_run(project, models, definitions, words):
    define(project, models, **definitions)
    message = project.fails("check", status=2)
    assert message.count("error:") == 1, message
    assert all(word in message for word in words), message


def test_a_snapshot_follows_its_sql_and_old_versions_keep_their_columns(project):
    define(project, {"a": "select id, n from raw.t"}, datasets={"a": {"primary_key": "id"}})
    project.write("raw.t", "snapshot", [{"id": 1, "n": 2}])
    project.run("a")
    project.file("steps/a.sql", "select id, n::varchar as text from raw.t")
    assert project.run("a")["version"] == 1
    assert types(project, "a") == {"id": "int64", "text": "string?"}
    assert project.rows("a", "--version", 0) == [{"id": 1, "n": 2}]
    project.tarn("restore", "a", 0)
    assert project.rows("a") == [{"id": 1, "n": 2}]
    project.tarn("verify")
    assert "declares no columns" in project.fails("write", "a", "--mode", "merge", status=2)


def test_a_merge_gains_columns_but_needs_full_to_lose_one(project):
    definitions = {"datasets": {"a": {"primary_key": "id"}}, "steps": {"a": {"mode": "merge"}}}
    define(project, {"a": "select id, n from raw.t"}, **definitions)
    project.write("raw.t", "snapshot", [{"id": 1, "n": 2}])
    project.run("a")
    project.file("steps/a.sql", "select id, n::hugeint as n, 'x' as more from raw.t")
    project.run("a")
    assert project.rows("a") == [{"id": 1, "n": 2, "more": "x"}]
    project.file("steps/a.sql", "select id from raw.t")
    assert "tarn run a --full" in project.tarn("run", "a", status=None).stderr
    project.run("a", "--full")
    assert project.rows("a") == [{"id": 1}]


def test_checks_hold_for_a_model_without_columns(project):
    checks = {"small": "n < 10", "few": {"sql": "from a offset 1", "severity": "warn"}}
    define(project, {"a": "select id, n from raw.t"}, datasets={"a": {"checks": checks}})
    project.write("raw.t", "snapshot", [{"id": 1, "n": 2}, {"id": 2, "n": 3}])
    assert "check few found 1 row" in project.run("a")["warnings"][0]
    project.write("raw.t", "merge", [{"id": 2, "n": 30}])
    assert "check small" in project.fails("run", "a")
    assert project.versions("a") == [0]


def test_a_model_runs_after_what_its_checks_read_unless_that_reads_it(project):
    datasets = {
        "a": {"checks": {"c": {"sql": "from a anti join z using (id)"}}},
        "z": {"checks": {"c": {"sql": "from z anti join a using (id)", "severity": "warn"}}},
    }
    models = {"a": "from raw.t", "z": "from raw.t"}
    define(project, models, datasets={"a": datasets["a"]}, pipelines={"p": {"steps": ["*"]}})
    project.write("raw.t", "snapshot", [{"id": 1}])
    assert [step["id"] for step in project.run("p")["steps"]] == ["z", "a"]
    define(project, {"z": "from a"}, datasets=datasets, pipelines={"p": {"steps": ["*"]}})
    assert [step["id"] for step in project.run("p")["steps"]] == ["a", "z"]


def test_models_and_checks_serve_a_sources_tables(project):
    database = sqlite3.connect(project.path / "shop.db", isolation_level=None)
    database.executescript("create table Item (id integer primary key, n int);")
    database.execute("insert into Item values (1, 5), (2, 6)")
    define(
        project,
        {"live": "select id, n, _deleted from item", "count": "select count(*) n from shop.item"},
        connectors={"db": {"type": "sqlite", "path": "shop.db"}},
        sources={"shop": {"from": "db"}},
        datasets={"shop.Item": {"checks": {"small": "n < 10"}}, "live": {"primary_key": "id"}},
        steps={
            "live": {
                "inputs": {"item": {"dataset": "shop.Item", "changes": True}},
                "mode": "merge",
                "deleted_when": {"field": "_deleted", "equals": True},
            }
        },
    )
    assert "no such table yet" in project.tarn("check").stderr
    project.tarn("run", "live", "count", "--upstream")
    assert project.rows("count") == [{"n": 2}]
    database.execute("delete from Item where id = 1")
    assert project.json("run", "live", "--upstream")[-1]["rows_read"] == 1
    assert pairs(project, "live") == [(2, 6)]
    database.execute("update Item set n = 60")
    assert "check small" in project.fails("run", "shop")
    assert project.tarn("check").stderr == ""


def define_incremental(project, mode, **more):
    step = {"inputs": {"t": {"dataset": "raw.t", "changes": True}}, "mode": mode, **more}
    models = {"out": "select id, n, gone from t"} if "run" not in more else {}
    out = RAW if "run" in more else {"primary_key": "id"} if mode == "merge" else {}
    define(project, models, datasets={"out": out}, steps={"out": step}, retention=NO_RETENTION)


@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.many_runs
def test_an_incremental_model_equals_its_full_rebuild(project, seed):
    define_incremental(project, "merge", deleted_when={"field": "gone", "equals": True})
    rng = random.Random(seed)
    rows, read = {}, {}
    for _ in range(8):
        for _ in range(rng.randrange(3)):
            changes = [
                {"id": rng.randrange(12), "n": rng.randrange(3), "gone": rng.random() < 0.3}
                for _ in range(rng.randrange(1, 8))
            ]
            rows.update({row["id"]: row for row in changes})
            if rng.random() < 0.3:
                project.write("raw.t", "snapshot", rng.sample(list(rows.values()), len(rows)))
            else:
                project.write("raw.t", "merge", changes)
        assert project.run("out")["rows_read"] == sum(read.get(k) != rows[k] for k in rows)
        read = dict(rows)
        assert pairs(project, "out") == sorted(
            (k, r["n"]) for k, r in rows.items() if not r["gone"]
        )
        if rows and rng.random() < 0.4:
            project.tarn("maintain")
    assert not project.run("out", "--full")["new_version"]


def test_only_the_files_that_changed_are_read(project):
    define_incremental(project, "append")
    project.write("raw.t", "append", [{"id": 1}])
    project.run("out")
    (first,) = (project.lake / "raw.t").glob("*.parquet")
    project.write("raw.t", "append", [{"id": 2}])
    first.unlink()
    assert project.run("out")["inserted"] == 1
    assert project.run("out")["rows_read"] == 0


@pytest.mark.parametrize("loss", [("maintain",), ("drop", "raw.t", "--yes")])
@pytest.mark.parametrize("mode", ["merge", "append"])
def test_a_step_whose_last_version_is_gone_never_repeats_a_row(project, mode, loss):
    define_incremental(project, mode)
    project.write("raw.t", "merge", [{"id": 1, "n": 1}])
    project.run("out")
    project.write("raw.t", "merge", [{"id": 2, "n": 2}])
    define_incremental(project, "snapshot", inputs={"t": "raw.t"})  # Upkeep keeps nothing for it.
    project.tarn(*loss)
    define_incremental(project, mode)
    project.write("raw.t", "merge", [{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    if mode == "merge":
        assert "reads all rows" in project.run("out")["warnings"][0]
    else:
        assert "tarn run out --full" in project.fails("run", "out")
        project.run("out", "--full")
    assert pairs(project, "out") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("command", [["cat"], ["sh", "-c", '"$TARN_BIN" rows t']])
def test_a_program_gets_only_the_changes(project, command):
    define_incremental(project, "merge", run=command, output="out")
    project.write("raw.t", "merge", [{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    assert project.run("out")["rows_read"] == 2
    project.write("raw.t", "merge", [{"id": 2, "n": 3}])
    assert project.run("out")["rows_read"] == 1
    assert pairs(project, "out") == [(1, 1), (2, 3)]


def test_an_append_step_tells_a_dropped_input_from_the_one_that_it_read(project):
    project.define("""
        connectors: {here: {type: file, root: .}}
        datasets: {raw: {columns: {id: int64}}}
        syncs: {load: {from: here, read: {path: in.csv}, into: raw}}
        steps:
          log: {mode: append, sql: from raw}
          news: {mode: append, inputs: {raw: {dataset: raw, changes: true}}, sql: from raw}
        pipelines: {logging: {when: {sync_succeeded: load}, steps: [log]}}
    """)
    project.file("in.csv", "id\n1\n")
    project.tarn("run", "load", "news", "--downstream")
    project.tarn("drop", "raw", "--yes")
    assert "--full" in project.fails("run", "news")
    project.file("in.csv", "id\n2\n")
    for _ in range(2):
        project.tarn("run", "load", "--downstream")
    assert project.rows("log") == [{"id": 1}, {"id": 2}]


def test_check_binds_a_model_to_a_source_that_has_never_run_if_it_may_connect(project, db):
    db.execute("create table item (id integer primary key)")
    sections = {"connectors": {"db": db.connector}, "sources": {"shop": {"from": "db"}}}
    define(project, {"m": "select id, _deleted,\n nope from shop.item"}, **sections)
    assert "its SQL is not checked" in project.tarn("check").stderr
    assert "steps/m.sql:2" in project.fails("check", "--connect", status=2)
    project.file("steps/m.sql", "select id, _deleted from shop.item")
    assert project.tarn("check", "--connect").stderr == ""
    assert not project.lake.exists()


def test_check_refuses_a_cycle_of_models_that_no_pipeline_names(project):
    define(project, {"a": "from b", "b": "from a"})
    assert "cycle: b -> a -> b" in project.fails("check", status=2)


def test_an_append_step_repeats_no_row_when_its_input_changes_a_type(project):
    step = {"inputs": {"t": {"dataset": "m", "changes": True}}, "mode": "append"}
    define(project, {"m": "from raw.t"}, steps={"out": {**step, "sql": "select id from t"}})
    project.write("raw.t", "snapshot", [{"id": 1, "n": 3}])
    project.tarn("run", "out", "--upstream")
    project.file("steps/m.sql", "select id, n::varchar n from raw.t")
    assert "column n of m has changed its type" in project.fails("run", "out", "--upstream")
    assert project.rows("out") == [{"id": 1}]


def shop(db):
    return {"connectors": {"db": db.connector}, "sources": {"shop": {"from": "db"}}}


@pytest.mark.parametrize(
    "transform",
    [{"sql": "select id from t"}, {"run": ["sh", "-c", '"$TARN_BIN" rows t --columns id']}],
)
def test_filling_a_new_column_repeats_no_appended_row_and_reaches_a_merge(project, db, transform):
    db.execute("create table item (id integer primary key, n int)")
    db.execute("insert into item values (1, 1), (2, 2)")
    inputs = {"inputs": {"t": {"dataset": "shop.item", "changes": True}}}
    steps = {
        "log": {**inputs, **transform, "mode": "append", "output": "log"},
        "copy": {**inputs, "mode": "merge", "sql": "from t"},
    }
    datasets = {"log": {"columns": {"id": "int64"}}, "copy": {"primary_key": "id"}}
    define(project, {}, steps=steps, datasets=datasets, **shop(db))
    project.tarn("run", "shop", "log", "copy")
    db.execute("alter table item add x int default 5")
    db.execute("replace into item values (2, 20, 5), (3, 3, 6)")
    assert "gained the column x" in project.tarn("run", "shop", "log", "copy").stderr
    assert sorted(row["id"] for row in project.rows("log")) == [1, 2, 2, 3]
    assert sorted(row["x"] for row in project.rows("copy")) == [5, 5, 6]


def test_a_dry_run_binds_each_model_to_the_columns_that_its_inputs_would_have(project, db):
    db.execute("create table Item (id integer primary key)")
    db.execute("insert into Item values (1)")
    models = {"a": "select id from shop.item", "b": "select id from a"}
    define(project, models, pipelines={"p": {"steps": ["*"]}}, **shop(db))
    project.tarn("run", "--dry-run")
    assert not project.lake.exists()
    project.tarn("run")
    db.execute("alter table Item add x int")
    project.file("steps/a.sql", "select x from shop.item")
    project.file("steps/b.sql", "select x from a")
    assert "a would get other columns" in project.tarn("run", "--dry-run").stderr
    assert project.rows("b") == [{"id": 1}]


def test_a_check_may_read_a_sources_table_before_its_first_run(project, db):
    db.execute("create table item (id integer primary key)")
    db.execute("insert into item values (1)")
    project.file("in.csv", "id\n1\n")

    def define_check(column, severity):
        check = {"sql": f"from d anti join shop.item i on i.{column} = d.id", "severity": severity}
        sections = shop(db)
        sections["connectors"]["here"] = {"type": "file"}
        sections["syncs"] = {"load": {"from": "here", "read": {"path": "in.csv"}, "into": "d"}}
        datasets = {"d": {"columns": {"id": "int64"}, "checks": {"known": check}}}
        define(project, {}, datasets=datasets, **sections)

    define_check("nope", "warn")
    assert "check known is not checked" in project.tarn("check").stderr
    assert "nope" in project.fails("check", "--connect", status=2)
    define_check("id", "warn")
    assert "could not run" in project.run("load", "--dry-run")["warnings"][0]
    assert "check known found 1 row" in project.tarn("run", "--dry-run").stderr
    define_check("id", "fail")
    assert [run["id"] for run in project.json("run")] == ["shop", "load"]
    project.file(db.connector["path"], "no database")
    assert [run["status"] for run in project.json("run", status=1)] == ["failed", "succeeded"]


def test_a_sync_still_runs_before_a_model_that_its_check_reads_and_that_reads_it(project):
    project.define("""
        connectors: {here: {type: file}}
        datasets:
          raw: {columns: {id: int64}, checks: {kept: {sql: from m anti join raw using (id)}}}
          m: {columns: {id: int64}}
        syncs: {load: {from: here, read: {path: in.csv}, into: raw}}
        pipelines: {p: {steps: [{id: m, sql: from raw}]}}
    """)
    project.file("in.csv", "id\n1\n")
    assert [run["id"] for run in project.json("run")] == ["load", "p"]
