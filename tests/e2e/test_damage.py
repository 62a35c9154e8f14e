"""Damage stays in its dataset, which can be restored or dropped; and upkeep frees a full disk."""

import errno
import os
import re
import shlex

import pytest
from support.api import Server, token_for
from support.delta import actions, entry_path, head, state_path
from support.gate import Gated
from support.programs import wait_until
from support.project import json_lines

# What is damaged after three appends, and the rows that following Tarn's hint keeps.
DAMAGE = {
    "last entry": (lambda table: entry_path(table, 2).write_text("{"), [0, 1, 2]),
    "empty entry": (lambda table: entry_path(table, 2).write_text(""), [0, 1, 2]),
    "last state": (lambda table: state_path(table, 2).write_text("{"), [0, 1]),
    "no state": (lambda table: state_path(table, 2).unlink(), [0, 1]),
}
every_damage = pytest.mark.parametrize("damage", DAMAGE)


def fill(project, **settings):
    """`bad` and `good` each get three versions from a folder of files."""
    dataset = {"columns": {"id": "int64"}}
    sync = {"from": "drop", "mode": "append", "read": {"path": "in/*.jsonl"}, "retries": 0}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": {"bad": dataset, "good": dataset},
            "syncs": {f"load-{name}": sync | {"into": name} for name in ("bad", "good")},
            **settings,
        }
    )
    for number in range(3):
        project.file(f"in/{number}.jsonl", json_lines([{"id": number}]))
        project.tarn("run")
    return project.lake / "bad"


def ids(project, dataset):
    return [row["id"] for row in project.rows(dataset)]


def follow_hint(project, told):
    project.tarn(*shlex.split(re.search(r"tarn (restore \S+ \d+)", told)[1]))


@every_damage
def test_other_datasets_work_on_and_the_listing_names_the_damaged_one(project, damage):
    DAMAGE[damage][0](fill(project))
    assert project.query("select count(*) as n from good") == [{"n": 3}]
    assert project.query("select id from _tarn.datasets") == [{"id": "good"}]
    project.file("in/3.jsonl", json_lines([{"id": 3}]))
    records = project.json("run", status=1)
    assert {record["id"]: record["status"] for record in records} == {
        "load-bad": "failed",
        "load-good": "succeeded",
    }
    for command in ("describe", "versions", "maintain", "verify"):
        project.tarn(command, "good")
    bad, good = project.json("datasets", status=1)
    assert ("_delta_log" in bad["error"], good.get("error"), good["rows"]) == (True, None, 4)
    assert project.tarn("datasets", status=1).stdout.splitlines()[2].split() == ["bad", "damaged"]
    assert [verdict["ok"] for verdict in project.json("verify", status=1)] == [False, True]
    project.tarn("drop", "bad", "--yes")
    project.tarn("run")
    assert ids(project, "bad") == [0, 1, 2, 3]


@every_damage
def test_the_hint_restores_a_damaged_dataset_and_its_sync_repeats_no_row(project, damage):
    spoil, kept = DAMAGE[damage]
    spoil(fill(project))
    told = project.fails("rows", "bad")
    assert ("no row is lost" in told) == (kept == [0, 1, 2])
    follow_hint(project, told)
    assert ids(project, "bad") == kept
    project.tarn("run", "load-bad")
    project.tarn("maintain")
    project.tarn("verify")
    assert ids(project, "bad") == [0, 1, 2]
    assert len(project.rows("bad", "--version", 0)) == 1


def test_a_damaged_old_entry_stops_no_write_and_a_restore_mends_the_log(project):
    entry_path(fill(project), 1).write_text("{")
    project.write("bad", "append", [{"id": 3}])
    project.tarn("maintain")
    follow_hint(project, project.fails("verify"))
    project.tarn("verify")
    assert ids(project, "bad") == [0, 1, 2, 3]
    assert len(project.rows("bad", "--version", 1)) == 2


def test_versions_before_a_damaged_state_can_still_be_read(project):
    state_path(fill(project), 1).write_text("{")
    assert "is damaged" in project.fails("rows", "bad", "--version", 1)
    assert "an old version cannot be read" in project.tarn("maintain").stderr
    assert project.rows("bad", "--version", 0) == [{"id": 0}]


def test_rows_are_never_kept_with_the_checkpoint_from_before_them(project):
    state_path(fill(project), 2).write_text("{")
    assert "has no version 2" in project.fails("restore", "bad", 2, status=2)


def test_no_version_is_restored_whose_files_are_gone(project):
    table = fill(project)
    (table / actions(table, 0, "add")[0]["path"]).unlink()
    entry_path(table, 2).write_text("{")
    assert "tarn restore" not in project.fails("rows", "bad")
    assert "can no longer be read" in project.fails("restore", "bad", 2, status=2)


def test_an_attempt_that_died_is_not_taken_for_the_commit_of_a_damaged_entry(project):
    table = fill(project)
    project.write("bad", "append", [{"id": 666}])
    entry_path(table, 3).unlink()
    project.write("bad", "append", [{"id": 3}])
    entry_path(table, 3).write_text("{")
    told = project.fails("rows", "bad")
    assert "give up what came after version 2" in told
    follow_hint(project, told)
    assert ids(project, "bad") == [0, 1, 2]


@pytest.mark.parametrize("missing", [[3], [3, 4]])
def test_a_gap_in_the_log_is_not_taken_for_its_end(project, missing):
    table = fill(project)
    entry_path(table, 2).write_text("{")
    follow_hint(project, project.fails("rows", "bad"))  # It leaves a log checkpoint.
    for number in range(3, 6):
        project.write("bad", "append", [{"id": number}])
    for number in missing:
        entry_path(table, number + 1).unlink()
    told = project.fails("verify", "bad")
    assert "is missing" in told
    if len(missing) == 1:
        follow_hint(project, told)
        assert ids(project, "bad") == list(range(6))
        project.tarn("verify")


def test_a_folder_without_a_log_is_no_dataset(project):
    fill(project)
    (project.lake / "junk").mkdir()
    told = project.fails("query", "from junk", status=2)
    assert "there is no dataset" in told and "did you mean junk" not in told


def test_the_server_lists_and_queries_beside_a_damaged_dataset(project, daemons):
    state_path(fill(project), 2).write_text("{")
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    bad, good = server.items("/api/datasets")
    assert (bad["version"], good["rows"], good.get("error")) == (None, 3, None)
    assert "cannot be opened" in bad["error"] and str(project.path) not in bad["error"]
    assert len(server.post("/api/query", {"sql": "from good"}).json["items"]) == 3


@pytest.mark.parametrize("damage", ["last entry", "no state"])
def test_dev_serves_reloads_and_schedules_beside_a_damaged_dataset(project, daemons, damage):
    def model(source, output):
        return {"inputs": {"t": source}, "output": output, "sql": "from t"}

    definitions = {
        "datasets": {"good": {"columns": {"id": "int64"}}},
        "steps": {"make": model("good", "bad") | {"mode": "append"}},
        "projections": {
            n: {"object": n.title(), "dataset": n, "id": "id"} for n in ("bad", "good")
        },
    }
    project.define(definitions)
    for number in range(3):
        project.write("good", "snapshot", [{"id": number}])
        project.tarn("run", "make", "bad", "good")
    DAMAGE[damage][0](project.lake / "bad")

    server = Server(daemons, "dev", admin=token_for(project, "admin"))
    for path in ("lineage", "projections", "runs", "schema-changes"):  # The console's overview.
        assert server.get(f"/api/{path}").status == 200
    assert [kind["version"] for kind in server.items("/api/objects")] == [None, 2]
    assert "damaged or missing" in server.get("/api/datasets/bad").detail

    definitions["steps"] |= {"more": model("bad", "more"), "copy": model("good", "copy")}
    definitions["pipelines"] = {"fresh": {"steps": ["copy"], "when": {"dataset_updated": "good"}}}
    project.define(definitions)
    daemons.started[-1].wait_for("reloaded the definitions")
    project.write("good", "snapshot", [{"id": 7}])
    wait_until(lambda: ids(project, "copy") == [7])


def test_a_command_opens_only_the_datasets_that_it_names(project):
    # Whoever opened this pipe would wait for ever.
    last = entry_path(fill(project), 2)
    last.unlink()
    os.mkfifo(last)
    project.define({})
    assert project.query("select count(*) as n from good") == [{"n": 3}]
    for command in ("rows", "describe", "versions", "maintain", "verify"):
        project.tarn(command, "good")
    project.tarn("drop", "good", "--yes")


def data_bytes(table):
    return sum(path.stat().st_size for path in table.glob("*.parquet"))


def test_maintain_frees_a_full_disk(project):
    dataset = {"columns": {"id": "int64"}, "primary_key": "id"}
    project.define({"retention": {"versions": "0s", "grace": "0s"}, "datasets": {"d": dataset}})
    for first in range(3):
        project.write("d", "snapshot", [{"id": n} for n in range(first + 500, first, -1)])
    project.write("d", "append", [{"id": 0}])
    table, rows = project.lake / "d", project.query("from d order by id")
    full = data_bytes(table)
    with Gated(project, "maintain") as gated:
        for call in gated:
            # The disk has room only once a data file has gone.
            if call.name not in ("unlink", "truncate", "sync") and data_bytes(table) >= full:
                gated.answer = errno.ENOSPC
        assert gated.finish() == 0, gated.err
    assert project.versions("d") == [3]
    assert data_bytes(table) < full
    assert project.query("from d order by id") == rows
    project.tarn("verify")


def fill_tail(project):
    """Version 0 is the plain table, and 1 and 2 are its tail. Returns the files of those two."""
    dataset = {"columns": {"id": "int64", "n": "int64"}, "primary_key": "id", "tail": True}
    sync = {"from": "drop", "mode": "merge", "read": {"path": "in/*.jsonl"}, "into": "bad"}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": {"bad": dataset},
            "syncs": {"load": sync | {"retries": 0}},
        }
    )
    files = []
    for n, keys in enumerate([range(100), [1], [2]]):
        project.file(f"in/{n}.jsonl", json_lines({"id": key, "n": n} for key in keys))
        project.run("load")
        files += set(project.lake.glob("bad/_delta_log/_tarn/*-tail.parquet")) - set(files)
    return files


def changed(project):
    return project.query("from bad where n > 0 order by id")


def swap(first, second):
    first.rename(first.with_suffix(""))
    second.rename(first)
    first.with_suffix("").rename(second)


TAIL_DAMAGE = {
    "missing": lambda first, _: first.unlink(),
    "cut short": lambda first, _: first.write_bytes(first.read_bytes()[:-9]),
    "zeroed": lambda first, _: first.write_bytes(bytes(first.stat().st_size)),
    "other rows": lambda first, second: first.write_bytes(second.read_bytes()),
    "other order": swap,
}


@pytest.mark.parametrize("damage", TAIL_DAMAGE)
def test_a_damaged_tail_is_never_flushed_and_the_hint_leads_to_every_row(project, damage):
    first, second = fill_tail(project)
    TAIL_DAMAGE[damage](first, second)
    told = project.fails("verify")
    # As in the plain table, a sound file with other rows shows only in the digest.
    if damage.startswith("other"):
        assert "its tail does not hold the changes that were written" in told
    else:
        assert first.name in told
        for reader in (("rows", "bad"), ("query", "from bad"), ("diff", "bad", 0)):
            assert first.name in project.fails(*reader, status=None)
    for command in (("flush",), ("maintain",), ("write", "bad", "--mode", "append")):
        assert "tarn verify bad" in project.fails(*command, stdin='{"id":500,"n":0}')
    assert head(project.lake / "bad") == 2
    follow_hint(project, told)
    assert changed(project) == []
    project.run("load")
    assert changed(project) == [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    project.tarn("verify")


def test_a_flush_refuses_a_tail_in_which_an_upsert_has_become_a_delete(project):
    dataset = {"columns": {"id": "int64"}, "primary_key": "id", "tail": True}
    project.define({"datasets": {"a": dataset, "b": dataset}})
    for name, kept, deleted in (("a", 1, 2), ("b", 2, 1)):
        project.write(name, "merge", [{"id": key} for key in range(100)])
        project.write(name, "merge", [{"id": kept}, {"$delete": {"id": deleted}}])
    swap(*project.lake.rglob("*-tail.parquet"))
    assert "its tail does not hold the changes" in project.fails("flush", "a")


def test_a_flush_that_fills_the_disk_keeps_the_tail_and_leaves_no_file(project):
    fill_tail(project)
    table = project.lake / "bad"
    before = set(table.rglob("*"))
    with Gated(project, "flush") as gated:
        for call in gated:
            if call.name == "link" and call.path.name.startswith("state-"):
                gated.answer = errno.ENOSPC
        assert gated.finish() == 1
    assert set(table.rglob("*")) == before
    assert "flushed 2 changes" in project.tarn("flush").stdout
    assert changed(project) == [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
