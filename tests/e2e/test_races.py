"""Several processes on one dataset."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.delta import actions
from support.effort import EFFORT
from support.gate import Gated
from support.project import json_lines

SYNC = """
    connectors: {drop: {type: file, root: .}}
    datasets: {d: {columns: {id: int64}}}
    syncs: {load: {mode: append, from: drop, read: {path: "in/*.csv"}, into: d, retries: 0}}
"""


def puts_an_entry(call):
    return call.name == "link" and call.path.parent.name == "_delta_log"


def ids(project):
    return [row["id"] for row in project.rows("d")]


@pytest.fixture
def loaded(project):
    project.define(SYNC)
    project.file("in/1.csv", "id\n1\n")
    project.run("load")
    project.file("in/2.csv", "id\n2\n")
    return project


def test_writers_readers_and_upkeep_share_a_sequenced_dataset(project):
    project.define("""
        retention: {versions: 0s, grace: 1h}
        datasets:
          d: {columns: {id: int64, at: int64}, primary_key: id, sequence_by: at}
    """)
    # Each write changes a pair of keys alike, so a reader sees both or neither.
    chance = random.Random(1)
    writes = [(chance.randrange(5), at, chance.random() < 0.3) for at in range(1, 24 * EFFORT)]
    newest = {pair: (at, deletes) for pair, at, deletes in writes}
    chance.shuffle(writes)

    def write(pair, at, deletes):
        keys = ({"id": pair}, {"id": pair + 100})
        lines = [{"$delete": k, "$sequence": at} if deletes else {**k, "at": at} for k in keys]
        project.write("d", "merge", lines)

    def read():
        rows = sorted((row["id"] % 100, row["at"]) for row in project.rows("d"))
        assert rows[::2] == rows[1::2] and len(dict(rows)) * 2 == len(rows)
        return dict(rows)

    with ThreadPoolExecutor(6) as pool:
        work = []
        for number, change in enumerate(writes):
            work.append(pool.submit(write, *change))
            if number % 2:
                work.append(pool.submit(read))
            if number % 4 == 3:
                work.append(pool.submit(project.tarn, "maintain"))
    for each in work:
        each.result()
    assert read() == {pair: at for pair, (at, deletes) in newest.items() if not deletes}
    project.tarn("verify")


@pytest.fixture
def tailed(project):
    """Its rows are so many that no write flushes by itself."""
    dataset = {"columns": {"id": "int64", "at": "int64"}, "primary_key": "id", "tail": True}
    project.define({"retention": {"versions": "0s", "grace": "1h"}, "datasets": {"d": dataset}})
    project.write("d", "merge", [{"id": n, "at": 0} for n in range(2000 * EFFORT)])
    return project


def changed(project):
    return {row["id"]: row["at"] for row in project.query('from d where "at" > 0')}


def test_writers_readers_flushes_and_upkeep_share_a_tail(tailed):
    last = 8 * EFFORT

    # Each commit moves a writer's one mark to the next key, so a reader finds no more than one.
    def write(writer):
        for at in range(1, last + 1):
            key = at * 3 + writer
            tailed.write("d", "merge", [{"id": key, "at": at}, {"$delete": {"id": key - 3}}])

    def read(rows):
        marks = {row["id"] % 3: row["at"] for row in rows if row["at"]}
        gone = {at * 3 + writer for writer, newest in marks.items() for at in range(newest)}
        assert sorted(row["id"] for row in rows) == sorted(set(range(2000 * EFFORT)) - gone)
        return marks

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]

        def repeat(*steps):
            while not all(writer.done() for writer in writers):
                for step in steps:
                    step()

        others = [
            pool.submit(
                repeat, lambda: read(tailed.rows("d")), lambda: read(tailed.query("from d"))
            ),
            pool.submit(repeat, lambda: tailed.tarn("flush"), lambda: tailed.tarn("maintain")),
        ]
    for each in writers + others:
        each.result()
    assert read(tailed.rows("d")) == dict.fromkeys(range(3), last)
    tailed.tarn("verify")


@pytest.mark.parametrize("command", ["flush", "maintain"])
def test_a_writer_passes_paused_upkeep_which_then_ends_without_a_second_rewrite(tailed, command):
    def puts_rows(call):
        return call.name == "link" and call.path.parent == tailed.lake / "d"

    tailed.write("d", "merge", [{"id": 1, "at": 1}])
    with Gated(tailed, command, "--json") as paused:
        paused.until(puts_rows)
        tailed.write("d", "merge", [{"id": 1, "at": 2}])
        paused.until(puts_an_entry)
        tailed.write("d", "merge", [{"id": 2, "at": 2}])
        put = set(tailed.lake.glob("d/*.parquet"))
        assert paused.finish() == 0, paused.err
    assert json.loads(paused.out)["changes_flushed"] == 1
    flushed = actions(tailed.lake / "d", 4, "add")
    assert flushed and {tailed.lake / "d" / add["path"] for add in flushed} < put
    assert changed(tailed) == {1: 2, 2: 2}
    tailed.tarn("verify")


def test_a_lost_race_is_retried_without_reading_the_source_again(loaded):
    with Gated(loaded, "run", "load", "--json") as paused:
        paused.until(puts_an_entry)
        loaded.write("d", "append", [{"id": 9}])
        loaded.file("in/2.csv", "id\n777\n")
        assert paused.finish() == 0
    assert json.loads(paused.out)["version"] == 2
    assert ids(loaded) == [1, 9, 2]


def test_a_guarded_write_that_loses_a_race_is_not_retried(loaded):
    with Gated(loaded, "run", "load", "--expect-version", 0) as paused:
        paused.until(puts_an_entry)
        loaded.write("d", "append", [{"id": 9}])
        assert paused.finish() == 1
    assert "d is at version 1, but version 0 was expected" in paused.err
    assert ids(loaded) == [1, 9]


def test_of_writes_that_expect_the_same_version_one_succeeds(loaded):
    def write(number):
        rows = [{"id": number}]
        return loaded.write("d", "append", rows, "--expect-version", 0, status=None)["status"]

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(write, range(4)))
    assert sorted(statuses) == ["failed", "failed", "failed", "succeeded"]
    assert ids(loaded) == [1, statuses.index("succeeded")]


def delete_state_database(project):
    files = list((project.path / ".tarn").glob("state.db*"))
    assert files
    for file in files:
        file.unlink()


def test_a_paused_run_that_is_overtaken_repeats_no_row(loaded):
    with Gated(loaded, "run", "load") as paused:
        paused.until(puts_an_entry)
        delete_state_database(loaded)  # Which would have made the second run wait.
        loaded.run("load")
        assert paused.finish() == 1
    assert "overtaken" in paused.err
    assert ids(loaded) == [1, 2]
    loaded.tarn("verify")


def test_a_paused_run_does_not_revive_a_dropped_dataset(loaded):
    with Gated(loaded, "run", "load") as paused:
        paused.until(lambda call: call.name == "create" and call.path.parent.name == "_delta_log")
        loaded.tarn("drop", "d", "--yes")
        (loaded.lake / "d" / "_delta_log").mkdir(parents=True)  # As another writer would.
        assert paused.finish() == 1
    assert "dropped" in paused.err
    loaded.run("load")
    assert ids(loaded) == [1, 2]


def test_a_reader_is_not_blocked_by_a_commit_and_keeps_its_version(loaded):
    loaded.file("many.jsonl", json_lines({"id": n} for n in range(50_000)))
    loaded.tarn("write", "d", "many.jsonl", "--mode", "append")
    with Gated(loaded, "run", "load") as paused:
        paused.until(puts_an_entry)
        with loaded.start("rows", "d") as reader:
            assert reader.stdout.readline() == '{"id":1}\n'
            assert paused.finish() == 0
            loaded.write("d", "snapshot", [])
            loaded.tarn("maintain")
            assert len(reader.stdout.readlines()) == 50_000
    assert reader.returncode == 0


def test_a_deleted_state_database_loses_and_repeats_no_row(loaded):
    delete_state_database(loaded)
    assert loaded.json("runs") == []
    assert loaded.run("load")["rows_read"] == 1
    delete_state_database(loaded)
    assert not loaded.run("load")["new_version"]
    assert ids(loaded) == [1, 2]
    assert loaded.versions("d") == [1, 0]
