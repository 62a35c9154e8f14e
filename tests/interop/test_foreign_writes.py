"""Another engine may tidy a dataset. If it changes rows, Tarn stops writing."""

import json
import shutil
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from foreign import clean_log, restores_in, rewrite_transactions, set_properties, vacuum
from readers import assert_read, by_id, define, open_arrow, open_polars, open_query, write
from support.delta import entry_path, head, state_path
from support.project import ROOT, Project

COLUMNS = {"id": "int64", "zone": "string?", "amount": "decimal", "at": "timestamp"}
ZONES = ["a/b", "50%", "x y=z", None]


def row(number, amount="1.5"):
    at = datetime(2026, 4, 1, 8, 0, 0, 123456, UTC)
    return {"id": number, "zone": ZONES[number % 4], "amount": Decimal(amount), "at": at}


def fill(project, count=12, **settings):
    """A version for every four rows, which lie in four zones. Returns the folder and the rows."""
    table = define(project, COLUMNS, primary_key="id", **settings)
    rows = [row(number) for number in range(count)]
    for first in range(0, count, 4):
        write(project, "append", rows[first : first + 4])
    return table, rows


def assert_everyone_reads(project, table, rows):
    # polars takes partition values from folders' names, and fails if only some files have them.
    # deltalake makes such folders, and Tarn does not.
    layouts = {"/zone=" in uri for uri in DeltaTable(table).file_uris()}
    readers = [open_arrow, open_query] + ([open_polars] if len(layouts) == 1 else [])
    assert_read(table, rows, ("id", ">=", 5), readers=readers)
    read = [
        {**found, "amount": Decimal(found["amount"]), "at": datetime.fromisoformat(found["at"])}
        for found in project.rows("t")
    ]
    assert by_id(read) == by_id(rows)
    zones = project.query("select id, zone from t order by id")
    assert zones == [{"id": each["id"], "zone": each["zone"]} for each in by_id(rows)]
    project.tarn("verify")


def assert_tarn_writes_on(project, table, rows):
    assert not write(project, "snapshot", rows)["new_version"]
    record = write(project, "merge", [row(1, "7"), row(20), {"$delete": {"id": 0}}])
    assert (record["inserted"], record["updated"], record["deleted"]) == (1, 1, 1)
    assert record["version"] == DeltaTable(table).version()
    rows = [row(1, "7"), row(20), *rows[2:]]
    assert_everyone_reads(project, table, rows)
    project.tarn("maintain")
    assert_read(table, rows)
    assert_everyone_reads(project, table, rows)


@pytest.mark.parametrize("settings", [{}, {"partition_by": ["zone"]}], ids=["flat", "partitioned"])
def test_optimize_and_vacuum_are_read_through(project, settings):
    # The null zone gets one file, which optimize leaves: see the next test.
    table, rows = fill(project, 7, **settings)
    assert DeltaTable(table).optimize.compact()["numFilesRemoved"] >= 2
    assert_everyone_reads(project, table, rows)
    assert vacuum(table)
    assert_everyone_reads(project, table, rows)
    assert project.versions("t")[0] == 1
    assert_tarn_writes_on(project, table, rows)


def test_vacuum_works_after_tarn_has_rewritten_a_null_partition(project):
    # deltalake's vacuum fails on a removal that states a null partition value, as its own do.
    table, rows = fill(project, partition_by=["zone"])
    rows[3] = row(3, "7")
    write(project, "merge", [rows[3]])
    assert vacuum(table)
    assert DeltaTable(table).optimize.compact()["partitionsOptimized"] == len(ZONES)
    assert_everyone_reads(project, table, rows)


def test_deltalakes_log_checkpoint_and_clean_up_are_read_through(project):
    table, rows = fill(project)
    DeltaTable(table).optimize.compact()
    DeltaTable(table).alter.set_table_properties(
        {"delta.logRetentionDuration": "interval 0 seconds"}
    )
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).cleanup_metadata()
    assert not (table / "_delta_log" / f"{2:020}.json").exists()
    assert_everyone_reads(project, table, rows)
    assert_tarn_writes_on(project, table, rows)


def append_a_row(table):
    schema = pa.schema(DeltaTable(table).schema().to_arrow())
    write_deltalake(table, pa.Table.from_pylist([row(99)], schema), mode="append")


FOREIGN_CHANGES = {
    "append": (append_a_row, "rows"),
    "delete": (lambda table: DeltaTable(table).delete("id = 5"), "rows"),
    "update": (lambda table: DeltaTable(table).update({"zone": "'b'"}, predicate="id = 5"), "rows"),
    "restore": (lambda table: DeltaTable(table).restore(0), "rows"),
    "constraint": (
        lambda table: DeltaTable(table).alter.add_constraint({"positive": "id >= 0"}),
        "check constraints",
    ),
    "append only": (
        lambda table: DeltaTable(table).alter.set_table_properties({"delta.appendOnly": "true"}),
        "delta.appendOnly",
    ),
}


@pytest.mark.parametrize("name", FOREIGN_CHANGES)
def test_a_foreign_change_of_rows_or_rules_stops_tarns_writes(project, name):
    table, _ = fill(project)
    change, cause = FOREIGN_CHANGES[name]
    change(table)
    head = DeltaTable(table).version()
    for mode in ("append", "merge", "snapshot"):
        assert cause in write(project, mode, [row(50)], status=1)["error"]
    assert DeltaTable(table).version() == head


def ids(project, dataset="t", *args):
    return sorted(found["id"] for found in project.rows(dataset, *args))


def test_tarn_serves_its_own_rows_after_a_foreign_change_and_says_so(project):
    table, _ = fill(project)
    DeltaTable(table).delete("id = 5")
    assert "another engine has changed the rows" in project.tarn("rows", "t").stderr
    assert ids(project) == list(range(12))


@pytest.mark.parametrize(("way", "kept"), [(0, range(12)), (1, [*range(12), 99])])
def test_a_foreign_change_can_be_undone_or_kept(project, way, kept):
    table, _ = fill(project)
    append_a_row(table)
    project.tarn(*restores_in(write(project, "merge", [row(50)], status=1)["error"])[way])
    write(project, "merge", [row(50)])
    assert_everyone_reads(project, table, [row(number) for number in [*kept, 50]])


def test_changed_rows_are_not_served_once_tarns_own_files_are_vacuumed(project):
    table, _ = fill(project)
    DeltaTable(table).update({"amount": "2"}, predicate="id = 5")
    assert vacuum(table)
    for command in (("rows", "t"), ("query", "from t"), ("diff", "t", 2, 2), ("verify",)):
        told = project.fails(*command)
        assert "another engine changed the rows" in told
    (keep,) = restores_in(told)
    project.tarn(*keep)
    assert_everyone_reads(project, table, [row(n, "2" if n == 5 else "1.5") for n in range(12)])


def test_a_foreign_column_whose_rows_were_vacuumed_has_a_way_out(project):
    table, rows = fill(project)
    schema = pa.schema(DeltaTable(table).schema().to_arrow()).append(pa.field("more", pa.int64()))
    wider = pa.Table.from_pylist([row(99) | {"more": 1}], schema)
    write_deltalake(table, wider, mode="append", schema_mode="merge")
    DeltaTable(table).optimize.compact()
    assert vacuum(table)
    (keep,) = restores_in(write(project, "merge", [row(50)], status=1)["error"])
    project.tarn(*keep)
    assert ids(project) == [*range(len(rows)), 99]
    project.tarn("verify")


def test_foreign_rows_that_repeat_a_key_cannot_be_kept(project):
    table, _ = fill(project)
    append_a_row(table)
    append_a_row(table)
    assert "more than one row" in project.fails("restore", "t", head(table))


def test_a_version_whose_files_were_vacuumed_says_so(project):
    table, _ = fill(project)
    write(project, "snapshot", [row(1)])
    assert vacuum(table)
    for command in (("rows", "t", "--version", 0), ("restore", "t", 0)):
        assert "something other than Tarn has removed" in project.fails(*command, status=2)


def test_old_versions_outlive_another_engines_clean_up_of_the_log(project):
    table, rows = fill(project)
    write(project, "snapshot", [row(1)])
    definition = {"columns": COLUMNS, "primary_key": "id"}
    project.define({"retention": {"versions": "90d", "grace": "0s"}, "datasets": {"t": definition}})
    clean_log(table)
    project.tarn("maintain")
    assert project.versions("t") == [3, 2, 1, 0]
    project.tarn("restore", "t", 1)
    assert_everyone_reads(project, table, rows[:8])


def test_a_new_column_keeps_the_tables_name_properties_and_comments(project):
    table, rows = fill(project)
    DeltaTable(table).alter.set_table_name("orders")
    DeltaTable(table).alter.set_table_description("What was sold.")
    DeltaTable(table).alter.set_column_metadata("zone", {"comment": "Where."})
    set_properties(table, {"team": "sales", "delta.dataSkippingStatsColumns": "id,amount"})
    write(project, "append", [row(20)])
    define(project, COLUMNS | {"note": "string?"}, primary_key="id")
    write(project, "append", [row(21) | {"note": "new"}])
    metadata = DeltaTable(table).metadata()
    assert (metadata.name, metadata.description) == ("orders", "What was sold.")
    assert metadata.configuration["team"] == "sales"
    assert DeltaTable(table).schema().fields[1].metadata == {"comment": "Where."}
    rows = [each | {"note": None} for each in [*rows, row(20)]] + [row(21) | {"note": "new"}]
    assert_read(table, rows, ("amount", ">", Decimal(1)))


def test_descriptions_are_comments_and_replace_another_engines_only_when_they_change(project):
    def comments_after_writing(**texts):
        define(project, COLUMNS, primary_key="id", column_descriptions=texts)
        assert not write(project, "merge", [])["new_version"]
        fields = DeltaTable(table).schema().fields
        return {f.name: f.metadata["comment"] for f in fields if "comment" in f.metadata}

    table, rows = fill(project, column_descriptions={"zone": 'A "zone".'})
    files = DeltaTable(table).file_uris()
    assert comments_after_writing(zone='A "zone".') == {"zone": 'A "zone".'}
    DeltaTable(table).alter.set_column_metadata("zone", {"comment": "Theirs."})
    found = comments_after_writing(zone='A "zone".', id="The key.")
    assert found == {"zone": "Theirs.", "id": "The key."}
    assert comments_after_writing(zone="Ours.") == {"zone": "Ours."}
    assert sorted(DeltaTable(table).file_uris()) == sorted(files)
    assert_everyone_reads(project, table, rows)


def test_the_change_data_feed_stops_writes_only_while_it_is_on(project):
    table, rows = fill(project)
    set_properties(table, {"delta.enableChangeDataFeed": "true"})
    assert "the change data feed" in write(project, "append", [row(50)], status=1)["error"]
    set_properties(table, {"delta.enableChangeDataFeed": "false"})
    assert_tarn_writes_on(project, table, rows)


@pytest.mark.parametrize("is_cleaned", [False, True], ids=["whole log", "cleaned log"])
def test_the_state_is_found_where_a_log_checkpoint_has_dropped_its_txn(project, is_cleaned):
    table, rows = fill(project)
    # What an attempt leaves that died before its entry, whose number another engine then takes.
    write(project, "append", [row(77)])
    assert state_path(table, 3).exists()
    entry_path(table, 3).unlink()
    set_properties(table, {"delta.setTransactionRetentionDuration": "interval 0 seconds"})
    DeltaTable(table).optimize.compact()
    if is_cleaned:
        clean_log(table)
    else:
        DeltaTable(table).create_checkpoint()
    rewrite_transactions(table, [])
    assert_everyone_reads(project, table, rows)
    assert_tarn_writes_on(project, table, rows)


@pytest.mark.parametrize("is_cleaned", [False, True], ids=["whole log", "cleaned log"])
def test_format_1_is_read_through_a_log_checkpoint_that_names_an_old_state(tmp_path, is_cleaned):
    project = Project(shutil.copytree(ROOT / "tests/fixtures/0.1.0/stored", tmp_path / "old"))
    table = project.path / "lake" / "via.file"
    before, first = ids(project, "via.file"), state_path(table, 0)
    assert json.loads(first.read_text())["entry"] < head(table)
    set_properties(table, {"team": "sales"})
    if is_cleaned:
        clean_log(table)
    else:
        DeltaTable(table).create_checkpoint()
    stale = {"appId": "tarn", "version": int(first.stem.removeprefix("state-"))}
    rewrite_transactions(table, [{"txn": stale}])
    assert ids(project, "via.file") == before
    project.write("via.file", "append", [{"id": 1000}])
    assert ids(project, "via.file") == [*before, 1000]
    project.tarn("verify", "via.file")
