"""A lake and a state database that an earlier Tarn wrote must open, and take more rows."""

import shutil

import pytest
from support.project import ROOT, Project

FIRST = {
    "shelf": "a",
    "bin": 1,
    "at": "2026-01-01T00:00:00.000Z",
    "zone": "x/y",
    "price": "12.5",
    "due": "2026-02-28",
    "weight": 0.25,
    "spare": True,
    "tags": {"b": [1], "a": None},
    "code": "AP8=",
}


@pytest.fixture
def old(tmp_path):
    return Project(shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", tmp_path / "old"))


def zones(project, *args):
    return {row["bin"]: row["zone"] for row in project.rows("parts", *args)}


def test_its_versions_blobs_and_history_read_back(old):
    assert [verdict["ok"] for verdict in old.json("verify")] == [True, True]
    assert zones(old, "--version", 0) == {1: "x/y", 2: None, 3: "z"}
    assert zones(old) == {1: "x/y", 2: "z"}
    (row,) = old.query("from parts where bin = 1")
    assert old.tarn("blob", "get", row.pop("manual")["digest"]).stdout == "Turn it.\n"
    assert row == FIRST
    assert [len(old.rows("events", "--version", n)) for n in old.versions("events")] == [71, 70]
    assert [run["rejected"] for run in old.json("runs", "load")] == [1]
    assert [reject["row"] for reject in old.lines("rejects", "load")] == ["none"]
    assert old.lines("checkpoint", "show", "count") == [{"n": 100}]


def test_its_hashes_keys_and_tombstones_still_decide(old):
    late = [{"shelf": "a", "bin": n, "at": FIRST["at"]} for n in (2, 3, 4)]
    assert not old.write("parts", "merge", old.rows("parts") + late)["new_version"]
    old.write("parts", "merge", [{**row, "at": "2026-01-03T00:00:00Z"} for row in late])
    assert zones(old) == {1: "x/y", 2: None, 3: None, 4: None}
    old.tarn("restore", "parts", 0)
    old.tarn("maintain", "parts")
    old.tarn("verify")
    assert zones(old) == {1: "x/y", 2: None, 3: "z"}


def test_its_syncs_go_on_where_they_were(old):
    for number in (69, 70):
        old.file(f"in/{number}.csv", f"n\n{number}\n")
    assert old.run("load")["inserted"] == 1
    old.tarn("maintain")
    old.tarn("verify")
    assert [row["n"] for row in old.rows("events")] == [*sorted(range(70), key=str), 100, 70]
