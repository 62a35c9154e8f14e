"""A merge that changes one row in a hundred. Each side merges into a table that it wrote."""

from bench.harness import Bench, Contenders, Sample


def one_percent(bench: Bench) -> Contenders:
    source, changes = bench.workload.table("jsonl"), bench.workload.changes()
    ours, theirs = bench.project("tarn-loaded"), bench.fresh("peer-loaded")
    bench.write(ours, "snapshot", source)
    bench.peer("load_delta", source, theirs)

    def tarn() -> Sample:
        project = bench.fresh("tarn", copy_of=ours)
        sample = bench.write(project, "merge", changes)
        bench.check(project, source, changes)
        return sample

    def peer() -> Sample:
        return bench.peer("merge_delta", changes, bench.fresh("peer", copy_of=theirs))

    return {"Tarn": tarn, "delta-rs MERGE": peer}
