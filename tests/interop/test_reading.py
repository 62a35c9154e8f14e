"""Other engines read what Tarn wrote, exactly."""

import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable
from readers import (
    append_until_log_checkpoint,
    assert_read,
    assert_read_with_filters,
    by_id,
    define,
    filters_on,
    write,
)

WIDEST = "9" * 29 + "." + "9" * 9

# For each column, its type and three values: the least, an awkward one and the greatest.
EXTREMES = {
    "id": ("string", "", "é" * 100 + "z", "\U0010ffff" * 40),
    "text": ("string?", "", "a'b\"c\\\n\t請求書 🧾", "z" * 5000),
    "flag": ("boolean?", False, True, True),
    # Two columns, because deltalake's planner overflows on one that spans all 2**64 values.
    "negative": ("int64?", -(2**63), -(2**53) - 1, -1),
    "whole": ("int64?", 0, 2**53 + 1, 2**63 - 1),
    "real": ("float64?", -sys.float_info.max, 5e-324, sys.float_info.max),
    "amount": ("decimal?", Decimal("-" + WIDEST), Decimal("0.000000001"), Decimal(WIDEST)),
    "tiny": ("decimal(4,4)?", Decimal("-0.9999"), Decimal(0), Decimal("0.9999")),
    "small": ("decimal(9,2)?", Decimal("-9999999.99"), Decimal("0.1"), Decimal("9999999.99")),
    "medium": ("decimal(18,0)?", Decimal(1 - 10**18), Decimal(1), Decimal(10**18 - 1)),
    "day": ("date?", date.min, date(1969, 12, 31), date.max),
    "at": (
        "timestamp?",
        datetime.min.replace(tzinfo=UTC),
        datetime(1969, 12, 31, 23, 59, 59, 999001, UTC),
        datetime.max.replace(tzinfo=UTC),
    ),
    "bytes": ("binary?", b"", b"\0\xff\x80", bytes(range(256))),
}
COLUMNS = {name: values[0] for name, values in EXTREMES.items()}
FILTERED = ["id", "text", "flag", "negative", "whole", "real", "amount", "day", "at"]
ROWS = [{name: values[i] for name, values in EXTREMES.items()} for i in (1, 2, 3)]


def null_row(name):
    return {**dict.fromkeys(COLUMNS), "id": name}


def write_extremes(project):
    """One file for each row, so that every value is a bound. Returns the folder and the rows."""
    table = define(project, COLUMNS, primary_key="id")
    rows = [*ROWS, null_row("nulls")]
    for row in rows:
        write(project, "append", [row])
    return table, rows


def test_every_type_is_read_at_its_extremes_with_and_without_filters(project):
    table, rows = write_extremes(project)
    assert_read_with_filters(table, rows, FILTERED)


def test_values_and_old_versions_are_read_after_a_log_checkpoint(project):
    table, first = write_extremes(project)
    rows = first + append_until_log_checkpoint(project, lambda n: null_row(f"n{n}"))
    write(project, "merge", [{"$delete": {"id": "nulls"}}])
    assert_read(table, first, version=3)
    assert_read(table, rows, version=100)
    rows.remove(null_row("nulls"))
    assert_read(table, rows)

    # With the earlier entries gone, nothing but the log checkpoint can have told the readers.
    for number in range(100):
        (table / "_delta_log" / f"{number:020}.json").unlink()
    assert_read(table, rows, *filters_on(ROWS, FILTERED, ["="]))


def test_time_travel_uses_the_numbers_of_tarns_versions(project):
    table = define(project, COLUMNS, primary_key="id")
    changed = {**ROWS[1], "whole": 7}
    history = [
        (write(project, "snapshot", ROWS), ROWS),
        (write(project, "merge", [changed, {"$delete": {"id": ""}}]), [changed, ROWS[2]]),
        (write(project, "snapshot", []), []),
        (write(project, "append", ROWS[:1]), ROWS[:1]),
    ]
    for record, rows in history:
        assert_read_with_filters(table, rows, ["whole", "at"], version=record["version"])


def test_json_is_text_and_a_file_ref_is_a_struct(project):
    table = define(project, {"id": "int64", "body": "json?", "file": "file_ref?"})
    project.file("a.txt", "abc")
    (reference,) = project.lines("blob", "put", "a.txt", "--file-name", "é.txt")
    body = {"a": [10**30, None, "é"]}
    write(project, "snapshot", [{"id": 1, "body": body, "file": reference}, {"id": 2}])

    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    file = {"media_type": None, "logical_path": None, **reference}
    rows = [{"id": 1, "body": text, "file": file}, {"id": 2, "body": None, "file": None}]
    assert_read(table, rows)
    marks = [field.metadata.get("tarn.type") for field in DeltaTable(table).schema().fields]
    assert marks == [None, "json", "file_ref"]


def test_added_and_relaxed_columns_are_null_in_older_files(project):
    table = define(project, {"id": "int64", "n": "int64"})
    old = [{"id": 1, "n": 5}]
    write(project, "append", old)
    define(project, {"id": "int64", "n": "int64?", "later": "int64?", "day": "date?"})
    new = [{"id": 2, "n": None, "later": 9, "day": date(2026, 1, 1)}]
    write(project, "append", new)
    rows = [{**old[0], "later": None, "day": None}, *new]
    assert_read_with_filters(table, rows, ["n", "later", "day"])
    assert_read(table, old, version=0)


@pytest.mark.parametrize("id_type", ["int64", "float64"], ids=["with bounds", "without bounds"])
def test_columns_with_odd_names_are_read(project, id_type):
    names = ["Order Id", "a,b;{c}=(d)", "請求書", "it's `x`"]
    table = define(project, {"id": id_type, **dict.fromkeys(names, "int64?")})
    rows = [{"id": n, **dict.fromkeys(names, n or None)} for n in range(2)]
    for row in rows:
        write(project, "append", [row])
    assert_read_with_filters(table, rows, ["id", *names])


def test_statistics_do_not_hide_the_last_microseconds_of_a_file(project):
    table = define(project, {"id": "int64", "at": "timestamp"})
    rows = [{"id": -1, "at": datetime(2026, 4, 1, 8, 0, 0, 123456, UTC)}]
    write(project, "append", rows)
    early = datetime(2026, 1, 1, tzinfo=UTC)
    rows += append_until_log_checkpoint(project, lambda n: {"id": n, "at": early})

    where = ("at", ">=", datetime(2026, 4, 1, 8, 0, 0, 123400, UTC))
    assert_read(table, rows, where)
    found = project.query("""select id from t where "at" >= '2026-04-01 08:00:00.1234+00'""")
    assert found == [{"id": -1}]

    rows.append({"id": -2, "at": early})
    write(project, "append", rows[-1:])
    DeltaTable(table).create_checkpoint()
    assert_read(table, rows, where)


def test_partition_values_come_back_unchanged_and_an_empty_one_is_refused(project):
    table = define(project, {"id": "int64", "zone": "string?"}, partition_by=["zone"])
    zones = ["a/b", "50%", "x y=z", None, "NULL", "%2F", "請求書"]
    rows = [{"id": n, "zone": zone} for n, zone in enumerate(zones)]
    write(project, "append", rows)
    refused = write(project, "append", [{"id": 9, "zone": ""}], status=1)
    assert "zone" in refused["error"]
    assert by_id(project.rows("t")) == rows
    assert_read_with_filters(table, rows, ["zone"])


def test_partitions_of_booleans_integers_and_dates_are_read(project):
    parts = ["flag", "negative", "day"]
    table = define(project, {name: COLUMNS[name] for name in ["id", *parts]}, partition_by=parts)
    rows = [{name: row[name] for name in ["id", *parts]} for row in [*ROWS, null_row("nulls")]]
    write(project, "snapshot", rows)
    assert_read_with_filters(table, rows, parts)


def test_a_table_is_read_after_maintain_has_cleaned_its_log(project):
    table, rows = write_extremes(project)
    rows += append_until_log_checkpoint(project, lambda n: null_row(f"n{n}"))
    rows.append(null_row("last"))
    write(project, "append", rows[-1:])
    project.tarn("maintain")
    assert not (table / "_delta_log" / f"{0:020}.json").exists()
    assert_read(table, rows)

    rows.append(null_row("after"))
    write(project, "append", rows[-1:])
    assert_read(table, rows, *filters_on(ROWS, FILTERED, ["="]))


def test_every_encoding_of_a_page_is_read(project):
    """Across pages and row groups: dictionaries of both widths, given up early, late or never."""
    makers = {
        "id": ("int64", lambda i: i),
        "few": ("string?", lambda i: f"a word that is not short, {i % 5}" if i % 3 else None),
        "hundreds": ("date?", lambda i: date.fromordinal(730000 + i % 300)),
        "late": ("string", lambda i: f"k{i % 9 if i < 70000 else i}"),
        "long": ("string?", lambda i: "x" * 300000 if i == 40000 else None),
        "never": ("timestamp?", lambda i: None),
        "flag": ("boolean?", lambda i: i % 3 == 0 if i % 7 else None),
        "money": ("decimal(9,2)", lambda i: Decimal(i - 50000) / 100),
    }
    table = define(project, {name: maker[0] for name, maker in makers.items()}, primary_key="id")
    rows = [{name: maker[1](i) for name, maker in makers.items()} for i in range(110000)]
    write(project, "snapshot", rows)
    assert_read(table, rows, ("late", "=", "k70001"), ("id", ">=", 109999))
    project.tarn("verify")
