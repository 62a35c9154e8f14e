"""Snapshots, appends and merges, and how a stored definition may change."""

import pytest

COLUMNS = {"id": "int64", "v": "string"}


def rows(text):
    """Changes from words: `1a` is a row, and `-1` a delete."""
    return [
        {"$delete": {"id": int(word[1:])}}
        if word[0] == "-"
        else {"id": int(word[0]), "v": word[1:]}
        for word in text.split()
    ]


def words(project, *args):
    return " ".join(f"{row['id']}{row['v']}" for row in project.rows("d", *args))


def define(project, **dataset):
    project.define({"datasets": {"d": {"columns": COLUMNS, **dataset}}})


@pytest.fixture
def keyed(project):
    define(project, primary_key="id")
    project.write("d", "snapshot", rows("2b 1a"))
    return project


def counts(record):
    return record["inserted"], record["updated"], record["deleted"]


def test_each_mode_makes_a_version_that_records_it_and_stays_readable(keyed):
    writes = [
        ("append", "4d 3c", "2b 1a 4d 3c", (2, 0, 0)),
        ("merge", "1x 1y -2 5e -5 -4 6d", "3c 1y 6d", (1, 1, 2)),
        ("snapshot", "9z 8z", "9z 8z", (2, 0, 3)),
        ("snapshot", "", "", (0, 0, 2)),
    ]
    records = [keyed.write("d", mode, rows(changes)) for mode, changes, _, _ in writes]
    versions = keyed.json("versions", "d")[-2::-1]
    for (mode, _, result, counted), record, version in zip(writes, records, versions, strict=True):
        assert counts(record) == counted and record["new_version"]
        assert words(keyed, "--version", record["version"]) == result
        assert (version["mode"], version["rows"]) == (mode, len(result.split()))
        assert version["producer"]["run_id"] == record["run_id"]
        assert record["started_at"][:22] <= version["created_at"] <= record["finished_at"] + "Z"


def test_a_write_that_changes_no_row_writes_nothing(keyed):
    files = set(keyed.lake.rglob("*"))
    for mode, changes in [
        ("snapshot", "1a 2b"),
        ("append", ""),
        ("merge", "1a"),
        ("merge", "-7"),
        ("merge", "7g -7 1x 1a -2 2b"),
    ]:
        record = keyed.write("d", mode, rows(changes))
        assert (record["version"], record["new_version"], counts(record)) == (0, False, (0, 0, 0))
    assert set(keyed.lake.rglob("*")) == files


def test_a_refused_write_names_its_cause_and_commits_nothing(keyed):
    for mode, changes, cause in [
        ("snapshot", rows("3c 3c"), "is repeated"),
        ("append", rows("3c 3d"), "is repeated"),
        ("append", rows("3c 1a"), "is already stored"),
        ("append", rows("-1"), "merge"),
        ("snapshot", rows("-1"), "merge"),
        ("merge", [{"id": 1}, *rows("1z")], "column v"),
        ("merge", [{"$delete": {"id": 1, "v": "a"}}], "key"),
    ]:
        record = keyed.write("d", mode, changes, status=1)
        assert cause in record["error"] and record["version"] == 0
    assert words(keyed) == "2b 1a"


def test_without_a_key_duplicates_count(project):
    define(project)
    assert project.write("d", "snapshot", rows("1a 1a 2b"))["new_version"]
    assert not project.write("d", "snapshot", rows("1a 2b 1a"))["new_version"]
    assert project.write("d", "snapshot", rows("1a 2b 2b"))["new_version"]
    project.write("d", "append", rows("1a"))
    assert words(project) == "1a 2b 2b 1a"
    assert [words(project, "--offset", n, "--limit", 2) for n in (1, 2)] == ["2b 2b", "2b 1a"]
    assert "key" in project.fails("write", "d", "--mode", "merge", status=2)


def test_a_first_write_with_nothing_to_show_makes_no_version(project):
    define(project, primary_key="id")
    for mode, changes in [("snapshot", ""), ("append", ""), ("merge", "1a -1")]:
        assert project.write("d", mode, rows(changes))["version"] is None
    assert project.query("select count(*) as n from d") == [{"n": 0}]


def test_a_guarded_write_needs_the_expected_version(keyed):
    for wrong in (1, "none"):
        record = keyed.write("d", "merge", rows("1a"), "--expect-version", wrong, status=1)
        assert "d is at version 0, but" in record["error"]
    assert keyed.write("d", "merge", rows("1z"), "--expect-version", 0)["version"] == 1


def test_a_dry_run_counts_and_commits_nothing(keyed):
    assert counts(keyed.write("d", "merge", rows("1z -2 3c"), "--dry-run")) == (1, 1, 1)
    assert keyed.versions("d") == [0]


def test_composite_keys_are_not_glued_together(project):
    define(project, columns={"shelf": "string", "bin": "string"}, primary_key=["shelf", "bin"])
    keys = [("r1", "23"), ("r12", "3"), ("a,b", "c"), ("a", "b,c"), ("a\0", "b"), ("a", "\0b")]
    stock = [{"shelf": shelf, "bin": bin} for shelf, bin in keys]
    assert project.write("d", "merge", stock)["inserted"] == len(keys)
    project.write("d", "merge", [{"$delete": stock.pop(1)}])
    assert project.rows("d") == stock


def test_partition_values_come_back_unchanged(project):
    define(project, columns={"id": "int64", "zone": "string?"}, partition_by=["zone"])
    zones = ["a/b", "50%", "x y=z", None, "NULL", "__HIVE_DEFAULT_PARTITION__", "..", "Ø"]
    written = [{"id": n, "zone": zone} for n, zone in enumerate(zones)]
    project.write("d", "append", written)
    assert sorted(project.rows("d"), key=lambda row: row["id"]) == written
    assert project.json("describe", "d")[0]["files"] == len(zones)
    assert "column zone" in project.write("d", "append", [{"id": 9, "zone": ""}], status=1)["error"]
    project.tarn("verify")


def test_a_stored_definition_takes_the_allowed_changes(keyed):
    define(keyed, columns={"v": "string", "id": "int64"}, primary_key="id")
    assert not keyed.write("d", "merge", rows("1a"))["new_version"]
    wider = {"note": "string?", "id": "int64", "v": "string?"}
    define(keyed, columns=wider, primary_key="id", description="Wider.", checks={"low": "id < 9"})
    assert keyed.write("d", "merge", [])["new_version"]
    assert counts(keyed.write("d", "merge", [*rows("2b"), {"id": 1, "note": "n"}])) == (0, 1, 0)
    assert [list(row.items()) for row in keyed.rows("d")] == [
        [("id", 2), ("v", "b"), ("note", None)],
        [("id", 1), ("v", None), ("note", "n")],
    ]
    assert keyed.rows("d", "--version", 0) == rows("2b 1a")
    assert keyed.json("describe", "d", "--version", 1)[0]["description"] == "Wider."


def test_a_stored_definition_refuses_every_other_change(keyed):
    for change in [
        {"primary_key": ["id", "v"]},
        {"partition_by": ["v"]},
        {"columns": {"id": "int64"}},
        {"columns": {"id": "string", "v": "string"}},
        {"columns": {**COLUMNS, "more": "string"}},
        {"columns": {**COLUMNS, "at": "int64"}, "sequence_by": "at"},
    ]:
        define(keyed, **{"primary_key": "id", **change})
        assert "`tarn reshape d" in keyed.fails("write", "d", "--mode", "snapshot", status=2), (
            change
        )
    assert keyed.versions("d") == [0]


def define_sync(project, mode, **dataset):
    source = {"from": "drop", "read": {"path": "*.csv"}, "on_bad_row": "quarantine"}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": {"d": {"columns": {"id": "int64", "v": "int64"}, **dataset}},
            "syncs": {"load": {"mode": mode, "into": "d", **source}},
        }
    )


def test_a_quarantined_row_of_a_snapshot_keeps_its_stored_row(project):
    define_sync(project, "snapshot", primary_key="id", checks={"positive": "v > 0"})
    project.file("a.csv", "id,v\n1,1\n2,2\n3,3\n")
    project.run("load")
    project.file("a.csv", "id,v\n1,many\n2,-2\n4,4\n")
    assert project.run("load")["rejected"] == 2
    assert [reject["place"] for reject in project.lines("rejects", "load")] == [
        "a.csv:2",
        "a.csv:3",
    ]
    assert words(project) == "11 22 44"
    project.file("a.csv", "id,v\none,1\n")
    assert "without its key" in project.fails("run", "load")
    assert project.versions("d") == [1, 0]


@pytest.mark.parametrize("key", [{}, {"primary_key": "id"}], ids=["plain", "keyed"])
def test_a_full_append_loses_rows_only_when_allowed(project, key):
    define_sync(project, "append", **key)
    first = project.file("a.csv", "id,v\n1,1\n")
    project.run("load")
    assert not project.run("load", "--full")["new_version"]
    project.file("b.csv", "id,v\n2,2\n")
    project.run("load", "--full")
    assert words(project) == "11 22"
    first.unlink()
    assert "--allow-shrink" in project.fails("run", "load", "--full")
    project.file("c.csv", "id,v\n3,3\n4,4\n")
    assert "--allow-shrink" in project.fails("run", "load", "--full")
    project.run("load", "--full", "--allow-shrink")
    assert not project.run("load")["new_version"]
    assert words(project) == "22 33 44"


def test_a_repeated_key_names_both_its_lines_among_rows_of_several_lines(project):
    project.define("datasets: {notes: {columns: {id: int64, text: string}, primary_key: id}}")
    rows = [f'{n},"{"line " + chr(10) * (n % 3)}"\n' for n in (*range(9000), 4000)]
    first, second = (2 + "".join(rows[:n]).count("\n") for n in (4000, 9000))
    project.file("notes.csv", "id,text\n" + "".join(rows))
    for mode in ("snapshot", "append"):
        said = project.fails("write", "notes", "notes.csv", "--mode", mode)
        assert f"notes.csv:{second}: key id = 4000 is repeated" in said
        assert f"it came at notes.csv:{first}\n" in said
    assert project.json("write", "notes", "notes.csv", "--mode", "merge")[0]["inserted"] == 9000


def test_the_first_ten_faults_name_their_line_column_value_and_cause(project):
    define(project)
    project.file("a.csv", "id,v\n1,a\n" + "".join(f"x{n},a\n" for n in range(3, 30)))
    said = project.fails("write", "d", "a.csv", "--mode", "append")
    assert [line for line in said.splitlines() if line.startswith("error")] == [
        f'error: d: a.csv:{n}: column id: "x{n}" is not a whole number' for n in range(3, 13)
    ]


def test_a_decimal_is_taken_as_written_from_files_but_from_no_float_or_program(project):
    project.define("""
        connectors: {cat: {type: exec, command: [cat, a.jsonl]}}
        datasets: {d: {columns: {m: decimal}}}
        syncs: {load: {from: cat, into: d}}
    """)
    project.file("a.jsonl", '{"m": 12345678901234567890.123456789}\n')
    assert "must be a string" in project.fails("run", "load")
    project.tarn("query", "select 0.5::double as m", "--output", "a.parquet")
    assert "float" in project.fails("write", "d", "a.parquet", "--mode", "append")
    project.tarn("write", "d", "a.jsonl", "--mode", "append")
    assert project.rows("d") == [{"m": "12345678901234567890.123456789"}]
