"""`column_descriptions`: where they show, and that they leave the rows alone."""

import pytest
from support.api import Server, token_for
from support.mirror import define_source
from support.terminal import Terminal

TEXT = "In \"dollars\" <b>or</b> kr; it's 'net'"
RAW = {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id"}


def described(project, dataset, *flags):
    (facts,) = project.json("describe", dataset, *flags)
    return {c["name"]: c["description"] for c in facts["columns"] if "description" in c}


def contents(project, dataset):
    files = sorted((project.lake / dataset).rglob("*.parquet"))
    return project.versions(dataset), project.rows(dataset), files


def test_describe_and_the_api_show_them(project, daemons):
    project.define({"datasets": {"raw": RAW | {"column_descriptions": {"N": TEXT}}}})
    assert described(project, "raw") == {"n": TEXT}
    project.write("raw", "merge", [{"id": 1}])
    assert TEXT in project.tarn("describe", "raw").stdout
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    columns = server.get("/api/datasets/raw").json["columns"]
    assert [column.get("description") for column in columns] == [None, TEXT]


def test_describe_keeps_their_lines_and_cuts_none(project):
    long = "word " * 40 + "end"
    texts = {"id": long, "n": "One of:\n\n- a\x1b\n"}
    project.define(
        {"datasets": {"raw": RAW | {"description": "A\nB", "column_descriptions": texts}}}
    )
    with Terminal(project, "describe", "raw", width=40) as terminal:
        while terminal.read():
            pass
    shown = terminal.shown.decode().replace("\r", "")
    assert "description   A\n              B\n" in shown
    assert shown.endswith(f"\n\nid  {long}\nn   One of:\n\n    - a\\u001b\n")


def test_a_changed_description_does_not_rebuild_an_incremental_model(project):
    steps = {"m": {"sql": "from raw", "incremental": True}}
    for texts, rows_read in (({}, 2), ({"n": TEXT}, 0), ({}, 0)):
        model = {"primary_key": "id", "column_descriptions": texts}
        project.define({"datasets": {"raw": RAW, "m": model}, "steps": steps})
        project.write("raw", "merge", [{"id": 1}, {"id": 2}])
        assert project.run("m")["rows_read"] == rows_read
        assert described(project, "m") == texts and len(project.rows("m")) == 2
        assert project.run("m")["up_to_date"]


@pytest.mark.parametrize("writer", ["snapshot", "merge", "tail", "append", "sync", "source"])
def test_a_changed_description_is_stored_and_leaves_the_rows_alone(project, db, writer):
    db.script("create table t (id integer primary key, n integer); insert into t values (1, 2)")
    dataset = "shop.t" if writer == "source" else "out"

    def run(texts, count=101):
        notes = {"column_descriptions": texts}
        sections = {"datasets": {"raw": RAW, dataset: notes}}
        if writer == "sync":
            sections["datasets"]["out"] |= RAW
            read = {"table": "t", "cursor": "id"}
            sections["syncs"] = {
                "out": {"from": "db", "into": "out", "mode": "merge", "read": read}
            }
        elif writer != "source":
            sections["datasets"]["out"] |= {"primary_key": "id", "tail": writer == "tail"}
            inputs = {"raw": {"dataset": "raw", "changes": writer != "snapshot"}}
            mode = "merge" if writer == "tail" else writer
            sections["steps"] = {"out": {"inputs": inputs, "mode": mode, "sql": "from raw"}}
        define_source(project, db.connector, **sections)
        project.write("raw", "merge", [{"id": key, "n": 2} for key in range(count)])
        project.run("shop" if writer == "source" else "out")

    for count in (100, 101):
        run({}, count)
    before = contents(project, dataset)
    for texts in ({"n": TEXT}, {"n": "Another.", "id": "The key."}, {}):
        run(texts)
        assert described(project, dataset) == texts
        assert contents(project, dataset) == before
    project.tarn("verify")


@pytest.mark.parametrize("dataset", ["raw", "model", "shop.t"])
def test_the_description_of_a_missing_column_fails_the_check_but_no_run(project, db, dataset):
    db.script("create table t (id integer primary key)")
    datasets = {"raw": RAW}
    datasets[dataset] = datasets.get(dataset, {}) | {"column_descriptions": {"idd": "The key."}}
    define_source(project, db.connector, datasets=datasets, steps={"model": {"sql": "from raw"}})
    project.tarn("run", "shop", "model")
    said = project.fails("check", status=2)
    assert "tarn.yaml:" in said and "idd" in said and "did you mean" in said


@pytest.mark.parametrize("texts", ["id", ["id"], {"id": ["text"]}, {"id": {"a": "b"}}])
def test_descriptions_are_texts_by_name(project, texts):
    project.define({"datasets": {"raw": RAW | {"column_descriptions": texts}}})
    assert "tarn.yaml:" in project.fails("check", status=2)
