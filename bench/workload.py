"""Seeded input files, made a slice of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

START_MS = 1_704_067_200_000  # 2024-01-01
TWO_YEARS_MS = 730 * 86_400_000
SLICE_VALUES = 2_000_000


class Chance:
    """Columns of random values, one for each of the rows' numbers."""

    def __init__(self, numbers: np.ndarray, seed: int) -> None:
        self.numbers = pl.Series(numbers)
        self.random = np.random.default_rng([seed, int(numbers[0])])

    def below(self, limit: int) -> pl.Series:
        return pl.Series(self.random.integers(limit, size=len(self.numbers)))

    def digits(self, count: int) -> pl.Series:
        return self.below(10**count).cast(pl.String).str.zfill(count)

    def choice(self, *words: str) -> pl.Series:
        return pl.Series(words).gather(self.below(len(words)))

    def instant(self) -> pl.Series:
        at = (self.below(TWO_YEARS_MS) + START_MS).cast(pl.Datetime("ms"))
        return at.dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")

    def money(self) -> pl.Series:
        return self.below(1_000_000).cast(pl.String) + "." + self.digits(2)

    def key(self) -> pl.Series:
        """Twenty hexadecimal digits that follow from the row's number alone, in no order."""
        words = np.column_stack([self.numbers.hash(seed).to_numpy() for seed in (1, 2)])
        text = np.frombuffer(words.tobytes().hex().encode(), dtype="S32")
        return pl.Series(text).cast(pl.String).str.slice(0, 20)


def invoices(chance: Chance) -> dict[str, pl.Series]:
    note = "Payé par virement, référence " + chance.digits(8)
    return {
        "id": "inv_" + chance.key(),
        "number": "N-" + chance.numbers.cast(pl.String).str.zfill(9),
        "amount": chance.money(),
        "currency": chance.choice("EUR", "GBP", "JPY", "USD"),
        "status": chance.choice("draft", "open", "paid", "void"),
        "issuedAt": chance.instant(),
        "dueDate": chance.instant().str.slice(0, 10),
        "customer_id": "cus_" + chance.below(50_000).cast(pl.String),
        "quantity": chance.below(100) + 1,
        "note": note.set(chance.below(3) > 0, None),
    }


def readings(chance: Chance) -> dict[str, pl.Series]:
    return {
        "id": chance.key(),
        "at": chance.instant(),
        "remark": 'gauge "' + chance.below(10_000).cast(pl.String) + '" said:\nlow\tC:\\logs',
        "cost": chance.money(),
        **{f"count{i}": chance.below(10 ** (1 + i % 9)) for i in range(28)},
        **{f"level{i}": ((chance.below(2_000_000) - 10**6) / 1000).round(3) for i in range(28)},
    }


@dataclass(frozen=True)
class Shape:
    """A kind of table. Its key is `id`."""

    columns: dict[str, str]
    make_columns: Callable[[Chance], dict[str, pl.Series]]
    condition: str  # In SQL. It keeps about two rows in three.
    link: str  # A column of some ten thousand values, to join by.
    money: str
    shuffles_fields: bool = False
    row_weight: int = 1  # It gets this many times fewer rows, for files of a similar size.


SHAPES = {
    "invoices": Shape(
        {
            "id": "string",
            "number": "string",
            "amount": "decimal",
            "currency": "string",
            "status": "string",
            "issuedAt": "timestamp",
            "dueDate": "date",
            "customer_id": "string",
            "quantity": "int64",
            "note": "string?",
        },
        invoices,
        condition="status <> 'void' and quantity > 10",
        link="customer_id",
        money="amount",
    ),
    # Unlike the invoices in every way, to show that nothing is tuned to them.
    "readings": Shape(
        {
            **{"id": "string", "at": "timestamp", "remark": "string", "cost": "decimal"},
            **{f"count{i}": "int64" for i in range(28)},
            **{f"level{i}": "float64" for i in range(28)},
        },
        readings,
        condition="level0 > -500 and count0 > 0",
        link="count4",
        money="cost",
        shuffles_fields=True,
        row_weight=5,
    ),
}


def shuffled_lines(rows: pl.DataFrame, seed: int) -> pl.Series:
    """JSON objects, each with its members in an order of its own."""
    objects = rows.select(pl.struct(name).struct.json_encode() for name in rows.columns)
    members = pl.concat(objects.get_columns(), rechunk=True).str.strip_chars("{}")
    places = np.arange(len(members)).reshape(rows.width, rows.height).T
    order = np.random.default_rng(seed).permuted(places, axis=1).ravel()
    return "{" + members.gather(order).reshape(places.shape).arr.join(",") + "}\n"


@dataclass(frozen=True)
class Workload:
    """Files are made in `folder` on first use."""

    name: str
    rows: int
    folder: Path

    @property
    def shape(self) -> Shape:
        return SHAPES[self.name]

    def table(self, suffix: str) -> Path:
        """All rows, as "jsonl" or "csv"."""
        return self._file(f"table.{suffix}", np.arange(self.rows), seed=1)

    def changes(self, count: int, suffix: str = "jsonl") -> Path:
        """Nine in ten of them update keys from all over the table, and the rest are new."""
        random, new = np.random.default_rng(2), count // 10
        updated = random.choice(self.rows, count - new, replace=False)
        numbers = random.permutation(np.append(updated, self.rows + np.arange(new)))
        return self._file(f"{count}-changes.{suffix}", numbers, seed=2)

    def _slices(self, numbers: np.ndarray, seed: int) -> Iterator[pl.DataFrame]:
        size = SLICE_VALUES // len(self.shape.columns)
        for first in range(0, len(numbers), size):
            yield pl.DataFrame(self.shape.make_columns(Chance(numbers[first : first + size], seed)))

    def _file(self, name: str, numbers: np.ndarray, seed: int) -> Path:
        path = self.folder / f"{self.name}-{self.rows}-{name}"
        if path.exists():
            return path
        draft = path.with_name(path.name + ".tmp")
        with draft.open("wb", buffering=0) as file:
            for index, rows in enumerate(self._slices(numbers, seed)):
                if path.suffix == ".csv":
                    rows.write_csv(file, include_header=index == 0)
                elif self.shape.shuffles_fields:
                    file.write(shuffled_lines(rows, index).str.join().item().encode())
                else:
                    rows.write_ndjson(file)
        return draft.rename(path)
