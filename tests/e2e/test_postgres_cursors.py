"""Cursors through changes below their mark, of which only PostgreSQL's catalog tells."""

import pytest
from support.mirror import define_source
from support.postgres import complete_reads, connector, live

# More rows than a cursor samples, so that the sample cannot show what happens to those between.
TABLE = """
    create type mood as enum ('sad', 'glad');
    create table t (id serial primary key, n integer default 0, m mood default 'glad');
    insert into t (id, m) values (1, 'glad'), (50, 'sad');
    select setval('t_id_seq', 100); insert into t select from generate_series(1, 10);
"""
HIDE = "alter table t enable row level security; create policy p on t using (id <> 50)"
BY_ID = {"overrides": {"t": {"cursor": "id"}}}


@pytest.fixture
def postgres_server(own_postgres):
    """On the shared one, another test's session may count as open while it begins or ends."""
    return own_postgres


@pytest.fixture
def url(postgres):
    """Of a role that can read the table."""
    reader, url = postgres.role("reader")
    postgres.sql(f"{TABLE}; grant select on t, t_id_seq to {reader}")
    return url


def define_sync(project, url, mode, **read):
    sync = {"from": "pg", "into": "copy", "mode": mode, "read": {"cursor": "id", **read}}
    copy = {"columns": {"id": "int64"}, "primary_key": "id"}
    sync["read"]["extra_fields"] = "ignore"
    project.define(
        {"connectors": {"pg": connector(url)}, "datasets": {"copy": copy}, "syncs": {"pull": sync}}
    )


@pytest.mark.parametrize(
    ("before", "change", "cause"),
    [
        (HIDE, "alter table t disable row level security", "row security"),
        (HIDE, "alter policy p on t using (true)", "row security"),
        ("select", "alter sequence t_id_seq restart 7; insert into t default values", "sequence"),
        ("select", "select setval('t_id_seq', 7); insert into t default values", "sequence"),
        ("select", "alter table t alter n type integer using (id = 50)::integer", "rewritten"),
        ("select", "alter type mood rename value 'sad' to 'blue'", "enum"),
        ("select", "alter table t drop m, add m mood default 'glad'", "column"),
    ],
    ids=["lifted", "policy", "restart", "setval", "rewrite", "label", "column"],
)
def test_a_change_below_the_mark_has_the_table_read_again(
    project, postgres, url, before, change, cause
):
    postgres.sql(before)
    define_source(project, connector(url), BY_ID)
    project.run("shop")
    postgres.sql(change)
    (warning,) = complete_reads(project.run("shop"))
    assert cause in warning
    assert live(project, "t", "id", "n", "m") == postgres.sql("select * from t order by id")


def test_a_first_run_beside_an_open_transaction_leaves_no_mark_to_be_below(project, postgres, url):
    define_source(project, connector(url), BY_ID)
    other = postgres.session()
    other.sql("begin")
    project.run("shop")
    other.sql("commit")
    postgres.sql("alter sequence t_id_seq restart 7; insert into t default values")
    record = project.run("shop")
    assert (record["rows_read"], complete_reads(record)) == (13, [])
    assert live(project, "t", "id", "n", "m") == postgres.sql("select * from t order by id")


def test_each_run_by_cursor_warns_of_row_security(project, postgres, url):
    define_source(project, connector(url), BY_ID)
    project.run("shop")
    postgres.sql(HIDE)
    project.run("shop")
    record = project.run("shop")
    assert record["rows_read"] == 1
    assert any("row security" in warning for warning in record["warnings"])


@pytest.mark.parametrize("mode", ["merge", "append"])
def test_a_sync_brings_or_warns_of_the_rows_that_row_security_hid(project, postgres, url, mode):
    postgres.sql(HIDE)
    define_sync(project, url, mode, query="select * from t")
    project.run("pull")
    postgres.sql("alter table t disable row level security")
    assert any("row security" in warning for warning in project.run("pull")["warnings"])
    assert ({"id": 50} in project.rows("copy")) == (mode == "merge")


def test_only_a_partition_that_brings_rows_has_the_table_read_again(project, postgres):
    postgres.sql("""
        create table t (id integer primary key) partition by range (id);
        create table high partition of t for values from (100) to (200);
        create table first partition of t for values from (0) to (10);
        insert into t select generate_series(100, 110); insert into t values (1);
        create table low (like t); insert into low values (50);
    """)
    define_source(project, connector(postgres.url), {"tables": ["t"], **BY_ID})
    project.run("shop")
    postgres.sql("create table next partition of t for values from (200) to (300)")
    postgres.sql("create index on t (id); grant select (id) on t to public; analyze t")
    assert complete_reads(project.run("shop")) == []
    postgres.sql("alter table t attach partition low for values from (10) to (100)")
    assert complete_reads(project.run("shop"))
    assert (50,) in live(project, "t", "id")
