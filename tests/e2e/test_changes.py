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
    ("order", "field", "left"),
    [("", "_change", 1), ("order by _change desc", "_change", 0), ("", "op", 0)],
)
def test_an_upsert_beats_a_delete_only_by_the_inputs_own_mark_and_without_an_order(
    project, order, field, left
):
    sql = f"""select id, n, _change as {field} from
        (from r where _change = 'insert' union all from r where _change = 'delete' {order})"""
    rule = {"field": field, "equals": "delete"}
    step = {"inputs": {"r": ALL}, "mode": "merge", "deleted_when": rule, "sql": sql}
    define(project, {"out": step}, datasets={"out": {"columns": COLUMNS, "primary_key": "id"}})
    for n in (1, 2):
        project.write("raw", "merge", [{"id": 1, "n": n}])
        project.run("out")
    assert len(project.rows("out")) == left


def test_an_upsert_beats_a_sources_mark_of_the_same_key(project, db):
    db.script("create table t (id integer primary key, code); insert into t values (9, 'a')")
    step = {
        "inputs": {"t": {"dataset": "shop.t", "changes": True}},
        "mode": "merge",
        "deleted_when": {"field": "_deleted", "equals": True},
        "sql": "select code, id, _deleted from (from t where not _deleted union all "
        "from t where _deleted)",
    }
    project.define(
        {
            "connectors": {"db": {"type": "sqlite", "path": "shop.db"}},
            "sources": {"shop": {"from": "db"}},
            "datasets": {"codes": {"primary_key": "code"}},
            "steps": {"codes": step},
        }
    )
    project.tarn("run", "codes", "--upstream")
    db.script("update t set id = 1")
    project.tarn("run", "codes", "--upstream")
    assert project.query("select code, id from codes") == [{"code": "a", "id": 1}]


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
