"""`--from` and `--to`: a range is read again, no row is repeated, and the checkpoint stays."""

import itertools
import json
import random

import pytest
from support import web
from support.api import Server, token_for
from support.daemons import statuses
from support.effort import EFFORT
from support.postgres import connector
from support.programs import python, wait_until

COLUMNS = {"id": "int64", "at": "int64", "note": "string?"}
PROGRAM = """
    rows = json.load(open("rows.json"))
    if context["from"] or context["to"]:
        assert context["checkpoint"] is None
        rows = [r for r in rows if int(context["from"] or 0) <= r["at"] < int(context["to"] or 999)]
    else:
        rows = [r for r in rows if r["at"] > (context["checkpoint"] or -1)]
    emit(*rows, *({"$checkpoint": row["at"]} for row in rows))
"""


class Api(web.Server):
    """Its filters are coarser than the cursor."""

    rows = ()

    def answer(self, request):
        since, before = int(request.query.get("since", 0)), int(request.query.get("before", 999))
        return [row for row in self.rows if since - 1 <= row["at"] <= before]


@pytest.fixture
def api():
    with Api() as server:
        yield server


def define(project, via, sync, columns=COLUMNS, key=None, **more):
    project.define(
        {
            "connectors": {"via": via},
            "datasets": {"out": {"columns": columns, "primary_key": key}},
            "syncs": {"pull": {"from": "via", "into": "out", "mode": "append", **sync}},
            **more,
        }
    )


def open_source(project, db, api, kind):
    """A connector, a sync's keys, and a function that sets the source's rows."""
    if kind == "program":
        via = {"type": "exec", "command": python(project, "read.py", PROGRAM)}
        return via, {"checkpoint": True}, lambda rows: project.file("rows.json", json.dumps(rows))
    if kind == "rest":
        params = {"since": "$(checkpoint)", "before": "$(until)"}
        read = {"path": "/rows", "cursor": "at", "params": params}
        via = {"type": "rest", "base_url": api.url}
        return via, {"read": read}, lambda rows: setattr(api, "rows", list(rows))
    db.execute("create table t (id integer, at integer, note text)")

    def put(rows):
        db.execute("delete from t")
        db.connection.executemany("insert into t values (:id, :at, :note)", rows)

    return db.connector, {"read": {"table": "t", "cursor": "at"}}, put


def stored(project):
    return sorted(map(json.dumps, project.rows("out")))


def checkpoint(project):
    return project.lines("checkpoint", "show", "pull")


@pytest.mark.many_runs
@pytest.mark.parametrize("kind", ["database", "rest", "program"])
@pytest.mark.parametrize("mode,key", [("merge", "id"), ("append", "id"), ("append", None)])
def test_backfills_between_runs_bring_each_late_row_once(project, db, api, kind, mode, key):
    via, sync, put = open_source(project, db, api, kind)
    define(project, via, sync | {"mode": mode}, key=key)
    rng, ids, rows, clock = random.Random(f"{kind} {mode} {key}"), itertools.count(), [], 0

    def new_row(at):
        return {"id": next(ids) if key else 0, "at": at, "note": rng.choice(["a", "b"])}

    for _ in range(2 * EFFORT):
        rows += [new_row(at) for at in range(clock + 1, clock + 6)]
        put(rows)
        project.run("pull")
        before = checkpoint(project)
        late = [new_row(clock + rng.randint(1, 4)) for _ in range(3)]
        since, clock = min(row["at"] for row in late) - rng.randrange(2), clock + 6
        rows = sorted([*rows, *late, new_row(clock)], key=lambda row: row["at"])
        put(rows)
        record = project.run("pull", "--from", since, "--to", clock + 1)
        assert checkpoint(project) == before
        assert all(json.dumps(row) in stored(project) for row in late)
        assert any("left for the next run" in w for w in record["warnings"]) == (mode == "append")
        assert not project.run("pull", "--from", since)["new_version"]
        project.run("pull")
        assert stored(project) == sorted(map(json.dumps, rows))


@pytest.mark.parametrize("kind", ["database", "rest", "program"])
def test_from_is_included_and_to_is_not(project, db, api, kind):
    via, sync, put = open_source(project, db, api, kind)
    define(project, via, sync | {"mode": "merge"}, key="id")
    put([{"id": n, "at": n, "note": None} for n in range(8)])
    project.run("pull", "--from", 3, "--to", 5)
    assert [row["id"] for row in project.rows("out")] == [3, 4]
    assert project.run("pull", "--to", 1)["inserted"] == 1
    assert checkpoint(project) == [None]


def test_equal_rows_count_one_for_one_and_bad_ones_are_refused(project, db, api):
    via, sync, put = open_source(project, db, api, "database")
    define(project, via, sync | {"on_bad_row": "quarantine"})
    twin, last = {"id": 1, "at": 1, "note": None}, {"id": 2, "at": 9, "note": "z"}
    put([twin, last])
    project.run("pull")
    put([twin, twin, twin, twin | {"id": "x"}, last])
    assert project.run("pull", "--to", 5, "--dry-run")["inserted"] == 2
    record = project.run("pull", "--to", 5)
    assert (record["inserted"], record["rejected"], len(stored(project))) == (2, 1, 4)
    assert "1 of the range's rows were there already" in project.tarn("logs", "pull").stdout


@pytest.mark.parametrize("key", ["id", None])
def test_a_new_column_is_filled_by_key_and_else_repeats_no_row(project, db, api, key):
    via, sync, put = open_source(project, db, api, "database")
    sync["read"]["extra_fields"] = "ignore"
    define(project, via, sync, {"id": "int64", "at": "int64"}, key)
    put([{"id": n, "at": n, "note": "kept"} for n in range(3)])
    project.run("pull")
    define(project, via, sync, key=key)
    if key:
        assert project.run("pull", "--to", 2)["updated"] == 2
    else:
        assert "2 of the rows read differ" in project.fails("run", "pull", "--to", 2)
    assert len(stored(project)) == 3


def test_times_are_given_as_in_iso_8601_and_stay_values(project, postgres, mariadb, db):
    table = "create table t (id integer, at {}); insert into t values " + ", ".join(
        f"({day}, '2026-03-0{day} 00:00:00')" for day in range(1, 5)
    )
    postgres.sql(table.format("timestamptz"))
    for statement in table.format("timestamp").split("; "):
        mariadb.sql(statement)
    db.script(table.format("text").replace(":00'", ":00Z'"))
    sync = {"mode": "merge", "read": {"table": "t", "cursor": "at"}}
    for via in (connector(postgres.url), {"type": "mysql", "url": mariadb.url()}, db.connector):
        define(project, via, sync, {"id": "int64", "at": "timestamp"}, "id")
        project.run("pull", "--from", "2026-03-02", "--to", "2026-03-04T01:00:00+01:00")
        assert [row["id"] for row in project.rows("out")] == [2, 3]
        refusal = project.fails("run", "pull", "--from", "x' or '1'='1", status=None)
        assert "but the cursor at has type timestamp" in refusal
        project.tarn("drop", "out", "--yes")


def test_an_api_gets_the_range_in_the_unit_of_its_cursor(project, api):
    read = {
        "path": "/rows",
        "cursor": "at",
        "lookback": "1m",
        "body": {"since": "$(checkpoint)", "before": "$(until)"},
        "fields": {"at": {"field": "at", "format": "epoch_seconds"}},
    }
    via = {"type": "rest", "base_url": api.url}
    define(project, via, {"mode": "merge", "read": read}, {"id": "int64", "at": "timestamp"}, "id")
    api.rows = [{"id": at, "at": at} for at in (119, 120, 180, 181)]
    project.run("pull", "--from", "1970-01-01T00:02:00Z", "--to", "1970-01-01T00:03:00.5Z")
    assert api.requests[-1].json == {"since": 60, "before": 181}
    assert [row["id"] for row in project.rows("out")] == [120, 180]
    assert "cannot be compared" in project.fails("run", "pull", "--from", "May", status=None)
    project.run("pull")
    assert api.requests[-1].json == {}


def test_wrong_input_is_refused_before_anything_runs(project, db):
    syncs = {
        "whole": {"from": "db", "into": "a", "read": {"table": "t"}},
        "plain": {"from": "db", "into": "b", "mode": "append", "read": {"table": "t"}},
        "pull": {
            "from": "db",
            "into": "b",
            "mode": "append",
            "read": {"table": "t", "cursor": "at"},
        },
        "drop": {"from": "files", "into": "b", "mode": "append", "read": {"path": "*.csv"}},
    }
    project.define(
        {
            "connectors": {"db": db.connector, "files": {"type": "file"}},
            "datasets": {"a": {"columns": COLUMNS}, "b": {"columns": COLUMNS}},
            "syncs": syncs,
            "steps": {"model": {"sql": "from a"}},
        }
    )
    for args, message in [
        (("whole", "--from", 1), "would drop all other rows"),
        (("plain", "--from", 1), "it has no cursor"),
        (("drop", "--from", 1), "type file cannot read a range"),
        (("model", "--from", 1), "fit only a sync"),
        (("--from", 1), "need the id of one sync"),
        (("pull", "--from", 1, "--full"), "--full reads all rows"),
        (("pull", "--from", ""), "--from is empty"),
        (("pull", "--from", 10, "--to", 9), "no value lies between"),
        (("pull", "--from", "2026-01-02", "--to", "2026-01-02T00:00:00Z"), "no value lies between"),
    ]:
        assert message in project.fails("run", *args, status=2)
    assert project.json("runs") == []


def test_backfills_are_queued_beside_each_other_and_an_ordinary_run(project, db, api, daemons):
    via, sync, put = open_source(project, db, api, "database")
    roles = {"filler": {"grants": ["backfill:sync:pull"]}}
    define(project, via, sync | {"mode": "merge"}, key="id", roles=roles)
    put([{"id": n, "at": n, "note": None} for n in range(8)])
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    token = token_for(project, "filler")

    def ask(body):
        return server.call("POST", "/api/syncs/pull/backfills", body, token)

    assert [ask(body).status for body in ({}, {"from": [1]}, {"from": 3, "to": 2})] == [400] * 3
    ranges = [{"from": 1, "to": "3"}, {"from": "1", "to": 3}, {"from": 6}]
    first, same, other = (ask(body).json["run_id"] for body in ranges)
    ordinary = server.post("/api/syncs/pull/runs").json["run_id"]
    assert first == same and len({first, other, ordinary}) == 3
    assert server.call("POST", "/api/syncs/pull/runs", None, token).status == 403
    server.post(f"/api/runs/{ordinary}/cancel")
    daemons("worker", "sync")
    wait_until(lambda: sorted(statuses(project, "pull")) == ["cancelled", *["succeeded"] * 2])
    assert sorted(row["id"] for row in project.rows("out")) == [1, 2, 6, 7]
