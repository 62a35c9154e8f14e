"""`sql_types: keep`: SQL sees a model's columns in the types that its query gave."""

import random

import pytest
from support.api import Server, token_for
from support.effort import EFFORT
from support.sql_values import KEY_TYPES, ONLY_NESTED, SCALARS, nested

RAW = {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id"}
TYPED = "select id::int as id, [n, 2]::int[] as l, timestamp '2026-01-01' as t from raw"
SEEN = "select id, typeof(id) || ' ' || l[1] || ' ' || len(l) || ' ' || t as seen"


def define(project, models, keep=True, **sections):
    datasets = {"raw": RAW} | sections.pop("datasets", {})
    settings = {"sql_types": "keep"} if keep else {}
    project.define({**settings, "datasets": datasets, **sections})
    for name, sql in models.items():
        project.file(f"steps/{name}.sql", sql)


def put(project, *pairs):
    project.write("raw", "merge", [{"id": key, "n": n} for key, n in pairs])


def seen(key, n):
    return {"id": key, "seen": f"INTEGER {n} 2 2026-01-01 00:00:00"}


def type_in_sql(project, dataset, column):
    return project.query(f"select typeof({column}) as t from {dataset} limit 1")[0]["t"]


def assert_come_back(project, values):
    """Stores each expression in a column, over a row of nulls, and compares what is read."""
    stored = ", ".join(f"{value} as c{i}" for i, value in enumerate(values))
    facts = "typeof({0}) || ' ' || {0}::varchar"
    pairs = ", ".join(
        f"[{facts.format(f'c{i}')}, {facts.format(f'({value})')}] as c{i}"
        for i, value in enumerate(values)
    )
    nulls = " and ".join(f"c{i} is null" for i in range(len(values)))
    models = {
        "a": f"select 1 as id, {stored} from raw union all by name select 2 as id",
        "b": f"select {pairs}, (select {nulls} from a where id = 2) as nulls from a where id = 1",
    }
    define(project, models)
    put(project, (1, 1))
    project.tarn("run", "b", "--upstream")
    (row,) = project.rows("b")
    assert row.pop("nulls") is True
    assert [(got, want) for got, want in row.values() if got != want or not got] == []


def test_every_scalar_type_comes_back(project):
    assert_come_back(project, [value for values in SCALARS.values() for value in values])


@pytest.mark.parametrize("form", ["[{0}]", "{{'v': array_value({0})}}", "MAP {{1: [{0}]}}"])
def test_every_type_comes_back_from_inside_another(project, form):
    lists = [[*values, *ONLY_NESTED.get(name, []), "null"] for name, values in SCALARS.items()]
    assert_come_back(project, [form.format(", ".join(items)) for items in lists])


def test_every_type_comes_back_as_a_maps_key(project):
    keys = [SCALARS[name] + ONLY_NESTED.get(name, []) for name in KEY_TYPES]
    assert_come_back(project, [f"map([{', '.join(k)}], range({len(k)}))" for k in keys])


def test_wide_decimals_come_back_among_narrow_ones(project):
    value = "{'d': [(range * 1e13::bigint + 0.25)::decimal(38,2)]}"
    define(
        project,
        {"a": f"select range, if(range % 7 > 0, {value}, null) as v from range(995, 1005), raw"},
    )
    put(project, (1, 1))
    project.run("a")
    assert project.query(f"select count(*) as n from a where v = {value}") == [{"n": 9}]


@pytest.mark.parametrize("seed", range(2 * EFFORT))
def test_random_nested_types_come_back(project, seed):
    rng = random.Random(seed)
    assert_come_back(project, [rng.choice(nested(rng, 3)) for _ in range(25)])


def test_nulls_and_lists_of_no_type_come_back(project):
    define(project, {"a": "select null as n, [] as l, {'x': null} as s, map() as m from raw"})
    put(project, (1, 1))
    project.run("a")
    assert project.query(
        "select n + 1 as n, len(l) as l, s.x, cardinality(m)::int as m from a"
    ) == [{"n": None, "l": 0, "x": None, "m": 0}]


@pytest.mark.parametrize(
    "value, named",
    [
        ("union_value(k := 1)", "a UNION"),
        ("[{'u': union_value(k := 1)}]", "a UNION"),
        ("1::variant", "a VARIANT"),
        ("'POINT(1 2)'::geometry", "a GEOMETRY"),
        ("map(['1'::json], [1])", "a MAP whose keys"),
        ("map([[1]], [1])", "a MAP whose keys"),
        ("row(1, 2)", "a STRUCT without names"),
        ("[" * 33 + "1" + "]" * 33, "32 deep"),
    ],
)
def test_a_type_that_cannot_come_back_is_refused_by_name(project, value, named):
    define(project, {"a": f"select {value} as odd from raw"})
    put(project, (1, 1))
    for command in (["check"], ["run", "a"]):
        result = project.tarn(*command, status=None)
        said = result.stdout + result.stderr
        assert result.returncode and "steps/a.sql" in said and "column odd holds" in said
        assert named in said and "cast it in the query" in said
    define(project, {}, keep=False)
    assert project.run("a")["inserted"] == 1


def test_the_setting_changes_what_sql_sees_and_not_what_is_stored(project):
    models = {
        "b": "select timestamp '2026-01-01' t, [1, 2] l from raw",
        "c": "select t::text as t, l[1] as first, len(l) as size from b",
    }
    define(project, models, keep=False)
    put(project, (1, 1))
    assert (
        "step c reads the lists, structs and maps of b (l) as JSON" in project.tarn("check").stderr
    )
    project.tarn("run", "c", "--upstream")
    plain = [{"t": "2026-01-01 00:00:00+00", "first": 2, "size": 5}]
    assert project.rows("c") == plain
    rows, (before,) = project.rows("b"), project.json("describe", "b")

    define(project, {})
    assert "JSON" not in project.tarn("check").stderr
    project.tarn("run", "c", "--upstream")
    assert project.rows("c") == [{"t": "2026-01-01 00:00:00", "first": 1, "size": 2}]
    assert project.rows("b") == rows == project.query("from b")
    (after,) = project.json("describe", "b")
    assert [column.pop("sql_type") for column in after["columns"]] == ["TIMESTAMP", "INTEGER[]"]
    assert after["columns"] == before["columns"]
    assert "INTEGER[]" in project.tarn("describe", "b").stdout

    define(project, {}, keep=False)
    project.run("c")
    assert project.rows("c") == plain


def test_declared_columns_are_seen_as_declared(project):
    models = {"a": "select [1, 2] as l from raw", "b": "select typeof(l) as t from a"}
    define(project, models, datasets={"a": {"columns": {"l": "json"}}})
    assert "declare no columns" in project.tarn("check").stderr
    put(project, (1, 1))
    project.tarn("run", "b", "--upstream")
    assert project.rows("b") == [{"t": "JSON"}]


def test_types_are_known_before_anything_is_built(project):
    define(project, {"a": TYPED, "b": "from a", "c": "select unnest(l) + 1 as n from b"})
    project.tarn("check")
    project.tarn("run", "c", "--upstream", "--dry-run")
    assert project.run("c")["rows_read"] == 0
    define(project, {}, keep=False)
    assert "steps/c.sql" in project.fails("check", status=2)


@pytest.mark.parametrize("tail", [False, True])
def test_every_way_to_read_an_input_has_the_types(project, tail):
    new, every = ({"a": {"dataset": "a", "changes": changes}} for changes in (True, "all"))
    steps = {
        "a": {
            "inputs": {"raw": {"dataset": "raw", "changes": True}},
            "mode": "merge",
            "sql": TYPED,
        },
        "whole": {"sql": f"{SEEN} from a"},
        "merged": {"inputs": new, "mode": "merge", "sql": f"{SEEN} from a"},
        "appended": {"inputs": new, "mode": "append", "sql": f"{SEEN} from a"},
        "feed": {"inputs": every, "mode": "append", "sql": f"{SEEN}, _change from a"},
    }
    datasets = {"a": {"primary_key": "id", "tail": tail}, "merged": {"primary_key": "id"}}
    define(project, {}, steps=steps, datasets=datasets, pipelines={"all": {"steps": list(steps)}})
    put(project, *((key, 0) for key in range(200)))
    project.run("all")
    put(project, (1, 7), (200, 8))
    assert not any(step["warnings"] for step in project.run("all")["steps"])
    assert bool((project.json("describe", "a")[0]["tail"] or {}).get("changes")) == tail

    def found(dataset):
        return project.query(f"from {dataset} where id in (1, 200) order by all")

    assert found("whole") == found("merged") == [seen(1, 7), seen(200, 8)]
    assert found("appended") == [seen(1, 0), seen(1, 7), seen(200, 8)]
    changes = [(1, 0, "delete"), (1, 0, "insert"), (1, 7, "insert"), (200, 8, "insert")]
    assert found("feed") == [seen(key, n) | {"_change": change} for key, n, change in changes]


@pytest.mark.parametrize("check", ["list_sum(l) < 9", {"sql": "from a where list_sum(l) >= 9"}])
def test_checks_see_the_types(project, check):
    define(project, {"a": TYPED}, datasets={"a": {"checks": {"small": check}}})
    project.tarn("check")
    put(project, (1, 6))
    project.run("a")
    put(project, (2, 7))
    assert "check small" in project.run("a", status=1)["error"]


RICH = """select id::int as id, if(n > 2, 'hi', 'lo')::enum('lo', 'hi') as e, n::hugeint as h,
    time '00:00' + to_hours(n) as tm, timestamp '2026-01-01' + to_days(n::int) as t,
    md5(id::text)::uuid as u, (n / 10)::float as f, [n, 9]::int[] as l, array_value(n, 9) as pair,
    {'x': n, 'd': n * 1.5, 'text': n::text} as s, map {n: [n / 2]} as m from raw"""


@pytest.mark.parametrize("tail", [False, True])
def test_incremental_models_follow_keys_and_values_of_kept_types(project, tail):
    totals = "list(l order by id) as ls, sum(s.d) as d, max(m) as m"
    models = {f"by_{k}": (f"select {k}, {totals} from a group by {k}", k) for k in "ehtu"}
    models["a"] = RICH, "id"
    models["joined"] = "select b.id, a.f, b.s from a join a b on a.id = b.l[1]", "id"
    define(
        project,
        {name: sql for name, (sql, _) in models.items()},
        steps={name: {"incremental": True} for name in models},
        datasets={name: {"primary_key": key, "tail": tail} for name, (_, key) in models.items()},
        pipelines={"all": {"steps": ["*"]}},
    )
    put(project, *((key, key % 4) for key in range(40)), (40, 8))
    project.run("all")
    project.write("raw", "merge", [{"id": 1, "n": 7}, {"$delete": {"id": 40}}, {"id": 41, "n": 0}])
    log = project.tarn("logs", project.run("all")["run_id"]).stdout
    assert log.count("computed again") == len(models), log
    assert not any(step["new_version"] for step in project.run("all", "--force")["steps"])


def test_an_incremental_model_sees_changes_as_stored_once_the_setting_is_gone(project):
    models = {"a": "select id, [n, 9] as l from raw", "b": "select id, l[1] as v from a"}
    keyed = {"datasets": {name: {"primary_key": "id"} for name in models}}
    define(project, models, **keyed)
    for n in (1, 2):
        put(project, (n, n))
        project.run("a")
    project.tarn("restore", "a", 0)
    define(project, {}, keep=False, steps={"b": {"incremental": True}}, **keyed)
    project.run("b")
    project.tarn("restore", "a", 1)
    assert project.run("b")["rows_read"] == 1
    assert [row["v"] for row in project.rows("b")] == [9, 9]


def try_unit_test(project, given, expect, *command, status=0):
    test = {"step": "b", "given": {"a": [given]}, "expect": [expect]}
    define(project, {"a": RICH, "b": "select *, l[1] + s.x as total from a"}, tests={"t": test})
    result = project.tarn(*command, status=status)
    return result.stdout + result.stderr


def test_unit_tests_read_their_values_in_the_kept_types(project):
    uuid = "c4ca4238-a0b9-2382-0dcc-509a6f75849b"
    given = {"tm": "9:30", "u": uuid.upper(), "f": 0.1, "l": [1], "s": {"x": 2, "text": "1.50"}}
    expect = given | {"tm": "09:30:00.0", "u": uuid, "total": 3}
    floats = {"m": {"01": ["nan", 0.5, None]}, "pair": [1, 2], "e": "hi"}
    try_unit_test(project, given | floats, expect | floats, "test")
    said = try_unit_test(project, given, expect | {"s": {"x": 2, "text": "1.5"}}, "test", status=1)
    assert "1 missing row" in said


def test_a_unit_tests_list_may_hold_any_type(project):
    texts = {"boolean": "true", "timestamp_s": "2026-01-01 10:00:00", "date": "2026-01-02"}
    texts |= {"timestamptz": "2026-01-01 10:00:00+00", "hugeint": "9" * 30, "float": "0.1"}
    lists = ", ".join(f"[]::{name}[] as c_{name}" for name in [*texts, "blob", "json"])
    given = {f"c_{name}": [text] for name, text in texts.items()}
    expect = {f"c_{name}": text for name, text in texts.items()}
    test = {
        "step": "b",
        "given": {"a": [given | {"c_blob": ["YWI="], "c_json": [{"k": 1}]}]},
        "expect": [expect | {"c_blob": "ab", "c_json": '{"k":1}'}],
    }
    models = {"a": f"select {lists} from raw", "b": "select (columns(*))[1]::text from a"}
    define(project, models, tests={"t": test})
    project.tarn("test")


@pytest.mark.parametrize(
    "row, named",
    [
        ({"e": "mid"}, 'unknown enum value "mid"'),
        ({"s": {"xx": 1}}, 'unknown field "xx"'),
        ({"s": {"x": "abc"}}, '"abc"'),
        ({"s": {"d": 1.25}}, "1.25"),
        ({"l": [1.7]}, "1.7"),
        ({"l": 5}, "must be a list"),
        ({"pair": [1]}, "must have 2 values"),
        ({"m": {"one": []}}, '"one"'),
        ({"tm": "noon"}, "noon"),
    ],
)
def test_a_unit_tests_value_that_is_not_of_its_type_is_refused(project, row, named):
    for given, expect, command in ((row, {"id": None}, "check"), ({"id": 1}, row, "test")):
        said = try_unit_test(project, given, expect, command, status=2 if command == "check" else 1)
        assert named in said and "tarn.yaml:" in said


def test_the_api_shows_and_queries_the_types(project, daemons):
    define(project, {"a": TYPED})
    put(project, (1, 5))
    project.run("a")
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    assert server.post("/api/query", {"sql": f"{SEEN} from a"}).json["items"] == [seen(1, 5)]
    assert server.get("/api/datasets/a").json["columns"][1]["sql_type"] == "INTEGER[]"


def test_restore_history_and_upkeep_keep_the_types(project):
    define(project, {"a": TYPED}, datasets={"a": {"primary_key": "id", "history": True}})
    for n in (5, 6):
        put(project, (1, n))
        project.run("a")
    project.run("history.a")
    project.tarn("maintain")
    assert project.query(f"{SEEN} from history.a order by all") == [seen(1, 5), seen(1, 6)]

    define(
        project,
        {"a": TYPED.replace("[n, 2]::int[]", "{'n': n}")},
        datasets={"a": {"primary_key": "id", "history": True}},
    )
    project.run("a")
    project.run("history.a")
    assert project.query("select l.n from a") == [{"n": 6}]
    assert type_in_sql(project, "history.a", "l") == "JSON"
    assert [row["l"] for row in project.query("from history.a order by _valid_from")] == [
        [5, 2],
        [6, 2],
        {"n": 6},
    ]
    project.tarn("restore", "a", 0)
    project.tarn("maintain")
    project.tarn("verify")
    assert project.query(f"{SEEN} from a") == [seen(1, 5)]


def append(project, value, *flags, **options):
    define(project, {"a": f"select {value} as v from raw"}, steps={"a": {"mode": "append"}})
    return project.run("a", *flags, **options)


@pytest.mark.parametrize(
    "first, second, both, texts",
    [
        ("1::smallint", "70000", "INTEGER", ["1", "70000"]),
        ("1", "2::bigint", "BIGINT", ["1", "2"]),
        ("[1]", "[2::bigint]", "BIGINT[]", ["[1]", "[2]"]),
        ("[1]", "'2'::json", "JSON", ["2", "[1]"]),
        (
            "{'a': 1}",
            "{'b': 2, 'a': 3}",
            "STRUCT(b INTEGER, a INTEGER)",
            ["{'b': 2, 'a': 3}", "{'b': NULL, 'a': 1}"],
        ),
        ("'x'::enum('x')", "'y'::enum('y', 'x')", "ENUM('y', 'x')", ["x", "y"]),
    ],
)
def test_a_model_that_keeps_its_rows_can_widen_a_type(project, first, second, both, texts):
    define(project, {})
    put(project, (1, 1))
    append(project, first)
    assert append(project, second)["warnings"] == []
    assert project.query("select typeof(v) as t, v::text as v from a order by 2") == [
        {"t": both, "v": text} for text in texts
    ]
    assert "SQL sees column v of a as " in append(project, first)["warnings"][0]
    assert type_in_sql(project, "a", "v") == both


def test_a_type_that_the_stored_rows_do_not_fit_needs_a_rebuild(project):
    define(project, {})
    put(project, (1, 1))
    append(project, "[1]")
    define(project, {"a": "select {'x': 1} as v from raw"}, steps={"a": {"mode": "append"}})
    said = project.fails("check", status=2)
    assert "cannot change its SQL type from INTEGER[]" in said and "tarn run a --full" in said
    assert project.tarn("run", "a", status=None).returncode
    assert project.query("select v[1] as v from a") == [{"v": 1}]
    project.run("a", "--full", "--allow-shrink")
    assert project.query("select v.x from a") == [{"x": 1}]


def test_steps_that_read_changes_notice_another_type(project):
    new, every = ({"a": {"dataset": "a", "changes": changes}} for changes in (True, "all"))
    sql = "select id, t::text as t from a"
    steps = {
        "merged": {"inputs": new, "mode": "merge", "sql": sql},
        "appended": {"inputs": new, "mode": "append", "sql": sql},
        "feed": {"inputs": every, "mode": "append", "sql": sql},
    }
    sections = {"steps": steps, "datasets": {"merged": {"primary_key": "id"}}}
    define(project, {"a": TYPED}, keep=False, **sections)
    put(project, (1, 1))
    project.tarn("run", "a", *steps)
    define(project, {}, **sections)
    project.tarn("run", "a", "merged")
    assert project.rows("merged") == [{"id": 1, "t": "2026-01-01 00:00:00"}]
    record = project.run("appended")
    assert record["inserted"] == 0 and "has changed its SQL type" in record["warnings"][0]
    assert "has changed its type" in project.run("feed", status=1)["error"]


def test_new_projects_keep_types(project):
    project.tarn("init")
    assert "\nsql_types: keep" in (project.path / "tarn.yaml").read_text()
    (project.path / "tarn.yaml").unlink()
    project.tarn("add", "data/orders.csv")
    assert "\nsql_types: keep" in (project.path / "tarn.yaml").read_text()
    project.tarn("check")
