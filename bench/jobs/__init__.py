"""The jobs. Each prepares what is not to be timed, and returns its contenders."""

from collections.abc import Callable

from bench.harness import Bench, Contenders
from bench.jobs import load, merge, mirror, models, rest, s3, snapshot

JOBS: dict[str, Callable[[Bench], Contenders]] = {
    "load-jsonl": load.json_lines,
    "load-s3": s3.json_lines,
    "load-csv": load.csv,
    "load-arrow": load.arrow,
    "merge": merge.one_percent,
    "mirror-postgres": mirror.postgres,
    "rest": rest.flat_memory,
    "models": models.unchanged,
    "identical-snapshot": snapshot.identical,
}
