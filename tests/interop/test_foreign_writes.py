"""Another engine may tidy a dataset. If it changes rows, Tarn stops writing."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import assert_read, by_id, define, open_arrow, open_polars, open_query, write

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


def vacuum(table):
    options = {"retention_hours": 0, "enforce_retention_duration": False, "dry_run": False}
    return DeltaTable(table).vacuum(full=True, **options)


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
