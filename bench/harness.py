"""Running Tarn and its peers, and measuring them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench.workload import Workload


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mib: float
    output: str


# By name, Tarn first. Each sets up its own start, runs once, and returns what the run took.
Contenders = dict[str, Callable[[], Sample]]


def measure(*command: str | Path) -> Sample:
    os.sync()  # So that nobody waits for the disk to take what the one before left unsynced.
    # A child of Python starts with Python's peak memory as its own; one of time(1) does not.
    with tempfile.NamedTemporaryFile("r") as peak_kib:
        started = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={peak_kib.name}", *command],
            stdout=subprocess.PIPE,
            text=True,
        )
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            sys.exit(f"error: this failed: {' '.join(map(str, command))}\n{done.stdout}")
        return Sample(seconds, int(peak_kib.read()) / 1024, done.stdout)


@dataclass(frozen=True)
class Bench:
    """One job's surroundings."""

    program: Path
    workload: Workload
    folder: Path

    def fresh(self, name: str, copy_of: Path | None = None) -> Path:
        """A folder that is empty, or a copy of another."""
        path = self.folder / name
        shutil.rmtree(path, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of, path)
        path.mkdir(exist_ok=True)
        return path

    def project(self, name: str) -> Path:
        """A new project that declares the workload's dataset."""
        path = self.fresh(name)
        dataset = {"columns": self.workload.shape.columns, "primary_key": "id"}
        definitions = {"project": "bench", "datasets": {self.workload.name: dataset}}
        (path / "tarn.yaml").write_text(json.dumps(definitions, indent=1))
        return path

    def table(self, project: Path) -> Path:
        return project / ".tarn" / "lake" / self.workload.name

    def tarn(self, project: Path, *arguments: str | Path) -> Sample:
        return measure(self.program, "-C", project, *arguments)

    def write(self, project: Path, mode: str, source: Path) -> Sample:
        return self.tarn(project, "write", self.workload.name, source, "--mode", mode, "--json")

    def peer(self, task: str, *paths: str | Path) -> Sample:
        """Runs a task of peers.py."""
        sample = measure(sys.executable, "-m", "bench.peers", task, self.workload.name, *paths)
        return replace(sample, seconds=float(sample.output))

    def check(self, project: Path, *sources: Path) -> None:
        """Has another engine compare Tarn's rows with these files, applied in order."""
        self.peer("check", self.table(project), *sources)
