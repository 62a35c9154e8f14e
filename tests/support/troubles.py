"""Kills of a follower, restarts of its server, flushes and upkeep, at random moments.

TARN_FOLLOW_SECONDS sets how long. From ten minutes on, retention is five minutes, and the test also
asserts that the follower's memory and open files, and the lake's files and size, stay level.
"""

import os
import random
import subprocess
import time
from pathlib import Path

from support.effort import EFFORT
from support.follower import follow

SECONDS = float(os.environ.get("TARN_FOLLOW_SECONDS", 10 * EFFORT))
IS_LONG = SECONDS >= 600


def keep_running(command, stop):
    """A load generator ends when its server does, and is started again."""
    while not stop.wait(0.1):
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as load:
            while load.poll() is None and not stop.wait(0.05):
                pass
            load.kill()


def measure(project, follower):
    process = Path(f"/proc/{follower.process.pid}")
    sizes = []
    for folder, _, names in os.walk(project.path / ".tarn"):
        for name in names:
            try:
                sizes.append(Path(folder, name).stat().st_size)
            except FileNotFoundError:
                continue
    return {
        "resident_pages": int((process / "statm").read_text().split()[1]),
        "open_files": len(list((process / "fd").iterdir())),
        "files": len(sizes),
        "bytes": sum(sizes),
    }


class Troubles:
    """`restart_server` is told whether to crash it."""

    def __init__(self, project, restart_server, daemons):
        self.project, self.restart_server, self.daemons = project, restart_server, daemons
        self.random = random.Random(int(os.environ.get("TARN_FOLLOW_SEED", "1")))
        self.follower = follow(project, daemons)

    def kill(self):
        self.follower.kill()
        self.follower = self.daemons("run", "shop", "--follow")

    def restart(self):
        self.restart_server(self.random.choice([False, True]))

    def flush(self):
        self.project.tarn("flush")

    def maintain(self):
        self.project.tarn("maintain")

    def cause(self, seconds, reading):
        """A long run kills only in its first third, so that one process lives to be measured."""
        began, samples = time.monotonic(), []
        while (elapsed := time.monotonic() - began) < seconds and not reading.done():
            kinds = [self.flush, self.maintain]
            if not IS_LONG or elapsed < seconds / 3:
                kinds += [self.restart, self.kill, self.kill]
            elif self.random.random() < 0.05:
                kinds += [self.restart]
            for trouble in self.random.sample(kinds, len(kinds)):
                time.sleep(self.random.uniform(0, 10 if IS_LONG else 2))
                assert self.follower.process.poll() is None, self.follower.output()
                samples.append(measure(self.project, self.follower))
                trouble()
        return samples


def assert_level(samples):
    """The peaks of the last quarter are hardly above those of the one before."""
    earlier, later = samples[len(samples) // 2 : -len(samples) // 4], samples[-len(samples) // 4 :]
    for name in samples[0]:
        before, after = (max(sample[name] for sample in part) for part in (earlier, later))
        print(f"{name}: {before} in the third quarter, {after} in the last")
        assert after <= 1.25 * before + 4, name
