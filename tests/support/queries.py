"""Seeded queries of the constructs that an incremental model can follow. All columns are BIGINT."""

import itertools
from dataclasses import dataclass


@dataclass
class Table:
    """What can stand in FROM. Its key is never null, and repeats only where a query risks that."""

    name: str
    columns: list
    key: list


class Queries:
    def __init__(self, random, tables):
        self.random = random
        self.tables = tables
        self.numbers = itertools.count()

    def new(self, depth):
        """The SQL of a query, and its columns and key."""
        self.common = []
        sql, columns, key = self.query(depth)
        return ("with " + ", ".join(self.common) + " " if self.common else "") + sql, columns, key

    def name(self, letter="c"):
        return f"{letter}{next(self.numbers)}"

    def chance(self, share):
        return self.random.random() < share

    def table(self, depth):
        if depth == 0 or self.chance(0.2):
            return self.random.choice(self.tables)
        sql, columns, key = self.query(depth)
        if self.chance(0.5):
            return Table(f"({sql})", columns, key)
        name = self.name("w")
        self.common.append(f"{name} as ({sql})")
        return Table(name, columns, key)

    def query(self, depth):
        forms = [
            self.project,
            self.rekey,
            self.join,
            self.join,
            self.unite,
            self.group,
            self.window,
        ]
        return self.random.choice(forms)(self.table(depth - 1), depth)

    def value(self, columns):
        a, b = self.random.choice(columns), self.random.choice(columns)
        forms = [a, a, a, f"{a} % 3", f"coalesce({a}, {b})", f"case when {a} > 2 then {b} end"]
        return self.random.choice(forms)

    def condition(self, columns):
        a, b = self.random.choice(columns), self.random.choice(columns)
        return self.random.choice([f"{a} <> 1", f"{a} is not null", f"{a} <= {b} or {b} is null"])

    def where(self, columns, word="where"):
        return f" {word} ({self.condition(columns)})" if self.chance(0.4) else ""

    def select(self, key, values, rest):
        names = [self.name() for _ in key + values]
        items = [f"{item} as {name}" for item, name in zip(key + values, names, strict=True)]
        self.random.shuffle(items)
        return f"select {', '.join(items)} {rest}", names, names[: len(key)]

    def values(self, columns):
        return [self.value(columns) for _ in range(2)]

    def project(self, t, _):
        rest = f"from {t.name}{self.where(t.columns)}"
        others = [name for name in t.columns if name not in t.key]
        if self.chance(0.4) and len(others) > 1:
            star = f"* exclude ({others[0]}) replace ({self.value(t.columns)} as {others[1]})"
            return f"select {star} {rest}", [c for c in t.columns if c != others[0]], t.key
        key = [self.random.choice([name, name, f"{name} * 2 + 1"]) for name in t.key]
        return self.select(key, self.values(t.columns), rest)

    def rekey(self, t, _):
        """The key moves when another column changes."""
        moved = f"coalesce({self.value(t.columns)}, -1)"
        key = [*t.key[1:], f"{t.key[0]} * 1000 + {moved} % 100"]
        if self.chance(0.5):
            key = [*t.key, moved]
        return self.select(key, self.values(t.columns), f"from {t.name}{self.where(t.columns)}")

    def join(self, t, depth):
        other = self.table(depth - 1)
        a, b = self.name("t"), self.name("t")
        left, right = [f"{a}.{c}" for c in t.columns], [f"{b}.{c}" for c in other.columns]
        key, other_key = [f"{a}.{c}" for c in t.key], [f"{b}.{c}" for c in other.key]
        is_to_one = len(other_key) == 1 and self.chance(0.6)
        equals = "=" if self.chance(0.85) else "is not distinct from"
        on = f"{self.value(left)} {equals} {other_key[0] if is_to_one else self.value(right)}"
        on += self.where(left + right, "and")
        kind = self.random.choice(["join", "join", "left join", "left join", ",", "anti join"])
        if kind == "anti join":
            right = []
        elif not is_to_one:
            key += [f"coalesce({c}, -1)" if kind == "left join" else c for c in other_key]
        rest = f"from {t.name} {a} {kind} {other.name} {b} {'where' if kind == ',' else 'on'} {on}"
        rest += self.where(left + right, "and" if kind == "," else "where")
        return self.select(key, self.values(left + right), rest)

    def unite(self, t, depth):
        other = self.table(depth - 1)
        width = max(len(t.key), len(other.key))

        def items(of, tag):
            return [f"{tag}::bigint", *of.key, *["0"] * (width - len(of.key))], self.values(
                of.columns
            )

        sql, columns, key = self.select(*items(t, 1), f"from {t.name}{self.where(t.columns)}")
        named = zip(itertools.chain(*items(other, 2)), columns, strict=True)
        second = [f"{item} as {name}" for item, name in named]
        return f"{sql} union all by name select {', '.join(second)} from {other.name}", columns, key

    def group(self, t, _):
        groups = list({self.value(t.columns): None for _ in range(self.random.randint(1, 2))})
        a = self.random.choice(t.columns)
        forms = ["count(*)", f"sum({a})::bigint", f"min({a})", f"count(distinct {a})"]
        totals = self.random.sample([*forms, f"quantile_disc({a}, 0.5)"], 2)
        having = " having count(*) > 1" if self.chance(0.3) else ""
        rest = f"from {t.name}{self.where(t.columns)} group by {', '.join(groups)}{having}"
        return self.select([f"coalesce({g}, -7)" for g in groups], totals, rest)

    def window(self, t, _):
        partition = self.value(t.columns)
        order = f"order by {self.random.choice(t.columns)}, {', '.join(t.key)}"
        over = f"over (partition by {partition} {order})"
        second = (
            f"over (partition by {self.value(t.columns)} {order})" if self.chance(0.2) else over
        )
        a = self.random.choice(t.columns)
        values = [f"(sum({a}) {over})::bigint", f"lag({a}) {second}", self.value(t.columns)]
        rest = f"from {t.name}{self.where(t.columns)}"
        form = self.random.randrange(4)
        if form == 0:
            return self.select([f"coalesce({partition}, -7)", f"row_number() {over}"], values, rest)
        if form == 1:
            rest += f" qualify row_number() {over} = 1"
        return self.select(t.key, values, rest)
