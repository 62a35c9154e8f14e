"""The change feed, as steps and `tarn diff` see it, over datasets with and without a tail."""

import pytest
from support.programs import announced, python

COLUMNS = {"id": "int64", "n": "int64?"}
ALL = {"dataset": "raw", "changes": "all"}
BY_CHANGE = {"field": "_change", "equals": "delete"}
BASE = [{"id": key, "n": 0} for key in range(200)]
with_and_without_tail = pytest.mark.parametrize("tail", [False, True])


def define(project, steps, tail=False, datasets=None):
    raw = {"columns": COLUMNS, "primary_key": "id", "tail": tail}
    project.define(
        {
            "retention": {"versions": "0s", "grace": "0s"},
            "datasets": {"raw": raw, **(datasets or {})},
            "steps": steps,
        }
    )


def delete(key):
    return {"$delete": {"id": key}}


def changes(rows):
    return sorted((row["id"], row["_change"], row["n"]) for row in rows)


@with_and_without_tail
def test_all_changes_are_the_net_old_and_new_rows_also_after_upkeep(project, tail):
    define(project, {"log": {"inputs": {"r": ALL}, "mode": "append", "sql": "from r"}}, tail)
    project.write("raw", "merge", BASE)
    assert project.run("log")["inserted"] == 200
    project.write("raw", "merge", [{"id": 1, "n": 5}, {"id": 2, "n": 0}, {"id": 300, "n": 1}])
    project.write("raw", "merge", [delete(3), delete(300), delete(999), {"id": 1, "n": 6}])
    expected = [(1, "delete", 0), (1, "insert", 6), (3, "delete", 0)]
    project.run("log")
    assert changes(project.rows("log", "--offset", 200)) == expected

    position = project.versions("raw")[0]
    project.write("raw", "merge", [{"id": 4, "n": 1}])
    project.write("raw", "merge", [{"id": 4, "n": 2}])
    project.tarn("maintain")
    assert project.versions("raw")[1:] == [position]
    project.run("log")
    assert changes(project.rows("log", "--offset", 203)) == [(4, "delete", 0), (4, "insert", 2)]
    assert project.run("log")["rows_read"] == 0
    assert project.json("maintain", "raw")[0]["versions_expired"] == 1
    assert len(project.versions("raw")) == 1


@with_and_without_tail
def test_deletes_pass_down_a_chain_of_steps(project, tail):
    def step(dataset, sql):
        given = {"r": {"dataset": dataset, "changes": "all"}}
        return {"inputs": given, "mode": "merge", "deleted_when": BY_CHANGE, "sql": sql}

    # The union puts each new row before its old one.
    first = "from r where _change = 'insert' and n > 0 union all from r where _change = 'delete'"
    keyed = {"primary_key": "id", "tail": tail}
    define(
        project,
        {"a": step("raw", first), "b": step("a", "select id, n, _change from r")},
        tail,
        {"a": {**keyed, "columns": COLUMNS}, "b": {**keyed, "columns": COLUMNS}},
    )
    project.write("raw", "merge", [{"id": key, "n": 1} for key in range(100)])
    project.tarn("run", "a", "b")
    project.write("raw", "merge", [delete(1), {"id": 2, "n": 0}, {"id": 3, "n": 7}])
    project.tarn("run", "a", "b")
    rows = project.query("from b where id < 5 order by id")
    assert rows == [{"id": 0, "n": 1}, {"id": 3, "n": 7}, {"id": 4, "n": 1}]


@pytest.mark.parametrize(
    ("order", "mark", "left"),
    [
        ("", "_change as _change", 1),
        ("order by _change desc", "_change as _change", 0),
        ("", "lower(_change) as op", 1),
        ("", "if(n > 0, _change, '') as op", 0),
    ],
)
def test_an_upsert_beats_a_delete_only_by_the_inputs_own_mark_and_without_an_order(
    project, order, mark, left
):
    sql = f"""select id, n, {mark} from
        (from r where _change = 'insert' union all from r where _change = 'delete' {order})"""
    rule = {"field": mark.split()[-1], "equals": "delete"}
    step = {"inputs": {"r": ALL}, "mode": "merge", "deleted_when": rule, "sql": sql}
    define(project, {"out": step}, datasets={"out": {"columns": COLUMNS, "primary_key": "id"}})
    for n in (1, 2):
        project.write("raw", "merge", [{"id": 1, "n": n}])
        project.run("out")
    assert len(project.rows("out")) == left


def define_over_mirror(project, steps, datasets):
    project.define(
        {
            "connectors": {"db": {"type": "sqlite", "path": "shop.db"}},
            "sources": {"shop": {"from": "db"}},
            "datasets": datasets,
            "steps": steps,
            "pipelines": {"all": {"steps": ["*"]}},
        }
    )


def merging(dataset, sql, field=None):
    rule = {"deleted_when": {"field": field, "equals": True}} if field else {}
    inputs = {"t": {"dataset": dataset, "changes": True}}
    return {"inputs": inputs, "mode": "merge", "sql": sql, **rule}


@pytest.mark.parametrize(
    ("read", "field"), [("shop.t", "_deleted"), ("shop.t", "gone"), ("copy", "_deleted")]
)
def test_an_upsert_beats_a_sources_mark_of_the_same_key(project, db, read, field):
    db.script("create table t (id integer primary key, code); insert into t values (9, 'a')")
    sql = f"""select code, id, _deleted as {field}
        from (from t where not _deleted union all from t where _deleted)"""
    steps = {"copy": {"sql": "from shop.t"}, "codes": merging(read, sql, field)}
    define_over_mirror(project, steps, {"codes": {"primary_key": "code"}})
    project.tarn("run")
    db.script("update t set id = 1")
    project.run("shop")
    project.tarn("maintain")
    project.run("all")
    assert project.query("select code, id from codes") == [{"code": "a", "id": 1}]


def test_check_says_where_deletes_stop_or_reach_too_far(project, db):
    db.script("create table t (id integer primary key, code); insert into t values (9, 'a')")
    steps = {
        "first": merging("shop.t", "from t", "_deleted"),
        "second": merging("first", "select id from t"),
        "third": merging("second", "from t"),
        "filtered": merging("shop.t", "select id from t where not _deleted"),
        "marked": merging("shop.t", "from t"),
        "codes": merging("shop.t", "from t", "_deleted"),
    }
    keys = {id: {"primary_key": "code" if id == "codes" else "id"} for id in steps}
    define_over_mirror(project, steps, keys)
    project.run("shop")
    said = {line.split(": ")[1]: line for line in project.tarn("check").stderr.splitlines()}
    assert set(said) == {"step second", "step filtered", "step codes"}
    assert all("`incremental: true`" in line for line in said.values())
    assert "rows that first deletes from first stay in second" in said["step second"]
    assert "`changes: all`" in said["step second"]
    assert "code is not the key of shop.t" in said["step codes"]


@pytest.mark.parametrize("mode", ["merge", "append"])
def test_a_run_without_changes_leaves_the_pending_ones_for_the_next(project, mode):
    def define_step(given, sql="from r"):
        step = {"inputs": {"r": given}, "mode": mode, "sql": sql}
        define(project, {"out": step}, datasets={"out": {"primary_key": "id"}})

    incremental = {"dataset": "raw", "changes": True}
    define_step(incremental)
    project.write("raw", "merge", [{"id": 1}])
    project.run("out")
    project.write("raw", "merge", [{"id": 2}])
    define_step("raw", "from r where id = 0")
    for _ in range(2):
        project.run("out")
        project.tarn("maintain")
    define_step(incremental)
    project.write("raw", "merge", [{"id": 3}])
    project.tarn("maintain")
    record = project.run("out")
    assert record["rows_read"] == 2
    assert "goes on from version 0" in record["warnings"][0]
    assert sorted(row["id"] for row in project.rows("out")) == [1, 2, 3]

    project.write("raw", "merge", [{"id": 4}])
    define_step("raw")
    project.run("out", "--full")
    project.tarn("maintain")
    assert 0 not in project.versions("raw")
    define_step(incremental)
    record = project.run("out")
    assert (record["rows_read"], record["warnings"]) == (0, [])


def test_full_says_how_to_get_back_what_a_step_had_gathered(project):
    step = {"mode": "append", "sql": "from raw anti join kept using (id)"}
    project.define(
        {"datasets": {id: {"columns": COLUMNS} for id in ("raw", "kept")}, "steps": {"kept": step}}
    )
    for key in (1, 2):
        project.write("raw", "snapshot", [{"id": key}])
        project.run("kept")
    (warning,) = project.run("kept", "--full", "--allow-shrink")["warnings"]
    assert len(project.rows("kept")) == 1
    project.tarn(*warning.split("to get that back: tarn ")[1].split())
    assert len(project.rows("kept")) == 2


@pytest.mark.parametrize("command", [["cat"], ["sh", "-c", '"$TARN_BIN" rows r']])
def test_a_program_gets_all_changes(project, command):
    step = {"inputs": {"r": ALL}, "mode": "append", "run": command, "output": "log"}
    define(project, {"log": step}, True, {"log": {"columns": {**COLUMNS, "_change": "string"}}})
    assert project.run("log")["rows_read"] == 0
    project.write("raw", "merge", BASE)
    project.run("log")
    project.write("raw", "merge", [{"id": 1, "n": 5}])
    project.run("log")
    assert [row["_change"] for row in project.rows("log", "--offset", 199)] == [
        "insert",
        "delete",
        "insert",
    ]


def test_upkeep_keeps_the_version_that_a_running_step_has_pinned(project):
    script = 'rows = sys.stdin.read(); announce("read"); wait_for("go"); print(rows, end="")'
    step = {"inputs": {"r": ALL}, "mode": "append", "run": python(project, "relay.py", script)}
    log = {"columns": {**COLUMNS, "_change": "string"}}
    define(project, {"log": step | {"output": "log"}}, datasets={"log": log})
    project.write("raw", "merge", [{"id": 1, "n": 1}])
    with project.start("run", "log") as running:
        announced(project, "read")
        project.write("raw", "merge", [{"id": 1, "n": 2}])
        project.tarn("maintain", "raw")
        project.file("go", "")
        assert running.wait(60) == 0
    project.run("log")
    assert changes(project.rows("log")) == [(1, "delete", 1), (1, "insert", 1), (1, "insert", 2)]


def test_all_changes_need_no_key_and_count_equal_rows(project):
    step = {"inputs": {"r": {"dataset": "bag", "changes": "all"}}, "mode": "append"}
    define(project, {"log": {**step, "sql": "from r"}}, datasets={"bag": {"columns": COLUMNS}})
    project.write("bag", "snapshot", [{"id": 1, "n": 1}] * 3)
    project.run("log")
    project.write("bag", "snapshot", [{"id": 1, "n": 1}, {"id": 2, "n": 2}, {"id": 2, "n": 2}])
    project.run("log")
    found = changes(project.rows("log", "--offset", 3))
    assert found == [(1, "delete", 1)] * 2 + [(2, "insert", 2)] * 2


@pytest.mark.parametrize(
    ("before", "after"), [("1", "'1'"), ("1.25::decimal(5,2)", "1.5::decimal(5,1)")]
)
def test_all_changes_stop_at_a_type_that_cannot_show_the_old_rows(project, before, after):
    def define_with(value):
        reader = {"inputs": {"m": {"dataset": "m", "changes": "all"}}, "mode": "append"}
        define(
            project,
            {
                "m": {"sql": f"select id, {value} as v from raw"},
                "log": {**reader, "sql": "select id, v::text as v, _change from m"},
            },
        )

    define_with(before)
    project.write("raw", "merge", [{"id": 1}])
    project.tarn("run", "m", "log")
    define_with(after)
    project.run("m")
    message = project.fails("run", "log")
    assert "column v" in message and "tarn run log --full" in message
    assert project.run("log", "--full", "--allow-shrink")["rows_read"] == 1


def test_all_changes_stop_when_the_input_was_dropped(project):
    step = {"inputs": {"r": ALL}, "mode": "merge", "deleted_when": BY_CHANGE, "sql": "from r"}
    define(project, {"out": step}, datasets={"out": {"columns": COLUMNS, "primary_key": "id"}})
    project.write("raw", "merge", [{"id": 1}])
    project.run("out")
    project.tarn("drop", "raw", "--yes")
    project.write("raw", "merge", [{"id": 2}])
    assert "tarn run out --full" in project.fails("run", "out")
    project.run("out", "--full")
    assert project.rows("out") == [{"id": 2, "n": None}]


def test_check_knows_the_column_of_changes(project):
    def check(changes, columns):
        given = {"r": {"dataset": "t", "changes": changes}}
        step = {"inputs": given, "mode": "append", "sql": "select _change from r"}
        define(project, {"log": step}, datasets={"t": {"columns": columns}})
        return project.tarn("check", status=None).stderr

    assert check("all", COLUMNS) == ""
    assert "_change" in check(True, COLUMNS)
    assert "which changes: all would add" in check("all", {"_Change": "string"})
    assert "true, false or all" in check("every", COLUMNS)


@with_and_without_tail
def test_diff_without_versions_compares_the_last_two(project, tail):
    define(project, {}, tail)
    project.write("raw", "merge", BASE)
    assert "nothing to compare" in project.fails("diff", "raw", status=2)
    project.write("raw", "merge", [{"id": 9, "n": 1}])
    project.write("raw", "merge", [delete(5), {"id": 4, "n": 1}, {"id": 6, "n": 0}])
    assert [(d["change"], d["before"]["id"]) for d in project.json("diff", "raw")] == [
        ("changed", 4),
        ("removed", 5),
    ]
    assert len(project.json("diff", "raw", 0)) == 3
