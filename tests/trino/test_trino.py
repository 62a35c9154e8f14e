"""SQL steps on a real Trino server."""

import http.server
import json
import signal
import threading
from types import SimpleNamespace
from urllib.request import Request, urlopen

import pytest
from support.programs import wait_until

COLUMNS = {"id": "int64", "part": "string", "amount": "decimal?", "at": "timestamp?"}
COLUMNS |= {"day": "date?", "ratio": "float64?", "flag": "boolean?", "bytes": "binary?"}
COLUMNS |= {"Note": "string?", "doc": "json?"}
EXTREMES = {"id": 2**63 - 1, "part": "a b", "amount": "-" + "9" * 29 + ".000000001"}
EXTREMES |= {"at": "2026-09-09T10:00:00.123456Z", "day": "9999-12-31", "ratio": 0.1, "flag": True}
EXTREMES |= {"bytes": "AP8=", "Note": "it's 東京", "doc": {"a": [1, None]}}
PLAIN = [{"id": n, "part": "c", "amount": f"{n}.25", "Note": f"n{n % 3}"} for n in range(3000)]


def define(project, trino, sql, output=None, **settings):
    step = {"inputs": {"rows_in": "t"}, "sql": sql}
    datasets = {name: {"columns": output} if output else {} for name in ("here", "there")}
    project.define(
        {
            "engines": {"big": {"type": "trino", "url": trino.url, "catalog": "delta"}},
            "datasets": {"t": {"columns": COLUMNS, "partition_by": "part"}, **datasets},
            "steps": {
                "duck": step | {"output": "here"},
                "far": step | {"output": "there", "engine": "big", "retries": 0},
            },
            **settings,
        }
    )


def assert_tidy(project, trino):
    assert trino.rows("show schemas from delta like 'tarn%'") == []
    assert list(project.lake.glob(".tarn/engines/big/tarn_*")) == []


def assert_same_rows(project, count):
    project.run("duck")
    project.run("far")
    rows = project.rows("there")
    assert len(rows) == count
    assert rows == project.rows("here")


@pytest.mark.parametrize("place", ["local", "s3"])
def test_trino_and_duckdb_give_the_same_rows(project, trino, s3_lake, place):
    settings = {"lake": s3_lake} if place == "s3" else {}
    define(project, trino, "select * from rows_in order by id;", COLUMNS, **settings)
    project.write("t", "snapshot", [EXTREMES, *PLAIN])
    assert_same_rows(project, 3001)
    assert not project.run("far")["new_version"]
    assert_tidy(project, trino)


@pytest.mark.parametrize("place", ["local", "s3"])
def test_trino_gets_an_inputs_tail_and_all_its_changes(project, trino, s3_lake, place):
    def twins(name, given, **settings):
        step = {"inputs": {"r": given}, "sql": "select * from r", "retries": 0, **settings}
        return {f"{name}_here": step, f"{name}_there": step | {"engine": "big"}}

    def run(name):
        project.tarn("run", f"{name}_here", f"{name}_there")
        here, there = (
            project.query(f"select * exclude (doc), doc::text from {name}_{side} order by all")
            for side in ("here", "there")
        )
        assert here == there
        return there

    tailed = {"columns": COLUMNS, "primary_key": "id", "partition_by": "part", "tail": True}
    steps = twins("whole", "t") | twins("log", {"dataset": "t", "changes": "all"}, mode="append")
    outputs = {name: {"columns": COLUMNS} for name in steps}
    outputs |= {name: {"columns": COLUMNS | {"_change": "string"}} for name in twins("log", "t")}
    settings = {"lake": s3_lake} if place == "s3" else {}
    define(project, trino, "", datasets={"t": tailed, **outputs}, steps=steps, **settings)
    project.write("t", "merge", PLAIN)
    assert len(run("log")) == 3000
    project.write("t", "merge", [EXTREMES, PLAIN[1] | {"part": "moved"}, {"$delete": {"id": 2}}])
    project.write("t", "merge", [PLAIN[3]])
    rows = run("whole")
    assert len(rows) == 3000
    assert [(row["id"], row["part"]) for row in rows[:3]] == [(0, "c"), (1, "moved"), (3, "c")]
    log = run("log")
    assert len(log) == 3004
    assert [row["id"] for row in log if row["_change"] == "delete"] == [1, 2]
    assert project.json("flush", "t")[0]["changes_flushed"] == 4
    assert_tidy(project, trino)


def test_an_output_takes_its_columns_from_the_query(project, trino):
    sql = 'select part, count(*) as n, sum(amount) as total, max("at") as latest, array[1.5] as l'
    define(project, trino, f"{sql} from rows_in group by part order by part")
    project.write("t", "snapshot", [EXTREMES, *PLAIN[:9]])
    assert_same_rows(project, 2)


def test_a_type_that_tarn_lacks_keeps_its_value_in_a_string(project, trino):
    sql = "select bing_tile(1, 2, 3) as tile, array[bing_tile(1, 2, 3)] as tiles, time '10:00' as t"
    define(project, trino, sql)
    project.write("t", "snapshot", PLAIN[:1])
    project.run("far")
    tile = {"x": 1, "y": 2, "zoom": 3}
    (row,) = project.rows("there")
    assert (json.loads(row["tile"]), row["tiles"], row["t"]) == (tile, [tile], "10:00:00")


def test_timestamps_are_in_utc_whatever_the_zone_of_the_server(project, trino):
    assert trino.rows("select current_timezone()") == [["America/St_Johns"]]
    times = ["0001-01-01T00:00:00Z", "2026-11-01T04:00:00.000001Z", "9999-12-31T23:59:59.999999Z"]
    define(project, trino, 'select "at", hour("at") as h from rows_in order by 1')
    project.write("t", "snapshot", [{"id": 1, "part": "a", "at": time} for time in times])
    assert_same_rows(project, 3)
    assert [row["h"] for row in project.rows("there")] == [0, 4, 23]


@pytest.fixture
def in_london(trino):
    """A proxy that gives July's times an hour late, as a later Trino does with a JVM in London."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            del self.headers["Accept-Encoding"]
            request = Request(trino.url + self.path, body, dict(self.headers), method=self.command)
            with urlopen(request, timeout=120) as reply:
                page = reply.read().replace(b"-07-01 00:", b"-07-01 01:")
            self.send_response(reply.status)
            self.end_headers()
            self.wfile.write(page)

        do_GET = do_POST = do_DELETE = forward

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_a_server_that_shifts_timestamps_is_refused(project, trino, in_london):
    define(project, in_london, "select * from rows_in", COLUMNS)
    project.write("t", "snapshot", [EXTREMES])
    told = project.fails("run", "far", status=None)
    assert "reads 2026-07-01 00:00:00.000001 UTC as 2026-07-01 01:00:00.000001" in told
    assert "delta.parquet.time-zone=UTC" in told
    assert project.versions("there") == []
    assert_tidy(project, trino)


def test_what_is_no_query_is_refused(project, trino):
    define(project, trino, "delete from rows_in")
    assert "Trino: mismatched input" in project.fails("run", "far", status=None)
    assert_tidy(project, trino)


def test_cancelling_a_run_cancels_its_query(project, trino):
    sql = "select max(a.id * b.id % 7 * c.id + d.id) as endless from "
    define(project, trino, sql + ", ".join(f"rows_in {name}" for name in "abcd"))
    project.write("t", "snapshot", PLAIN)
    state = "select state, error_code from system.runtime.queries where query like 'select max(a.%'"
    with project.start("run", "far") as run:
        try:
            wait_until(lambda: trino.rows(state) == [["RUNNING", None]])
        finally:
            run.send_signal(signal.SIGINT)
            run.communicate(timeout=60)
    assert trino.rows(state) == [["FAILED", "USER_CANCELED"]]
    assert project.versions("there") == []
    assert_tidy(project, trino)


def test_check_has_trino_bind_a_step_and_makes_nothing(project, trino):
    define(project, trino, "select * from rows_in;", COLUMNS)
    assert "only --connect calls the engine big" in project.tarn("check").stderr
    assert project.tarn("check", "--connect").stderr == ""
    define(
        project, trino, "with a as (select * from rows_in) select ratio as amount from a", COLUMNS
    )
    assert "step far" in project.fails("check", "--connect", status=2)
    define(project, trino, "select id,\n nope from rows_in")
    assert "Trino: Column 'nope' cannot" in project.fails("check", "--connect", status=2)
    define(project, trino, "select count(note) as n from rows_in -- all")
    project.file("steps/later.sql", "select m from there")
    assert "steps/later.sql:1" in project.fails("check", "--connect", status=2)
    assert not project.lake.exists()
    assert_tidy(project, trino)
