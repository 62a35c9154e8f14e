"""Running Tarn and its peers, and measuring them."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.workload import Workload


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mib: float
    output: str
    written_bytes: int | None = None  # To the lake, where the job counts that.
    cpu_seconds: float = 0  # Of a command, in all its threads and children.


# It sets up its own start, runs once, and returns what the run took.
Contender = Callable[[], Sample]


@dataclass(frozen=True)
class Rival:
    """What Tarn is held against."""

    name: str
    run: Contender
    speed: float | None = None  # Tarn should be at least so many times as fast.
    memory: float | None = None  # It should take at most this part of the rival's memory.


@dataclass(frozen=True)
class Race:
    tarn: Contender
    rivals: list[Rival]
    most_mib: int | None = None  # That Tarn should take.


def read_ahead(path: Path) -> None:
    """Brings its files into memory, so that nobody is timed reading what the next finds there."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb", buffering=0) as source:
            while source.read(1 << 20):
                pass


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(*command: str | Path) -> Sample:
    for argument in command:
        if isinstance(argument, Path):
            read_ahead(argument)
    os.sync()  # So that nobody waits for the disk to take what the one before left unsynced.
    # A child of Python starts with Python's peak memory as its own; one of time(1) does not.
    with tempfile.NamedTemporaryFile("r") as peak_kib:
        cpu_before, started = cpu_of_children(), time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={peak_kib.name}", *command],
            stdout=subprocess.PIPE,
            text=True,
        )
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            sys.exit(f"error: this failed: {' '.join(map(str, command))}\n{done.stdout}")
        cpu_seconds = cpu_of_children() - cpu_before
        return Sample(seconds, int(peak_kib.read()) / 1024, done.stdout, cpu_seconds=cpu_seconds)


def copy_file(source: str, target: str) -> None:
    """Data files never change, so a copy may share them."""
    if source.endswith(".parquet"):
        os.link(source, target)
    else:
        shutil.copy2(source, target)


def define(project: Path, /, **sections: object) -> None:
    """Adds sections to the project's definitions."""
    file = project / "tarn.yaml"
    before = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(before | sections, indent=1))


@dataclass(frozen=True)
class Bench:
    """One job's surroundings."""

    program: Path
    workload: Workload
    folder: Path
    commits: int  # Of a long history.
    checked: set[Path] = field(default_factory=set)

    def fresh(self, name: str, copy_of: Path | None = None) -> Path:
        """A folder that is empty, or a copy of another."""
        path = self.folder / name
        shutil.rmtree(path, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of, path, copy_function=copy_file)
        path.mkdir(exist_ok=True)
        return path

    def project(self, name: str) -> Path:
        """A new project that declares the workload's dataset."""
        path = self.fresh(name)
        dataset = {"columns": self.workload.shape.columns, "primary_key": "id"}
        define(path, datasets={self.workload.name: dataset})
        return path

    def table(self, project: Path, name: str | None = None) -> Path:
        return project / ".tarn" / "lake" / (name or self.workload.name)

    def tarn(self, project: Path, *arguments: str | Path) -> Sample:
        return measure(self.program, "-C", project, *arguments)

    def write(self, project: Path, mode: str, source: Path) -> Sample:
        return self.tarn(project, "write", self.workload.name, source, "--mode", mode, "--json")

    def peer(self, task: str, *paths: str | Path) -> Sample:
        """Runs a task of peers.py."""
        sample = measure(sys.executable, "-m", "bench.peers", task, self.workload.name, *paths)
        return replace(sample, seconds=float(sample.output))

    def check(self, table: Path, *sources: Path) -> None:
        """Has another engine compare the table with a file and its changes, once in a job."""
        if table not in self.checked:
            self.peer("check", table, *sources)
        self.checked.add(table)
