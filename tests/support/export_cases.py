"""What an export to any database must do. Its tests inherit these, and give `target`."""

import base64
import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from support.effort import EFFORT
from support.proxy import Proxy

ORDERS = {"columns": {"id": "int64", "note": "string?"}, "primary_key": "id"}
ODD_NAME = "a \"b\" `c` 'd' $1 %s"
TEXTS = ["", " ", "a", "a ", "A", "á", "'); drop table t; --", "\\' \\\\", "line\r\nend\t😀", "007"]
TYPED = {
    "yes": ("boolean?", [(True, True), (False, False)]),
    "n": ("int64?", [(n, n) for n in (0, -(2**63), 2**63 - 1)]),
    "x": ("float64?", [(x, x) for x in (0.1, -1.7976931348623157e308, 5e-324, 1e22, 2.0)]),
    "sum": (
        "decimal(38,9)?",
        [(t, Decimal(t)) for t in ("0", "-0.000000001", "10000", "123456.789", "-9" + "0" * 18)],
    ),
    "cents": ("decimal(4,2)?", [(t, Decimal(t)) for t in ("99.99", "-0.5", "7")]),
    "day": ("date?", [(t, date.fromisoformat(t)) for t in ("0001-01-01", "9999-12-31")]),
    "at": (
        "timestamp?",
        [
            (f"{t}Z", datetime.fromisoformat(t))
            for t in ("1969-12-31T23:59:59.999999", "2026-03-29T02:30:00")
        ],
    ),
    "doc": (
        "json?",
        [(12, "12"), ({"b": 10**30, "a": ["\0"]}, f'{{"b":{10**30},"a":["\\u0000"]}}')],
    ),
    "raw": ("binary?", [(base64.b64encode(b).decode(), b) for b in (b"", b"\0\xff'\\")]),
    ODD_NAME: ("string?", [(t, t) for t in TEXTS]),
}


def define(project, target, orders=None, export=None, **sections):
    datasets = {"mart.orders": ORDERS | (orders or {}), **sections.pop("datasets", {})}
    project.define(
        {
            "connectors": {"bi": target.connector, **sections.pop("connectors", {})},
            "datasets": datasets,
            "exports": {"out": {"from": "mart.*", "to": "bi", "retries": 0, **(export or {})}},
            **sections,
        }
    )


def merge(project, *rows):
    """Each row is an id with its note, or an id alone to delete."""
    changes = [
        {"id": row[0], "note": row[1]} if isinstance(row, tuple) else {"$delete": {"id": row}}
        for row in rows
    ]
    return project.write("mart.orders", "merge", changes)


def send(project, *flags):
    """The rows that a run inserts, updates and deletes."""
    record = project.run("out", *flags)
    return record["inserted"], record["updated"], record["deleted"]


def assert_equal(project, target, dataset="mart.orders"):
    rows = project.rows(dataset)
    names = ", ".join(rows[0]) if rows else "*"
    stored = sorted((tuple(row.values()) for row in rows), key=repr)
    assert target.rows(dataset.split(".")[-1], names) == stored


class ExportCases:
    def expected(self, value):
        return value

    def test_every_value_arrives_and_every_type_of_key_finds_its_row(self, project, target):
        columns = {"id": "int64"} | {name: kind for name, (kind, _) in TYPED.items()}
        parts = ["yes", "cents", "day", "at", "raw", ODD_NAME]
        keyed = {"columns": {name: columns[name][:-1] for name in parts}, "primary_key": parts}
        define(project, target, {"columns": columns}, datasets={"mart.select-all": keyed})
        cells = [
            {name: pairs[n % len(pairs)] for name, (_, pairs) in TYPED.items()} for n in range(10)
        ]
        rows = [{name: pair[0] for name, pair in row.items()} for row in cells]
        keys = [{name: row[name] for name in parts} for row in rows]
        keys += [keys[2] | {ODD_NAME: text} for text in ("a ", "A", "á")]
        project.write(
            "mart.orders", "append", [*({"id": n} | r for n, r in enumerate(rows)), {"id": 10}]
        )
        project.write("mart.select-all", "append", keys)
        assert send(project) == (24, 0, 0)
        expected = [
            (n, *(self.expected(pair[1]) for pair in row.values())) for n, row in enumerate(cells)
        ]
        assert sorted(target.rows("orders")) == [*expected, (10, *[None] * len(TYPED))]
        project.write("mart.select-all", "merge", [{"$delete": key} for key in keys[:10]])
        assert send(project) == (0, 0, 10)
        assert {row[-1] for row in target.rows("select-all")} == {"a ", "A", "á"}

    @pytest.mark.parametrize("tail", [False, True])
    def test_later_runs_send_only_the_changes(self, project, target, tail):
        define(project, target, {"tail": tail}, retention={"versions": "0s", "grace": "0s"})
        merge(project, *((n, "first") for n in range(600)))
        assert send(project, "--dry-run") == (600, 0, 0)
        assert send(project) == (600, 0, 0)
        merge(project, (1, "changed"), (600, None), *range(300, 600))
        merge(project, (2, "changed"))
        project.tarn("maintain")
        assert send(project) == (1, 2, 300)
        assert send(project) == (0, 0, 0)
        assert " already holds version" in project.tarn("run", "out").stdout
        assert send(project, "--full") == (301, 0, 301)
        assert_equal(project, target)

    @pytest.mark.many_runs
    @pytest.mark.parametrize("seed", range(EFFORT))
    def test_the_table_equals_the_dataset_after_any_history(self, project, target, seed):
        rng = random.Random(seed)
        log = {"columns": ORDERS["columns"]}
        define(project, target, {"tail": True}, datasets={"mart.log": log})
        merge(project, (0, "a"))
        for _ in range(25):
            rows = [(n, rng.choice([None, "a", "b"])) for n in rng.sample(range(12), 4)]
            dicts = [{"id": n, "note": note} for n, note in rows]
            merge(project, *rows[:3], rows[3][0])
            project.write("mart.log", rng.choice(["append"] * 3 + ["snapshot"]), dicts)
            match rng.randrange(6):
                case 0:
                    project.tarn(rng.choice(["flush", "maintain"]))
                case 1:
                    project.tarn(
                        "restore", "mart.orders", rng.choice(project.versions("mart.orders"))
                    )
                case 2:
                    project.tarn("drop", "mart.orders", "--yes")
                    merge(project, *rows)
            if rng.random() < 0.7:
                send(project)
                assert_equal(project, target)
                assert_equal(project, target, "mart.log")

    def test_views_and_indexes_outlast_new_columns_types_and_keys(self, project, target):
        define(project, target, {"columns": {"id": "int64", "note": "string", "n": "int64"}})
        project.write("mart.orders", "append", [{"id": n, "note": f"{n}", "n": n} for n in (1, 2)])
        send(project)
        target.sql("create view ids as select id from orders")
        target.sql("create unique index by_id on orders (id)")
        send(project)
        columns = {"id": "int64", "note": "string", "n": "int64", "more": "string?"}
        define(project, target, {"columns": columns})
        project.write("mart.orders", "merge", [{"id": 2, "note": "2", "n": 2, "more": "x"}])
        assert send(project) == (0, 1, 0)
        assert_equal(project, target)
        columns = {"id": "int64", "note": "int64", "more": "string?"}
        define(project, target, {"columns": columns, "primary_key": "note"})
        project.tarn("reshape", "mart.orders")
        send(project)
        assert target.rows("orders", "id, note, n, more") == [(1, 1, None, None), (2, 2, None, "x")]
        project.write("mart.orders", "merge", [{"id": 3, "note": 2}])
        assert (send(project), target.rows("ids")) == ((0, 1, 0), [(1,), (3,)])
        for twin in ("(1, 9)", "(9, 1)"):
            with pytest.raises(Exception, match="(?i)duplicate|unique"):
                target.sql(f"insert into orders (id, note) values {twin}")

    def test_a_table_that_was_dropped_emptied_or_put_back_is_loaded_again(self, project, target):
        define(project, target)
        merge(project, (1, "old"), (2, "old"))
        send(project)
        saved = target.dump("orders")
        merge(project, (1, "new"))
        send(project)
        target.put_back("orders", saved)
        assert send(project) == (2, 0, 2)
        for mishap in (
            "delete from orders",
            "ALTER table orders drop column note",
            "alter table orders drop column note",
            "drop table orders",
            "drop table _tarn_exports",
        ):
            target.sql(mishap)
            if mishap.startswith("alter"):  # MySQL notices only in a later second.
                target.sql("update _tarn_exports set table_identity = ''")
            assert send(project)[0] == 2, mishap
            assert_equal(project, target)

    def test_a_table_that_is_not_its_own_is_refused_and_stops_no_other(self, project, target):
        define(project, target, datasets={"mart.others": ORDERS, "old.others": ORDERS})
        for dataset in ("mart.orders", "mart.others", "old.others"):
            project.write(dataset, "append", [{"id": 1, "note": dataset}])
        target.sql("create table orders (id integer, note text)")
        target.sql("insert into orders values (7, 'mine')")
        assert "no export has made it" in project.fails("run", "out", "--full")
        assert (target.rows("orders"), len(target.rows("others"))) == ([(7, "mine")], 1)
        define(project, target, export={"from": "old.others"}, datasets={"old.others": ORDERS})
        assert "is filled from mart.others, of the project acme" in project.fails("run", "out")
        target.sql("delete from _tarn_exports")
        send(project)
        assert target.rows("others") == [(1, "old.others")]

    def test_a_value_that_it_cannot_hold_is_refused_by_name(self, project, target):
        kind, value, cause = self.UNFIT
        define(project, target, {"columns": {"id": "int64", "k": kind}, "primary_key": ["id", "k"]})
        project.write("mart.orders", "append", [{"id": 1, "k": "1"}])
        send(project)
        before = target.rows("orders")
        unfit = {"id": 2, "k": value}
        project.write("mart.orders", "snapshot", [unfit])
        told = project.fails("run", "out")
        assert 'mart.orders: id = "2"' in told and f"column k: {cause}" in told
        assert target.rows("orders") == before
        project.write("mart.orders", "merge", [{"$delete": unfit}])
        assert (send(project), target.rows("orders")) == ((0, 0, 1), [])


class ServerCases(ExportCases):
    def test_descriptions_become_comments(self, project, target):
        for words in ("It's \\ what was sold", "Other words"):
            define(project, target, {"description": words, "column_descriptions": {"id": words}})
            merge(project, (1, words))
            send(project)
            assert target.comments("orders") == (words, words)

    @pytest.mark.many_runs
    def test_a_connection_cut_at_any_reply_loses_and_repeats_no_row(self, project, target):
        """The table has no key, so nothing hides a repeat. The last reply is to the commit."""
        with Proxy(target.database.server.port) as proxy:
            url = target.connector["url"].replace(str(proxy.target_port), str(proxy.port))
            target.connector = target.connector | {"url": url}
            define(project, target, {"primary_key": None})
            project.write("mart.orders", "append", [{"id": 0}])
            send(project)
            for number in range(1, 100):
                replies = iter(range(number))
                project.write("mart.orders", "append", [{"id": number}])
                proxy.spoil = lambda data, _, left=replies: (
                    None if next(left, None) is None else data
                )
                flags = ["--full"] if number % 3 == 0 else []
                has_failed = project.tarn("run", "out", *flags, status=None).returncode
                assert len(target.rows("orders")) in (number, number + 1)
                proxy.spoil = lambda data, _: data
                send(project)
                assert_equal(project, target)
                if not has_failed:
                    break
            assert 10 < number < 99
