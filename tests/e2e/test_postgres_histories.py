"""Seeded histories of DML and DDL, with runs at random moments between their statements."""

import random
import re
import time
from collections import Counter

import psycopg2
import pytest
from support.effort import EFFORT
from support.follower import as_of, follow
from support.mirror import define_source, tables_of
from support.postgres import complete_reads, connector, published
from support.programs import wait_until

pytestmark = pytest.mark.many_runs

COLUMNS = "id integer primary key, v text, w text, n integer, m mood, p pair"
SCHEMA = f"""
    create type mood as enum ('sad', 'glad'); create type pair as (a integer, b text);
    create table plain ({COLUMNS}); alter table plain alter w set storage external;
    create table parted ({COLUMNS}) partition by range (id);
    create table low partition of parted for values from (0) to (10);
    create table high partition of parted for values from (10) to (100);
"""
TABLES = ["plain", "parted"]

# Each is played in order, with writes and perhaps runs between its steps, and leaves the schema fit
# for any other. {t} is a table, {leaf} one that holds rows, {p} the publication, {k} a new number.
EPISODES = [
    ["alter publication {p} set (publish = 'insert')",
     "alter publication {p} set (publish = 'insert, update, delete, truncate')"],
    ["alter publication {p} rename to away", "drop publication if exists {p};"
     "alter publication away rename to {p}"],
    ["alter publication {p} drop table {t}", "alter publication {p} add table {t}"],
    ["alter publication {p} set table {t} where (id < 5)", "alter publication {p} set table {t}"],
    ["alter publication {p} set table {t} (id, v)", "alter publication {p} set table {t}"],
    ["alter table {leaf} replica identity full", "alter table {leaf} replica identity default"],
    ["alter table {leaf} replica identity nothing", "alter table {leaf} replica identity default"],
    ["alter table plain replica identity full, drop constraint plain_pkey",
     "update plain set id = id + 1",
     "delete from plain a using plain b where a.id = b.id and a.ctid < b.ctid;"
     "alter table plain add primary key (id), replica identity default"],
    ["alter table {t} rename v to v_old; alter table {t} add v text",
     "alter table {t} drop v; alter table {t} rename v_old to v"],
    2 * ["alter table {t} rename v to u; alter table {t} rename w to v;"
         "alter table {t} rename u to w"],
    ["alter table {t} drop v; alter table {t} add v text default 'd{k}'"],
    ["alter table {t} add c{k} integer default {k}", "alter table {t} alter c{k} set default 0",
     "alter table {t} drop c{k}"],
    ["alter table {t} add g{k} integer generated always as (id * 2) stored",
     "alter table {t} drop g{k}"],
    ["alter table {t} alter n type text", "alter table {t} alter n type integer using n::integer"],
    ["alter table {t} alter n type integer using n + 1"],
    ["alter table {t} alter v type varchar", "alter table {t} alter v type text"],
    ["alter type mood rename value 'sad' to 'blue'",
     "alter type mood rename value 'blue' to 'sad'"],
    ["alter type mood add value 'new{k}'"],
    ["alter type pair drop attribute b, add attribute b text"],
    ["alter table parted detach partition low",
     "alter table parted attach partition low for values from (0) to (10)"],
    ["create table more partition of parted default; insert into parted (id) values (500)",
     "drop table more"],
    ["alter table {leaf} set unlogged", "alter table {leaf} set logged"],
    ["alter table {t} rename to away", "alter table away rename to {t}"],
    ["truncate {leaf}"],
    ["vacuum full {t}"],
    ["select pg_drop_replication_slot(slot_name) from pg_replication_slots"
     " where database = current_database()"],
    ["vacuum (freeze, analyze) {t}", "create index on {t} (n)", "grant select on {t} to public"],
]  # fmt: skip


class History:
    def __init__(self, project, postgres, seed):
        self.project, self.postgres = project, postgres
        self.random = random.Random(seed)
        self.played = []
        self.rows_compared = 0
        self.pause = 0  # The longest, in seconds, before a statement.
        postgres.sql(SCHEMA)
        define_source(project, connector(postgres.url), {"cdc": True, "tables": TABLES})
        project.run("shop")
        self.publication = postgres.value("select pubname from pg_publication")

    def attempt(self, statement):
        """The server may refuse it, as when a key is taken or an earlier step was refused."""
        time.sleep(self.pause * self.random.random())
        try:
            self.postgres.sql(statement)
            self.played.append(statement)
        except psycopg2.Error as refusal:
            self.played.append(f"-- {statement}: {refusal.pgcode}")

    def some_write(self):
        table = self.random.choice([*TABLES, *TABLES, "low"])
        key, other, number = (self.random.randrange(n) for n in (20, 20, 1000))
        mood = "(enum_range(null::mood))[1]"
        row = f"'v{number}', repeat('{number}w', 1000), {number}, {mood}, '({number},b)'"
        return self.random.choice(
            [
                f"insert into {table} (id, v, w, n, m, p) select id, {row}"
                f" from generate_series({key}, {key + 2}) id on conflict do nothing",
                f"update {table} set v = 'u{number}' where id % 3 = {key % 3}",
                f"update {table} set id = {other} where id = (select min(id) from {table})",
                f"delete from {table} where id % 7 = {key % 7}",
            ]
        )

    def play_episode(self, chance_of_run=0.15):
        names = {
            "t": self.random.choice(TABLES),
            "leaf": self.random.choice(["plain", "low"]),
            "p": self.publication,
            "k": len(self.played),
        }
        for step in self.random.choice(EPISODES):
            self.attempt(step.format(**names))
            self.write()
            if self.random.random() < chance_of_run:
                self.run()

    def write(self):
        for _ in range(self.random.randrange(2, 6)):
            self.attempt(self.some_write())

    def run(self, may_pick_table=True):
        """Runs until it succeeds. Each failure must name a schema change, which is accepted."""
        only = self.random.choice([[], [], [], ["--table", self.random.choice(TABLES)]])
        only = only if may_pick_table else []
        for _ in range(3):
            self.played.append(f"-- run {only}")
            record = self.project.run("shop", *only, status=None)
            for name, table in tables_of(record).items():
                if table["status"] == "succeeded":
                    self.assert_equal(name)
            if record["status"] == "succeeded":
                return
            numbers = set(re.findall(r"schema-changes accept (\d+)", str(record)))
            assert numbers or only and "unknown table" in str(record), (record, self.story())
            only = only if numbers else []
            for number in numbers:
                self.project.tarn("schema-changes", "accept", number)
        pytest.fail(f"accepting its changes does not mend the source: {self.story()}")

    def find_difference(self, table):
        with self.postgres.connection.cursor() as cursor:
            cursor.execute(f"select * from {table}")
            names = [column.name for column in cursor.description]
            expected = sorted(map(repr, cursor.fetchall()))
        rows = [row for row in self.project.rows(f"shop.{table}") if not row["_deleted"]]
        mirrored = sorted(repr(tuple(row.get(name, "absent") for name in names)) for row in rows)
        self.rows_compared += len(expected)
        different = (Counter(mirrored) - Counter(expected)) + (
            Counter(expected) - Counter(mirrored)
        )
        return sorted(re.sub(r"(\d+w)\1+", r"\1", row) for row in different)

    def assert_equal(self, table):
        if shown := self.find_difference(table):
            pytest.fail(f"{table} differs in {shown} after:\n{self.story()}")

    def await_follower(self):
        """Until it has caught up twice, for it may look for DDL only after the first time."""
        for _ in range(2):
            now = time.time()
            wait_until(lambda now=now: self.accept_changes() or as_of(self.project) > now)
        for table in TABLES:
            self.assert_equal(table)

    def accept_changes(self):
        for change in self.project.json("schema-changes"):
            if change["status"] == "waiting":
                self.project.tarn("schema-changes", "accept", change["number"], status=None)
        time.sleep(0.3)

    def story(self):
        return "\n".join(self.played)


@pytest.mark.parametrize("seed", range(2 * EFFORT))
def test_a_mirror_equals_its_source_after_each_run_that_succeeds(project, postgres, seed):
    history = History(project, postgres, seed)
    for _ in range(8):
        history.write()
        history.play_episode()
        if history.random.random() < 0.7:
            history.run()
    assert history.rows_compared > 20, history.story()
    # Whatever has happened, two runs bring the tables back to the log.
    history.run(may_pick_table=False)
    project.run("shop")
    postgres.sql("insert into plain (id) values (99); insert into parted (id) values (99)")
    record = project.run("shop")
    assert (published(postgres), complete_reads(record)) == (["parted", "plain"], []), (
        history.story()
    )
    assert record["rows_read"] == 2, history.story()
    for table in TABLES:
        history.assert_equal(table)


@pytest.mark.parametrize("seed", range(EFFORT))
def test_a_run_that_overlaps_ddl_leaves_nothing_that_the_next_misses(project, postgres, seed):
    history = History(project, postgres, seed)
    history.pause = 0.03
    for _ in range(5):
        history.write()
        with project.start("run", "shop", *history.random.choice([[], ["--full"]])) as run:
            history.play_episode(chance_of_run=0)
            history.write()
            run.communicate()
        assert run.returncode in (0, 1), history.story()
        history.run()


@pytest.mark.parametrize("seed", range(EFFORT))
def test_a_follower_ends_equal_to_its_source_after_any_ddl(project, postgres, daemons, seed):
    history = History(project, postgres, seed)
    history.pause = 0.15
    follow(project, daemons)
    for _ in range(2):
        for _ in range(2):
            history.write()
            history.play_episode(chance_of_run=0)
        history.await_follower()
    assert history.rows_compared > 0


RESHAPINGS = [
    "alter table {leaf} replica identity full",
    "alter table {leaf} replica identity nothing",
    "alter table {leaf} replica identity default",
    "alter table {t} drop constraint {t}_pkey",
    "alter table {t} add primary key (id)",
    "alter table {t} drop constraint {t}_pkey, add primary key (id) deferrable",
    "create unique index i{k} on {leaf} (id); alter table {leaf} replica identity using index i{k}",
    "alter table {t} add g{k} integer generated always as (id * 2) stored",
    "alter table {t} add g{k} integer generated always as (id * 2) virtual",
]


@pytest.mark.parametrize("seed", range(EFFORT))
def test_the_source_takes_every_kind_of_write_after_each_run(project, postgres, seed):
    history = History(project, postgres, seed)
    for number in range(10):
        for table, leaf in [("plain", "plain"), ("parted", "low")]:
            history.attempt(history.random.choice(RESHAPINGS).format(t=table, leaf=leaf, k=number))
        generated = (
            "select attname from pg_attribute where attrelid = %s::regclass and attgenerated <> ''"
        )
        overrides = {t: {"exclude": [n for (n,) in postgres.sql(generated, t)]} for t in TABLES}
        define_source(project, connector(postgres.url), {"cdc": True, "overrides": overrides})
        project.run("shop", status=None)  # It must see to the writes even where it fails.
        for table in TABLES:
            postgres.sql(f"""
                insert into {table} (id) values (1), (2); update {table} set id = 11 where id = 1;
                merge into {table} using (values (2)) s(k) on id = k when matched then delete;
                delete from {table}; truncate {table};
            """)
