"""Exports: their definitions, schedules and erasures, with SQLite and files as targets."""

import csv
import errno
import gzip
import os
import sqlite3
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import openpyxl
import pytest
from support.daemons import wait_for_scheduler
from support.erasure import ANN, BOB, ERASE, files_under, having
from support.export_cases import ORDERS, TEXTS, ExportCases, assert_equal, define, merge, send
from support.gate import Gated
from support.programs import wait_until
from support.targets import SqliteTarget

FOLDER = SimpleNamespace(connector={"type": "file", "root": "out"})


@pytest.fixture
def target(project):
    return SqliteTarget(project)


class TestExport(ExportCases):
    UNFIT = ("decimal", "1234567.123456789", "SQLite cannot hold a decimal of more than 15 digits")

    def expected(self, value):
        if isinstance(value, datetime):
            return value.isoformat(timespec="auto" if value.microsecond else "milliseconds") + "Z"
        if isinstance(value, Decimal):
            return float(value)
        return value.isoformat() if isinstance(value, date) else value


def to_file(path, **more):
    return {"write": {"path": path, **more}}


def test_wrong_definitions_are_refused_by_check(project, target):
    def faults(connector=target, **export):
        define(project, connector, export=export, datasets={"shop.orders": ORDERS})
        return project.fails("check", status=2)

    assert "orders would be filled from mart.orders, and from shop.orders" in faults(
        **{"from": "*"}
    )
    assert "matches no dataset" in faults(**{"from": "marts.*"})
    assert "takes no options" in faults(write={"schema": "a"})
    assert "takes no export" in faults(
        SimpleNamespace(connector={"type": "exec", "command": "true"})
    )
    assert "write" in faults(FOLDER)
    assert "does not tell the format" in faults(FOLDER, **to_file("orders"))
    assert "cannot write a .zip file" in faults(FOLDER, **to_file("a.zip", format="csv"))
    assert "unknown $(name)" in faults(FOLDER, **to_file("$(table).csv"))
    assert "a.csv would be filled" in faults(FOLDER, **to_file("a.csv"), **{"from": "*.orders"})
    define(project, target)
    project.tarn("check", "--connect")
    assert not target.path.exists()


def test_a_sources_tables_go_out_with_their_marks_and_its_folder_is_read_on_request(
    project, target, db
):
    db.script(
        "create table a (id integer primary key, n integer); insert into a values (1, 1), (2, 2)"
    )
    sections = {
        "connectors": {"db": db.connector, "bi": target.connector},
        "sources": {"shop": {"from": "db"}},
    }
    project.define(sections)
    project.file("exports/bi.yaml", "out: {from: 'shop.*', to: bi}")
    assert [run["id"] for run in project.json("run")] == ["shop"]
    project.define(sections | {"folders": ["exports"]})
    assert [run["id"] for run in project.json("run")] == ["shop", "out"]
    db.script("delete from a where id = 1; create table b (id integer primary key)")
    db.script("insert into b values (1)")
    _, run = project.json("run", "out", "--upstream")
    assert [(t["id"], t["inserted"], t["updated"]) for t in run["tables"]] == [
        ("shop.a", 0, 1),
        ("shop.b", 1, 0),
    ]
    assert target.rows("a", "id, n, _deleted") == [(1, 1, 1), (2, 2, 0)]
    assert send(project) == (0, 0, 0)  # Making b has not made a look altered.
    assert "does not run on a branch" in project.fails("run", "out", "--branch", "b", status=2)


def test_a_renamed_dataset_goes_on_in_its_table(project, target):
    define(project, target)
    merge(project, (1, "a"), (2, "b"))
    send(project)
    project.tarn("rename", "mart.orders", "sales.orders")
    define(project, target, export={"from": "sales.*"}, datasets={"sales.orders": ORDERS})
    project.write("sales.orders", "merge", [{"id": 3}])
    assert send(project) == (1, 0, 0)


def test_the_scheduler_runs_it_when_it_is_new_and_when_a_dataset_changes(project, target, daemons):
    def holds(rows):
        try:
            return target.rows("orders") == rows
        except sqlite3.OperationalError:
            return False

    define(project, target)
    merge(project, (1, "a"))
    daemons("dev")
    wait_for_scheduler(project)
    wait_until(lambda: holds([(1, "a")]))
    merge(project, (2, "b"), 1)
    wait_until(lambda: holds([(2, "b")]))


@pytest.mark.parametrize(
    "name", ["a.csv", "a.csv.gz", "a.jsonl", "A.JSONL.GZ", "a.parquet", "a.xlsx"]
)
def test_a_file_reads_back_as_the_dataset_and_a_query_writes_the_same(project, name):
    back = {"from": "bi", "into": "back", "read": {"path": name}}
    define(project, FOLDER, export=to_file(name), datasets={"back": ORDERS}, syncs={"back": back})
    merge(project, *enumerate([None, *TEXTS[2:], "_x0041_ \x01 <&>", "=1+1"]))
    assert send(project, "--dry-run") == (11, 0, 0) and not (project.path / "out").exists()
    assert send(project) == (11, 0, 0)
    project.run("back")
    assert project.rows("back") == project.rows("mart.orders")
    assert send(project) == (0, 0, 0)
    project.tarn("query", "from mart.orders", "--output", f"out/{name}")
    assert not project.run("back")["new_version"]
    assert send(project) == (11, 0, 0)
    assert os.listdir(project.path / "out") == [name]


def test_a_spreadsheet_gets_no_formula_and_no_changed_number(project):
    sql = """select '=1+1' as "=a", 12345678901234567 big, 1.5::decimal(9,2) cents, 0.1::double x,
        true as yes, date '2026-02-28' as day, date '1899-01-01' early, null::int as nothing,
        timestamptz '2026-02-28 10:00:00.25Z' as at, 'nan'::double odd, 1 big"""
    told = project.tarn("init") and project.tarn("query", sql, "--output", "a.xlsx").stderr
    assert "column big: written as text" in told
    names, cells = openpyxl.load_workbook(project.path / "a.xlsx").active.rows
    assert (names[0].value, names[-1].value) == ("=a", "big_1")
    assert [cell.value for cell in cells] == [
        *("=1+1", "12345678901234567", 1.5, 0.1, True, datetime(2026, 2, 28), "1899-01-01", None),
        *(datetime(2026, 2, 28, 10, 0, 0, 250000), "NaN", 1),
    ]
    assert "f" not in {cell.data_type for cell in (*names, *cells)}
    for query, refusal in [
        ("select repeat('😀', 16384) as t", "row 1: column t: a cell holds at most 32767"),
        ("select null::int n from range(1048576)", "at most 1048575 rows"),
    ]:
        assert refusal in project.fails("query", query, "--output", "b.xlsx")
    assert not (project.path / "b.xlsx").exists()
    define(project, FOLDER, export=to_file("$(dataset)/a.csv.gz", no_formulas=True))
    merge(project, (-1, "=1+1"))
    send(project)
    with gzip.open(project.path / "out/mart.orders/a.csv.gz", "rt") as file:
        assert list(csv.reader(file)) == [["id", "note"], ["-1", "'=1+1"]]


@pytest.mark.many_runs
@pytest.mark.parametrize("is_file", [True, False])
def test_a_kill_or_a_fault_at_any_call_leaves_the_old_rows_or_the_new(project, target, is_file):
    def count():
        if is_file:
            return len((project.path / "out/a.jsonl").read_text().splitlines())
        return len(target.rows("orders"))

    export = to_file("a.jsonl") if is_file else {}
    define(project, FOLDER if is_file else target, {"primary_key": None}, export)
    project.write("mart.orders", "append", [{"id": 0}])
    send(project)
    for number in range(1, 200):
        project.write("mart.orders", "append", [{"id": number}])
        with Gated(project, "run", "out") as run:
            calls = (call for call in run if {"out", "exports"} & set(call.path.parts))
            has_ended = (
                len(list(zip(range((number + 1) // 2), calls, strict=False))) <= (number - 1) // 2
            )
            if number % 2 and not has_ended:
                run.answer = errno.EIO
                run.finish()
        assert count() in (number, number + 1)
        send(project)
        assert (count(), len(os.listdir(project.path / "out"))) == (number + 1, 1)
        if has_ended:
            break
    assert 8 < number < 199


def test_an_erasure_reaches_exports_and_names_those_that_it_cannot(project, target):
    def define_with(*more):
        exports = {
            name: {"from": "mart.orders", "to": "files", **to_file(f"{name}.csv")} for name in more
        }
        exports["out"] = {"from": "mart.*", "to": "bi"}
        subjects = {"customer": {"mart.orders": "note"}}
        files = {"files": FOLDER.connector}
        define(project, target, connectors=files, exports=exports, subjects=subjects)

    define_with("kept", "gone")
    merge(project, (1, ANN), (2, BOB))
    project.tarn("run")
    define_with("kept", "unused")
    (report,) = project.json(*ERASE)
    assert "the copy of mart.orders that the export gone once made" in report["not_reached"]
    assert having(files_under(project.path / "out", project.path / ".tarn")) == ["out/gone.csv"]
    assert not (project.path / "out/unused.csv").exists()
    assert_equal(project, target)
