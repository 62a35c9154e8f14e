"""`history: true`: every state of each key, whatever happens to the dataset or to a run."""

import random
import shutil

import pytest
from support.daemons import statuses
from support.effort import EFFORT
from support.follower import catch_up
from support.gate import Gated
from support.mirror import define_source
from support.postgres import connector
from support.programs import wait_until
from support.project import Project

NO_RETENTION = {"versions": "0s", "grace": "0s"}
with_and_without_tail = pytest.mark.parametrize("tail", [False, True])


def define(project, columns=None, **more):
    dataset = {"columns": columns or {"id": "int64", "n": "int64?"}, "primary_key": "id"}
    datasets = {"d": {**dataset, "history": True, **more}}
    project.define({"limits": {"threads": 1}, "retention": NO_RETENTION, "datasets": datasets})


def delete(key):
    return {"$delete": {"id": key}}


def filled(row):
    """Without its nulls, so that a column that came later makes no difference."""
    return {name: value for name, value in row.items() if value is not None}


class Expected:
    """A history, worked out from all rows of every version."""

    def __init__(self, project, dataset):
        self.project, self.dataset = project, dataset
        self.states, self.open, self.seen = [], {}, set()

    def look(self):
        """Call it after each command that may have made a version."""
        (newest,) = self.project.json("describe", self.dataset)
        at = newest["changed_at"]
        if at in self.seen:
            return
        self.seen.add(at)
        rows = [row for row in self.project.rows(self.dataset) if not row.get("_deleted")]
        now = {row["id"]: filled(row | {"_synced_at": None}) for row in rows}
        for key in self.open.keys() | now.keys():
            if key in self.open and self.open[key][0] != now.get(key):
                self.open.pop(key)[2] = at
            if key in now and key not in self.open:
                self.open[key] = [now[key], at, None]
                self.states.append(self.open[key])

    def check(self):
        found = []
        for row in self.project.rows(f"history.{self.dataset}"):
            times = [row.pop("_valid_from"), row.pop("_valid_to")]
            found.append([filled(row | {"_synced_at": None}), *times])

        def order(state):
            return state[0]["id"], state[1]

        assert sorted(found, key=order) == sorted(self.states, key=order)


def kill_at_a_call(project, number, *command):
    with Gated(project, *command) as gated:
        for count, _ in enumerate(gated):
            if count == number:
                break


@with_and_without_tail
@pytest.mark.parametrize("seed", range(EFFORT))
def test_a_history_equals_one_worked_out_from_every_version(project, tail, seed):
    chance = random.Random(f"{seed} {tail}")
    columns = {"id": "int64", "n": "int64?"}
    expected = Expected(project, "d")

    def row(key):
        return {name: chance.choice([None, 1, 2]) for name in columns} | {"id": key}

    def snapshot():
        # The many rows that never change keep a tail from being flushed at each commit.
        steady = [{"id": key} for key in range(100, 400)]
        project.write("d", "snapshot", [*map(row, chance.sample(range(8), 5)), *steady])

    def merge():
        keys = chance.choices(range(8), k=chance.randint(1, 4))
        project.write("d", "merge", [chance.choice([row, row, delete])(key) for key in keys])

    def restore():
        project.tarn("restore", "d", chance.choice(project.versions("d")))

    def add_column():
        columns[f"c{len(columns)}"] = "int64?"
        define(project, columns, tail=tail)
        merge()

    def make_anew():
        record()
        project.tarn("drop", "d", "--yes")
        snapshot()

    def record():
        project.tarn("run", *chance.choice([[], ["history.d"], ["history.d", "--full"]]))
        expected.check()

    def kill():
        kill_at_a_call(project, chance.randrange(40), "run")

    define(project, columns, tail=tail)
    snapshot()
    expected.look()
    writes = [merge] * 22 + [snapshot, restore, restore, add_column, make_anew]
    others = [record] * 3 + [kill] * 2 + ["flush"] * 2 + ["maintain"] * 4
    for action in chance.sample(writes + others, len(writes + others)):
        if isinstance(action, str):
            project.tarn(action)
        else:
            action()
        if action in writes:
            expected.look()
    record()
    project.tarn("verify")


@with_and_without_tail
@pytest.mark.parametrize("seed", range(EFFORT))
def test_a_mirrors_history_follows_its_marks_and_dropped_columns(project, postgres, tail, seed):
    chance = random.Random(f"{seed} {tail}")
    postgres.sql("create table t (id int primary key, n int, old int)")
    # The keys that are deleted have nothing in `old`: a tail would not bring that back with them.
    postgres.sql("insert into t select i, 0, nullif(i / 3, 0) from generate_series(0, 400) i")
    source = {"cdc": True, "tail": tail, "history": True}
    define_source(project, connector(postgres.url), source, retention=NO_RETENTION)
    expected = Expected(project, "shop.t")
    for number in range(16):
        if number == 9:
            postgres.sql("alter table t drop column old")
        for key in chance.choices(range(6), k=3):
            upsert = f"insert into t values ({key}, {chance.randrange(2)}) on conflict (id) "
            upsert += "do update set n = excluded.n"
            deletes = key < 3 and chance.random() < 0.5
            postgres.sql(f"delete from t where id = {key}" if deletes else upsert)
        project.tarn("run", "shop", *chance.choice([[]] * 7 + [["--full"]]))
        expected.look()
        if chance.random() < 0.2:
            project.tarn(chance.choice(["flush", "maintain"]))
        if chance.random() < 0.25 or number == 15:
            project.tarn("run", chance.choice(["history.shop", "history.shop.t"]))
            expected.check()


def test_a_followed_sources_history_has_each_transaction_at_one_time(project, postgres, daemons):
    for name in "ab":
        postgres.sql(f"create table {name} (id int primary key, n int)")
        postgres.sql(f"insert into {name} values (1, 0)")
    source = {"cdc": True, "follow": True, "history": True}
    define_source(project, connector(postgres.url), source, retention=NO_RETENTION)
    daemon = daemons("dev")
    catch_up(project, daemon)
    for _ in range(2):
        postgres.sql("update a set n = n + 1; update b set n = n + 1")
        catch_up(project, daemon)
    wait_until(lambda: "succeeded" in statuses(project, "history.shop"))
    daemon.stop()
    project.tarn("maintain")
    project.run("history.shop")
    a, b = (project.query(f"select n, _valid_to from history.shop.{t} order by n") for t in "ab")
    assert a == b
    assert [row["n"] for row in a] == [0, 1, 2]


def test_one_run_reads_no_file_of_the_base_for_commits_to_the_tail(project):
    define(project, tail=True)
    project.write("d", "merge", [{"id": key} for key in range(400)])
    project.run()
    for n in range(3):
        project.write("d", "merge", [{"id": 1, "n": n}, delete(10 + n)])
    stored = set((project.lake / "history.d").glob("*.parquet"))
    for path in (project.lake / "d").glob("*.parquet"):
        path.write_bytes(b"")
    record = project.run()
    assert (record["version"], record["rows_read"]) == (1, 7)
    assert set((project.lake / "history.d").glob("*.parquet")) == stored


def test_upkeep_keeps_the_versions_that_are_not_recorded_and_no_others(project):
    define(project)
    for n in range(3):
        project.write("d", "merge", [{"id": 1, "n": n}])
    project.tarn("maintain")
    assert project.versions("d") == [2, 1, 0]
    assert project.run()["inserted"] == 3
    assert not project.run()["new_version"]
    project.tarn("maintain")
    assert project.versions("d") == [2]


def states(project, dataset, *names):
    """Those columns and whether the state is open, oldest first."""
    sql = f"select * from history.{dataset} order by _valid_from, {names[0]}"
    return [(*(row[n] for n in names), not row["_valid_to"]) for row in project.query(sql)]


def test_a_kill_at_any_write_to_the_lake_loses_and_repeats_nothing(project):
    """The run has three commits: the states so far, the new type, and the states after it."""
    define(project, tail=True)
    project.write("d", "merge", [{"id": 1, "n": 1}])
    project.run()
    model = {"sql": "select id, n from d"}
    datasets = {"d": {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id"}}
    datasets["m"] = {"primary_key": "id", "history": True}
    for n, sql in enumerate(["from d", "from d", "select id, 'n' || n as n from d"]):
        model["sql"] = sql
        project.define({"limits": {"threads": 1}, "datasets": datasets, "steps": {"m": model}})
        project.write("d", "merge", [{"id": 1, "n": n}])
        project.run("m")
    found_before = set()
    for number in range(100):
        path = project.path.with_name(f"copy{number}")
        copy = Project(shutil.copytree(project.path, path).resolve())
        with Gated(copy, "run", "history.m") as gated:
            links = (c for c in gated if c.name == "link" and c.path.is_relative_to(copy.lake))
            was_killed = any(count == number for count, _ in enumerate(links))
        found_before.add(len(list(copy.lake.glob("history.m/_delta_log/*.json"))))
        copy.run("history.m")
        assert states(copy, "m", "n") == [("0", False), ("1", False), ("n2", True)]
        if not was_killed:
            break
    assert found_before == {0, 1, 2, 3}


def test_a_run_that_another_overtakes_goes_on_from_where_that_ended(project, db):
    db.script("create table t (id integer primary key, n int); insert into t values (1, 1)")
    define_source(project, db.connector, {"history": True})
    project.tarn("run")
    db.execute("update t set n = 2")
    project.tarn("run", "shop")
    with Gated(project, "run", "history.shop") as gated:
        gated.until(lambda call: call.path.is_relative_to(project.lake / "history.shop.t"))
        db.execute("update t set n = 3")
        project.tarn("run", "shop", "history.shop.t")
        assert gated.finish() == 0, gated.err
    assert "overtaken" in gated.err
    assert states(project, "shop.t", "n") == [(1, False), (2, False), (3, True)]


def remodel(project, rows, key="id"):
    """Makes the model `m` those rows, which are SQL, and records it."""
    project.define(
        {
            "datasets": {
                "d": {"columns": {"id": "int64"}},
                "m": {"primary_key": key, "history": True},
            },
            "steps": {"m": {"inputs": {"d": "d"}, "sql": f"from (values {rows}"}},
        }
    )
    project.tarn("run", "m", "history.m")


def test_a_new_type_converts_old_states_and_keeps_what_it_cannot_hold(project):
    remodel(project, "(1, 5), (2, 6)) t(id, n)")
    remodel(project, "(1, '5'), (2, '007'), (3, 'many')) t(id, n)")
    assert "_was_1_n" not in project.rows("history.m")[0]
    remodel(project, "(1, 5), (2, 7), (3, 8)) t(id, n)")
    assert states(project, "m", "id", "n", "_was_1_n") == [
        (1, 5, "5", True),
        (2, 6, "6", False),
        (2, 7, "007", True),
        (3, None, "many", False),
        (3, 8, None, True),
    ]


def test_a_new_key_is_compared_with_the_open_rows(project):
    remodel(project, "(1, 'a'), (2, 'b'), (3, 'b'), (4, null)) t(id, code)")
    remodel(project, "(1, 'a'), (3, 'b'), (3, 'c')) t(id, code)", key="code")
    remodel(project, "(9, 'a'), (3, 'b'), (3, 'c')) t(id, code)", key="code")
    assert states(project, "m", "id", "code") == [
        (1, "a", False),
        (2, "b", False),
        (3, "b", True),
        (4, None, False),
        (3, "c", True),
        (9, "a", True),
    ]
    project.tarn("verify")


def test_a_dropped_column_keeps_its_values_and_ends_no_state(project):
    remodel(project, "(1, 5, 'x'), (2, 6, 'y')) t(id, n, note)")
    remodel(project, '(1, 5), (2, 7)) t(id, "N")')
    assert states(project, "m", "id", "N", "note") == [
        (1, 5, "x", True),
        (2, 6, "y", False),
        (2, 7, None, True),
    ]
    remodel(project, '(1, 5, null::text), (2, 7, null)) t(id, "N", note)')
    assert states(project, "m", "id", "note")[2:] == [(2, None, True), (1, None, True)]


def test_no_command_but_drop_changes_a_history(project):
    define(project)
    for n in range(2):
        project.write("d", "merge", [{"id": 1, "n": n}])
        project.run()
    rows = project.rows("history.d")
    write = ("write", "history.d", "--mode", "snapshot")
    assert "takes no writes" in project.fails(*write, status=2)
    assert "would lose states" in project.fails("restore", "history.d", 0, status=2)
    project.fails("checkpoint", "reset", "history.d", status=2)
    assert not project.run("history.d", "--full")["new_version"]

    # The lake knows it for a history, also when the definitions do not.
    times = {"_valid_from": "timestamp", "_valid_to": "timestamp?"}
    own = {"columns": {"id": "int64", "n": "int64?", **times}, "primary_key": ["id", "_valid_from"]}
    datasets = {"history.d": own, "d": {"columns": {"id": "int64", "n": "int64?"}}}
    project.define({"datasets": datasets, "steps": {"history.d": {"sql": "from d"}}})
    for command in (write, ("run", "history.d", "--full"), ("restore", "history.d", 0)):
        assert "would lose states" in project.tarn(*command, status=None).stderr
    assert project.rows("history.d") == rows
    project.tarn("drop", "history.d", "--yes")


def test_a_damaged_history_can_be_restored_and_catches_up(project):
    project.define(
        {"datasets": {"d": {"columns": {"id": "int64"}, "primary_key": "id", "history": True}}}
    )
    files = []
    for key in (1, 2):
        project.write("d", "merge", [{"id": key}])
        project.run()
        files.append(set((project.lake / "history.d").glob("*.parquet")))
    (files[1] - files[0]).pop().unlink()
    project.tarn("restore", "history.d", 0)
    project.run()
    assert states(project, "d", "id") == [(1, True), (2, True)]


def test_only_full_passes_over_a_version_whose_file_is_gone(project):
    define(project)
    files = [set()]
    for n in range(5):
        project.write("d", "merge", [{"id": 1, "n": n}])
        files.append(set((project.lake / "d").glob("*.parquet")))
    (files[3] - files[2]).pop().unlink()
    assert "--full goes on without" in project.fails("run")
    assert "left out" in project.run("history.d", "--full")["warnings"][0]
    assert [n for n, _ in states(project, "d", "n")] == [0, 1, 3, 4]


def test_versions_that_expired_while_it_was_off_are_reported(project):
    define(project)
    project.write("d", "merge", [{"id": 1, "n": 0}, {"id": 2, "n": 0}])
    project.run()
    define(project, history=False)
    project.write("d", "merge", [delete(1)])
    project.tarn("maintain")
    define(project)
    assert "no longer kept" in project.run()["warnings"][0]
    assert states(project, "d", "id") == [(1, False), (2, True)]


def test_a_dry_run_counts_the_states_and_stores_none(project):
    define(project)
    project.write("d", "merge", [{"id": 1, "n": 0}])
    assert project.run("--dry-run")["inserted"] == 1
    assert not (project.lake / "history.d").exists()


def test_hash_and_exclude_reach_the_states_from_before_them(project, db):
    db.script(
        """create table t (id integer primary key, email text, pin integer, n integer);
        insert into t values (1, 'old@a', 'pin-one', 0), (2, 'gone@a', 2222, 0)"""
    )
    define_source(project, db.connector, {"history": True}, retention=NO_RETENTION)
    project.tarn("run")
    db.script("update t set email = 'new@a' where id = 1; delete from t where id = 2")
    plain = project.run("shop")["tables"][0]["version"]
    hidden = {"history": True, "overrides": {"t": {"hash": ["email", "id"], "exclude": ["pin"]}}}
    define_source(project, db.connector, hidden, retention=NO_RETENTION)
    project.tarn("run")

    def check():
        rows = project.rows("history.shop.t")
        (live,) = project.query("from shop.t where not _deleted")
        (current,) = [row for row in rows if not row["_valid_to"]]
        assert (current["id"], current["email"]) == (live["id"], live["email"])
        assert {len(row["email"]) for row in rows} == {64}
        assert (len({row["email"] for row in rows}), len({row["id"] for row in rows})) == (3, 2)
        assert {(row["pin"], row["_raw"]) for row in rows} == {(None, None)}
        return rows

    assert len(check()) == 3
    project.tarn("restore", "shop.t", plain)
    project.tarn("run")
    check()


def test_exclude_reaches_a_column_that_only_the_history_still_has(project, db):
    db.script("create table t (id integer primary key, pin text); insert into t values (1, 'x')")
    define_source(project, db.connector, {"history": True})
    project.tarn("run")
    project.tarn("drop", "shop.t", "--yes")
    define_source(project, db.connector, {"history": True, "overrides": {"t": {"exclude": "pin"}}})
    project.tarn("run")
    assert states(project, "shop.t", "id", "pin") == [(1, None, True)]
