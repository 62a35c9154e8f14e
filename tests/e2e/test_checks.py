"""A dataset's checks, and rows that are set aside."""

import pytest
from support.project import json_lines

HAS_CUSTOMER = "select o.id from orders o anti join customers c on c.id = o.customer order by 1"


def define(project, checks, **sync):
    columns = {"id": "int64", "customer": "int64?", "amount": "int64?"}
    project.define(
        {
            "connectors": {"erp": {"type": "exec", "command": ["cat", "orders.jsonl"]}},
            "datasets": {
                "customers": {"columns": {"id": "int64"}},
                "orders": {"columns": columns, "primary_key": "id", "checks": checks},
            },
            "syncs": {"load": {"from": "erp", "into": "orders", "mode": "merge", **sync}},
        }
    )


def load(project, rows, *flags, **options):
    project.file("orders.jsonl", json_lines(rows))
    return project.run("load", *flags, **options)


def ids(project):
    return sorted(row["id"] for row in project.rows("orders"))


def test_a_row_that_makes_a_condition_false_is_refused_and_a_null_is_not(project):
    define(project, {"not-negative": "amount >= 0"})
    error = load(project, [{"id": 1, "amount": 5}, {"id": 2, "amount": -5}], status=1)["error"]
    assert "stdout:2" in error
    assert "not-negative" in error
    load(project, [{"id": 3}])
    assert ids(project) == [3]


def test_each_of_several_conditions_answers_for_itself(project):
    checks = {
        "known": "id > 0",
        "small": "amount < 10",
        "fits": "if(customer = 999, error('no'), true)",
    }
    define(project, checks, on_bad_row="quarantine")
    rows = [{"id": n, "amount": 99 if n == 4000 else 1} for n in range(1, 6000)]
    assert load(project, [*rows, {"id": 0}])["inserted"] == len(rows) - 1
    causes = [reject["cause"].split()[1] for reject in project.json("rejects", "load")]
    assert sorted(causes) == ["known", "small"]
    assert "check fits: " in load(project, [{"id": 1, "customer": 999}], status=1)["error"]


def test_quarantine_commits_the_rest_and_says_where_the_rejects_are(project):
    define(project, {"not-negative": "amount >= 0"}, on_bad_row="quarantine")
    rows = [{"id": 1, "amount": 5}, {"id": 2, "amount": -5}, {"id": 3, "amount": "many"}]
    of_program, of_rows = load(project, rows, "--dry-run")["warnings"]
    assert "still runs the program" in of_program
    assert of_rows == "2 rows would be quarantined"
    record = load(project, rows)
    assert (record["inserted"], record["rejected"]) == (1, 2)
    assert record["warnings"] == [f"2 rows quarantined: see `tarn rejects {record['run_id']}`"]
    assert len(project.lines("rejects", record["run_id"])) == 2
    assert ids(project) == [1]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_query_that_finds_rows_fails_the_run_and_shows_the_first(project, flags):
    define(project, {"has-customer": {"sql": HAS_CUSTOMER}})
    project.write("customers", "snapshot", [{"id": 1}])
    rows = [{"id": n, "customer": n} for n in range(1, 14)]
    error = load(project, rows, *flags, status=1)["error"]
    assert "has-customer found 12 rows" in error
    assert [n for n in range(1, 14) if f'{{"id":{n}}}' in error] == list(range(2, 12))
    assert project.versions("orders") == []


def test_a_query_with_severity_warn_only_warns(project):
    define(project, {"has-customer": {"sql": HAS_CUSTOMER, "severity": "warn"}})
    (warning,) = load(project, [{"id": 7, "customer": 1}])["warnings"]
    assert "has-customer found 1 row" in warning
    assert ids(project) == [7]


def test_a_query_sees_stored_rows_with_the_changes_applied(project):
    define(
        project, {"budget": {"sql": "select sum(amount) as total from orders having total > 10"}}
    )
    load(project, [{"id": 1, "amount": 6}])
    assert "12" in load(project, [{"id": 2, "amount": 6}], status=1)["error"]
    project.write("orders", "merge", [{"id": 2, "amount": 6}], status=1)
    load(project, [{"id": 2, "amount": 6}, {"$delete": {"id": 1}}])
    assert ids(project) == [2]


def test_checks_that_do_not_bind_are_found_before_any_run(project):
    define(project, {"first": "amont >= 0", "second": {"sql": "from ordres"}})
    error = project.fails("check", status=2)
    assert "amont" in error
    assert "check second" in error
