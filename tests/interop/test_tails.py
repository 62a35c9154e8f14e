"""Other engines read the last flush of a dataset with a tail, and their upkeep spares the tail."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import DeltaTable
from foreign import clean_log, restores_in, rewrite_transactions, vacuum
from readers import assert_read, by_id, open_arrow, write
from support import s3_lake
from support.delta import entry_path, head, state_path
from support.gate import Gated
from support.programs import wait_until

COLUMNS = {"id": "int64", "zone": "string?", "n": "int64"}
TAILED = {"columns": COLUMNS, "primary_key": "id", "tail": True}
ZONES = ["a/b", "50%", "x y=z", None]


class Tailed:
    """The dataset `t`, and the rows of each version. They are so many that no merge flushes."""

    def __init__(self, project, **settings):
        retention = {"versions": "90d", "grace": "0s"}
        project.define({"retention": retention, "datasets": {"t": TAILED | settings}})
        self.project, self.table = project, project.lake / "t"
        self.rows, self.versions = [], {}
        for first in (0, 200):
            self.write("append", range(first, first + 200), 0)

    def write(self, mode, ids, n, deleted=()):
        """A new `n` moves a row to another zone."""
        new = [{"id": key, "zone": ZONES[(key + n) % 4], "n": n} for key in ids]
        deletes = [{"$delete": {"id": key}} for key in deleted]
        record = write(self.project, mode, new + deletes)
        self.rows = by_id(new + [row for row in self.rows if row["id"] not in (*ids, *deleted)])
        self.versions[record["version"]] = self.rows
        return record["version"]

    def merge(self, n):
        return self.write("merge", [n, 300, 400 + n], n, deleted=[100 + n])

    def check(self):
        assert by_id(self.project.rows("t")) == self.rows
        assert self.project.query("from t order by id") == self.rows
        self.project.tarn("verify")

    def flush_and_check(self):
        self.project.tarn("flush")
        assert_read(self.table, self.rows, ("n", ">", 0), readers=[open_arrow])
        self.check()


@pytest.mark.parametrize("settings", [{}, {"partition_by": ["zone"]}], ids=["flat", "partitioned"])
def test_readers_get_a_whole_older_version_and_after_a_flush_the_same_rows(project, settings):
    t = Tailed(project, **settings)
    filters = [("n", ">", 0), ("id", ">=", 400), ("zone", "is", None), ("zone", "=", "50%")]
    t.merge(1)
    last = t.merge(2)
    assert_read(t.table, t.versions[1], *filters)
    project.tarn("flush")
    assert_read(t.table, t.rows, *filters)
    assert_read(t.table, t.versions[1], version=last)

    last = t.merge(3)
    with Gated(project, "flush") as flush:
        flush.until(lambda call: call.name == "link")
        t.merge(4)
        assert flush.finish() == 0
    assert_read(t.table, t.versions[last], *filters)
    t.write("append", [900], 5)
    assert_read(t.table, t.rows, *filters)
    t.check()


def compact(table):
    assert DeltaTable(table).optimize.compact()["numFilesRemoved"] >= 2


def test_deltalakes_upkeep_spares_a_tail_and_tarn_goes_on(project):
    t = Tailed(project)
    steps = [compact, vacuum, lambda table: DeltaTable(table).create_checkpoint(), clean_log]
    for n, step in enumerate(steps, 1):
        t.merge(n)
        step(t.table)
        t.check()
    assert_read(t.table, t.versions[1])
    t.flush_and_check()


def test_a_flush_starts_again_after_deltalake_has_compacted_its_base(project):
    t = Tailed(project)
    t.merge(1)
    with Gated(project, "flush") as flush:
        flush.until(lambda call: call.name == "link")
        compact(t.table)
        assert flush.finish() == 0, flush.err
    assert_read(t.table, t.rows)
    t.check()


def test_the_feed_crosses_flushes_whose_entries_deltalake_has_cleaned(project):
    t = Tailed(project)
    for n in (1, 2):
        last = t.merge(n)
        project.tarn("flush")
    before = project.json("diff", "t", 1, last)
    assert len(before) == 7
    clean_log(t.table)
    project.tarn("maintain")
    assert project.json("diff", "t", 1, last) == before


@pytest.mark.parametrize("is_kept", [False, True], ids=["undone", "kept"])
def test_a_foreign_change_under_a_tail_stops_writes_and_no_way_out_loses_the_tail(project, is_kept):
    t = Tailed(project)
    t.merge(1)
    DeltaTable(t.table).update({"n": "77"}, predicate="id in (1, 2, 101)")
    assert "another engine has changed the rows" in project.tarn("rows", "t").stderr
    assert by_id(project.rows("t")) == t.rows
    assert "another engine changed the rows" in project.fails("flush")
    told = write(project, "merge", [{"id": 5, "n": 5}], status=1)["error"]
    project.tarn(*restores_in(told)[is_kept])
    t.rows = [row | {"n": 77} if is_kept and row["id"] == 2 else row for row in t.rows]
    t.merge(3)
    t.flush_and_check()


def forget_tarns_entries(table):
    clean_log(table)
    rewrite_transactions(table, [])


def test_a_tail_is_found_where_a_log_checkpoint_has_dropped_its_txn(project):
    t = Tailed(project)
    t.merge(1)
    t.merge(2)
    forget_tarns_entries(t.table)
    t.check()
    t.flush_and_check()


def test_an_attempt_that_died_is_not_taken_for_a_commit_to_the_tail(project):
    t = Tailed(project)
    died = write(project, "merge", [{"id": 666, "n": 6}])
    leftover = state_path(t.table, head(t.table))
    entry_path(t.table, head(t.table)).unlink()
    t.merge(1)
    forget_tarns_entries(t.table)
    told = project.fails("rows", "t")
    assert f"{leftover.name} (run {died['run_id']})" in told
    leftover.unlink()
    t.check()


def test_flush_and_maintain_end_beside_a_writer_on_s3(minio, project, lake):
    dataset = {"columns": {"id": "int64"}, "primary_key": "id", "tail": True}
    s3_lake.define(project, lake, datasets={"t": dataset}, retention={"grace": "1h"})
    first = 20_000
    project.write("t", "merge", [{"id": n} for n in range(first)])
    written, stop = [], threading.Event()

    def keep_writing():
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            project.write("t", "merge", [{"id": first + n}, {"$delete": {"id": n}}])
            written.append(n)

    def version_by_deltalake():
        """As the number of commits that it holds."""
        found = s3_lake.ids_by_deltalake(minio, lake)
        assert found == list(range(found[0], found[0] + first))
        return found[0]

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            for command in ("flush", "maintain", "flush"):
                count = len(written) + 2
                wait_until(lambda count=count: len(written) >= count or writer.done())
                (report,) = project.json(command, "t")
                assert report["changes_flushed"] > 0
                assert version_by_deltalake() >= count
        finally:
            stop.set()
    writer.result()
    s3_lake.define(project, lake, datasets={"t": dataset})
    project.tarn("maintain")
    project.tarn("verify")
    assert version_by_deltalake() == len(written)
