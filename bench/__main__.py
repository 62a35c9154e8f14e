"""Runs each job's contenders in turn, and prints the medians as Markdown tables."""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from bench.harness import Bench, Contenders
from bench.jobs import JOBS, s3, webhooks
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
    jobs = [*JOBS, "webhooks", "s3-requests"]
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--seconds", type=positive, default=10, help="of each load of requests")
    parser.add_argument(
        "--histories", type=positive, nargs="+", default=[5, 150, 450], help="in commits, rising"
    )
    parser.add_argument("--workloads", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--tarn", type=Path, default=program, help="the program to measure")
    parser.add_argument(
        "--folder", type=Path, default=program.parent / "bench", help="for input files and tables"
    )
    return parser.parse_args()


def print_row(*cells: str) -> None:
    widths = (18, 22, 7, 13, 8, 11, 13)
    padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def race(job: str, contenders: Contenders, repeats: int) -> None:
    # Taking turns spreads the machine's drift over all of them alike.
    rounds = [[run() for run in contenders.values()] for _ in range(repeats)]
    times = [[samples[i].seconds for samples in rounds] for i in range(len(contenders))]
    peaks = [median(samples[i].peak_mib for samples in rounds) for i in range(len(contenders))]
    for name, seconds, peak in zip(contenders, times, peaks, strict=True):
        print_row(
            job,
            name,
            f"{median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{peak:.0f}",
            f"{median(seconds) / median(times[0]):.2f}",
            f"{peak / peaks[0]:.2f}",
        )


def main() -> None:
    options = parse_options()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if "webhooks" in options.jobs:  # It has no workload and no peer.
        options.jobs.remove("webhooks")
        with tempfile.TemporaryDirectory(dir=folder) as project:
            webhooks.report(options.tarn.resolve(), Path(project), options.seconds)
    if "s3-requests" in options.jobs:
        options.jobs.remove("s3-requests")
        with tempfile.TemporaryDirectory(dir=folder) as project:
            s3.report_requests(options.tarn.resolve(), Path(project), options.histories)
    for name in options.workloads if options.jobs else []:
        workload = Workload(name, max(1, options.rows // SHAPES[name].row_weight), folder)
        cores = len(os.sched_getaffinity(0))
        print(f"\n{workload.rows:,} {name}, {cores} cores, medians of {options.repeats}\n")
        print_row("Job", "Engine", "Seconds", "Range", "Peak MiB", "Time / Tarn", "Memory / Tarn")
        print_row(*["---"] * 7)
        for job in options.jobs:
            with tempfile.TemporaryDirectory(dir=folder) as tables:
                bench = Bench(options.tarn.resolve(), workload, Path(tables))
                race(job, JOBS[job](bench), options.repeats)


main()
