"""`vars` and `macros`, wherever a user's SQL runs."""

import random

import pytest
from support.api import Server, token_for
from support.effort import EFFORT

ORDERS = {"columns": {"id": "int64", "placed": "date", "cents": "int64"}, "primary_key": "id"}
ROWS = [
    {"id": 1, "placed": "2023-12-31", "cents": 1000},
    {"id": 2, "placed": "2024-06-01", "cents": 250},
    {"id": 3, "placed": "2025-02-01", "cents": 4000},
]
VARS = {"start": "${START:-2024-01-01}", "rate": 0.2, "most": 5000}
MACROS = {
    "taxed(cents)": "dollars(cents * (1 + $rate))",
    "dollars(cents)": "(cents / 100)::decimal(16,2)",
}
MODEL = "select id, taxed(cents) as total\nfrom orders\nwhere placed >= $start"


def define(project, checks=None, **definitions):
    datasets = {"orders": ORDERS | {"checks": checks or {}}}
    project.define({"vars": VARS, "macros": MACROS, "datasets": datasets} | definitions)
    project.file("steps/totals.sql", MODEL)


def totals(project, *flags):
    project.run("totals", *flags)
    return {row["id"]: row["total"] for row in project.rows("totals")}


def test_a_step_takes_the_flag_then_the_environment_then_the_default(project):
    define(project)
    project.tarn("check")
    project.write("orders", "snapshot", ROWS)
    assert totals(project) == {2: "3", 3: "48"}
    project.env["START"] = "2025-01-01"
    assert totals(project) == {3: "48"}
    flags = ("--var", "start=2020-01-01", "--var=RATE=0.25")
    assert totals(project, *flags) == {1: "12.5", 2: "3.13", 3: "50"}
    assert totals(project) == {3: "48"}


def test_a_variable_has_the_type_of_its_default(project):
    expected = {
        "0.2": "DECIMAL(2,1)",
        "-7": "INTEGER",
        "3000000000": "BIGINT",
        "1e3": "DOUBLE",
        "true": "BOOLEAN",
        "'7'": "VARCHAR",
        "2024-01-01": "VARCHAR",
        "'${UNSET:-0.25}'": "DECIMAL(3,2)",
        "${UNSET:-${SEVEN:-0.5}}": "DECIMAL(2,1)",
        "${SEVEN:-1}0": "VARCHAR",
        "${SEVEN}": "VARCHAR",
    }
    project.env["SEVEN"] = "7"
    project.define("vars:\n" + "".join(f"  v{i}: {text}\n" for i, text in enumerate(expected)))
    sql = "select " + ", ".join(f"typeof($v{i}) as t{i}" for i in range(len(expected)))
    assert list(project.query(sql)[0].values()) == list(expected.values())
    sql = "select $v0 * 10 as a, date '2024-01-02' - $v1 as b, $v6 < date '2024-1-2' as c"
    assert project.query(sql, "--var", "v0=3") == [{"a": "30", "b": "2024-01-09", "c": True}]


def test_a_variable_is_a_value_and_never_sql(project):
    pieces = ["'", "''", '"', "\\", "--", "/*", "*/", "$$", "$v1", "\n", "\u00a0", ");", "é", "a"]
    chance = random.Random(1)
    texts = ["", "' or true --", "1; drop table t"]
    texts += ["".join(chance.choices(pieces, k=6)) for _ in range(60 * EFFORT)]
    names = [f"v{i}" for i in range(len(texts))]
    project.define({"vars": dict.fromkeys(names, "x"), "macros": {"third()": "$v2 -- it's"}})
    flags = [word for i, text in enumerate(texts) for word in ("--var", f"v{i}={text}")]
    sql = "select -- it's $nothing\n" + "".join(f"${name} as {name}, " for name in names)
    sql += "third() as third, '$v0' || $$ $v0$$ /* $v0 */ as \"$v0\""
    expected = dict(zip(names, texts, strict=True)) | {"third": texts[2], "$v0": "$v0 $v0"}
    assert project.query(sql, *flags) == [expected]


def test_a_number_in_a_variable_names_no_column(project):
    project.define({"vars": {"n": 1}})
    sql = "from (values (1, 2), (2, 1)) t(a, b) select a order by $n, b limit $n"
    assert project.query(sql) == [{"a": 2}]


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("strat=1", 'no variable named "strat"\nhint: did you mean start?'),
        ("rate=0.2 or true", "$rate must be a decimal"),
        ("most=1.5", "$most must be a whole number"),
        ("most=" + "9" * 39, "$most: the number has more than 38 digits"),
        ("rate", "write it as NAME=VALUE"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused_by_name(project, assignment, words):
    define(project)
    assert words in project.fails("run", "totals", "--var", assignment, status=2)
    assert not project.lake.exists()


def test_a_text_that_cannot_be_cast_is_named_and_one_from_the_environment_is_not_shown(project):
    define(project, checks={"late": "placed >= $start or id = 1"})
    project.write("orders", "snapshot", ROWS)
    assert '"soon" ($start)' in project.fails("run", "totals", "--var", "start=soon")
    project.env["START"] = "s3cret"
    write = ("write", "orders", "--mode", "merge")
    row = '{"id": 4, "placed": "2024-01-01", "cents": 1}'
    for said in project.fails("run", "totals"), project.fails(*write, stdin=row):
        assert "$start" in said
        assert "s3cret" not in said


def test_an_unset_variable_stops_only_the_sql_that_uses_it(project):
    define(project, vars=VARS | {"rate": "${RATE}"})
    project.tarn("check")
    project.write("orders", "snapshot", ROWS)
    assert "the variable RATE is not set" in project.fails("run", "totals")
    assert project.query("select $rate as r", "--var", "rate=x") == [{"r": "x"}]


def test_checks_of_both_kinds_use_them(project):
    few = {"sql": "select 1 from orders having dollars(sum(cents)) > dollars($most) * 2"}
    define(project, checks={"small": "dollars(cents) <= dollars($most)", "few": few})
    project.tarn("check")
    refused = project.write("orders", "snapshot", ROWS, "--var", "most=3999", status=1)
    assert "check small" in str(refused["error"])
    many = [ROWS[2] | {"id": n} for n in range(3)]
    assert "check few" in str(project.write("orders", "snapshot", many, status=1)["error"])
    assert project.write("orders", "snapshot", many, "--var", "most=6000")["inserted"] == 3


def test_a_macro_may_aggregate_have_defaults_and_be_called_in_any_way(project):
    project.define("""
        macros:
          share(n, places := 1): round(100 * n / sum(n) over (), places)
          total(n): sum(n)::bigint
          twice(n): n * 2
    """)
    sql = "select share(n) as a, SHARE(n.twice(), places := 0) as b from range(1, 3) t(n)"
    assert project.query(sql) == [{"a": 33.3, "b": 33}, {"a": 66.7, "b": 67}]
    sql = "select total(range) as a, list_transform([4], lambda x: twice(x))[1] as b from range(4)"
    assert project.query(sql) == [{"a": 6, "b": 8}]


@pytest.mark.parametrize(
    ("section", "entry", "words"),
    [
        ("vars", "1st: 1", "not a valid name"),
        ("vars", "ids: [1, 2]", "$ids must be a single value"),
        ("vars", "{n: 1, N: 2}", "variable N is defined twice"),
        ("vars", "n: ${WORD:-1}", '$n must be a whole number such as 30, not the value of "${WORD'),
        ("macros", "f: '1'", "not a macro's name and parameters"),
        ("macros", "f(a + 1): a", "not a macro's name and parameters"),
        ("macros", "lower(a): a", "DuckDB already has a function named lower"),
        ("macros", "f(a): a); select (1", "macro f:"),
        ("macros", "f(a): a from t", "must be one expression"),
        ("macros", "f(a): (select max(id) from orders)", "cannot read a table"),
        ("macros", "f(a): (from read_text(a))", "not available"),
        ("macros", "f(a): current_setting(a)", "not available"),
        ("macros", "{f(a): g(a), g(a): f(a)}", "calls itself"),
        ("macros", "f(a): a + $gone", 'no variable named "gone"'),
        ("macros", "f(a): a + b", "macro f:"),
    ],
)
def test_a_faulty_definition_is_named_with_its_line(project, section, entry, words):
    project.env["WORD"] = "s3cret"
    project.define(f"{section}:\n  {entry}\n")
    said = project.fails("check", status=2)
    assert "tarn.yaml:3: " in said
    assert words in said
    assert "s3cret" not in said


def test_a_fault_keeps_its_line_whatever_the_values_hold(project):
    define(project, vars=VARS | {"note": "a\nb\nc"})
    project.file("steps/a.sql", "select $note as note,\n$strat as start\nfrom orders")
    project.file("steps/b.sql", "select $note as note,\nnothing\n\nfrom orders")
    said = project.fails("check", status=2)
    assert 'steps/a.sql:2: step a: there is no variable named "strat"' in said
    assert "steps/b.sql:2: step b: " in said


def test_sql_that_another_engine_runs_is_refused_a_variable(project, db):
    db.execute("create table t (id integer primary key)")
    sync = {"from": "db", "into": "ids", "read": {"query": "select id from t where id < $most"}}
    datasets = {"orders": ORDERS, "ids": {"columns": {"id": "int64"}}}
    define(project, connectors={"db": db.connector}, syncs={"load": sync}, datasets=datasets)
    assert "$most has no value" in project.tarn("run", "load", status=None).stderr
    assert project.versions("ids") == []

    step = {"engine": "far", "inputs": {"o": "orders"}, "output": "ids", "sql": "select $most"}
    engines = {"far": {"type": "trino", "url": "http://127.0.0.1:1", "catalog": "delta"}}
    define(project, engines=engines, steps={"remote": step}, datasets=datasets)
    assert "cannot use the variable $most" in project.fails("check", status=2)


def test_a_query_over_http_has_them_but_not_the_servers_environment(project, daemons):
    hidden = {"key": "${KEY}", "floor": "${FLOOR:-1}"}
    roles = {"reader": {"grants": ["view:dataset"]}}
    define(project, vars=VARS | hidden, macros=MACROS | {"key_of()": "$key"}, roles=roles)
    project.env |= {"KEY": "s3cret", "FLOOR": "31337"}
    project.write("orders", "snapshot", ROWS)
    server = Server(daemons, "serve", admin=token_for(project, "reader"))

    def ask(sql, **given):
        return server.post("/api/query", {"sql": sql, "vars": given})

    assert ask(MODEL, rate=1, start="2025-01-01").json["items"] == [{"id": 3, "total": "80"}]
    assert len(server.post("/api/query", {"sql": MODEL}).json["items"]) == 2
    for sql in "select $key", "select key_of()", "select $floor":
        refused = ask(sql)
        assert refused.status == 400
        assert "comes from the server's environment" in refused.detail
    assert ask("select $floor + 1 as n", floor=2).json["items"] == [{"n": 3}]
    for given, words in [
        ({"floor": "x"}, "$floor must be a whole number"),
        ({"other": 1}, 'no variable named "other"'),
        ({"rate": [1]}, "vars must be an object"),
        ({"start": "a\0b"}, "without NUL"),
    ]:
        refused = ask("select 1", **given)
        assert (refused.status, words in refused.detail) == (400, True)
