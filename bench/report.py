"""A race's medians, as rows of a Markdown table."""

from dataclasses import dataclass
from statistics import median

from bench.harness import Race, Rival, Sample


@dataclass(frozen=True)
class Figures:
    seconds: float
    peak_mib: float
    spread: float  # Between the slowest and the fastest run, as a part of the median.
    written_bytes: int | None  # The most of any run.

    @staticmethod
    def of(samples: tuple[Sample, ...]) -> "Figures":
        times = [sample.seconds for sample in samples]
        peak_mib = median(sample.peak_mib for sample in samples)
        written = max((s.written_bytes for s in samples if s.written_bytes), default=None)
        return Figures(median(times), peak_mib, (max(times) - min(times)) / median(times), written)

    def __str__(self) -> str:
        written = f", {self.written_bytes / 1000:,.0f} kB written" if self.written_bytes else ""
        return f"{self.seconds:.3g} s (±{self.spread / 2:.0%}), {self.peak_mib:,.0f} MiB{written}"


@dataclass(frozen=True)
class Result:
    job: str
    tarn: Figures
    rivals: list[tuple[Rival, Figures]]
    most_mib: int | None


def run_race(job: str, race: Race, repeats: int) -> Result:
    # Taking turns spreads the machine's drift over all of them alike.
    rounds = [[race.tarn(), *(rival.run() for rival in race.rivals)] for _ in range(repeats)]
    tarn, *others = (Figures.of(samples) for samples in zip(*rounds, strict=True))
    return Result(job, tarn, list(zip(race.rivals, others, strict=True)), race.most_mib)


def speed_in_words(speed: float, faster: bool) -> str:
    return f"{speed:.2f} times as fast" if faster else f"{1 / speed:.2f} times as long"


def goals(result: Result, rival: Rival, theirs: Figures) -> list[tuple[str, bool]]:
    ours, found = result.tarn, []
    if rival.speed:
        words = f"{rival.speed:g} times" if rival.speed > 1 else f"within {1 / rival.speed:g}"
        found.append((words, theirs.seconds >= rival.speed * ours.seconds))
    if rival.memory:
        found.append(
            (f"{rival.memory:g} of the memory", ours.peak_mib <= rival.memory * theirs.peak_mib)
        )
    if result.most_mib:
        found.append((f"{result.most_mib} MiB", ours.peak_mib <= result.most_mib))
    return found


def print_heading() -> None:
    print("| Job | Tarn | Beside | Which takes | Tarn is | Goal |\n|---|---|---|---|---|---|")


def print_result(result: Result) -> None:
    lead = (result.job, str(result.tarn))
    for rival, theirs in result.rivals:
        speed = theirs.seconds / result.tarn.seconds
        verdicts = (w if met else f"**missed**: {w}" for w, met in goals(result, rival, theirs))
        ratio = speed_in_words(speed, (rival.speed or speed) > 1)
        cells = (*lead, rival.name, str(theirs), ratio, "; ".join(verdicts))
        print("|", " | ".join(cells), "|", flush=True)
        lead = ("", "")
