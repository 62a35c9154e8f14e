"""What a merge reads and writes, as the kernel counts it."""

import base64
import random
import re

import pytest
from support.project import TARN, json_lines

COUNT = 10_000


def define(project, limits=None, **dataset):
    columns = {"id": "int64", "at": "int64", "v": "string"}
    datasets = {"d": {"columns": columns, "primary_key": "id", **dataset}}
    project.define({"limits": limits or {"threads": 2}, "datasets": datasets})


def noisy_row(number, at=1):
    noise = random.Random(2 * number + at).randbytes(600)
    return {"id": number, "at": at, "v": base64.b64encode(noise).decode()}


def delete(number, dataset):
    return {"$delete": {"id": number}} | ({"$sequence": 2} if dataset else {})


def data_files(project):
    return set((project.lake / "d").glob("*.parquet"))


def load(project):
    """Returns the size of the table, nearly all of which is in the column `v`."""
    project.write("d", "merge", map(noisy_row, range(COUNT)))
    return sum(path.stat().st_size for path in data_files(project))


def bytes_moved(project, changes):
    """How many a merge reads and writes. A shell's counts include those of its ended children."""
    project.file("changes.jsonl", json_lines(changes))
    told = project.shell(f"'{TARN}' write d changes.jsonl --mode merge && cat /proc/$$/io")
    return [int(re.search(rf"{name}: (\d+)", told.stdout)[1]) for name in ("rchar", "wchar")]


def counts(record):
    return record["inserted"], record["updated"], record["deleted"]


@pytest.mark.parametrize("dataset", [{}, {"sequence_by": "at"}])
@pytest.mark.parametrize("deletes", [False, True])
def test_a_merge_reads_the_other_columns_of_a_file_once(project, dataset, deletes):
    define(project, **dataset)
    size = load(project)
    numbers = range(999, COUNT, 1000)
    changes = [delete(n, dataset) if deletes else noisy_row(n, at=2) for n in numbers]
    read, written = bytes_moved(project, changes)
    assert 0.9 * size < written < 1.3 * size
    assert 0.9 * size < read < 1.3 * size
    kept = project.query('select count(*) as n from d where "at" = 1')
    assert kept == [{"n": COUNT - len(numbers)}]
    project.tarn("verify")


@pytest.mark.parametrize("dataset", [{}, {"sequence_by": "at"}])
def test_a_merge_of_stored_rows_reads_once_and_encodes_no_file(project, dataset):
    define(project, **dataset)
    size = load(project)
    before = data_files(project)
    read, written = bytes_moved(project, map(noisy_row, range(999, COUNT, 1000)))
    assert read < 1.3 * size
    assert written < 0.1 * size
    assert (data_files(project), project.versions("d")) == (before, [0])


@pytest.mark.parametrize("limits", [{"threads": 1}, {"memory": "256MiB", "threads": 16}])
def test_a_late_change_keeps_the_equal_rows_before_it_in_place(project, limits):
    """With the second limits, those rows are too many to wait in memory."""
    define(project, {"threads": 1})
    load(project)
    define(project, limits)
    changed = [noisy_row(9000, at=2), noisy_row(COUNT)]
    record = project.write("d", "merge", [*map(noisy_row, (9999, 8999, 5000, 0)), *changed])
    assert counts(record) == (1, 1, 0)
    assert project.rows("d") == [noisy_row(n) for n in range(COUNT) if n != 9000] + changed
    project.tarn("verify")


@pytest.mark.parametrize("dataset", [{}, {"sequence_by": "at"}])
def test_changes_to_much_of_a_table_merge_alike(project, dataset):
    define(project, **dataset)
    project.write("d", "merge", [{"id": n, "at": 1, "v": "old"} for n in range(3)])
    changes = [{"id": 0, "at": 1, "v": "old"}, {"id": 1, "at": 2, "v": "new"}]
    changes.append(delete(2, dataset))
    assert counts(project.write("d", "merge", changes)) == (0, 1, 1)
    assert project.query("from d order by id") == changes[:2]
    project.tarn("verify")
