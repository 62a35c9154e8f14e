"""Merges into a dataset's tail, its flush, and a scan before that."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from bench.harness import Bench, Contender, Race, Rival, Sample, define
from bench.jobs import merge
from bench.jobs.growth import MEMORY_MIB, limited

FEW_ROWS = 100
MOST_BYTES = 100_000  # That a merge of so few may write.


def with_tail(bench: Bench, project: Path) -> Path:
    dataset = {"columns": bench.workload.shape.columns, "primary_key": "id", "tail": True}
    define(project, datasets={bench.workload.name: dataset})
    return limited(project)


def loaded(bench: Bench) -> Path:
    return with_tail(bench, merge.loaded(bench))


def sizes(table: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in table.rglob("*") if path.is_file()}


def merge_into_tail(bench: Bench, project: Path, changes: Path) -> Sample:
    sample = bench.write(project, "merge", changes)
    described = json.loads(bench.tarn(project, "describe", bench.workload.name, "--json").output)
    if not described["tail"]["changes"]:
        sys.exit("error: the changes are not in a tail; the table needs more --rows")
    return sample


def check_after_flush(bench: Bench, project: Path, changes: Path) -> None:
    if bench.table(project) not in bench.checked:
        bench.tarn(project, "flush")
        bench.check(bench.table(project), bench.workload.table("jsonl"), changes)


def merging(bench: Bench, count: int, most_bytes: int | None = None) -> Contender:
    base, changes = loaded(bench), bench.workload.changes(count)

    def tarn() -> Sample:
        project = bench.fresh("tailed", copy_of=base)
        before = sizes(bench.table(project))
        sample = merge_into_tail(bench, project, changes)
        written = sum(n for path, n in sizes(bench.table(project)).items() if path not in before)
        if most_bytes and written >= most_bytes:
            sys.exit(f"error: a merge of {count} rows wrote {written:,} bytes")
        check_after_flush(bench, project, changes)
        return replace(sample, written_bytes=written)

    return tarn


def few_rows(bench: Bench) -> Race:
    def into_empty() -> Sample:
        project = with_tail(bench, bench.project("empty"))
        # With a state database, as the other has.
        bench.tarn(project, "datasets", "--json")
        return bench.write(project, "merge", bench.workload.changes(FEW_ROWS))

    rival = Rival("Tarn, into an empty dataset", into_empty, 1 / 1.5)
    return Race(merging(bench, FEW_ROWS, MOST_BYTES), [rival], MEMORY_MIB)


def few_rows_tenfold(bench: Bench) -> Race:
    return few_rows(replace(bench, workload=replace(bench.workload, rows=10 * bench.workload.rows)))


def one_percent(bench: Bench) -> Race:
    count = merge.one_in_a_hundred(bench)
    rival = Rival("delta-rs MERGE", merge.merging_in_delta_rs(bench, count), 30)
    return Race(merging(bench, count), [rival], MEMORY_MIB)


def with_one_percent(bench: Bench, base: Path) -> tuple[Path, Path]:
    """A copy whose tail holds 1% of the rows, and the file of those changes."""
    project = with_tail(bench, bench.fresh("unflushed", copy_of=base))
    changes = bench.workload.changes(merge.one_in_a_hundred(bench))
    merge_into_tail(bench, project, changes)
    return project, changes


def flush(bench: Bench) -> Race:
    base = limited(merge.loaded(bench))
    unflushed, changes = with_one_percent(bench, base)

    def tarn() -> Sample:
        project = bench.fresh("flushed", copy_of=unflushed)
        sample = bench.tarn(project, "flush", "--json")
        bench.check(bench.table(project), bench.workload.table("jsonl"), changes)
        return sample

    plain = merge.merging(bench, base, merge.one_in_a_hundred(bench))
    return Race(tarn, [Rival("Tarn's plain merge", plain, 1 / 1.1)], MEMORY_MIB)


def scan(bench: Bench) -> Race:
    unflushed, changes = with_one_percent(bench, merge.loaded(bench))
    flushed = bench.fresh("flushed", copy_of=unflushed)
    check_after_flush(bench, flushed, changes)
    shape = bench.workload.shape
    query = (
        f"select count(*), sum({shape.money}) from {bench.workload.name} where {shape.condition}"
    )

    def over_flushed() -> Sample:
        return bench.tarn(flushed, "query", query, "--json")

    answer = over_flushed().output

    def tarn() -> Sample:
        sample = bench.tarn(unflushed, "query", query, "--json")
        if sample.output != answer:
            sys.exit(f"error: a tail gave {sample.output}, and its flush {answer}")
        return sample

    return Race(tarn, [Rival("Tarn, after the flush", over_flushed, 1 / 3)], MEMORY_MIB)
