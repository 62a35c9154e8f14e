"""`incremental: true` on examples. test_incremental_twins.py has the seeded queries."""

import sqlite3

import pytest

ORDERS = {
    "columns": {"id": "int64", "customer": "int64?", "status": "string?", "amount": "int64?"},
    "primary_key": "id",
    "tail": True,
}
CUSTOMERS = {"columns": {"customer": "int64", "name": "string?"}, "primary_key": "customer"}


def order(key, customer=1, status="paid", amount=10):
    return {"id": key, "customer": customer, "status": status, "amount": amount}


def define(project, sql, key="id", step=None, output=None, **more):
    project.define(
        {
            "datasets": {
                "shop.orders": ORDERS,
                "customers": CUSTOMERS,
                "m": {"primary_key": key, **(output or {})},
            },
            "steps": {"m": {"sql": sql, "incremental": True, **(step or {})}},
            **more,
        }
    )


def build(project, *args, **options):
    define(project, *args, **options)
    project.write("shop.orders", "snapshot", [order(key, key % 3) for key in range(1, 7)])
    project.write("customers", "snapshot", [{"customer": n, "name": f"c{n}"} for n in range(3)])
    assert "in full: it has not been built" in log_of_run(project)


def log_of_run(project, *flags):
    return project.tarn("logs", project.run("m", *flags)["run_id"]).stdout


def change(project):
    rows = [order(1, 2, amount=5), order(2, None, "draft"), {"$delete": {"id": 3}}, order(9, 7)]
    project.write("shop.orders", "merge", rows)


def assert_is_whole_result(project):
    assert not project.run("m", "--force")["new_version"]


def test_only_the_changed_keys_are_computed(project):
    build(project, "select id, amount from shop.orders where status <> 'draft'")
    change(project)
    record = project.run("m")
    counts = [record[name] for name in ("rows_read", "inserted", "updated", "deleted")]
    assert counts == [4, 1, 1, 2]
    assert "4 keys were computed again" in project.tarn("logs", record["run_id"]).stdout
    assert project.query("select list(id order by id)::text as ids from m") == [
        {"ids": "[1, 4, 5, 6, 9]"}
    ]
    assert project.run("m")["up_to_date"]
    assert_is_whole_result(project)


FOLLOWED = {
    "select shop.orders.id, acme.shop.orders.amount from acme.shop.orders": "id",
    "select id + 1 as next, next * 2 as twice from shop.orders": "twice",
    "select * rename (id as k) from shop.orders left join customers using (customer)": "k",
    "select o.*, c.name from shop.orders o, customers c where o.customer = c.customer": "id",
    "from shop.orders o cross join (select 2 as n) join customers using (customer)": "id",
    "select a as id, d * 1e3 as big from shop.orders t(a, b, c, d) order by d": "id",
    "select id, dollars(amount) as paid from shop.orders where amount >= $least": "id",
    "select md5(id || status) as k, [amount] as l, {'a': id} as s from shop.orders": "k",
    "select status, median(amount) as m, list(id order by id) l from shop.orders group by all": (
        "status"
    ),
    "select status, count(*) as n from shop.orders group by 1 having n > 0": "status",
    "select distinct status from shop.orders": "status",
    "select status from shop.orders union select name from customers": "status",
    "select *, sum(amount) over w as s from shop.orders window w as (partition by customer)": "id",
    # In QUALIFY, a name is the input's column before it is an alias.
    "select id, 1 as customer from shop.orders "
    "qualify row_number() over (partition by customer order by id) = 1": "id",
    "with customers as (from shop.orders where amount > 5) from customers": "id",
    "from shop.orders where customer in (select customer from customers)": "id",
    "from shop.orders semi join customers using (customer)": "id",
    "select c.customer, count(id) as n from customers c left join shop.orders using (customer) "
    "group by all": "customer",
}


@pytest.mark.many_runs
def test_queries_as_people_write_them_are_followed(project):
    models = {f"m{number}": query for number, query in enumerate(FOLLOWED.items())}
    project.define(
        {
            "vars": {"least": 6},
            "macros": {"dollars(cents)": "(cents / 100)::decimal(16,2)"},
            "datasets": {"shop.orders": ORDERS, "customers": CUSTOMERS}
            | {name: {"primary_key": key} for name, (_, key) in models.items()},
            "steps": {name: {"sql": sql, "incremental": True} for name, (sql, _) in models.items()},
            "pipelines": {"models": {"steps": ["*"]}},
        }
    )
    project.write("shop.orders", "snapshot", [order(key, key % 3) for key in range(1, 7)])
    project.write("customers", "snapshot", [{"customer": n, "name": f"c{n}"} for n in range(3)])
    project.run("models")
    change(project)
    log = project.tarn("logs", project.run("models")["run_id"]).stdout
    assert "in full" not in log and log.count("computed again") == len(models), log
    before = project.json("datasets")
    project.run("models", "--force")
    assert [d["version"] for d in project.json("datasets")] == [d["version"] for d in before]


OBSTACLES = {
    "from shop.orders order by amount, id limit 3": "it has LIMIT or OFFSET",
    "select distinct on (status) * from shop.orders order by status, id": "it has DISTINCT ON",
    "select *, rank() over (order by amount) as r from shop.orders": "window without PARTITION BY",
    "select max(id) as id from shop.orders group by status": "its key id comes from an aggregate",
    "select o.* from customers right join shop.orders o using (customer)": "it has a RIGHT join",
    "select id, current_date as today from shop.orders": "current_date may give another result",
    "select id from shop.orders except select customer from customers": "it has EXCEPT",
    "select id / 2 as id from shop.orders": "its key id, of type DOUBLE,",
}


@pytest.mark.parametrize("sql", OBSTACLES)
def test_check_names_what_stands_in_the_way_and_the_run_is_whole(project, sql):
    if "id / 2" in sql:
        define(project, sql, output={"columns": {"id": "int64"}})
    else:
        build(project, sql)
        change(project)
        assert "it runs in full" in log_of_run(project)
        assert_is_whole_result(project)
    checked = project.tarn("check")
    assert "step m is incremental, but always runs in full" in checked.stderr
    assert OBSTACLES[sql] in checked.stderr and "kept incrementally" not in checked.stdout


def test_check_says_how_a_model_is_kept(project):
    define(project, "from shop.orders where customer in (select customer from customers)")
    checked = project.tarn("check")
    assert "m is kept incrementally, by id." in checked.stdout
    assert "runs in full when customers changes: it reads them in a subquery" in checked.stderr
    (summary,) = project.json("check")
    assert summary["incremental"]["m"] == {
        "by": ["id"],
        "obstacle": None,
        "rebuilds": {"customers": "it reads them in a subquery of an expression"},
    }
    assert not (project.path / ".tarn" / "lake").exists()


@pytest.mark.parametrize(
    "step,output,message",
    [
        ({"mode": "merge"}, None, "m is incremental, so it takes no mode"),
        (None, {"primary_key": []}, "m is incremental, so it needs a primary_key"),
        ({"inputs": {"o": {"dataset": "shop.orders", "changes": True}}}, None, "finds them itself"),
    ],
)
def test_what_cannot_go_with_it_is_refused(project, step, output, message):
    define(project, "select 1 as id from shop.orders", step=step, output=output)
    assert message in project.fails("check", status=None)


@pytest.mark.parametrize("amount,message", [(20, "is repeated"), (None, "null")])
def test_a_bad_key_fails_as_in_a_full_run(project, amount, message):
    build(project, "select id, amount * id as k from shop.orders", key="k")
    project.write("shop.orders", "merge", [order(1, amount=amount)])
    for flags in ([], ["--force"]):
        assert message in project.run("m", *flags, status=1)["error"].lower()
    assert project.versions("m") == [0]
    project.write("shop.orders", "merge", [order(1, amount=70)])
    assert "computed again" in log_of_run(project)
    assert_is_whole_result(project)


def test_a_row_that_goes_to_quarantine_leaves_no_old_one(project):
    step, output = {"on_bad_row": "quarantine"}, {"checks": {"small": "amount < 100"}}
    build(project, "from shop.orders", step=step, output=output)
    project.write("shop.orders", "merge", [order(1, amount=500)])
    assert "computed again" in log_of_run(project)
    assert project.query("from m where id = 1") == []
    assert_is_whole_result(project)


def test_a_query_check_sees_the_whole_result(project):
    output = {"checks": {"few": {"sql": "select count(*) from m having count(*) > 6"}}}
    build(project, "from shop.orders", output=output)
    project.write("shop.orders", "merge", [order(7)])
    assert "few" in project.run("m", status=1)["error"]
    assert project.versions("m") == [0]


def test_whatever_else_has_changed_rebuilds_it(project):
    sql = "from shop.orders where amount >= $least"
    build(project, sql, vars={"least": 1}, output={"columns": ORDERS["columns"]})

    def rebuilds(cause, *flags):
        project.write("shop.orders", "merge", [order(len(project.versions("shop.orders")) + 20)])
        assert f"in full: {cause}" in log_of_run(project, *flags)

    rebuilds("its definition has changed", "--var", "least=11")
    assert project.rows("m") == []
    rebuilds("its definition has changed")
    project.write("m", "merge", [order(99)])
    rebuilds("a write, a restore or another engine has changed its output")
    project.tarn("restore", "m", 0)
    project.run("m")
    assert_is_whole_result(project)
    project.tarn("drop", "shop.orders", "--yes")
    project.write("shop.orders", "snapshot", [order(50)])
    rebuilds("an input was dropped")
    assert_is_whole_result(project)


def test_a_change_of_most_rows_runs_in_full(project):
    build(project, "from shop.orders")
    project.write("shop.orders", "merge", [order(key) for key in range(10, 10_100)])
    assert "in full: 10090 of its keys may have changed" in log_of_run(project)
    assert_is_whole_result(project)


def test_a_change_that_does_not_reach_the_result_makes_no_version(project):
    build(project, "select id from shop.orders")
    for key in (1, 2):
        project.write("shop.orders", "merge", [order(key, amount=77)])
        assert "1 key was computed again" in log_of_run(project)
    assert project.versions("m") == [0]


def test_a_mirror_marks_and_revives_rows(project):
    database = sqlite3.connect(project.path / "shop.db", isolation_level=None)
    database.executescript(
        "create table t(id integer primary key, n integer);"
        "insert into t values (1, 1), (2, 1), (3, 2)"
    )
    steps = {
        "m": "from shop.t where not _deleted",
        "totals": "select n, count(*) as c from m group by n",
    }
    project.define(
        {
            "connectors": {"db": {"type": "sqlite", "path": "shop.db"}},
            "sources": {"shop": {"from": "db"}},
            "datasets": {"m": {"primary_key": "id"}, "totals": {"primary_key": "n"}},
            "steps": {name: {"sql": sql, "incremental": True} for name, sql in steps.items()},
            "pipelines": {"models": {"steps": ["*"]}},
        }
    )
    project.run("shop")
    project.run("models")
    for statement, totals in [
        ("delete from t where id = 3", [(1, 2)]),
        ("update t set n = 5 where id = 1", [(1, 1), (5, 1)]),
        ("insert into t values (3, 5)", [(1, 1), (5, 2)]),
    ]:
        database.execute(statement)
        project.run("shop")
        assert "in full" not in project.tarn("logs", project.run("models")["run_id"]).stdout
        assert [(r["n"], r["c"]) for r in project.query("from totals order by n")] == totals
        assert_is_whole_result(project)
