"""A first load of one file into a keyed table."""

import sys
from dataclasses import replace

from bench.harness import Bench, Contenders, Sample, measure


def load(bench: Bench, suffix: str) -> Contenders:
    source = bench.workload.table(suffix)

    def tarn() -> Sample:
        project = bench.project("tarn")
        sample = bench.write(project, "snapshot", source)
        bench.check(project, source)
        return sample

    return {
        "Tarn": tarn,
        "polars into delta-rs": lambda: bench.peer("load_delta", source, bench.fresh("peer")),
        "polars to bare Parquet": lambda: bench.peer(
            "load_parquet", source, bench.fresh("peer") / "table.parquet"
        ),
    }


def json_lines(bench: Bench) -> Contenders:
    return load(bench, "jsonl")


def csv(bench: Bench) -> Contenders:
    return load(bench, "csv")


def arrow(bench: Bench) -> Contenders:
    """The same rows from a table in memory, whose own size counts in the peak."""
    source = bench.workload.table("csv")
    library = bench.program.with_name("libtarn.so")

    def from_arrow() -> Sample:
        project = bench.project("tarn")
        command = ("-m", "bench.load_arrow", library, project, bench.workload.name, source)
        sample = measure(sys.executable, *command)
        bench.check(project, source)
        return replace(sample, seconds=float(sample.output))

    return {"Tarn from Arrow": from_arrow, "Tarn from CSV": csv(bench)["Tarn"]}
