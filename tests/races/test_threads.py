"""Work that is large or crowded enough to use many threads, for ThreadSanitizer to watch."""

import gzip
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.mirror import define_source
from support.postgres import connector
from support.project import TARN, json_lines
from support.steady_load import CONSOLE_PAGES, Pager, SteadyLoad

LIMITS = {"threads": 4}
# Enough for several threads to decode a file, and for several data files.
ROWS = 450_000
PAD = "x" * 100
COLUMNS = {"id": "string", "part": "int64", "amount": "decimal", "pad": "string"}
SEQUENCED = {"columns": COLUMNS, "primary_key": "id", "sequence_by": "part"}
DATASETS = {
    "plain": {"columns": COLUMNS, "checks": {"positive": "amount >= 0"}},
    "keyed": {"columns": COLUMNS, "primary_key": "id"},
    "tailed": {"columns": COLUMNS, "primary_key": "id", "tail": True},
    "sequenced": SEQUENCED,
    "parted": {"columns": COLUMNS, "partition_by": ["part"]},
}


def row(n, amount=1, part=None):
    return {"id": f"k{n * 7919 % ROWS}", "part": part or n % 3, "amount": amount, "pad": PAD}


def csv(rows):
    return ",".join(COLUMNS) + "\n" + "".join(",".join(map(str, r.values())) + "\n" for r in rows)


def totals(project, dataset):
    (found,) = project.query(f"select count(*) n, sum(amount)::bigint amount from {dataset}")
    return found["n"], found["amount"]


@pytest.mark.parametrize("program", os.environ["RACES_UNITS"].split())
def test_a_unit_test_has_no_race(program):
    subprocess.run([TARN.parent / "tests" / program], check=True, timeout=900)


def test_json_lines_are_loaded_merged_reshaped_and_compacted(project):
    steps = {"copy": {"sql": "select * from keyed"}}
    project.define({"limits": LIMITS, "datasets": DATASETS, "steps": steps})
    project.file("all.jsonl", json_lines(map(row, range(ROWS))))
    project.tarn("write", "keyed", "all.jsonl", "--mode", "snapshot")
    changes = [row(n, 2) for n in range(0, ROWS, 100)] + [{"$delete": {"id": row(1)["id"]}}]
    project.write("keyed", "merge", changes)
    project.tarn("maintain")
    project.run("copy")
    project.tarn("verify")
    assert totals(project, "copy") == (ROWS - 1, ROWS - 1 + ROWS // 100)


def test_a_tail_is_written_read_compared_and_flushed(project):
    project.define({"limits": LIMITS, "datasets": DATASETS})
    project.file("all.csv", csv(map(row, range(ROWS))))
    project.tarn("write", "tailed", "all.csv", "--mode", "merge")
    each = ROWS // 100
    for first in (0, 1):
        changes = [row(n, 2) for n in range(first, ROWS, 100)]
        changes += [{"$delete": {"id": row(n)["id"]}} for n in range(first + 50, ROWS, 100)]
        project.write("tailed", "merge", changes)
    assert totals(project, "tailed") == (ROWS - 2 * each, ROWS)
    assert len(project.rows("tailed", "--offset", ROWS - 3 * each)) == each
    assert len(project.json("diff", "tailed", 0)) == 4 * each
    assert project.json("flush", "tailed")[0]["changes_flushed"] == 4 * each
    project.tarn("verify")
    assert totals(project, "tailed") == (ROWS - 2 * each, ROWS)


def test_csv_is_merged_in_sequence_into_a_full_table(project):
    project.define({"limits": LIMITS, "datasets": DATASETS})
    for amount in (1, 2):
        project.file("all.csv", csv(row(n, amount, part=amount) for n in range(ROWS)))
        project.tarn("write", "sequenced", "all.csv", "--mode", "merge")
    assert totals(project, "sequenced") == (ROWS, 2 * ROWS)


@pytest.mark.parametrize("dataset", ["plain", "parted"])
def test_many_files_are_read_with_bad_rows_set_aside_or_failing_the_run(project, dataset):
    sync = {"from": "drop", "read": {"path": "in/*"}, "into": dataset, "mode": "append"}
    project.define(
        {
            "limits": LIMITS,
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": DATASETS,
            "syncs": {"strict": sync, "lenient": sync | {"on_bad_row": "quarantine"}},
        }
    )
    each = ROWS // 3
    text = csv(row(n, 1 if n % 1000 else "bad") for n in range(each))
    for name in ("a.csv", "b.csv"):
        project.file(f"in/{name}", text)
    project.file("in/c.csv.gz", gzip.compress(text.encode(), 1))
    assert "bad" in project.fails("run", "strict")
    assert project.run("lenient")["rejected"] == ROWS // 1000
    assert totals(project, dataset) == (ROWS - ROWS // 1000,) * 2


def test_postgresql_is_mirrored_in_pieces(project, postgres):
    postgres.sql("""
        create table t (id integer primary key, amount integer, day date, tags text[], pad text);
        insert into t select n, 1, case when n % 500 = 0 then date 'infinity' end, '{a,b}',
            repeat('x', 300) from generate_series(1, 60000) n
    """)
    define_source(project, connector(postgres.url), limits=LIMITS)
    project.run("shop")
    postgres.sql("update t set amount = 2 where id % 100 = 0; delete from t where id % 100 = 1")
    project.run("shop")
    assert totals(project, "shop.t where not _deleted") == (59_400, 60_000)


def test_the_server_answers_a_crowd_while_runs_go_on_and_definitions_reload(project, daemons, db):
    def browse(client):
        for turn in range(2):
            for page in CONSOLE_PAGES[client:] + CONSOLE_PAGES[:client]:
                load.get(page)
                assert load.send(0, {"n": 0, "customer": 0}) == 202
            (load.query if turn else load.read_rows_and_objects)()

    with Pager() as pager, ThreadPoolExecutor() as threads:
        load = SteadyLoad(project, daemons, db, pager)
        load.deliver()
        crowd = [threads.submit(browse, client) for client in range(4)]
        while not all(client.done() for client in crowd) or len(load.done) < len(load.due):
            load.keep_up(1)
        for client in crowd:
            client.result()
        load.check_the_outcome()
