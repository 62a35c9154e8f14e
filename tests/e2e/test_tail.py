"""Datasets with a tail: what a commit writes, who sees it, and when it is flushed."""

import contextlib
import json

import pytest
from support.api import Server, token_for
from support.daemons import statuses
from support.mirror import define_source
from support.postgres import connector
from support.programs import python, wait_until

STOCK = {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id", "tail": True}
ROWS = 200  # So that the tenth change is 5%.
KEEP_NOTHING = {"versions": "0s", "grace": "0s"}


def define(project, stock=None, **sections):
    datasets = {"stock": STOCK | (stock or {})} | sections.pop("datasets", {})
    project.define({"datasets": datasets, **sections})


def fill(project):
    """Gives the rows by their keys, after a load and two commits to the tail."""
    project.write("stock", "merge", [{"id": key, "n": 0} for key in range(ROWS)])
    project.write("stock", "merge", [{"id": 5, "n": 1}, {"id": 900, "n": 1}, {"id": 6, "n": 1}])
    project.write("stock", "merge", [{"id": 5, "n": 2}, {"$delete": {"id": 6}}])
    return {key: 0 for key in range(ROWS) if key != 6} | {5: 2, 900: 1}


def by_key(rows):
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row["n"] for row in rows}


def tail(project, dataset="stock"):
    return project.json("describe", dataset)[0]["tail"]


def actions(project, number):
    text = (project.lake / "stock" / "_delta_log" / f"{number:020}.json").read_text()
    return [json.loads(line) for line in text.splitlines()]


def test_a_merge_writes_one_small_file_and_reads_no_other(project):
    define(project)
    project.write("stock", "merge", [{"id": key} for key in range(ROWS)])
    for base in (project.lake / "stock").glob("*.parquet"):
        base.unlink()
    record = project.write("stock", "merge", [{"id": 1}, {"id": 900}, {"$delete": {"id": 2}}])
    assert (record["inserted"], record["updated"], record["deleted"]) == (0, 2, 1)
    (written,) = project.lake.rglob("*.parquet")
    assert written.parent == project.lake / "stock" / "_delta_log" / "_tarn"
    assert {name for action in actions(project, 1) for name in action} == {"commitInfo", "txn"}
    assert not project.write("stock", "merge", [])["new_version"]


def test_the_commands_that_read_see_the_tail(project):
    define(project)
    expected = fill(project)
    assert by_key(project.rows("stock")) == by_key(project.query("from stock")) == expected
    assert project.query("select count(*) as n from stock where n > 0") == [{"n": 2}]
    assert project.rows("stock", "--offset", ROWS - 2, "--columns", "n") == [{"n": 2}, {"n": 1}]
    assert by_key(project.rows("stock", "--version", 1))[6] == 1
    then = project.json("versions", "stock")[1]["created_at"]
    assert project.query("from stock where id = 5", "--at", then) == [{"id": 5, "n": 1}]
    assert "a tail of 5 changes" in project.tarn("verify").stdout

    project.tarn("restore", "stock", 1)
    assert by_key(project.rows("stock")) == expected | {5: 1, 6: 1}
    assert tail(project)["changes"] == 0


def test_describe_tells_how_far_other_engines_are_behind(project):
    define(project, datasets={"plain": {"columns": {"id": "int64"}}})
    assert tail(project, "plain") is None
    expected = fill(project)
    found = tail(project)
    assert (found["flushed_version"], found["changes"], found["files"]) == (0, 5, 2)
    assert found["behind_since"] < project.json("versions", "stock")[0]["created_at"]
    assert "other engines read version 0" in project.tarn("describe", "stock").stdout

    assert project.json("flush")[0]["changes_flushed"] == 5
    assert all(a["add"]["dataChange"] for a in actions(project, 3) if "add" in a)
    assert project.versions("stock") == [2, 1, 0]
    found = tail(project)
    assert (found["flushed_version"], found["changes"], found["behind_since"]) == (2, 0, None)
    assert by_key(project.rows("stock")) == expected
    assert project.tarn("flush", "stock").stdout == "stock: nothing to do\n"


def test_pages_of_rows_keep_their_order_across_a_flush(project, daemons):
    define(project)
    expected = fill(project)
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    assert server.get("/api/datasets/stock").json["tail"]["changes"] == 5
    assert by_key(server.post("/api/query", {"sql": "from stock"}).json["items"]) == expected
    path, rows, cursor = "/api/datasets/stock/rows?limit=67", [], ""
    while cursor is not None:
        page = server.get(path + (cursor and f"&cursor={cursor}")).json
        rows, cursor = rows + page["items"], page["next"]
        project.tarn("maintain")
    assert by_key(rows) == expected


def test_steps_and_programs_see_the_tail_and_are_given_no_location(project):
    script = (
        'emit({"id": 1, "n": len(sys.stdin.readlines()), "at": context["inputs"]["s"]["location"]})'
    )
    counting = {"inputs": {"s": "stock"}, "run": python(project, "count.py", script)}
    define(
        project,
        datasets={"counted": {"columns": {"id": "int64", "n": "int64", "at": "string?"}}},
        steps={"copy": {"sql": "from stock"}, "count": counting | {"output": "counted"}},
    )
    expected = fill(project)
    project.tarn("run", "copy", "count")
    assert by_key(project.rows("copy")) == expected
    assert project.rows("counted") == [{"id": 1, "n": len(expected), "at": None}]


def test_a_check_sees_the_version_that_a_commit_to_the_tail_would_make(project):
    define(project, {"checks": {"few": {"sql": "select sum(n) from stock having sum(n) > 3"}}})
    fill(project)
    assert "check few" in project.fails("write", "stock", "--mode", "merge", stdin='{"id":1,"n":1}')
    assert project.write("stock", "merge", [{"id": 1, "n": 1}, {"id": 900, "n": 0}])["new_version"]
    assert tail(project)["changes"] == 7


def test_projections_see_the_tail(project):
    columns = {"id": "int64", "n": "int64?", "at": "date?"}
    item = {"dataset": "stock", "object": "Item", "id": "id"}
    level = item | {"telemetry": "level", "at": "at", "value": "n"}
    projections = {"items": item | {"properties": {"n": "n"}}, "level": level}
    define(project, {"columns": columns}, projections=projections)
    fill(project)
    project.tarn("run", "items", "level")
    for day in (1, 2):
        project.write("stock", "merge", [{"id": 900, "n": day, "at": f"2026-01-0{day}"}])
        if day == 1:
            project.tarn("flush")
    project.tarn("run", "items")
    assert project.run("level")["rows_read"] == 2
    assert len(project.json("objects", "Item")) == ROWS
    assert project.json("objects", "Item", "900")[0]["properties"] == {"n": 2}
    project.write("stock", "merge", [{"id": 901}])
    assert project.run("items")["rows_read"] == ROWS + 1


def test_a_run_flushes_at_a_twentieth_of_the_rows(project):
    define(project)
    fill(project)
    project.write("stock", "merge", [{"id": key} for key in range(4)])
    assert tail(project)["changes"] == 9
    assert project.write("stock", "merge", [{"id": 4}])["version"] == 4
    assert (tail(project)["changes"], tail(project)["flushed_version"]) == (0, 4)


def test_a_run_flushes_once_the_tail_has_waited(project):
    define(project)
    fill(project)
    define(project, {"flush_after": "0s"})
    project.write("stock", "merge", [], "--dry-run")
    assert tail(project)["changes"] == 5
    project.write("stock", "merge", [])
    assert tail(project)["changes"] == 0


def test_the_scheduler_flushes_when_writers_have_gone_quiet(project, daemons):
    define(project)
    fill(project)
    define(project, {"flush_after": "1s"})
    daemons("dev")
    wait_until(lambda: "succeeded" in statuses(project, "flush"))
    assert tail(project)["changes"] == 0


@pytest.mark.parametrize(
    ("stock", "mode", "rows", "counts"),
    [
        ({}, "append", [{"id": 6, "n": 3}], (1, 0)),
        ({"tail": False}, "merge", [{"id": 6, "n": 3}, {"id": 5, "n": 2}], (1, 0)),
        ({"columns": STOCK["columns"] | {"more": "string?"}}, "merge", [{"id": 900}], (0, 1)),
    ],
)
def test_a_write_that_cannot_use_the_tail_flushes_it_first(project, stock, mode, rows, counts):
    define(project)
    expected = fill(project) | {row["id"]: row.get("n") for row in rows}
    define(project, stock)
    record = project.write("stock", mode, rows)
    assert (record["inserted"], record["updated"]) == counts
    assert not (tail(project) or {}).get("changes")
    assert by_key(project.rows("stock")) == expected
    project.tarn("verify")


def test_an_append_of_a_key_that_only_the_tail_has_is_refused(project):
    define(project)
    fill(project)
    assert "already stored" in project.fails(
        "write", "stock", "--mode", "append", stdin='{"id":900}'
    )


def test_a_flush_removes_what_has_expired(project):
    define(project)
    fill(project)
    assert project.json("flush")[0]["versions_expired"] == 0
    define(project, retention=KEEP_NOTHING)
    project.write("stock", "merge", [{"id": 1, "n": 1}])
    assert project.json("flush")[0]["versions_expired"] == 3
    assert not list(project.lake.rglob("*-tail.parquet"))


def test_old_versions_of_a_dataset_with_a_tail_last_an_hour(project):
    define(project, datasets={"plain": STOCK | {"tail": False}})
    for dataset in ("stock", "plain"):
        project.write(dataset, "snapshot", [{"id": 1}])
        project.write(dataset, "snapshot", [{"id": 2}])
        entry = project.lake / dataset / "_delta_log" / f"{1:020}.json"
        info, *others = entry.read_text().splitlines()
        earlier = json.loads(info)
        earlier["commitInfo"]["timestamp"] -= 61 * 60 * 1000
        entry.unlink()
        entry.write_text("\n".join([json.dumps(earlier), *others]))
    expired = {r["dataset"]: r["versions_expired"] for r in project.json("maintain")}
    assert expired == {"stock": 1, "plain": 0}


def test_small_files_of_the_tail_are_joined_and_keep_every_version(project):
    define(project)
    project.write("stock", "merge", [{"id": key, "n": 0} for key in range(1000)])
    for n in range(1, 11):
        project.write("stock", "merge", [{"id": 1, "n": n}])
    assert (tail(project)["changes"], tail(project)["files"]) == (10, 3)
    assert project.query("select n from stock where id = 1") == [{"n": 10}]
    assert project.json("diff", "stock", 3, 10)[0]["before"]["n"] == 3


DB = {"connectors": {"db": {"type": "sqlite", "path": "shop.db"}}}


@pytest.mark.parametrize(
    ("definitions", "cause"),
    [
        ({"datasets": {"t": {"columns": {"id": "int64"}, "tail": True}}}, "a tail needs a key"),
        ({"datasets": {"t": STOCK | {"sequence_by": "n"}}}, "sequence_by takes no tail"),
        (
            {"datasets": {"t": {"columns": {"id": "int64"}, "flush_after": "1m"}}},
            "nothing without a tail",
        ),
        (
            {"datasets": {"s": STOCK, "t": {"tail": True}}, "steps": {"t": {"sql": "from s"}}},
            "a tail needs a key",
        ),
        (DB | {"sources": {"shop": {"from": "db", "tail": True}}}, "cdc: true"),
        (
            DB | {"sources": {"shop": {"from": "db"}}, "datasets": {"shop.t": {"tail": True}}},
            "cdc: true",
        ),
    ],
)
def test_check_refuses_a_tail_that_cannot_work(project, definitions, cause):
    project.define(definitions)
    assert cause in project.fails("check", status=2)


def test_a_sources_log_goes_to_the_tail_with_its_marks_and_omitted_values(project, postgres):
    def docs():
        sql = "select id, state, length(body) as size, old, _deleted from shop.docs where id < 4"
        found = [tuple(row.values()) for row in project.query(f"{sql} order by id")]
        rows = {row["id"]: row for row in project.rows("shop.docs")}
        assert found == [
            (key, row["state"], len(row["body"]), row["old"], row["_deleted"])
            for key, row in sorted(rows.items())[:3]
        ]
        return found

    def change(sql):
        postgres.sql(sql)
        with contextlib.closing(postgres.session()) as other:
            other.sql("begin; lock table docs")  # So that only the lake can give a body.
            project.run("shop")

    postgres.sql("""
        create table docs (id integer primary key, state text, body text, old integer);
        alter table docs alter body set storage external;
        insert into docs select i, 'new', repeat('x', 5000 + i), i from generate_series(1, 200) i
    """)
    define_source(project, connector(postgres.url), {"cdc": True, "tail": True})
    project.run("shop")
    postgres.sql("alter table docs drop old")
    project.run("shop")
    change("update docs set state = 'sent' where id = 1; delete from docs where id = 2")
    change("update docs set state = 'paid' where id = 1")
    change("delete from docs where id = 1")
    assert tail(project, "shop.docs")["changes"] == 4
    expected = [(1, "paid", 5001, 1, True), (2, "new", 5002, 2, True), (3, "new", 5003, 3, False)]
    assert docs() == expected
    assert project.run("shop", "--full")["status"] == "succeeded"
    assert tail(project, "shop.docs")["changes"] == 0
    assert docs() == expected
    project.tarn("verify")
