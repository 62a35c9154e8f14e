"""Runs Tarn and its rivals in turn at each job, and prints the medians as Markdown tables."""

import argparse
import os
import tempfile
from pathlib import Path

from bench import chart, report
from bench.harness import Bench
from bench.jobs import FOR_EACH_WORKLOAD, JOBS, follow, s3, webhooks
from bench.workload import SHAPES, Workload


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    program = Path(os.environ.get("TARN_BIN", "build/tarn"))
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--rows", type=positive, default=2_000_000, help="how many invoices")
    parser.add_argument("--repeats", type=positive, default=5)
    parser.add_argument(
        "--commits",
        type=positive,
        default=10_000,
        help="of a long history; also how many remote files",
    )
    jobs = [*JOBS, "webhooks", "s3-requests", "follow", "follow-s3", "catch-up", "many-tables"]
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--seconds", type=positive, default=10, help="of each load of requests")
    parser.add_argument("--follow-seconds", type=positive, default=600, help="of following")
    parser.add_argument(
        "--histories", type=positive, nargs="+", default=[5, 150, 450], help="on S3, rising"
    )
    parser.add_argument("--workloads", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--tarn", type=Path, default=program, help="the program to measure")
    parser.add_argument(
        "--folder", type=Path, default=program.parent / "bench", help="for input files and tables"
    )
    return parser.parse_args()


def run_workload(options: argparse.Namespace, name: str, jobs: list[str]) -> None:
    folder = options.folder.resolve()
    workload = Workload(name, max(1, options.rows // SHAPES[name].row_weight), folder)
    cores = len(os.sched_getaffinity(0))
    heading = f"{workload.rows:,} {name}, {cores} cores, medians of {options.repeats}"
    print(f"\n{heading}\n")
    report.print_heading()
    results = []
    for job in jobs:
        with tempfile.TemporaryDirectory(dir=folder) as tables:
            bench = Bench(options.tarn.resolve(), workload, Path(tables), options.commits)
            results.append(report.run_race(job, JOBS[job](bench), options.repeats))
        report.print_result(results[-1])
    if chart.TITLES.keys() & set(jobs):
        (folder / f"{name}.svg").write_text(chart.draw(heading, results))


def run_following(options: argparse.Namespace, folder: Path) -> None:
    tarn = options.tarn.resolve()
    for job, on_minio in (("follow", False), ("follow-s3", True)):
        if job in options.jobs:
            follow.report_lag(tarn, folder, 5 * options.rows, options.follow_seconds, on_minio)
    if "catch-up" in options.jobs:
        follow.report_catching_up(tarn, folder, options.rows)
    if "many-tables" in options.jobs:
        follow.report_many_tables(tarn, folder, 3 * options.seconds)


def main() -> None:
    options = parse_options()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(options.workloads):
        jobs = [job for job in options.jobs if job in (FOR_EACH_WORKLOAD if index else JOBS)]
        if jobs:
            run_workload(options, name, jobs)
    if "webhooks" in options.jobs:  # These two have no workload and no rival.
        with tempfile.TemporaryDirectory(dir=folder) as project:
            webhooks.report(options.tarn.resolve(), Path(project), options.seconds)
    if "s3-requests" in options.jobs:
        with tempfile.TemporaryDirectory(dir=folder) as project:
            s3.report_requests(options.tarn.resolve(), Path(project), options.histories)
    run_following(options, folder)


main()
