"""The jobs. Each prepares what is not to be timed, and returns a race."""

from collections.abc import Callable

from bench.harness import Bench, Race
from bench.jobs import (
    checks,
    export,
    growth,
    incremental,
    load,
    merge,
    mirror,
    models,
    mysql,
    remote,
    rest,
    s3,
    snapshot,
    step,
    tail,
    wire,
)

Job = Callable[[Bench], Race]

FOR_EACH_WORKLOAD: dict[str, Job] = {
    "load-jsonl": load.json_lines,
    "load-csv": load.csv,
    "merge": merge.one_percent,
    "tail-merge": tail.one_percent,
    "tail-flush": tail.flush,
    "tail-scan": tail.scan,
    "tail-small-merge": tail.few_rows,
    "mirror-postgres": mirror.postgres,
    "mirror-mysql": mysql.first_mirror,
    "catch-up-mysql": mysql.catch_up,
    "export-first": export.first,
    "export-changes": export.changes,
    "wire-rows": wire.many_rows,
    "step-filter": step.filter_rows,
    "step-join": step.join_and_group,
    "identical-snapshot": snapshot.identical,
    "tenfold-load": growth.load,
    "tenfold-merge": growth.merge_one_percent,
    "tenfold-small-merge": growth.merge_ten_rows,
    "tenfold-tail-small-merge": tail.few_rows_tenfold,
    "incremental-filter": incremental.filter_rows,
    "incremental-join": incremental.join,
    "incremental-aggregate": incremental.aggregate,
}

WITH_THE_FIRST_ONLY: dict[str, Job] = {
    "nothing-new": growth.nothing_new,
    "unchanged-s3": remote.on_s3,
    "unchanged-sftp": remote.on_sftp,
    "models": models.forced,
    "models-check": models.check,
    "checks": checks.short,
    "checks-sql": checks.queries,
    "checks-conditions": checks.conditions,
    "models-up-to-date": models.up_to_date,
    "rest": rest.flat_memory,
    "wire-query": wire.small_query,
    "load-arrow": load.arrow,
    "load-s3": s3.json_lines,
}

JOBS = FOR_EACH_WORKLOAD | WITH_THE_FIRST_ONLY
