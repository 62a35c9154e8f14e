"""Incremental models over a large table with a tail, against their own full runs."""

import json
import sys
from dataclasses import replace

from bench.harness import Bench, Race, Rival, Sample, define
from bench.jobs import merge
from bench.jobs.growth import MEMORY_MIB, limited

CHANGES = 1000
FINGERPRINT = "select count(*), sum(hash(result))::varchar from result"


def beside_full_run(bench: Bench, query: str, key: str, speed: float) -> Race:
    bench = replace(bench, workload=replace(bench.workload, rows=10 * bench.workload.rows))
    name, shape, before = bench.workload.name, bench.workload.shape, limited(merge.loaded(bench))
    region = f"'region ' || hash({shape.link}) % 100 as region"
    define(
        before,
        datasets={
            name: {"columns": shape.columns, "primary_key": "id", "tail": True},
            "result": {"primary_key": key, "tail": True},
        },
        steps={
            "regions": {"sql": f"select distinct {shape.link}, {region} from {name}"},
            "result": {"sql": query, "incremental": True},
        },
    )
    bench.tarn(before, "run", "regions", "result", "--json")
    bench.write(before, "merge", bench.workload.changes(CHANGES))
    fingerprints = set()

    def run(*flags: str) -> Sample:
        project = bench.fresh("model", copy_of=before)
        sample = bench.tarn(project, "run", "result", "--json", *flags)
        if json.loads(sample.output)["up_to_date"]:
            sys.exit("error: the model did not run")
        fingerprints.add(bench.tarn(project, "query", FINGERPRINT, "--json").output)
        if len(fingerprints) > 1:
            sys.exit(f"error: an incremental and a full run differ: {fingerprints}")
        return sample

    return Race(run, [Rival("Its full run", lambda: run("--force"), speed)], MEMORY_MIB)


def filter_rows(bench: Bench) -> Race:
    query = f"from {bench.workload.name} where {bench.workload.shape.condition}"
    return beside_full_run(bench, query, "id", 3)


def join(bench: Bench) -> Race:
    query = f"from {bench.workload.name} left join regions using ({bench.workload.shape.link})"
    return beside_full_run(bench, query, "id", 3)


def aggregate(bench: Bench) -> Race:
    name, shape = bench.workload.name, bench.workload.shape
    totals = f"count(*) as lines, sum({shape.money}) as total"
    query = f"select {shape.link}, {totals} from {name} group by all"
    return beside_full_run(bench, query, shape.link, 1)
