"""The short checks, and what a failed check shows."""

import random
import sqlite3

import pytest
from support.api import Server, token_for
from support.effort import EFFORT

COLUMNS = {"id": "int64?", "part": "int64?", "status": "string?", "at": "timestamp?"}


def define(project, checks, columns=COLUMNS, **sections):
    datasets = {"known": {"columns": {"id": "int64?"}}, "t": {"columns": columns, "checks": checks}}
    project.define({"datasets": datasets, **sections})


def counts(project):
    return {found["id"]: found["count"] for found in project.json("test", status=None)}


def test_each_form_counts_what_fails_and_stops_the_commit(project):
    checks = {
        "one": {"unique": "id"},
        "pair": {"unique": ["id", "part"]},
        "filled": {"not_null": ["id", "status"]},
        "status": {"column": "status", "in": ["new", "it's"]},
        "sane": {"column": "part", "min": 0.5, "max": 2},
        "known": {"column": "id", "references": "known.id"},
        "recent": {"column": "at", "within": "24h"},
    }
    define(project, checks)
    project.write("known", "snapshot", [{"id": 1}, {"id": 2}, {}])
    bad = [{"id": 1, "part": n, "status": "odd", "at": "2020-01-01T00:00:00Z"} for n in range(12)]
    error = project.write("t", "snapshot", [*bad, bad[0], {"id": 3}], status=1)["error"]
    for words in [
        'check one found 1 row:\n    {"id":1,"times":13}',
        'check pair found 1 row:\n    {"id":1,"part":0,"times":2}',
        'check filled found 1 row:\n    {"id":3,"status":null,',
        'check status found 13 rows, beginning with:\n    {"status":"odd",',
        "check sane found 11 rows",
        'check known found 1 row:\n    {"id":3,',
        'check recent found 1 row:\n    {"newest":"2020-01-01T00:00:00',
    ]:
        assert words in error
    assert project.versions("t") == []
    good = [{"id": 1, "part": 1, "status": "it's", "at": "2999-01-01T00:00:00Z"}]
    project.write("t", "snapshot", [*good, {"id": 2, "status": "new"}])
    assert project.json("describe", "t")[0]["checks"] == list(checks)


def expected_count(check, rows, known):
    rows = [row for row in rows if "where" not in check or (row["part"] or 0) > 1]
    if "unique" in check:
        keys = [tuple(row[name] for name in check["unique"]) for row in rows]
        return len({key for key in keys if keys.count(key) > 1 and key != (None,)})
    if "not_null" in check:
        return sum(any(row[name] is None for name in check["not_null"]) for row in rows)
    allowed = check.get("in") or (known if "references" in check else None)
    allowed = range(check.get("min", 0), check.get("max", 9) + 1) if allowed is None else allowed
    return sum(row["id"] is not None and row["id"] not in allowed for row in rows)


@pytest.mark.parametrize("seed", range(3 * EFFORT))
def test_many_checks_together_find_what_each_means(project, seed):
    chance = random.Random(seed)
    values = [None, *range(5)]
    rows = [{name: chance.choice(values) for name in ("id", "part")} for _ in range(5)]
    known = chance.sample(values, 5)
    checks = {}
    for number in range(40):
        names = chance.sample(["id", "part"], chance.randint(1, 2))
        check = chance.choice(
            [
                {"unique": names},
                {"not_null": names},
                {"column": "id", "in": chance.sample(values, 5)},
                {"column": "id", chance.choice(["min", "max"]): chance.randrange(5)},
                {"column": "id", "references": "known.id"},
            ]
        )
        check |= chance.choice([{}, {"where": "part > 1 -- only these"}])
        checks[f"c{number}"] = check | {"severity": "warn"}
    define(project, checks)
    project.write("known", "snapshot", [{"id": n} for n in known])
    warnings = project.write("t", "snapshot", rows)["warnings"]
    expected = {name: expected_count(check, rows, known) for name, check in checks.items()}
    assert {w.split()[1]: int(w.split()[3]) for w in warnings} == {
        name: count for name, count in expected.items() if count
    }
    assert counts(project) == expected


def test_names_and_values_stay_text(project):
    name, value = 'a") or ("b', "x') or ('1' = '1"
    checks = {
        "in": {"column": name, "in": [value, "$rate"]},
        "min": {"column": name, "min": value},
        "unique": {"unique": name},
        "user": {"not_null": "current_user"},
    }
    warning = {key: check | {"severity": "warn"} for key, check in checks.items()}
    define(project, warning, {name: "string", "current_user": "string?"}, vars={"rate": 1})
    project.write("t", "snapshot", [{name: text} for text in (value, "$rate", "other", "other")])
    assert counts(project) == {"in": 2, "min": 3, "unique": 1, "user": 4}


def test_a_check_that_cannot_run_is_named_and_hides_no_other(project):
    checks = {
        "ends": {"sql": "from t where id = 1; -- why", "severity": "warn"},
        "later": {"sql": "from nowhere", "severity": "warn"},
        "filled": {"not_null": "status", "severity": "warn"},
    }
    define(project, checks)
    warnings = project.write("t", "snapshot", [{"id": 1}])["warnings"]
    assert [w.split()[1:3] for w in warnings] == [
        ["ends", "found"],
        ["later", "could"],
        ["filled", "found"],
    ]
    define(project, {"filled": {"not_null": "id"}, "word": {"column": "id", "in": ["x"]}})
    assert "check word: " in project.write("t", "snapshot", [{"id": 2}], status=1)["error"]


def test_under_quarantine_a_check_of_each_row_sets_it_aside(project):
    checks = {"filled": {"not_null": "status", "where": "id > 1"}, "one": {"unique": "id"}}
    load = {"from": "erp", "into": "t", "on_bad_row": "quarantine"}
    erp = {"type": "exec", "command": ["cat", "rows"]}
    define(project, checks, connectors={"erp": erp}, syncs={"load": load})
    project.file("rows", '{"id": 1}\n{"id": 2}\n')
    assert project.run("load")["rejected"] == 1
    assert [row["id"] for row in project.rows("t")] == [1]


def test_a_mirrors_deleted_rows_are_neither_checked_nor_referred_to(project):
    database = sqlite3.connect(project.path / "shop.db", isolation_level=None)
    database.executescript(
        "create table Item (id integer primary key, n int); insert into Item values (1, 5), (2, 6)"
    )
    datasets = {
        "shop.item": {"checks": {"one": {"unique": "n"}}},
        "t": {
            "columns": COLUMNS,
            "checks": {"known": {"column": "id", "references": "shop.item.id"}},
        },
    }
    db = {"type": "sqlite", "path": "shop.db"}
    project.define(
        {"connectors": {"db": db}, "sources": {"shop": {"from": "db"}}, "datasets": datasets}
    )
    project.run("shop")
    project.write("t", "snapshot", [{"id": 1}])
    database.executescript("delete from Item where id = 1; insert into Item values (3, 5)")
    project.run("shop")
    assert counts(project) == {"one": 0, "known": 1}


def test_faults_of_short_checks_have_a_place_and_a_way_out(project):
    wrong = {
        "does not say what to test": {"column": "id"},
        "unique or not_null, not both": {"unique": "id", "not_null": "id"},
        "unique names its columns itself": {"unique": "id", "column": "id"},
        "did you mean unique": {"uniqe": "id"},
        "in lists no value": {"column": "id", "in": []},
        "has no column": {"min": 1},
        "a dataset and its column": {"column": "id", "references": "known"},
        "did you mean known": {"column": "id", "references": "knwon.id"},
        "duration": {"column": "at", "within": "soon"},
        "no text from the environment": {"column": "id", "max": "${MOST}"},
    }
    project.env["MOST"] = "31337"
    define(project, {f"c{i}": check for i, check in enumerate(wrong.values())})
    error = project.fails("check", status=2)
    assert [words for words in wrong if words not in error] == []
    assert error.count("error: tarn.yaml:") == len(wrong)
    assert "31337" not in error
    define(project, {"fine": {"unique": "id"}, "typo": {"not_null": "staus"}})
    error = project.fails("check", status=2)
    assert "dataset t: check typo: " in error
    assert "staus" in error
    assert "fine" not in error


def test_the_rows_are_shown_only_to_a_caller_who_may_view_them(project, daemons):
    checks = {
        "known": {"column": "id", "references": "known.id"},
        "filled": {"not_null": "part", "severity": "warn"},
    }
    grants = {"runs": [], "own": ["view:dataset:t"], "both": ["view:dataset:t", "view:dataset:k*"]}
    define(
        project,
        checks,
        steps={"make": {"sql": "select 7 id, 'private' status from known", "output": "t"}},
        pipelines={"all": {"steps": ["make"]}},
        roles={name: {"grants": ["view:run", *more]} for name, more in grants.items()},
    )
    project.write("known", "snapshot", [{"id": 1}])
    run = project.run("all", status=1)["run_id"]
    tokens = {name: token_for(project, name) for name in grants}
    server = Server(daemons, "serve")
    for path in "runs", f"runs/{run}", f"runs/{run}/logs", "pipelines", "pipelines/all":
        for role, token in tokens.items():
            text = server.get(f"/api/{path}", token).text
            assert "check known found 1 row" in text
            assert "check filled found 1 row" in text
            assert ("private" in text) == (role == "both"), (path, role)
