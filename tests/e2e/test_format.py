"""What format 2 puts in a dataset's log and state, and how format 1 moves to it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.delta import GUARD, actions, add_entry, head, state_path, transactions
from support.project import ROOT, Project

STORED = ROOT / "tests" / "fixtures" / "0.1.0" / "stored"
STAMPED = {"columns": {"id": "int64", "_synced_at": "string"}, "primary_key": "id"}


@pytest.fixture
def old(tmp_path):
    return Project(shutil.copytree(STORED, tmp_path / "old"))


def define(project, dataset=None, **settings):
    project.define({"datasets": {"d": dataset or {"columns": {"id": "int64"}}}, **settings})
    return project.lake / "d"


def state(table, number):
    return json.loads(state_path(table, number).read_text())


def test_the_ids_of_states_rise_with_their_entries(project):
    table = define(project)
    for number in range(8):
        project.write("d", "append", [{"id": number}])
    ids = [transactions(table, number)["tarn-state"] for number in range(8)]
    assert ids == sorted(set(ids))


def test_a_dataset_of_format_1_moves_at_its_next_commit_and_is_closed_to_the_first_release(old):
    table = old.path / "lake" / "events"
    before, versions = old.rows("events"), old.versions("events")
    old.tarn("verify", "events")
    assert state(table, head(table))["format"] == 1
    old.write("events", "append", [{"n": -1}])
    assert state(table, head(table))["format"] == 2
    assert old.rows("events") == [*before, {"n": -1}]
    assert old.versions("events")[1:] == versions
    old.env["KEEP"] = "0s"
    old.tarn("maintain", "events")
    # That release reads the state which this `txn` names, and refuses a higher format.
    guard = (
        table / "_delta_log" / "_tarn" / f"state-{transactions(table, head(table))['tarn']}.json"
    )
    assert (guard.name, json.loads(guard.read_text())) == (GUARD, {"format": 2})


@pytest.mark.parametrize("mode", ["merge", "snapshot"])
def test_a_change_of_only_a_users_own_synced_at_is_kept(project, mode):
    define(project, STAMPED)
    for day in ("monday", "tuesday"):
        assert project.write("d", mode, [{"id": 1, "_synced_at": day}])["new_version"]
    assert project.rows("d") == [{"id": 1, "_synced_at": "tuesday"}]
    assert [each["change"] for each in project.json("diff", "d", 0, 1)] == ["changed"]
    project.tarn("verify")


def test_a_users_own_synced_at_gets_a_true_digest_and_one_warning(old):
    rows = old.rows("listed")
    first = old.write("listed", "snapshot", rows)
    assert not first["new_version"]
    assert "dropped updates that changed only that column" in first["warnings"][0]
    old.tarn("verify", "listed")
    rows[0]["_synced_at"] = "later"
    second = old.write("listed", "snapshot", rows)
    assert (second["new_version"], second["warnings"]) == (True, [])
    changes = old.json("diff", "listed", first["version"], second["version"])
    assert sorted(each["change"] for each in changes) == ["added", "removed"]
    old.tarn("restore", "listed", old.versions("listed")[-1])
    old.tarn("verify", "listed")


def test_a_mirror_of_format_1_moves_without_a_warning(old):
    old.env["KEEP"] = "0s"
    assert old.tarn("maintain", "shop.items").stderr == ""
    table = old.path / "lake" / "shop.items"
    assert state(table, head(table))["hash"] == "without_synced_at"
    old.tarn("verify", "shop.items")


def test_rows_at_a_cursors_mark_differ_by_their_own_synced_at(project):
    with sqlite3.connect(project.path / "in.db") as database:
        database.execute("create table t (id integer, _synced_at text)")
        database.execute("insert into t values (1, 'a')")
    sync = {"from": "db", "mode": "append", "into": "d", "read": {"table": "t", "cursor": "id"}}
    connectors = {"db": {"type": "sqlite", "path": "in.db"}}
    define(project, {"columns": STAMPED["columns"]}, connectors=connectors, syncs={"pull": sync})
    project.run("pull")
    with database:
        database.execute("update t set _synced_at = 'b'")
    database.close()
    assert [project.run("pull")["inserted"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("columns", ["*", "id, _synced_at"])
def test_a_mirrors_stamp_in_a_model_repeats_no_row_of_an_incremental_append(project, columns):
    audit = {"inputs": {"new": {"dataset": "stg", "changes": True}}, "sql": "select id from new"}
    project.define(
        {
            "connectors": {"db": {"type": "sqlite", "path": "in.db"}},
            "sources": {"shop": {"from": "db"}},
            "steps": {
                "stg": {"sql": f"select {columns} from shop.t"},
                "audit": audit | {"mode": "append"},
            },
        }
    )
    for script in (
        "create table t (id integer primary key); insert into t values (1), (2)",
        "alter table t add column n integer default 7; insert into t values (3, 3)",
    ):
        with closing(sqlite3.connect(project.path / "in.db")) as database:
            database.executescript(script)
        project.tarn("run", "shop", "stg", "audit")
    assert sorted(row["id"] for row in project.rows("audit")) == [1, 2, 3]


def test_an_append_that_compacts_tells_a_stream_only_of_its_own_rows(project):
    table = define(project)
    for number in range(34):
        project.write("d", "append", [{"id": number}])
    removed = [remove for number in range(34) for remove in actions(table, number, "remove")]
    assert len(removed) == 31
    assert not any(remove["dataChange"] for remove in removed)
    for number in range(34):
        new = [add for add in actions(table, number, "add") if add["dataChange"]]
        assert [json.loads(add["stats"])["numRecords"] for add in new] == [1]
    assert project.rows("d") == [{"id": number} for number in range(34)]


def test_an_append_that_flushes_tells_a_stream_of_the_tails_changes(project):
    keyed = {"columns": {"id": "int64"}, "primary_key": "id", "tail": True}
    project.define({"datasets": {"d": keyed}})
    project.write("d", "merge", [{"id": number} for number in range(100)])
    project.write("d", "merge", [{"$delete": {"id": 1}}, {"id": 100}])
    project.write("d", "append", [{"id": 101}])
    removed, added = (actions(project.lake / "d", 2, kind) for kind in ("remove", "add"))
    assert removed and all(action["dataChange"] for action in removed + added)


def retention_properties(table, number):
    (metadata,) = actions(table, number, "metaData")
    names = ("delta.logRetentionDuration", "delta.deletedFileRetentionDuration")
    return [metadata["configuration"][name] for name in names]


def test_other_engines_are_told_the_retention_but_never_less_than_their_defaults(project):
    table = define(project, retention={"versions": "1h"})
    project.write("d", "append", [{"id": 0}])
    assert retention_properties(table, 0) == ["interval 30 days", "interval 7 days"]
    define(project, retention={"versions": "90d"})
    for number in (1, 2):
        project.write("d", "append", [{"id": number}])
    assert retention_properties(table, 1) == ["interval 90 days"] * 2
    assert actions(table, 2, "metaData") == []


def protocol(reader, writer, features=None):
    listed = {"readerFeatures": features, "writerFeatures": features} if features else {}
    return {"protocol": {"minReaderVersion": reader, "minWriterVersion": writer, **listed}}


@pytest.mark.parametrize("features", [["deletionVectors"], ["timestampNtz", "columnMapping"]])
def test_a_feature_that_is_listed_and_unused_stops_nothing(project, features):
    table = define(project)
    project.write("d", "append", [{"id": 0}])
    add_entry(table, protocol(3, 7, features))
    project.write("d", "append", [{"id": 1}])
    assert project.rows("d") == [{"id": 0}, {"id": 1}]
    project.tarn("verify")


def test_an_unknown_feature_stops_writes_by_name_and_no_read(project):
    table = define(project)
    for number in (0, 1):
        project.write("d", "append", [{"id": number}])
    add_entry(table, protocol(3, 7, ["tomorrow"]))
    assert '"tomorrow"' in project.write("d", "append", [{"id": 2}], status=1)["error"]
    assert [len(project.rows("d", "--version", number)) for number in (0, 1)] == [1, 2]


def test_an_empty_partition_value_of_another_engine_is_null(project):
    table = define(project, {"columns": {"id": "int64", "n": "int64?"}, "partition_by": "n"})
    project.write("d", "append", [{"id": 1}])
    (add,) = actions(table, 0, "add")
    (table / add["path"]).rename(table / "moved.parquet")
    moved = add | {"path": "moved.parquet", "partitionValues": {"n": ""}, "dataChange": False}
    add_entry(table, {"remove": {"path": add["path"], "dataChange": False}}, {"add": moved})
    assert project.rows("d") == [{"id": 1, "n": None}]
    project.write("d", "append", [{"id": 2, "n": 2}])
    project.tarn("verify")
