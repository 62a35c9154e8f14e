"""Seeded input files: the same bytes on every machine."""

import csv
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import blake2b
from pathlib import Path

Row = dict[str, str | int | float | None]
START = datetime(2024, 1, 1)
TWO_YEARS_MS = 730 * 86_400_000


@dataclass(frozen=True)
class Shape:
    """A kind of table. Its key is `id`."""

    columns: dict[str, str]
    make_row: Callable[[int, random.Random], Row]
    shuffles_fields: bool = False
    row_weight: int = 1  # It gets this many times fewer rows, for files of a similar size.


def scattered_key(number: int) -> str:
    return blake2b(str(number).encode(), digest_size=10).hexdigest()


def instant(chance: random.Random) -> str:
    at = START + timedelta(milliseconds=chance.randrange(TWO_YEARS_MS))
    return at.isoformat(timespec="milliseconds") + "Z"


def money(chance: random.Random) -> str:
    return f"{chance.randrange(1_000_000)}.{chance.randrange(100):02}"


def invoice(number: int, chance: random.Random) -> Row:
    note = f"Payé par virement, référence {chance.randrange(10**8):08}"
    return {
        "id": "inv_" + scattered_key(number),
        "number": f"N-{number:09}",
        "amount": money(chance),
        "currency": chance.choice(("EUR", "GBP", "JPY", "USD")),
        "status": chance.choice(("draft", "open", "paid", "void")),
        "issuedAt": instant(chance),
        "dueDate": instant(chance)[:10],
        "customer_id": f"cus_{chance.randrange(50_000)}",
        "quantity": chance.randrange(1, 101),
        "note": note if chance.randrange(3) == 0 else None,
    }


def reading(number: int, chance: random.Random) -> Row:
    return {
        "id": scattered_key(number),
        "at": instant(chance),
        "remark": f'gauge "{chance.randrange(10_000)}" said:\nlow\tC:\\logs',
        "cost": money(chance),
        **{f"count{i}": chance.randrange(10 ** (1 + i % 9)) for i in range(28)},
        **{f"level{i}": round(chance.uniform(-1000, 1000), 3) for i in range(28)},
    }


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
        invoice,
    ),
    # Unlike the invoices in every way, to show that nothing is tuned to them.
    "readings": Shape(
        {
            **{"id": "string", "at": "timestamp", "remark": "string", "cost": "decimal"},
            **{f"count{i}": "int64" for i in range(28)},
            **{f"level{i}": "float64" for i in range(28)},
        },
        reading,
        shuffles_fields=True,
        row_weight=5,
    ),
}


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
        return self._file(f"table.{suffix}", self._table_rows())

    def changes(self) -> Path:
        """One row in a hundred: nine in ten of them update keys from all over the table."""
        return self._file("changes.jsonl", self._changed_rows())

    def _table_rows(self) -> Iterator[Row]:
        chance = random.Random(1)
        return (self.shape.make_row(number, chance) for number in range(self.rows))

    def _changed_rows(self) -> Iterator[Row]:
        chance = random.Random(2)
        count = max(1, self.rows // 100)
        numbers = chance.sample(range(self.rows), count - count // 10)
        numbers += range(self.rows, self.rows + count // 10)
        chance.shuffle(numbers)
        return (self.shape.make_row(number, chance) for number in numbers)

    def _file(self, name: str, rows: Iterator[Row]) -> Path:
        path = self.folder / f"{self.name}-{self.rows}-{name}"
        if path.exists():
            return path
        draft = path.with_name(path.name + ".tmp")
        with draft.open("w", encoding="utf-8", newline="") as file:
            if path.suffix == ".csv":
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(self.shape.columns)
                writer.writerows(row.values() for row in rows)
            else:
                file.writelines(self._json_lines(rows))
        return draft.rename(path)

    def _json_lines(self, rows: Iterator[Row]) -> Iterator[str]:
        chance = random.Random(3)
        encoder = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
        for row in rows:
            if self.shape.shuffles_fields:
                row = dict(chance.sample(list(row.items()), len(row)))
            yield encoder.encode(row) + "\n"
