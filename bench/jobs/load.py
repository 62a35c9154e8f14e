"""A first load of one file into a keyed table."""

from bench.harness import Bench, Contenders, Sample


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
