"""Exports to PostgreSQL."""

import pytest
from support.export_cases import ServerCases, define, merge, send
from support.mirror import define_source
from support.targets import PostgresTarget


@pytest.fixture
def target(postgres):
    return PostgresTarget(postgres)


class TestExport(ServerCases):
    UNFIT = ("string", "a\0b", "PostgreSQL cannot hold a text with a NUL")


def test_decimals_of_every_scale_keep_all_their_digits(project, target):
    scales = [0, 1, 2, 3, 4, 5, 37, 38]
    columns = {"id": "int64"} | {f"d{scale}": f"decimal(38,{scale})" for scale in scales}
    define(project, target, {"columns": columns})
    digits = ["9" * 38, "-1", "1" + "0" * 37, "-12345678901234567890100000000"]
    rows = [{"id": n} | {f"d{s}": f"{d}e-{s}" for s in scales} for n, d in enumerate(digits)]
    project.write("mart.orders", "append", rows)
    send(project)
    for row in rows:
        tests = " and ".join(f"{name} = {value}" for name, value in row.items())
        assert target.sql(f"select count(*) from orders where {tests}") == [(1,)]


def test_an_owner_of_one_schema_suffices_and_an_open_reader_keeps_its_rows(
    project, target, postgres
):
    writer, target.connector["url"] = postgres.role("writer")
    reader, url = postgres.role("reader")
    define(project, target, export={"write": {"schema": "Sales EU"}})
    merge(project, (1, "old"))
    assert "needs CREATE on the schema" in project.fails("run", "out")
    postgres.sql(f'create schema "Sales EU" authorization {writer}')
    send(project)
    postgres.sql(f'grant usage on schema "Sales EU" to {reader}')
    postgres.sql(f'grant select on "Sales EU".orders to {reader}')
    session = postgres.session(url)
    session.sql("begin isolation level repeatable read; select 1")
    merge(project, (1, "new"))
    send(project, "--full")
    assert session.sql('select note from "Sales EU".orders') == [("old",)]
    assert session.sql('commit; select note from "Sales EU".orders') == [("new",)]


def test_a_name_that_the_server_would_cut_short_is_refused(project, target):
    define(project, target, {"columns": {"id": "int64", "é" * 32: "string?"}})
    project.write("mart.orders", "append", [{"id": 1}])
    assert "a name in PostgreSQL has at most 63 bytes" in project.fails("run", "out")


@pytest.mark.parametrize("deletes", ["mark", "remove"])
def test_a_mirrors_tail_goes_out_as_a_query_sees_it(project, target, postgres, deletes):
    postgres.sql("create table a (id integer primary key, n integer, old text)")
    postgres.sql("insert into a select n, n, 'kept' from generate_series(1, 900) n")
    source = {"cdc": True, "tail": True, "tables": ["a"], "deletes": deletes}
    exports = {"out": {"from": "shop.a", "to": "db", "write": {"schema": "bi"}}}
    define_source(project, target.connector, source, exports=exports)
    tails = []
    for change in (
        "select",
        "update a set n = 0 where id < 3; delete from a where id in (2, 3)",
        "alter table a drop column old",
        "update a set n = 7, id = id + 999 * (id % 2) where id in (4, 5); insert into a values (3)",
    ):
        postgres.sql(change)
        project.tarn("run")
        sql = "select id, n, old, (extract(epoch from _synced_at) * 1e3)::int8 from {} order by 1"
        assert postgres.sql(sql.format("bi.a")) == [
            tuple(row.values()) for row in project.query(sql.format("shop.a"))
        ]
        tails.append(project.json("describe", "shop.a")[0]["tail"]["changes"])
    assert tails[1] and tails[3]
