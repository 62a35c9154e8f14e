"""Change capture from PostgreSQL's log."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from support.effort import EFFORT
from support.follower import lake_files
from support.mirror import CHURN_TABLE, churn, define_source
from support.postgres import complete_reads, connector, live, published
from support.postgres_server import PASSWORD

SLOT = "from pg_replication_slots where database = current_database()"


def body(seed):
    """Too long and too random to be stored in its row."""
    return random.Random(seed).randbytes(32_000).hex()


@pytest.fixture
def docs(project, postgres):
    """A table of two rows that has had its first run."""
    postgres.sql("create table docs (id integer primary key, state text, body text)")
    postgres.sql("insert into docs values (1, 'old', %s), (2, 'old', %s)", body(1), body(2))
    define_source(project, connector(postgres.url), {"cdc": True})
    project.run("shop")
    return lambda: live(project, "docs", "id", "state", "body")


def test_a_large_value_that_an_update_left_out_is_kept(project, postgres, docs):
    postgres.sql("insert into docs values (3, 'new', %s)", body(3))
    postgres.sql("update docs set state = 'sent' where id = 3")
    project.run("shop")
    assert docs()[2] == (3, "sent", body(3))

    postgres.sql("update docs set state = 'paid' where id = 3")
    postgres.session().sql("begin; lock table docs")  # So that only the lake can give the body.
    assert project.run("shop")["rows_read"] == 1
    assert docs()[2] == (3, "paid", body(3))


@pytest.mark.parametrize("identity", ["default", "full"])
def test_a_large_value_follows_its_row_to_another_key(project, postgres, docs, identity):
    postgres.sql(f"alter table docs replica identity {identity}")
    postgres.sql("""
        update docs set id = 9 where id = 1;
        update docs set id = 1 where id = 2;
        update docs set state = 'moved' where id = 9;
    """)
    postgres.sql(
        "insert into docs values (4, 'new', %s); update docs set id = 5 where id = 4", body(4)
    )
    project.run("shop")
    assert docs() == [(1, "old", body(2)), (5, "new", body(4)), (9, "moved", body(1))]


def test_a_deleted_row_keeps_its_last_values(project, postgres, docs):
    postgres.sql("update docs set state = 'void' where id = 1; delete from docs where id = 1")
    project.run("shop")
    (row,) = (row for row in project.rows("shop.docs") if row["id"] == 1)
    assert (row["_deleted"], row["state"], row["body"]) == (True, "void", body(1))


def test_a_kept_value_is_not_hashed_twice(project, postgres):
    postgres.sql("create table docs (id integer primary key, state text, body text)")
    postgres.sql("insert into docs values (1, 'old', %s)", body(1))
    define_source(
        project, connector(postgres.url), {"cdc": True, "overrides": {"docs": {"hash": ["body"]}}}
    )
    project.run("shop")
    [(hashed,)] = live(project, "docs", "body")
    postgres.sql("update docs set state = 'new'")
    project.run("shop")
    assert live(project, "docs", "state", "body") == [("new", hashed)]


def test_more_changes_than_memory_holds_keep_their_order(project, postgres, docs):
    definitions = json.loads((project.path / "tarn.yaml").read_text())
    project.define(definitions | {"limits": {"memory": "256MiB"}})
    postgres.sql("update docs set body = %s where id = 1", body(5))
    postgres.sql("insert into docs select n, repeat('x', 1000000) from generate_series(10, 29) n")
    postgres.sql("update docs set state = 'late' where id < 3; delete from docs where id >= 10")
    project.run("shop")
    assert docs() == [(1, "late", body(5)), (2, "late", body(2))]


def test_a_run_writes_nothing_for_a_table_that_did_not_change(project, postgres, docs):
    postgres.sql("create table other (id integer primary key)")
    project.run("shop")
    files = lake_files(project, "shop.docs")
    for key in range(3):
        postgres.sql("insert into other values (%s)", key)
        written = postgres.value("select pg_current_wal_flush_lsn()")
        assert [table["rows_read"] for table in project.run("shop")["tables"]] == [0, 1]
    assert lake_files(project, "shop.docs") == files
    assert postgres.value(f"select confirmed_flush_lsn >= %s {SLOT}", written)

    postgres.sql("delete from docs where id = 1")
    record = project.run("shop")
    assert (complete_reads(record), docs()) == ([], [(2, "old", body(2))])


def test_an_idle_table_that_is_restored_is_read_again(project, postgres, docs):
    postgres.sql("delete from docs where id = 1")
    project.run("shop")
    project.run("shop")
    project.tarn("restore", "shop.docs", 0)
    assert project.run("shop")["rows_read"] == 1
    assert docs() == [(2, "old", body(2))]


def test_the_changes_are_streamed(project, postgres, docs):
    postgres.sql("delete from docs where id = 1")
    postgres.sql(f"alter database {postgres.name} set log_replication_commands = on")
    assert project.run("shop")["rows_read"] == 1
    slot = postgres.value(f"select slot_name {SLOT}")
    assert f'START_REPLICATION SLOT "{slot}"' in (postgres.server.folder / "log").read_text()


def test_a_login_that_may_not_stream_reads_the_slot_by_a_query(project, postgres):
    acting, _ = postgres.role("acting", "superuser")
    login, url = postgres.role("login", f"in role {acting}")
    postgres.sql(f"alter role {login} set role {acting}; create table t (id integer primary key)")
    define_source(project, connector(url), {"cdc": True})
    project.run("shop")
    postgres.sql("insert into t values (1)")
    record = project.run("shop")
    assert (complete_reads(record), live(project, "t", "id")) == ([], [(1,)])
    assert "cannot be streamed" in project.tarn("logs", record["run_id"]).stdout


def test_a_truncation_and_a_new_column_are_followed(project, postgres, docs):
    postgres.sql("truncate docs; insert into docs values (2, 'new', 'b')")
    project.run("shop")
    assert docs() == [(2, "new", "b")]
    postgres.sql("alter table docs add column size integer default 7")
    project.run("shop")
    postgres.sql("insert into docs values (3, 'new', 'c', 8)")
    assert project.run("shop")["rows_read"] == 1
    assert live(project, "docs", "id", "size") == [(2, 7), (3, 8)]


def test_a_partitioned_table_is_one_table_whose_partitions_come_and_go(project, postgres):
    def add_partition(month):
        bounds = f"from ({month}) to ({month + 1})"
        postgres.sql(f"create table sales_{month} partition of sales for values {bounds}")

    def after(sql):
        postgres.sql(sql)
        project.run("shop")
        return [id for (id,) in live(project, "sales", "id")]

    postgres.sql(
        "create table sales (id int, month int, primary key (id, month)) partition by range (month)"
    )
    add_partition(1)
    add_partition(2)
    define_source(project, connector(postgres.url), {"cdc": True})
    assert after("insert into sales values (1, 1), (2, 2)") == [1, 2]
    add_partition(3)
    assert after("insert into sales values (3, 1), (4, 2), (5, 3)") == [1, 2, 3, 4, 5]
    assert [dataset["id"] for dataset in project.json("datasets")] == ["shop.sales"]
    postgres.sql("update sales set month = 3 where id = 4")
    assert project.run("shop")["rows_read"] == 2
    assert after("truncate sales_1") == [2, 4, 5]
    assert after("alter table sales detach partition sales_2") == [4, 5]
    add_partition(4)
    postgres.sql("insert into sales values (6, 4)")
    assert after("drop table sales_4") == [4, 5]


def test_a_table_that_the_log_cannot_serve_is_not_published(project, postgres):
    postgres.sql("""
        create table keyed (id integer primary key);
        create table keyless (id integer);
        create table nameless (id integer primary key);
        alter table nameless replica identity nothing;
        create table derived (id int primary key, twice int generated always as (id * 2) stored);
        create unlogged table fleeting (id integer primary key);
    """)
    define_source(project, connector(postgres.url), {"cdc": True})
    listing = project.tarn("tables", "shop", "--json").stdout
    for why in ("no primary key", "replica identity", "generated column twice", "unlogged"):
        assert why in listing
    project.run("shop", "--dry-run")
    assert postgres.sql(f"select {SLOT} union all select from pg_publication") == []

    project.run("shop")
    assert published(postgres) == ["keyed"]
    postgres.sql("insert into derived values (4); alter table keyed drop constraint keyed_pkey")
    project.run("shop", status=None)
    assert live(project, "derived", "twice") == [(8,)]
    assert published(postgres) == []


def test_a_role_that_owns_nothing_uses_the_publication_that_it_is_given(project, postgres):
    reader, url = postgres.role("reader", "replication")
    postgres.sql(f"""
        create table given (id integer primary key); create table other (id integer primary key);
        insert into given values (1); insert into other values (1);
        grant select on given, other to {reader};
    """)
    define_source(
        project, connector(url), {"cdc": {"slot": postgres.name, "publication": "For Tarn"}}
    )
    assert "permission denied" in project.fails("run", "shop")
    assert "make the publication For Tarn" in project.fails("check", "--connect")
    postgres.sql('create publication "For Tarn" for table given')
    project.tarn("check", "--connect")
    project.run("shop")
    postgres.sql("insert into given values (2); insert into other values (2)")
    assert [table["rows_read"] for table in project.run("shop")["tables"]] == [1, 2]
    assert postgres.value(f"select slot_name {SLOT}") == postgres.name


def test_a_check_names_a_role_that_may_not_use_slots(project, postgres):
    reader, url = postgres.role("reader")
    postgres.sql(f"grant create on database {postgres.name} to {reader}")
    define_source(project, connector(url), {"cdc": True})
    assert f"alter role {reader} replication" in project.fails("check", "--connect")
    assert f"alter role {reader} replication" in project.fails("run", "shop")
    assert postgres.sql("select from pg_publication") == []


def test_a_full_read_of_one_table_leaves_the_others_on_the_log(project, postgres, docs):
    postgres.sql("create table other (id integer primary key); delete from docs where id = 1")
    project.run("shop", "--table", "other", "--full")
    assert complete_reads(project.run("shop")) == []
    assert docs() == [(2, "old", body(2))]


@pytest.mark.many_runs
def test_an_oversized_row_fails_no_run_once_it_is_deleted(project, postgres, docs):
    postgres.sql("insert into docs values (3, 'big', repeat('x', 65 * 1024 * 1024))")
    written = postgres.value("select pg_current_wal_flush_lsn()")
    assert "over the limit" in project.fails("run", "shop")
    assert postgres.value(f"select confirmed_flush_lsn >= %s {SLOT}", written)
    postgres.sql("delete from docs where id > 1")
    project.run("shop")
    assert docs() == [(1, "old", body(1))]


def test_a_change_that_the_server_cannot_send_fails_no_run_once_it_is_undone(project, postgres):
    name = f"{postgres.name}x"
    postgres.sql(f"create database {name} encoding 'SQL_ASCII' template template0")
    url, legacy = postgres.server.url(name), postgres.session(postgres.server.url(name))
    legacy.sql("create table t (id integer primary key, v text)")
    define_source(project, connector(url), {"cdc": True})
    project.run("shop")
    legacy.sql(r"insert into t values (1, E'\xff'); update t set v = 'mended'")
    assert complete_reads(project.run("shop"))
    assert live(project, "t", "v") == [("mended",)]
    legacy.sql(f"select pg_drop_replication_slot(slot_name) {SLOT}")


def test_an_idle_slot_advances_but_not_past_a_table_that_was_left_out(project, postgres, docs):
    postgres.sql("create table other (id integer primary key)")
    idle_until = postgres.value("select pg_current_wal_flush_lsn()")
    project.run("shop")
    assert postgres.value(f"select confirmed_flush_lsn >= %s {SLOT}", idle_until)
    assert "retains" in project.tarn("tables", "shop", "--json").stdout

    postgres.sql("delete from docs where id = 1; insert into other values (1)")
    project.run("shop", "--table", "other")
    record = project.run("shop")
    assert [table["rows_read"] for table in record["tables"]] == [1, 0]
    assert docs() == [(2, "old", body(2))]


@pytest.mark.parametrize(
    "loss",
    [
        f"select pg_drop_replication_slot(slot_name) {SLOT}",
        f"select pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOT}",
        "do $$ begin execute (select 'drop publication ' || pubname from pg_publication); end $$",
    ],
    ids=["dropped", "advanced", "unpublished"],
)
def test_a_lost_slot_is_reported_and_loses_no_change(project, postgres, docs, loss):
    postgres.sql("update docs set state = 'new' where id = 1")
    postgres.sql(loss)
    record = project.run("shop")
    assert any("slot" in warning for warning in record["warnings"])
    assert PASSWORD not in json.dumps(record)
    assert docs() == [(1, "new", body(1)), (2, "old", body(2))]
    postgres.sql("delete from docs where id = 2")
    assert project.run("shop")["rows_read"] == 1


def test_a_table_that_is_being_written_is_published_by_a_later_run(project, postgres, docs):
    postgres.sql("create table busy (id integer primary key)")
    writer = postgres.session()
    writer.sql("begin; insert into busy values (1)")
    assert any("busy" in warning for warning in project.run("shop")["warnings"])
    writer.sql("commit")
    project.run("shop")
    assert live(project, "busy", "id") == [(1,)]
    assert published(postgres) == ["busy", "docs"]


def test_a_long_first_read_catches_up_from_the_log(project, postgres):
    postgres.sql("""
        create type pair as (a integer, b text);
        create table t (k pair, at timestamp, b bytea, m money, primary key (k, at, b, m));
        insert into t select (n / 8, 'it''s')::pair, date '2026-01-01' + n / 4 % 2,
            int4send(n / 2 % 2), (n % 2)::money from generate_series(0, 15) n;
        analyze t;
    """)
    define_source(project, connector(postgres.url), {"cdc": True, "long_read_rows": 5})
    assert project.run("shop")["rows_read"] == 16
    postgres.sql("delete from t where m = 1::money")
    assert project.run("shop")["rows_read"] == 8
    assert live(project, "t", "m") == [("0",)] * 8


@pytest.mark.parametrize(
    "source",
    [{}, {"overrides": {"items": {"cursor": "stamp"}}}, {"cdc": True, "sweep": "never"}],
    ids=["complete", "cursor", "log"],
)
@pytest.mark.many_runs
def test_a_mirror_equals_its_source_after_changes_and_kills(project, postgres, source):
    postgres.sql(CHURN_TABLE)
    define_source(project, connector(postgres.url), source)

    def sweep():
        define_source(project, connector(postgres.url), {**source, "sweep": "0s"})

    churn(project, postgres.sql, seed=7, sweep=sweep if "overrides" in source else None)


def test_large_values_stay_with_their_rows_while_runs_overlap_the_writes(project, postgres, docs):
    writer, stop, chance = postgres.session(), Event(), random.Random(3)

    def write():
        while not stop.wait(0.002):
            key, other, seed = chance.randrange(12), chance.randrange(12), chance.randrange(10**6)
            text = body(seed)[:5000]
            free = f"not exists (select from docs where id = {other})"
            statements = [
                f"insert into docs values ({key}, '', '{text}') on conflict do nothing",
                f"update docs set id = {other} where id = {key} and {free}",
                f"update docs set state = '{seed}' where id = {key}",
                f"delete from docs where id = {key}",
            ]
            writer.sql(chance.choices(statements, [2, 4, 4, 1])[0])

    for _ in range(2 * EFFORT):
        stop.clear()
        with ThreadPoolExecutor() as threads:
            writing = threads.submit(write)
            try:
                project.run("shop")
                project.run("shop", "--full")
            finally:
                stop.set()
            writing.result()
        project.run("shop")
        assert docs() == postgres.sql("select * from docs order by id")
