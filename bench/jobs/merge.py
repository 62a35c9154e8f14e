"""Merges of changes from all over a table. Each side merges into a table that it wrote."""

from pathlib import Path

from bench.harness import Bench, Contender, Race, Rival, Sample


def loaded(bench: Bench) -> Path:
    project = bench.project(f"loaded-{bench.workload.rows}")
    bench.write(project, "snapshot", bench.workload.table("jsonl"))
    return project


def merging(bench: Bench, into: Path, count: int) -> Contender:
    changes = bench.workload.changes(count)

    def tarn() -> Sample:
        project = bench.fresh(f"merged-{bench.workload.rows}", copy_of=into)
        sample = bench.write(project, "merge", changes)
        bench.check(bench.table(project), bench.workload.table("jsonl"), changes)
        return sample

    return tarn


def one_in_a_hundred(bench: Bench) -> int:
    return max(1, bench.workload.rows // 100)


def merging_in_delta_rs(bench: Bench, count: int) -> Contender:
    changes, theirs = bench.workload.changes(count), bench.fresh("peer-loaded")
    bench.peer("load_delta", bench.workload.table("jsonl"), theirs)
    return lambda: bench.peer("merge_delta", changes, bench.fresh("peer", copy_of=theirs))


def one_percent(bench: Bench) -> Race:
    count = one_in_a_hundred(bench)
    rival = Rival("delta-rs MERGE", merging_in_delta_rs(bench, count), 7)
    return Race(merging(bench, loaded(bench), count), [rival])
