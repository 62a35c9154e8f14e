"""Users' SQL over datasets, through `tarn query` and steps."""

import signal
import time

import pytest
from support.project import Project

DATASETS = {
    "erp.invoices": {
        "columns": {"id": "int64", "amount": "decimal(12,2)", "details": "json?"},
        "primary_key": "id",
    },
    "erp.empty": {"columns": {"name": "string"}},
}
INVOICES = [{"id": 1, "amount": "10.5", "details": {"color": "red"}}, {"id": 2, "amount": "0.25"}]


def fill(project):
    project.define({"datasets": DATASETS})
    project.write("erp.invoices", "snapshot", INVOICES)
    return project


@pytest.fixture
def erp(project):
    return fill(project)


def define_step(project, sql, columns):
    datasets = DATASETS | {"mart.out": {"columns": columns}}
    step = {"inputs": {"bills": "erp.invoices"}, "output": "mart.out", "sql": sql}
    project.define({"datasets": datasets, "steps": {"build": step}})


def test_a_dataset_has_three_spellings_in_any_case(erp):
    sql = """select count(*) as n from ERP.Invoices a
             join Acme.erp.invoices b using (id) join "ERP.invoices" c using (id)"""
    assert erp.query(sql) == [{"n": 2}]


def test_a_dataset_may_start_with_the_name_of_its_project(project):
    project.define({"datasets": {"acme.notes": {"columns": {"n": "int64"}}, **DATASETS}})
    sql = "select count(*) as n from acme.notes, acme.erp.invoices"
    assert project.query(sql) == [{"n": 0}]


def test_values_keep_their_types(erp):
    sql = "select sum(amount) as total, max(details ->> 'color') as color from erp.invoices"
    assert erp.query(sql) == [{"total": "10.75", "color": "red"}]


def test_a_dataset_without_a_version_is_an_empty_table(erp):
    assert erp.query("select count(name) as n from erp.empty") == [{"n": 0}]


def test_the_datasets_are_a_table(erp):
    sql = "select id, version, rows, changed_at <= now() as changed from _tarn.datasets"
    assert erp.query(sql) == [
        {"id": "erp.empty", "version": None, "rows": 0, "changed": None},
        {"id": "erp.invoices", "version": 0, "rows": 2, "changed": True},
    ]


def test_an_unknown_name_gets_its_line_and_a_suggestion(erp):
    for name in ("erp.invoice", "invoices"):
        message = erp.fails("query", f"select *\nfrom {name}", status=2)
        assert "line 2" in message
        assert "did you mean erp.invoices?" in message


def test_at_reads_the_versions_of_that_time(erp):
    (first,) = erp.query("select changed_at from _tarn.datasets where version = 0")
    erp.write("erp.invoices", "merge", [{"id": 3, "amount": "1"}])
    sql = "select count(*) as n from erp.invoices"
    assert erp.query(sql) == [{"n": 3}]
    assert erp.query(sql, "--at", first["changed_at"]) == [{"n": 2}]
    assert erp.query(sql, "--at", "2001-01-01T00:00:00Z") == [{"n": 0}]


def test_a_column_added_later_is_null_in_older_rows(project):
    project.define({"datasets": {"log": {"columns": {"a": "int64"}}}})
    project.write("log", "append", [{"a": 1}])
    project.define({"datasets": {"log": {"columns": {"a": "int64", "b": "date?"}}}})
    project.write("log", "append", [{"a": 2, "b": "2024-02-29"}])
    assert project.query("from log") == [{"a": 1, "b": None}, {"a": 2, "b": "2024-02-29"}]


def test_a_folder_with_an_odd_name_works_and_home_stays_empty(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    project = Project(tmp_path / "id=7" / "it's [a]*?")
    project.env["HOME"] = str(home)
    assert fill(project).query("select id from erp.invoices") == [{"id": 1}, {"id": 2}]
    assert list(home.iterdir()) == []


def test_sql_reads_no_file_of_the_project(erp):
    erp.file("private.csv", "a\nhidden\n")
    for sql in ("from 'private.csv'", "from read_csv('private.csv')"):
        result = erp.tarn("query", sql, status=2)
        assert "hidden" not in result.stdout + result.stderr


def test_a_failure_while_running_is_not_a_usage_error(erp):
    assert "red" in erp.fails("query", "select (details ->> 'color')::int from erp.invoices")


def test_parquet_output_loads_back(erp):
    erp.tarn("query", "from erp.invoices", "--format", "parquet", "--output", "out.parquet")
    before = erp.rows("erp.invoices")
    erp.write("erp.invoices", "snapshot", [{"id": 9, "amount": "9"}])
    erp.tarn("write", "erp.invoices", "out.parquet", "--mode", "snapshot")
    assert erp.query("select id, amount from erp.invoices") == [
        {"id": row["id"], "amount": row["amount"]} for row in before
    ]


def test_an_interrupt_stops_running_sql(erp):
    scratch = "**/tarn-scratch-*"
    erp.env["TMPDIR"] = str(erp.path)
    with erp.start("query", "select max(hash(range)) from range(1000000000000000)") as process:
        try:
            deadline = time.monotonic() + 30
            while not any(erp.path.glob(scratch)):
                assert time.monotonic() < deadline
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            _, message = process.communicate(timeout=30)
        finally:
            process.kill()
    assert "cancelled" in message
    assert not any(erp.path.glob(scratch))


def test_a_step_sees_only_its_inputs(erp):
    define_step(erp, "from erp.empty", {"name": "string"})
    assert "a step sees only its inputs: bills" in erp.fails("check", status=2)


def test_check_names_the_cast_that_a_float_needs(erp):
    define_step(erp, "select amount / 3 as third from bills", {"third": "decimal(12,2)"})
    assert "AS DECIMAL(12,2))" in erp.fails("check", status=2)


def test_a_step_converts_values_only_where_nothing_is_lost(erp):
    columns = {"total": "int64", "amounts": "json", "note": "string?"}
    sql = "select list(amount order by id) as AMOUNTS, sum(id) as total from bills"
    define_step(erp, sql, columns)
    erp.run("build")
    assert erp.rows("mart.out") == [{"total": 3, "amounts": [10.5, 0.25], "note": None}]

    define_step(erp, "select amount * 2 as total, [1] as amounts from bills", columns)
    assert "row 2" in erp.fails("run", "build")
    assert erp.versions("mart.out") == [0]


def test_a_reserved_word_as_a_name_gets_a_hint_at_quotes(project):
    project.define({})
    for sql, word in [("from t where at >= 1", "at"), ("select id, Order from t", "order")]:
        assert f'double quotes: "{word}"' in project.fails("query", sql, status=2)
    assert "quotes" not in project.fails("query", "from t where flat >= >=", status=2)


def test_a_union_of_large_joins_streams_in_order(project):
    """DuckDB's streamed result never opens for such a plan, unless its rows are collected first."""
    project.define({"limits": {"threads": 1}})
    branch = "select {} as side from range(500000) a join range(500000) b using (range)"
    project.tarn("query", f"{branch.format(1)} union all {branch.format(2)}", "--output", "all.csv")
    assert (project.path / "all.csv").read_text().split() == ["side"] + ["1"] * 500000 + [
        "2"
    ] * 500000
