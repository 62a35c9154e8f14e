"""`tarn plan`: what edited definitions would do to the stored models."""

import random
import re
from collections import Counter

import pytest
from support.api import Server, token_for
from support.effort import EFFORT
from support.mirror import define_source
from support.programs import announced, python
from support.shop import (
    PAYMENTS,
    STAGING,
    TENFOLD,
    TOTALS,
    build,
    check_out,
    definitions,
    fingerprint,
    pay,
)


def plan(project, *args, **options):
    return {model["dataset"]: model for model in project.json("plan", *args, **options)}


def counts(models):
    return {
        name: (model["reason"], model["added"], model["changed"], model["removed"])
        for name, model in models.items()
    }


TENFOLD_COUNTS = {"staging": ("definition", 0, 3, 0), "totals": ("input", 0, 2, 0)}
TENFOLD_SUMS = [{"column": "total", "before": "7.50", "after": "75.00", "change": "67.50"}]


def test_it_shows_the_edit_alone_while_the_source_moves_and_only_reads_the_lake(project):
    agrees = "select 1 where (select count(*) from payments) != (select sum(n) from totals)"
    datasets = {"totals": {"primary_key": "city", "checks": {"agrees": {"sql": agrees}}}}
    build(project, datasets=datasets)
    secret = {"type": "postgres", "url": "${NO_SUCH_URL}"}
    other = check_out(project, datasets=datasets, state="${NO_STATE}", connectors={"pg": secret})
    assert (
        other.tarn("plan").stdout == "No model's definition differs from the one that built it.\n"
    )

    pay(project, "4,Lima,100", "1,Oslo,9")
    project.run("load")
    other.file("steps/totals.sql", TOTALS + " having sum(amount) > 3.5")
    assert counts(plan(other, status=1)) == {"totals": ("definition", 0, 0, 1)}
    other.file("steps/totals.sql", TOTALS + " order by city")
    assert plan(other)["totals"]["status"] == "same"  # Its check sees the payments of that time.

    other.file("steps/totals.sql", TOTALS)
    other.file("steps/staging.sql", TENFOLD)
    for _ in range(2):  # The second time, a pipeline has got half way.
        before = fingerprint(project.path)
        models = plan(other)
        assert fingerprint(project.path) == before
        assert (counts(models), models["totals"]["sums"]) == (TENFOLD_COUNTS, TENFOLD_SUMS)
        assert (models["totals"]["changed_columns"], models["totals"]["notes"]) == (
            {"total": 2},
            [],
        )
        project.run("staging")
    assert models["totals"]["examples"][0] == {
        "change": "changed",
        "before": {"city": "Oslo", "total": "3.5", "n": 2},
        "after": {"city": "Oslo", "total": "35", "n": 2},
    }
    assert list((other.path / ".tarn" / "branches").iterdir()) == []

    project.run("models")
    pay(project, "5,Kyiv,1")
    project.run("load")
    other.file("steps/between.sql", "from payments")
    other.file("steps/staging.sql", STAGING.replace("payments", '"between"'))
    assert counts(plan(other, "staging")) == {
        "between": ("new", 4, 0, 0),
        "staging": ("definition", 0, 0, 0),
        "totals": ("input", 0, 0, 0),
    }


@pytest.mark.many_runs
@pytest.mark.parametrize("seed", range(EFFORT))
def test_it_counts_what_a_run_would_have_changed_before_the_inputs_moved(project, db, seed):
    rng = random.Random(seed)
    rates = {"columns": {"g": "int64", "rate": "int64"}, "primary_key": "g", "tail": True}
    datasets = {"rates": rates, "a": {"primary_key": "id"}}
    define_source(project, db.connector, datasets=datasets, pipelines={"p": {"steps": ["a", "b"]}})
    db.execute("create table Items (id integer primary key, g integer, v integer)")

    def move_inputs():
        for _ in range(20):
            row = (rng.randrange(30), rng.randrange(4), rng.randrange(9))
            db.execute("replace into Items values (?, ?, ?)", *row)
        project.run("shop")
        project.write("rates", "merge", [{"g": g, "rate": rng.randrange(3)} for g in range(4)])

    def edit():
        project.file(
            "steps/a.sql",
            f"select id, g, v * rate % {rng.randrange(2, 9)} as w from shop.items"
            f" join rates using (g) where id % 5 != {rng.randrange(5)}",
        )

    project.file("steps/b.sql", "select g, w, count(*) as n from a group by all")
    edit()
    move_inputs()
    move_inputs()
    project.run("p")
    edit()
    project.run("p", "--force", "--branch", "then")
    real = {
        name: Counter(row["change"] for row in project.json("diff", name, "--branch", "then"))
        for name in "ab"
    }
    move_inputs()
    project.tarn("flush")
    planned = plan(project)
    for name, model in planned.items():
        assert +Counter({key: model[key] for key in ("added", "changed", "removed")}) == real[name]
    assert len(planned) == 2 or not real["a"]


def test_it_says_where_it_cannot_build_on_the_recorded_version(project):
    retention = {"versions": "0s", "grace": "0s"}
    build(project, retention=retention)
    columns = PAYMENTS["columns"] | {"fee": "float64?"}
    wider = {"payments": {"columns": columns, "primary_key": "id"}}
    project.define(definitions(retention=retention, datasets=wider))
    assert {model["reason"] for model in plan(project).values()} == {"input"}
    project.write("payments", "merge", [{"id": 4, "city": "Lima", "amount": 1, "fee": 0.5}])
    project.file("steps/staging.sql", "select id, city, amount, fee from payments")
    staging = plan(project)["staging"]
    assert staging["columns"] == [{"name": "fee", "change": "added", "from": None, "to": "float64"}]
    assert "it names the column fee of payments" in staging["notes"][0]

    project.tarn("maintain")
    project.file("steps/staging.sql", TENFOLD)
    staging = plan(project)["staging"]
    assert (staging["added"], staging["changed"]) == (1, 3)
    assert "version 0 of payments, which is no longer kept" in staging["notes"][0]


def test_checks_that_would_fail_and_models_that_break_fail_the_plan(project):
    small = {
        "small": "amount < 30",
        "tiny": {"sql": "from staging where amount > 19", "severity": "warn"},
    }
    late = "select 1 where (select sum(amount) from payments) != (select sum(total) from totals)"
    datasets = {
        "staging": {"primary_key": "id", "checks": small},
        "payments": PAYMENTS | {"primary_key": "id", "checks": {"adds-up": {"sql": late}}},
    }
    build(project, datasets=datasets)
    project.file("steps/staging.sql", TENFOLD)
    models = plan(project, status=1)
    assert counts(models) == TENFOLD_COUNTS
    found = {
        name: [(c["dataset"], c["id"], c["status"], c["count"]) for c in model["checks"]]
        for name, model in models.items()
    }
    assert found == {
        "staging": [("staging", "small", "failed", 1), ("staging", "tiny", "warned", 2)],
        "totals": [("payments", "adds-up", "failed", 1)],
    }
    assert models["staging"]["error"] == "check small of staging fails"

    project.file("steps/staging.sql", "select id, 1.5::double as amount from payments")
    project.file("steps/top.sql", "from totals limit 1")
    models = plan(project, status=1)
    assert [(c["name"], c["change"]) for c in models["staging"]["columns"]] == [
        ("amount", "retyped"),
        ("city", "removed"),
    ]
    assert models["staging"]["sums"][0]["change"] == "-3"
    assert "steps/totals.sql:1" in models["totals"]["error"]
    assert models["top"]["error"] == "it depends on totals, which failed"
    assert plan(project, "cities") == {}
    assert "is no model" in project.fails("plan", "load", status=2)


def test_markdown_keeps_users_text_in_blocks_that_it_cannot_end(project):
    build(project)
    nasty = "\n````\n# <img src=x> @all | [a](b)"
    project.file("steps/cities.sql", f"select distinct city || '{nasty}' as \"`|`\" from payments")
    project.file("steps/totals.sql", f"select error('{nasty}') as city from staging")
    text = project.tarn("plan", "--format", "markdown", status=1).stdout
    assert "| `cities` | edited | changed | 2 | 0 | 2 |\n" in text
    outside, blocks = re.subn(r"^(`{5})diff\n.*?^\1$", "", text, flags=re.DOTALL | re.MULTILINE)
    assert (blocks, text.count("<img")) == (2, 3)
    assert not re.search(r"<|@|``", outside)


def test_a_program_is_skipped_without_the_flag_and_a_killed_plan_is_cleared_away(project):
    body = """
        if os.path.exists("pause"):
            announce("paused")
            wait_for("go")
        subprocess.run([os.environ["TARN_BIN"], "rows", "t"], check=True)
    """
    step = {"inputs": {"t": "staging"}, "output": "copy", "run": python(project, "p.py", body)}
    steps = {"copy": step, "last": {"sql": "from copy"}}
    build(
        project,
        steps=steps,
        datasets={"copy": PAYMENTS | {"primary_key": "id"}},
        pipelines={"more": {"steps": ["copy", "last"]}},
    )
    project.file("steps/staging.sql", TENFOLD)
    project.file("pause", "")
    models = plan(project)
    assert [models[name]["status"] for name in ("copy", "last")] == ["skipped", "skipped"]
    assert "--programs" in models["copy"]["notes"][0]

    with project.start("plan", "--programs") as killed:
        announced(project, "paused")
        assert project.json("branches") == []
        killed.kill()
        project.file("go", "")
    models = plan(project, "--programs")
    assert (models["copy"]["changed"], models["last"]["added"]) == (3, 3)
    assert "no primary_key" in models["last"]["notes"][0]
    assert list((project.path / ".tarn" / "branches").iterdir()) == []


def test_a_dry_run_does_not_show_later_models_as_unchanged(project):
    build(project)
    project.file("steps/staging.sql", TENFOLD)
    result = project.tarn("run", "staging", "totals", "cities", "--dry-run")
    assert re.findall(r"ok +(\w+) +(\w+ \w+)", result.stdout) == [
        ("staging", "would change"),
        ("totals", "may change"),
        ("cities", "would keep"),
    ]
    assert "`tarn plan`" in result.stderr


def test_the_api_shows_a_role_only_the_rows_that_it_may_view(project, daemons):
    roles = {
        "blind": {"grants": ["run:plan", "manage:branch:i*"]},
        "analyst": {"grants": ["run:plan:totals", "view:dataset:totals"]},
    }
    datasets = {"staging": {"primary_key": "id", "checks": {"small": "amount < 30"}}}
    build(project, roles=roles, datasets=datasets)
    for name in ("idea", "other"):
        project.write("payments", "merge", [{"$delete": {"id": 1}}], "--branch", name)
    project.file("steps/staging.sql", TENFOLD)
    project.file("steps/cities.sql", "select city::int as city from payments")
    blind, analyst = (token_for(project, role) for role in roles)
    server = Server(daemons, "serve", admin=token_for(project, "admin"))

    assert server.post("/api/plan").json["models"] == project.json("plan", status=1)
    reply = server.post("/api/plan", token=blind)
    assert [model["changed"] for model in reply.json["models"]] == [None, 3, 2]
    assert not re.search(r"Oslo|Rome|amount|payments|\d\.\d", reply.text)
    (totals,) = server.post("/api/plan", token=analyst).json["models"]
    assert (totals["sums"], len(totals["examples"])) == (TENFOLD_SUMS, 2)
    assert server.post("/api/plan", {"steps": ["staging"]}, analyst).status == 404
    assert server.post("/api/plan", {"steps": "totals"}, analyst).status == 400

    assert [(b["name"], b["datasets"]) for b in server.items("/api/branches", blind)] == [
        ("idea", [])
    ]
    (gone,) = server.get("/api/datasets/payments/diff?branch=idea").json["items"]
    assert (gone["change"], gone["before"]["id"]) == ("removed", 1)
    assert len(server.get("/api/datasets/payments/rows?branch=idea").json["items"]) == 2
    for token in (blind, analyst):  # Each has one of the two grants.
        assert server.get("/api/datasets/totals/rows?branch=idea", token).status == 404
    dropped = [server.call("DELETE", f"/api/branches/{n}", token=blind) for n in ("idea", "other")]
    assert [reply.status for reply in dropped] == [200, 404]
    assert [branch["name"] for branch in project.json("branches")] == ["other"]

    endless = "with recursive r(n) as (select id from payments union all select n + 1 from r) "
    project.file("steps/cities.sql", endless + "select min(n) as n from r")
    hasty = Server(daemons, "serve", "--query-timeout", "1s", admin=server.admin)
    late = hasty.post("/api/plan")
    assert (late.status, "time limit" in late.detail) == (422, True)
