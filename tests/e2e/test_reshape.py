"""`tarn reshape` and `tarn rename`, and what becomes of the dataset's writers and consumers."""

import pytest
from support.api import Server, token_for
from support.follower import catch_up, follow
from support.mirror import define_source
from support.postgres import complete_reads, connector
from support.programs import wait_until


def define(project, columns, **settings):
    project.define({"datasets": {"t": {"columns": columns, **settings}}})


def reshape(project, *usings, dataset="t"):
    flags = [word for using in usings for word in ("--using", using)]
    (record,) = project.json("reshape", dataset, *flags)
    return record


def by_id(project, dataset):
    return project.query(f"select columns(c -> c <> '_change') from {dataset} order by all")


def test_types_columns_key_and_partitions_change_in_one_version(project):
    def define_sync(columns, **settings):
        sync = {"from": "f", "into": "t", "mode": "merge", "read": {"path": "*.csv"}}
        datasets = {"t": {"columns": columns, "tail": True, **settings}}
        project.define(
            {"connectors": {"f": {"type": "file"}}, "datasets": datasets, "syncs": {"s": sync}}
        )

    define_sync({"id": "int64", "n": "string", "a b": "int64", "x": "int64?"}, primary_key="id")
    lines = "".join(f"{n},{n}.5,{n % 2},\n" for n in range(100))
    project.file("1.csv", "id,n,a b,x\n" + lines)
    project.run("s")
    project.write("t", "merge", [{"id": 0, "n": "7", "a b": 0}, {"$delete": {"id": 99}}])
    assert project.json("describe", "t")[0]["tail"]["changes"] == 2
    old, position = project.rows("t"), project.json("checkpoint", "show", "s")

    columns = {"id": "string", "n": "decimal(9,2)", "side": "int64", "note": "string?"}
    define_sync(columns, primary_key=["side", "id"], partition_by="side")
    assert "tarn reshape" in project.fails("run", "s", status=2)
    project.tarn("reshape", "t", "--using", 'side = "a b"', "--dry-run")
    assert project.versions("t") == [1, 0]
    record = reshape(project, 'side = "a b"')
    assert (record["version"], record["rows_read"]) == (2, 99)
    assert "the new column note is null" in record["warnings"][0]
    assert project.query("from t order by id::int") == [
        {"id": str(n), "n": f"{n}.5" if n else "7", "side": n % 2, "note": None} for n in range(99)
    ]
    assert [v["mode"] for v in project.json("versions", "t")] == ["reshape", "merge", "merge"]
    assert project.rows("t", "--version", 1) == old
    assert project.json("checkpoint", "show", "s") == position
    assert not reshape(project, 'side = "a b"')["new_version"]
    assert "fits its definition" in project.fails("reshape", "t", "--using", "n = n * 2", status=2)

    project.file("2.csv", "id,n,side\nnew,1,0\n")
    assert project.run("s")["rows_read"] == 1
    project.tarn("verify")
    project.tarn("restore", "t", 1)
    assert sorted(project.rows("t"), key=str) == sorted(old, key=str)


def test_a_value_that_would_change_or_a_key_that_would_repeat_is_refused_by_name(project):
    changes = {
        "zip": ("string", "007", "int64", '"007" would become "7"'),
        "fine": ("decimal(9,3)", "1.005", "decimal(9,2)", '"1.005"'),
        "ratio": ("float64", 0.1 + 0.2, "decimal(9,2)", '"0.30000000000000004"'),
        "large": ("int64", 2**53 + 1, "float64", '"9007199254740993"'),
        "digits": ("string", "9007199254740993", "float64", '"9007199254740993"'),
        "at": ("timestamp", "2026-01-01T10:00:00Z", "date", '"2026-01-01T10:00:00'),
        "nanos": ("string", "2026-01-01T10:00:00.1234567Z", "timestamp", "would become"),
        "word": ("string", "null", "json", '"null" would become'),
        "absent": ("int64?", None, "int64", "a value is required"),
    }
    columns = {"id": "int64"} | {name: change[0] for name, change in changes.items()}
    define(project, columns, primary_key="id")
    row = {name: change[1] for name, change in changes.items()}
    project.write("t", "append", [row | {"id": 4}, row | {"id": 5}])
    for name, (_, _, wanted, words) in changes.items():
        define(project, columns | {name: wanted}, primary_key="id")
        error = project.fails("reshape", "t")
        assert f"column {name}: " in error and words in error, error
        assert name == "absent" or "id = 4" in error
    for settings in ({}, {"sequence_by": "id"}):
        define(project, columns, primary_key="zip", **settings)
        assert 'key zip = "007" would repeat' in project.fails("reshape", "t")
    define(project, columns | {"zip": "int64"}, primary_key="id", checks={"big": "zip > 7"})
    assert "big" in project.fails("reshape", "t", "--using", "zip = zip::int")

    define(project, columns | {"new": "int64"}, primary_key="id")
    for usings, words in [
        ((), "--using 'new = EXPRESSION'"),
        (("new",), "has no ="),
        (("nwe = 1",), "did you mean new?"),
        (("new = 1", "NEW = 2"), "given twice"),
        (("new = nothing",), "nothing"),
        (("new = unnest([1, 2])",), "one value for each row"),
        (("new = 1), (2",), "one value for each row"),
    ]:
        flags = [word for using in usings for word in ("--using", using)]
        assert words in project.fails("reshape", "t", *flags, status=2)
    assert project.versions("t") == [0]


def test_tombstones_follow_the_key_and_the_sequence_where_they_can(project):
    define(
        project, {"id": "int64", "at": "int64", "n": "int64"}, primary_key="id", sequence_by="at"
    )
    deletes = [{"$delete": {"id": n}, "$sequence": 5} for n in (2, 11)]
    project.write("t", "merge", [{"id": 1, "at": 1, "n": 1}, *deletes])
    columns = {"code": "string", "seq": "int64", "n": "int64"}
    define(project, columns, primary_key="code", sequence_by="seq")
    assert reshape(project, "code = id % 10", 'seq = "at" * 10')["warnings"] == []
    project.write("t", "merge", [{"code": "2", "seq": 49, "n": 2}])
    assert project.rows("t") == [{"code": "1", "seq": 10, "n": 1}]
    project.tarn("verify")
    define(project, columns, primary_key="n", sequence_by="seq")
    assert "1 remembered delete has no key" in reshape(project)["warnings"][0]


def consumers(source, column, kind):
    """A dataset with a history, and one of each kind of consumer."""

    def step(mode, changes, sql, **settings):
        inputs = {"i": {"dataset": source, "changes": changes}}
        return {"inputs": inputs, "mode": mode, "sql": sql, **settings}

    keyed = {"primary_key": "id"}
    deletes = {"deleted_when": {"field": "_change", "equals": "delete"}}
    return {
        "retention": {"versions": "0s", "grace": "0s"},
        "datasets": {
            source: {"columns": {"id": "int64", column: kind}, "history": True, **keyed},
            **dict.fromkeys(("kept", "merged", "passed"), keyed),
        },
        "steps": {
            "plain": {"sql": f"from {source}"},
            "kept": {"sql": f"from {source}", "incremental": True},
            "merged": step("merge", True, "from i"),
            "passed": step("merge", "all", "from i", **deletes),
            "logged": step("append", True, "select id from i"),
        },
        "pipelines": {"all": {"steps": ["plain", "kept", "merged", "passed", "logged"]}},
        "projections": {"things": {"dataset": source, "object": "Thing", "id": "id"}},
    }


def assert_consumers_equal(project, source, logged):
    project.tarn("run")
    rows = by_id(project, source)
    for dataset in ("plain", "kept", "merged", "passed"):
        assert by_id(project, dataset) == rows, dataset
    assert [row["id"] for row in by_id(project, "logged")] == logged
    assert len(project.json("objects", "Thing")) == len(rows)


def states(project, source):
    return project.query(
        f"select * exclude (_valid_from, _valid_to) from history.{source} order by id, _valid_from"
    )


def test_consumers_go_on_or_rebuild_after_a_reshape(project):
    project.define(consumers("t", "n", "int64"))
    project.write("t", "merge", [{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    assert_consumers_equal(project, "t", [1, 2])

    project.write("t", "merge", [{"id": 3, "n": 3}])  # Which no consumer has read.
    project.define(consumers("t", "n", "string"))
    reshape(project)
    assert_consumers_equal(project, "t", [1, 2, 3])
    project.write("t", "merge", [{"id": 1, "n": "one"}])
    assert_consumers_equal(project, "t", [1, 1, 2, 3])

    project.define(consumers("t", "m", "string"))
    reshape(project, "m = n")
    project.write("t", "merge", [{"id": 4, "m": "four"}])
    project.tarn("maintain")
    assert_consumers_equal(project, "t", [1, 1, 2, 3, 4])
    assert [(s["id"], s["n"], s["m"]) for s in states(project, "t")] == [
        *[(1, "1", None), (1, "one", None), (1, None, "one"), (2, "2", None), (2, None, "2")],
        *[(3, "3", None), (3, None, "3"), (4, None, "four")],
    ]

    # A rebuild would lose the second row of id 1, and the row that only `merged` still has.
    project.write("t", "merge", [{"$delete": {"id": 2}}, {"id": 5, "m": "5"}, {"id": 6, "m": "6"}])
    project.define(consumers("t", "k", "string"))
    reshape(project, "k = m")
    assert "logged again would lose 2 of its rows" in project.fails("run", "logged")
    assert "`tarn reshape merged`" in project.fails("run", "merged")
    reshape(project, "k = m", dataset="merged")
    project.tarn("run", "merged", "passed")
    assert [row["id"] for row in by_id(project, "merged")] == [1, 2, 3, 4, 5, 6]
    assert by_id(project, "passed") == by_id(project, "t")


def test_consumers_go_on_after_a_rename_in_either_order_and_back(project):
    project.define(consumers("t", "n", "int64"))
    project.write("t", "merge", [{"id": 1, "n": 1}])
    assert_consumers_equal(project, "t", [1])
    project.write("t", "merge", [{"id": 2, "n": 2}])
    versions = project.json("versions", "t")

    (record,) = project.json("rename", "t", "u")
    assert record["warnings"] == ["the definitions still name t; change that to u"]
    assert project.json("versions", "u") == versions
    assert not (project.lake / "t").exists() and not (project.lake / "history.t").exists()
    assert "t was renamed to u" in project.fails(
        "write", "t", "--mode", "snapshot", stdin='{"id":9,"n":9}'
    )
    assert "t was renamed to u" in project.fails("run", "plain")  # It would become empty.
    project.tarn("maintain", "u")
    project.tarn("rename", "t", "u")
    project.define(consumers("u", "n", "int64"))
    project.write("u", "merge", [{"id": 1, "n": 5}])
    assert_consumers_equal(project, "u", [1, 1, 2])

    project.define(consumers("t", "n", "int64"))
    assert project.json("rename", "u", "t")[0]["warnings"] == []
    project.write("t", "merge", [{"id": 3, "n": 3}])
    assert_consumers_equal(project, "t", [1, 1, 2, 3])
    assert [(s["id"], s["n"]) for s in states(project, "t")] == [(1, 1), (1, 5), (2, 2), (3, 3)]
    for names, words in [
        (("t", "plain"), "already stored"),
        (("t", "PLAIN"), "only in case"),
        (("t", "../x"), "not a valid id"),
        (("t", "_tarn.x"), "cannot lie under _tarn"),
        (("t", "t"), "has that id already"),
        (("absent", "x"), "nothing is stored"),
        (("history.t", "x"), "is the history of t"),
    ]:
        assert words in project.fails("rename", *names, status=2)
    assert "is a history" in project.fails("reshape", "history.t", status=2)


def test_a_model_named_like_its_dataset_keeps_its_position_also_in_old_versions(project):
    def define_log(name):
        step = {"inputs": {"i": {"dataset": "t", "changes": True}}, "mode": "append"}
        datasets = {"t": {"columns": {"id": "int64"}}}
        project.define({"datasets": datasets, "steps": {name: step | {"sql": "from i"}}})

    for n, (before, name) in enumerate([(None, "a"), ("a", "b"), ("b", "c")]):
        define_log(name)
        if before:
            project.tarn("rename", before, name)
        project.write("t", "append", [{"id": n}])
        assert project.run(name)["rows_read"] == 1
    project.tarn("restore", "c", 0)
    project.run("c")
    assert by_id(project, "c") == [{"id": 0}, {"id": 1}, {"id": 2}]

    define_log("a")
    assert "tarn drop a --yes" in project.fails("run", "a")
    project.tarn("drop", "a", "--yes")
    assert project.run("a")["rows_read"] == 3


def test_a_webhook_keeps_its_inbox_and_ids_and_the_routes_need_their_grants(project, daemons):
    def define_hook(into, kind):
        hook = {"verify": {"type": "token", "secret": "s" * 32}, "delivery_id": {"header": "X"}}
        roles = {
            "reader": {"grants": ["view:dataset"]},
            "owner": {"grants": ["view:dataset", "reshape:dataset:t", "rename:dataset:[tu]"]},
        }
        datasets = {into: {"columns": {"n": kind}}}
        project.define(
            {"datasets": datasets, "webhooks": {"h": hook | {"into": into}}, "roles": roles}
        )

    def deliver(server, n):
        headers = {"X": str(n)}
        assert server.call("POST", "/api/webhooks/h", {"n": n}, "s" * 32, headers).status == 202

    define_hook("t", "int64")
    admin, reader, owner = (token_for(project, role) for role in ("admin", "reader", "owner"))
    server = Server(daemons, "dev")
    deliver(server, 1)
    wait_until(lambda: project.rows("t"))
    server.daemon.stop()

    define_hook("t", "float64")
    server = Server(daemons, "serve", admin=admin)
    deliver(server, 2)
    for action, body, token, status in [
        ("reshape", {}, reader, 403),
        ("reshape", {"using": "n = 1"}, owner, 400),
        ("reshape", {"using": ["n = m"]}, owner, 400),
        ("reshape", {"using": ["n = 'x'"]}, owner, 422),
        ("reshape", {}, owner, 200),
        ("rename", {"to": "u"}, reader, 403),
        ("rename", {"to": "v"}, owner, 403),
        ("rename", {}, owner, 400),
        ("rename", {"to": "u"}, owner, 200),
    ]:
        assert server.call("POST", f"/api/datasets/t/{action}", body, token).status == status
    server.daemon.stop()

    define_hook("u", "float64")
    server = Server(daemons, "dev")
    deliver(server, 1)
    deliver(server, 3)
    wait_until(lambda: {"n": 3} in project.rows("u"))
    assert project.rows("u") == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.many_runs
def test_a_followed_table_moves_to_another_prefix(project, postgres, daemons):
    def move(prefix, new_prefix, n):
        project.tarn("rename", f"{prefix}.a", f"{new_prefix}.a")
        assert len(project.rows(f"{new_prefix}.a")) == n - 1
        postgres.sql(f"insert into a values ({n})")

    postgres.sql("create table a (id integer primary key)")
    define_source(project, connector(postgres.url), {"cdc": True})
    follower = follow(project, daemons)
    postgres.sql("insert into a values (1)")
    catch_up(project)
    follower.stop()
    assert "overrides" in project.fails("reshape", "shop.a", status=2)
    assert "only its prefix" in project.fails("rename", "shop.a", "store.c", status=2)
    move("shop", "store", 2)
    define_source(project, connector(postgres.url), {"cdc": True, "prefix": "store"})
    record = project.run("shop")
    assert (record["rows_read"], complete_reads(record)) == (1, [])

    follower = follow(project, daemons)
    postgres.sql("insert into a values (3)")
    catch_up(project)
    move("store", "mall", 4)
    follower.wait_for("store.a was renamed to mall.a")
    follower.kill()
    project.fails("run", "shop")
    assert len(project.rows("mall.a")) == 3
    define_source(project, connector(postgres.url), {"cdc": True, "prefix": "mall"})
    project.run("shop")
    assert project.query("select list(id order by id) ids from mall.a") == [{"ids": [1, 2, 3, 4]}]
    assert [d["id"] for d in project.json("datasets")] == ["mall.a"]
