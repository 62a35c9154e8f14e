"""Real drivers on the server in PostgreSQL's protocol, and what BI tools ask of it."""

import asyncio
import contextlib
import datetime as dt
import json
import os
import subprocess
from collections import defaultdict
from decimal import Decimal

import asyncpg
import psycopg
import pyodbc
import pytest
import sqlalchemy
from support.daemons import Daemons
from support.postgres_server import program
from support.project import ROOT, Project
from support.wire import ALL_KINDS, COLUMNS, ENDLESS, NAME, TYPES, VALUES, WireServer, fill

pytestmark = pytest.mark.many_runs

CLIENTS = ROOT / "tests" / "clients"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("wire") / "project")
    fill(project)
    with contextlib.closing(Daemons(project)) as daemons:
        yield WireServer(daemons)


def output(*command, **env):
    # Without the rest of the environment, no setting can lead a client elsewhere.
    env |= {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=100)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def psql(url, *commands):
    return output(program("psql"), "-X", "-vFETCH_COUNT=1", *(f"-c{c}" for c in commands), url)


def test_psql_describes_a_dataset_as_it_does_the_same_table_of_postgresql(server, postgres):
    with psycopg.connect(postgres.url) as peer:
        peer.execute("""
            create schema shop;
            create table shop.kinds (id int8, name text, ok bool, ratio float8, price numeric(12,2),
              day date, seen timestamptz, doc json, raw bytea, scan json, primary key (name, id))
        """)
    assert psql(server.url(), r"\d shop.kinds") == psql(postgres.url, r"\d shop.kinds")


def test_psql_lists_and_reads(server):
    def lines(*commands):
        return [" ".join(line.split()) for line in psql(server.url(), *commands).splitlines()]

    assert lines(r"\dt")[3:5] == ["public | notes | table | ann", "(1 row)"]
    assert lines(r"\d") == lines(r"\dt")
    assert "shop.eu | order_lines | table | ann" in lines(r"\dt *.*")
    shown = "\n".join(
        lines(r"\dt+ shop.*", r"\d+ shop.kinds", r"\dn", r"\l", r"\di shop.*", r"\df", ALL_KINDS)
    )
    for words in ("One of each", "What it's called", "shop.eu | ann", "lake | ann", "kinds_pkey"):
        assert words in shown
    assert (
        f"9007199254740993 | {NAME} | t | 0.1 | -1234567890.50 | 2026-01-31 | "
        '2026-01-31 09:30:00.000123+00 | {"a":[1,null]} | \\x00ff5c | {"digest":'
    ) in shown


def test_psycopg_lists_reads_and_looks_up_types(server):
    with server.session(autocommit=False) as session:
        listing = "select tablename from pg_tables where schemaname = %s"
        assert session.execute(listing, ["shop"]).fetchall() == [("kinds",)]
        with session.pipeline():
            cursors = [session.execute(ALL_KINDS, prepare=True, binary=b) for b in (False, True)]
        assert [[row[:-1] for row in cursor] for cursor in cursors] == [VALUES, VALUES]
        assert psycopg.types.TypeInfo.fetch(session, "numeric").array_oid == 1231
        assert psycopg.types.TypeInfo.fetch(session, "hstore") is None


def test_asyncpg_lists_reads_cancels_and_resets_its_pool(server):
    async def use(session):
        listing = "select table_name from information_schema.tables where table_schema = $1"
        assert await session.fetchval(listing, "shop") == "kinds"
        async with session.transaction(isolation="repeatable_read", readonly=True):
            rows = [list(row) async for row in session.cursor(ALL_KINDS, prefetch=1)]
        rows[0][7] = json.loads(rows[0][7])
        assert [tuple(row[:-1]) for row in rows] == VALUES
        sql = "select price * $1, [id] from shop.kinds where id = any($2) and seen = $3 limit $4"
        found = await session.fetchrow(sql, Decimal(2), [2**53 + 1], VALUES[0][6], 1)
        assert tuple(found) == (Decimal("-2469135781"), [2**53 + 1])
        assert (await session.fetchrow(sql, None, [2**53 + 1], VALUES[0][6], 1))[0] is None
        with pytest.raises(TimeoutError):
            await session.fetch(ENDLESS, timeout=0.2)
        assert await session.fetchval("select $1::interval", dt.timedelta(1)) == dt.timedelta(1)

    async def main():
        async with asyncpg.create_pool(server.url(), min_size=1) as pool, pool.acquire() as session:
            await use(session)

    asyncio.run(main())


def test_sqlalchemy_reflects_and_reads_as_superset_has_it_do(server):
    engine = sqlalchemy.create_engine(server.url())
    inspector = sqlalchemy.inspect(engine)
    assert inspector.get_schema_names() == ["information_schema", "public", "shop", "shop.eu"]
    assert inspector.get_table_names() == ["notes"]
    assert inspector.get_view_names("shop") == inspector.get_foreign_table_names("shop") == []
    assert not inspector.has_table("salaries", "hr")
    kinds = sqlalchemy.Table("kinds", sqlalchemy.MetaData(), schema="shop", autoload_with=engine)
    assert ", ".join(c.type.compile(engine.dialect) for c in kinds.columns) == (
        "BIGINT, TEXT, BOOLEAN, DOUBLE PRECISION, NUMERIC(12, 2), DATE, "
        "TIMESTAMP WITH TIME ZONE, JSON, BYTEA, JSON"
    )
    assert [c.name for c in kinds.primary_key] == ["name", "id"]
    assert (kinds.comment, kinds.c.name.comment) == ("One of each", "What it's called")
    with engine.connect() as session:
        query = kinds.select().where(kinds.c.day.is_(None) | (kinds.c.raw == VALUES[0][8]))
        assert [row[:-1] for row in session.execute(query.order_by(kinds.c.id.desc()))] == VALUES
        ask = session.exec_driver_sql
        assert (
            ask("SELECT datname FROM pg_database WHERE datistemplate = false;").scalar() == "lake"
        )
        assert ask("SELECT pg_backend_pid()").scalar() == session.connection.get_backend_pid()
        ask('set search_path = "shop"')
        assert ask("SELECT DATE_TRUNC('month', max(day)) FROM kinds").scalar().day == 1
        grain = "DATE_TRUNC('hour', seen)"
        grain += " + INTERVAL '20 minutes' * FLOOR(EXTRACT(MINUTE FROM seen) / 20)"
        assert ask(f"SELECT max({grain}) FROM kinds").scalar().minute == 20
        bounds = "day >= TO_DATE('2026-01-31', 'YYYY-MM-DD') AND seen < "
        bounds += "TO_TIMESTAMP('2026-01-31 09:30:00.000124', 'YYYY-MM-DD HH24:MI:SS.US')"
        assert ask(f"SELECT count(*) FROM kinds WHERE {bounds}").scalar() == 1
    engine.dispose()


def test_jdbc_describes_and_reads(server):
    java = ["java", "-XX:TieredStopAtLevel=1", "-Xshare:auto", "-XX:+UseSerialGC"]
    java += ["-Duser.timezone=Europe/Paris", "-cp", "/usr/share/java/postgresql.jar"]
    url = f"jdbc:postgresql://127.0.0.1:{server.wire_port}/lake"
    seen = defaultdict(list)
    for line in output(*java, CLIENTS / "Jdbc.java", url, server.token).splitlines():
        what, _, rest = line.partition("|")
        seen[what].append(rest)
    assert set(TYPES) < set(seen.pop("type"))
    row = f"9007199254740993|{NAME}|true|0.1|-1234567890.50|2026-01-31|2026-01-31 10:30:00.000123"
    assert seen == {
        "schema": ["information_schema", "pg_catalog", "public", "shop", "shop.eu"],
        "catalog": ["lake"],
        "table": ["kinds|One of each", "order_lines|null"],
        "escaped": ["shop.eu"],
        "column": [f"{name}|{kind}" for name, kind in zip(COLUMNS, TYPES, strict=True)],
        "detail": ["12|2|YES", "What it's called|NO"],
        "key": ["name|1", "id|2"],
        "index": ["name|A", "id|A"],
        "best": ["id", "name"],
        "grant": ["SELECT"],
        "keywords": ["true"],
        "row": [row + '|{"a":[1,null]}|[0, -1, 92]|true'] * 7,
        "session": ["public|true"],
    }


@pytest.mark.parametrize("fetching", ["", "UseDeclareFetch=1;Fetch=1"])
def test_odbc_describes_and_reads(server, fetching):
    address = f"Server=127.0.0.1;Port={server.wire_port};Database=lake;Uid=ann;Pwd={server.token}"
    source = f"Driver={{PostgreSQL Unicode}};{address};BoolsAsChar=0;{fetching}"
    with contextlib.closing(pyodbc.connect(source)) as session:
        cursor = session.cursor()
        assert [row.table_name for row in cursor.tables()] == ["notes", "kinds", "order_lines"]
        described = cursor.columns("kinds", schema="shop").fetchall()
        assert [(c.column_name, c.type_name) for c in described] == [
            *zip(COLUMNS, TYPES, strict=True)
        ]
        assert [c.column_name for c in cursor.primaryKeys("kinds", schema="shop")] == ["name", "id"]
        assert [c.column_name for c in cursor.statistics("kinds", schema="shop")] == ["name", "id"]
        assert cursor.foreignKeys(foreignTable="kinds", foreignSchema="shop").fetchall() == []
        with pytest.raises(pyodbc.ProgrammingError):
            cursor.execute("select nope from notes")
        sql = "select * from shop.kinds where id > ? or name = ? order by id desc"
        full, empty = cursor.execute(sql, 5, "").fetchall()
    assert full[:6] == VALUES[0][:6]
    assert full[6:9] == (VALUES[0][6].replace(tzinfo=None), '{"a":[1,null]}', VALUES[0][8])
    assert (json.loads(full[9])["size"], empty[:-1]) == (5, VALUES[1])


def test_npms_pg_lists_and_reads(server):
    folder = subprocess.check_output([ROOT / "scripts" / "clients.sh"], text=True).strip()
    script = CLIENTS / "postgres.js"
    seen = json.loads(output("node", script, server.url(), NODE_PATH=f"{folder}/node_modules"))
    assert seen["tables"] == [["kinds"]]
    ((*row, raw, scan),) = seen["rows"]
    assert row[:5] == ["9007199254740993", NAME, True, 0.1, "-1234567890.50"]
    assert row[5:] == ["2026-01-31T00:00:00.000Z", "2026-01-31T09:30:00.000Z", {"a": [1, None]}]
    assert (raw["data"], scan["size"]) == ([0, 255, 92], 5)


ON_PATH = """(
    select case when trim(part[n]) = '"$user"' then user else trim(part[n]) end
    from generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                         array_upper(string_to_array(current_setting('search_path'), ','), 1)) as n,
         string_to_array(current_setting('search_path'), ',') part)"""
# These have the constructs of the queries with which each tool learns of a database.
GRAFANA = {
    "select current_setting('server_version_num')::int/100 as version": [(1500,)],
    "select extversion from pg_extension where extname = 'timescaledb'": [],
    f"""select case when quote_ident(table_schema) in {ON_PATH} then quote_ident(table_name)
          else quote_ident(table_schema) || '.' || quote_ident(table_name) end as "table"
        from information_schema.tables where quote_ident(table_schema) not in ('pg_catalog')
        order by case when quote_ident(table_schema) in {ON_PATH} then 0 else 1 end, 1""": [
        ("notes",),
        ('"shop.eu".order_lines',),
        ("shop.kinds",),
    ],
    f"""select quote_ident(column_name) as "column", data_type as "type"
        from information_schema.columns
        where case when array_length(parse_ident('shop.kinds'), 1) = 2
          then quote_ident(table_name) = (parse_ident('shop.kinds'))[2]
           and quote_ident(table_schema) = (parse_ident('shop.kinds'))[1]
          else quote_ident(table_name) = 'x' and quote_ident(table_schema) in {ON_PATH} end
        and udt_name = 'timestamptz'""": [("seen", "timestamp with time zone")],
    """select floor(extract(epoch from seen)/60)*60 as "time" from shop.kinds
       where seen between '2026-01-01T00:00:00Z' and '2026-02-01T00:00:00Z'""": [(1769851800,)],
}
METABASE = {
    "show timezone;": [("UTC",)],
    """select nspname, typname from pg_type t join pg_namespace n on n.oid = t.typnamespace
       where t.oid in (select distinct enumtypid from pg_enum e)""": [],
    """with allowed as (select NULL as role, t.tablename as table,
         pg_catalog.has_any_column_privilege(current_user, t.tablename, 'select') as select,
         pg_catalog.has_table_privilege(current_user, t.tablename, 'delete') as delete
       from (select schemaname, tablename from pg_catalog.pg_tables
         union select schemaname, viewname from pg_catalog.pg_views
         union select schemaname, matviewname from pg_catalog.pg_matviews) t
       where t.schemaname !~ '^pg_|shop'
         and pg_catalog.has_schema_privilege(current_user, t.schemaname, 'usage'))
       select t.* from allowed t""": [(None, "notes", True, False)],
    """select "c"."relname" as "name", "d"."description", nullif("stat"."n_live_tup", 0)
       from "pg_catalog"."pg_class" as "c"
       inner join "pg_catalog"."pg_namespace" as "n" on "c"."relnamespace" = "n"."oid"
       left join "pg_catalog"."pg_description" as "d" on ("c"."oid" = "d"."objoid")
         and ("d"."objsubid" = 0) and ("d"."classoid" = 'pg_class'::regclass)
       left join "pg_stat_user_tables" as "stat" on ("n"."nspname" = "stat"."schemaname")
         and ("c"."relname" = "stat"."relname")
       where ("n"."nspname" !~ '^pg_') and c.relkind in ('r', 'v') and ("n"."nspname" in ('shop'))
    """: [("kinds", "One of each", 2)],
    """select "c"."column_name", FORMAT('%s', "c"."udt_name"),
         "pk"."column_name" is not null as "pk?",
         COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST("c"."table_schema" AS TEXT),
           CAST("c"."table_name" AS TEXT)) AS REGCLASS) AS OID), "c"."ordinal_position"),
         ("column_default" is null or "column_default" like '%nextval(%') and "is_identity" = 'NO'
           and "is_generated" <> 'ALWAYS' and "is_nullable" = 'NO'
       from "information_schema"."columns" as "c"
       left join (select "tc"."table_name", "kc"."column_name"
         from "information_schema"."table_constraints" as "tc"
         inner join "information_schema"."key_column_usage" as "kc"
           on "tc"."constraint_name" = "kc"."constraint_name"
         where "tc"."constraint_type" = 'PRIMARY KEY') as "pk"
         on "c"."table_name" = "pk"."table_name" and "c"."column_name" = "pk"."column_name"
       where c.table_schema !~ '^information_schema|pg_' and c.ordinal_position in (2, 3)
       union all select "pa"."attname", 'x', FALSE,
         COL_DESCRIPTION("pc"."oid", "pa"."attnum"), FALSE
       from "pg_catalog"."pg_class" as "pc"
       inner join "pg_catalog"."pg_attribute" as "pa" on "pa"."attrelid" = "pc"."oid"
       where "pc"."relkind" = 'm' order by 1""": [
        ("name", "text", True, "What it's called", True),
        ("ok", "bool", False, None, False),
    ],
    """select "a"."attname" from "pg_constraint" as "c"
       inner join "pg_attribute" as "a" on "c"."conrelid" = "a"."attrelid"
       where "c"."contype" = 'f'::char and "a"."attnum" = ANY(c.confkey)""": [],
    """select TRIM(BOTH '"' FROM PG_CATALOG.PG_GET_INDEXDEF("tmp"."index", "tmp"."pos", FALSE))
       from (select "i"."indexrelid" as "index",
               (INFORMATION_SCHEMA._PG_EXPANDARRAY("i"."indkey"))."n" as "pos"
             from "pg_catalog"."pg_index" as "i"
             where PG_CATALOG.PG_GET_EXPR("i"."indpred", "i"."indrelid") is null) as "tmp"
       where "tmp"."pos" = 1""": [("name",)],
    """select CAST(DATE_TRUNC('month', "shop"."kinds"."day") AS date), COUNT(*) as "count"
       from "shop"."kinds" where "shop"."kinds"."ok" group by 1""": [(dt.date(2026, 1, 1), 1)],
}


@pytest.mark.parametrize("asked", [GRAFANA, METABASE], ids=["grafana", "metabase"])
def test_queries_like_those_of_a_tool_are_answered(server, asked):
    with server.session() as session:
        session.execute("SET SESSION TIMEZONE TO 'UTC'; SET ROLE NONE")
        for sql, rows in asked.items():
            assert session.execute(sql).fetchall() == rows, sql
