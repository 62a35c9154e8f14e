"""Looking at old versions, bringing one back, and dropping a dataset."""

import pytest
from support.project import json_lines

DEFINITIONS = """
    connectors: {drop: {type: file, root: .}}
    syncs: {load: {mode: merge, from: drop, read: {path: "*.jsonl"}, into: d}}
    datasets:
      plain: {columns: {v: string}}
      d: {primary_key: id, sequence_by: n, columns: {id: int64, n: int64%s}}
"""
OLD = [{"id": 1, "n": 1}, {"id": 2, "n": 1}, {"id": 3, "n": 1}]
NEW = [{"id": 3, "n": 1}, {"id": 1, "n": 2}, {"id": 4, "n": 2}]


@pytest.fixture
def changed(project):
    project.define(DEFINITIONS % "")
    project.file("1.jsonl", json_lines([*OLD, {"$delete": {"id": 4}, "$sequence": 1}]))
    project.run("load")
    project.file("2.jsonl", json_lines([*NEW, {"$delete": {"id": 2}, "$sequence": 2}]))
    project.run("load")
    return project


def test_diff_matches_rows_by_key(changed):
    assert changed.json("diff", "d", 0, 1) == [
        {"change": "changed", "before": OLD[0], "after": NEW[1]},
        {"change": "removed", "before": OLD[1], "after": None},
        {"change": "added", "before": None, "after": NEW[2]},
    ]
    assert changed.json("diff", "d", 1, 1) == []
    assert "has no version 7" in changed.fails("diff", "d", 0, 7, status=2)


def test_diff_without_a_key_counts_duplicates(project):
    project.define(DEFINITIONS % "")
    for letters in ("aaab", "bab"):
        project.write("plain", "snapshot", [{"v": letter} for letter in letters])
    lines = project.tarn("diff", "plain", 0, 1).stdout.splitlines()
    assert sorted(lines[:-1]) == ['+ {"v":"b"}', '- {"v":"a"}', '- {"v":"a"}']


def test_a_query_reads_the_version_that_was_current_at_a_time(changed):
    new, old = (version["created_at"] for version in changed.json("versions", "d"))
    for at, rows in [("2001-01-01T00:00:00Z", []), (old, OLD), (new, NEW)]:
        assert changed.query("from d", "--at", at) == rows


def test_restore_brings_back_rows_tombstones_and_checkpoints(changed):
    (record,) = changed.json("restore", "d", 0)
    assert (record["version"], record["new_version"]) == (2, True)
    assert changed.rows("d") == OLD and changed.rows("d", "--version", 1) == NEW
    assert changed.json("versions", "d")[0]["mode"] == "restore"
    assert not changed.write("d", "merge", [{"id": 4, "n": 0}, OLD[1]])["new_version"]
    assert changed.run("load")["rows_read"] == 4
    assert changed.rows("d") == NEW
    changed.tarn("verify")


def test_restore_keeps_the_columns_that_were_added_since(changed):
    changed.define(DEFINITIONS % ', note: "string?"')
    changed.write("d", "merge", [{"id": 1, "n": 9, "note": "late"}])
    changed.tarn("restore", "d", 0)
    assert changed.rows("d") == [{**row, "note": None} for row in OLD]
    assert changed.json("diff", "d", 0, 3) == []
    assert "has no version 9" in changed.fails("restore", "d", 9, status=None)


def test_drop_removes_every_version_and_the_checkpoints(changed):
    assert "--yes" in changed.fails("drop", "d", status=2)
    assert changed.versions("d") == [1, 0]
    changed.tarn("drop", "d", "--yes")
    assert list(changed.lake.iterdir()) == []
    assert changed.run("load")["version"] == 0
    assert sorted(changed.rows("d"), key=str) == sorted(NEW, key=str)
