"""Unit tests, and `tarn test`."""

import pytest

PAYMENTS = {"columns": {"id": "int64", "order_id": "int64", "amount": "decimal(9,2)"}}
TOTALS = "select order_id, sum(amount) as amount, count(*) as n from staged group by all"


def define(project, tests, models=None, **sections):
    models = models or {"staged": "from payments", "totals": TOTALS}
    sections = {"datasets": {"payments": PAYMENTS}} | sections
    steps = {name: sql if isinstance(sql, dict) else {"sql": sql} for name, sql in models.items()}
    project.define({"steps": steps, "tests": tests, **sections})


def of_totals(given, expect):
    return {"step": "totals", "given": {"staged": given}, "expect": expect}


def outcomes(project, *ids, status=0):
    return {found["id"]: found for found in project.json("test", *ids, status=status)}


def test_they_run_before_anything_is_built_and_leave_nothing(project):
    given = [{"order_id": 1, "amount": 2}, {"order_id": 2}, {"ORDER_ID": 1, "amount": 0.5}]
    tests = {
        "adds-up": of_totals(given, [{"order_id": 2}, {"order_id": 1, "amount": "2.50"}]),
        "no-input": {"step": "totals", "expect": []},
    }
    datasets = {"payments": PAYMENTS, "totals": {"checks": {"one": {"unique": "order_id"}}}}
    define(project, tests, datasets=datasets)
    assert project.tarn("test").stdout.splitlines() == [
        "ok       adds-up   test of totals",
        "ok       no-input  test of totals",
        "skipped  totals    check one: totals has no version yet",
        "2 passed, 1 skipped.",
    ]
    assert project.json("check")[0]["tests"] == 2
    assert [path.name for path in project.path.iterdir()] == ["tarn.yaml"]


def test_a_failure_shows_the_missing_and_the_unexpected_rows(project):
    given = [{"order_id": n, "amount": 1} for n in range(13)]
    tests = {
        "differs": of_totals(given[:2], [{"order_id": 0, "n": 1}, {"order_id": 1, "n": 2}]),
        "twice": of_totals(given[:2], [{"n": 1}] * 3),
        "many": of_totals(given, []),
    }
    define(project, tests)
    assert project.tarn("test", "differs", status=1).stdout.splitlines() == [
        "failed   differs  test of totals",
        "  1 missing row:",
        '    {"order_id":1,"n":2}',
        "  1 unexpected row:",
        '    {"order_id":1,"n":1}',
        "1 failed.",
    ]
    found = outcomes(project, status=1)
    assert (found["twice"]["missing"], found["twice"]["unexpected"]) == ([{"n": 1}], [])
    assert (found["many"]["unexpected_count"], len(found["many"]["unexpected"])) == (13, 10)


def test_stored_rows_are_no_part_of_a_test_and_are_held_to_every_check(project):
    checks = {
        "positive": "amount > 0",
        "one": {"unique": "order_id"},
        "small": {"column": "amount", "max": 1, "severity": "warn"},
    }
    tests = {"empty": {"step": "staged", "expect": []}}
    define(project, tests)
    rows = [{"id": 1, "order_id": 1, "amount": 5}, {"id": 2, "order_id": 2, "amount": -1}]
    project.write("payments", "snapshot", rows)
    define(project, tests, datasets={"payments": PAYMENTS | {"checks": checks}})
    found = outcomes(project, status=1)
    assert {name: of["status"] for name, of in found.items()} == {
        "empty": "passed",
        "positive": "failed",
        "one": "passed",
        "small": "warned",
    }
    assert found["positive"]["rows"] == [{"id": 2, "order_id": 2, "amount": "-1"}]
    del checks["positive"]
    define(project, tests, datasets={"payments": PAYMENTS | {"checks": checks}})
    assert project.tarn("test").stdout.endswith("2 passed, 1 warned.\n")
    assert len(project.json("runs")) == len(project.versions("payments")) == 1


def test_ids_choose_tests_and_checks(project):
    tests = {"first": {"step": "staged", "expect": []}, "second": {"step": "totals", "expect": []}}
    checked = {"checks": {"one": {"unique": "order_id"}}}
    datasets = {"payments": PAYMENTS, "totals": checked}
    define(project, tests, datasets=datasets, pipelines={"all": {"steps": ["*"]}})
    for ids, chosen in [
        (["second"], ["second"]),
        (["totals", "second"], ["second", "one"]),
        (["stag*"], ["first"]),
        (["all"], ["first", "second", "one"]),
        (["payments"], []),
    ]:
        assert list(outcomes(project, *ids)) == chosen
    assert "did you mean second" in project.fails("test", "secnd", status=2)


def test_values_of_every_type_go_through_as_they_are(project):
    row = {
        "string": "it's",
        "boolean": True,
        "int64": 2**63 - 1,
        "float64": 0.1,
        "decimal": "12345678901234567890.123456789",
        "date": "2024-02-29",
        "timestamp": "2024-02-29T10:00:00.000001+01:00",
        "json": {"b": [1, None], "a": "x"},
        "binary": "AAH/",
    }
    columns = {f"c_{kind}": kind for kind in row}
    given = {f"c_{kind}": value for kind, value in row.items()}
    respelt = {"c_timestamp": "2024-02-29 09:00:00.000001", "c_json": {"a": "x", "b": [1, None]}}
    tests = {
        "same": {
            "step": "m",
            "given": {"t": [given, {}]},
            "expect": [given | respelt, {"c_date": None}],
        },
        "empty": {"step": "m", "given": {"t": [{"c_string": ""}]}, "expect": [{"c_string": None}]},
    }
    define(project, tests, {"m": "from t"}, datasets={"t": {"columns": columns}})
    found = outcomes(project, status=1)
    assert (found["same"]["status"], found["empty"]["unexpected"]) == ("passed", [{"c_string": ""}])


def test_they_use_variables_and_macros(project):
    test = {"step": "m", "given": {"payments": [{"amount": 2}]}, "expect": [{"n": 6}]}
    models = {"m": "select scaled(amount) as n from payments"}
    define(project, {"t": test}, models, vars={"rate": 3}, macros={"scaled(x)": "x * $rate"})
    project.tarn("test")
    assert outcomes(project, "--var", "rate=4", status=1)["t"]["unexpected"] == [{"n": "8"}]


def test_a_table_that_no_source_has_loaded_takes_its_columns_from_the_rows(project):
    sql = "select id + 1 as id, year(day) as y, price * 2 as p from shop.item where not _deleted"
    row = {"id": 1, "day": "2024-01-02", "price": 1.25}
    gone = row | {"_deleted": True}
    tests = {
        "whole": {
            "step": "m",
            "given": {"shop.item": [row]},
            "expect": [{"id": 2, "y": 2024, "p": 2.5}],
        },
        "marked": {"step": "m", "given": {"shop.item": [row, gone]}, "expect": [{"id": 2}]},
        "part": {"step": "m", "given": {"shop.item": [{"id": 1}]}, "expect": []},
    }
    db = {"type": "sqlite", "path": "${NOT_SET}"}
    define(project, tests, {"m": sql}, connectors={"db": db}, sources={"shop": {"from": "db"}})
    found = outcomes(project, status=1)
    assert [found[name]["status"] for name in tests] == ["passed", "passed", "failed"]
    assert "the columns of shop.item are not known yet" in found["part"]["error"]


def test_a_step_that_reads_changes_is_given_those(project):
    step = {
        "inputs": {"new": {"dataset": "payments", "changes": "all"}},
        "mode": "merge",
        "sql": "select id, _change from new",
        "deleted_when": {"field": "_change", "equals": "delete"},
    }
    rows = [{"id": 1, "_change": "delete"}]
    tests = {
        name: {"step": "m", "given": {name: rows}, "expect": rows} for name in ("new", "payments")
    }
    datasets = {"payments": PAYMENTS, "m": {"primary_key": "id"}}
    define(project, tests, {"m": step}, datasets=datasets)
    assert project.tarn("test").stdout.endswith("2 passed.\n")


def test_the_folder_is_read_only_on_request(project):
    define(project, {})
    project.file("tests/compose.yaml", "services: [a, b]\n---\nstep: 1\n")
    assert "folders: [tests]" in project.tarn("test").stderr
    (project.path / "tests/compose.yaml").unlink()
    define(project, {}, folders=["test"])
    assert "did you mean tests?" in project.fails("check", status=2)
    define(project, {}, folders=["tests"])
    project.file("tests/mart/t.yml", "t:\n  step: totals\n  given: {}\n  expect: [{n: 1}]\n")
    assert list(outcomes(project, status=1)) == ["t"]
    project.file("tests/mart/t.yml", "t:\n  step: totals\n  given: {}\n  expects: []\n")
    assert "tests/mart/t.yml:4: " in project.fails("check", status=2)


def test_faults_of_the_definition_are_found_when_it_loads(project):
    wrong = {
        "did you mean totals": {"step": "total", "expect": []},
        "has no expect": {"step": "totals"},
        "did you mean staged": {"step": "totals", "given": {"stage": []}, "expect": []},
        "must be a list": of_totals({"id": 1}, []),
        "must be a mapping": of_totals([1], []),
        "names no column": of_totals([], [{}]),
        "runs a program": {"step": "program", "expect": []},
    }
    program = {"run": ["cat"], "inputs": {"t": "staged"}, "output": "payments"}
    models = {"staged": "from other", "totals": TOTALS, "program": program}
    tests = {f"t{i}": test for i, test in enumerate(wrong.values())}
    define(project, tests, models, datasets={"payments": PAYMENTS, "other": PAYMENTS})
    error = project.fails("test", status=2)
    assert [words for words in wrong if words not in error] == []


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (of_totals([{"amont": 1}], []), "did you mean amount"),
        (of_totals([], [{"total": 1}]), 'unknown column "total"'),
        (of_totals([{"amount": "1.234"}], []), "amount"),
        (of_totals([], [{"n": "many"}]), "not a whole number"),
    ],
)
def test_rows_that_do_not_fit_fail_that_test_and_tarn_check(project, test, words):
    define(project, {"wrong": test, "right": of_totals([], [])})
    found = outcomes(project, status=1)
    assert found["right"]["status"] == "passed"
    for error in found["wrong"]["error"], project.fails("check", status=2):
        assert "tarn.yaml:" in error
        assert words in error
