"""Seeded histories in which Tarn and deltalake take turns at one table."""

import random
import re

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import assert_read, open_arrow, write
from support.effort import EFFORT

PROPERTIES = [
    {"delta.setTransactionRetentionDuration": "interval 0 seconds"},
    {"delta.logRetentionDuration": "interval 0 seconds"},
    {"delta.deletedFileRetentionDuration": "interval 0 seconds"},
    {"delta.checkpointInterval": "2"},
    {"delta.dataSkippingNumIndexedCols": "32"},
    {"team": "sales"},
]


class History:
    """Does each step to the table, and to a model of its rows and versions."""

    def __init__(self, project, seed, has_tail):
        self.project, self.random = project, random.Random(seed)
        self.has_tail = has_tail
        self.table = project.lake / "t"
        self.rows, self.versions = {}, {}
        self.was_vacuumed = False
        self.define("90d")
        (self.snapshot if has_tail else self.merge)()

    def define(self, keep):
        dataset = {"columns": {"id": "int64", "n": "int64"}, "primary_key": "id"}
        dataset["tail"] = self.has_tail
        retention = {"versions": keep, "grace": "0s"}
        self.project.define({"retention": retention, "datasets": {"t": dataset}})

    def note(self, record):
        self.versions[record["version"]] = dict(self.rows)

    def some_rows(self, ids):
        rows = {number: self.random.randrange(1000) for number in ids}
        return rows, [{"id": number, "n": n} for number, n in rows.items()]

    def append(self):
        rows, lines = self.some_rows([max(self.rows, default=0) + 1])
        self.rows |= rows
        self.note(write(self.project, "append", lines))

    def merge(self):
        *ids, gone = self.random.sample(range(12), 4)
        rows, lines = self.some_rows(ids)
        self.rows |= rows
        self.rows.pop(gone, None)
        self.note(write(self.project, "merge", [*lines, {"$delete": {"id": gone}}]))

    def snapshot(self):
        more = range(-300, 0) if self.has_tail else []  # Or each merge would flush.
        self.rows, lines = self.some_rows([*more, *self.random.sample(range(12), 5)])
        self.note(write(self.project, "snapshot", lines))

    def restore(self):
        number = self.random.choice(sorted(self.versions))
        done = self.project.tarn("restore", "t", number, status=None)
        if done.returncode:
            assert self.was_vacuumed and "something other than Tarn has removed" in done.stderr
            return
        self.rows = dict(self.versions[number])
        self.note({"version": self.project.versions("t")[0]})

    def flush(self):
        self.project.tarn("flush")

    def maintain(self):
        self.project.tarn("maintain")
        assert self.project.versions("t") == sorted(self.versions, reverse=True)

    def expire(self):
        self.define("0s")
        self.project.tarn("maintain")
        self.define("90d")
        self.versions = {number: self.versions[number] for number in self.project.versions("t")}

    def compact(self):
        DeltaTable(self.table).optimize.compact()

    def checkpoint(self):
        DeltaTable(self.table).create_checkpoint()

    def clean_log(self):
        self.set_property(PROPERTIES[1])
        self.checkpoint()
        DeltaTable(self.table).cleanup_metadata()

    def vacuum(self):
        options = {"retention_hours": 0, "enforce_retention_duration": False, "dry_run": False}
        self.was_vacuumed |= bool(DeltaTable(self.table).vacuum(full=True, **options))

    def set_property(self, chosen=None):
        properties = chosen or self.random.choice(PROPERTIES)
        DeltaTable(self.table).alter.set_table_properties(properties, raise_if_not_exists=False)

    def intrude(self):
        """deltalake adds a row. Whichever way out Tarn's hint offers, no row of Tarn's is lost."""
        rows, lines = self.some_rows([max(self.rows, default=0) + 100])
        schema = pa.schema(DeltaTable(self.table).schema().to_arrow())
        write_deltalake(self.table, pa.Table.from_pylist(lines, schema), mode="append")
        for step in self.random.sample([self.compact, self.vacuum, self.clean_log], 2):
            step()
        told = write(self.project, "merge", [], status=1)["error"]
        assert "another engine changed the rows" in told and "drop" not in told
        number = int(self.random.choice(re.findall(r"tarn restore t (\d+)", told)))
        (record,) = self.project.json("restore", "t", number)
        self.rows |= {} if number in self.versions else rows
        self.note(record)

    def check(self):
        assert {row["id"]: row["n"] for row in self.project.rows("t")} == self.rows


TARNS = ["append", "append", "merge", "snapshot", "restore", "maintain", "expire"]
FOREIGN = ["compact", "compact", "checkpoint", "clean_log", "vacuum", "set_property", "intrude"]


@pytest.mark.parametrize("seed", range(8 * EFFORT))
def test_tarn_goes_on_with_the_same_rows_whatever_deltalake_tidies(project, seed):
    history = History(project, seed, has_tail=seed % 8 >= 6)
    own = TARNS + (["merge"] * 8 + ["flush"] if history.has_tail else [])
    for step in history.random.choices(own + FOREIGN, k=30):
        print(step)
        getattr(history, step)()
        history.check()
    project.tarn("verify")
    history.flush()
    rows = [{"id": number, "n": n} for number, n in history.rows.items()]
    assert_read(history.table, rows, ("id", ">=", 5), ("n", "<", 500), readers=[open_arrow])
