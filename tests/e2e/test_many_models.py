"""Running many models: their order, choosing some, and what a failure leaves."""

import signal

import pytest
from support.daemons import state
from support.programs import wait_until

RAW = {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id"}
FAILING = "select id, error('no')::int as n from raw"


def define(project, models, pipeline=None, datasets=None, **more):
    project.define(
        {
            "datasets": {"raw": RAW, **(datasets or {})},
            "steps": {id: s if isinstance(s, dict) else {"sql": s} for id, s in models.items()},
            "pipelines": {"all": {"steps": ["*"], **(pipeline or {})}},
            **more,
        }
    )


def fill(project, *ids):
    project.write("raw", "snapshot", [{"id": id, "n": 0} for id in ids])


def ids(records):
    return [record["id"] for record in records]


def test_a_pipeline_that_continues_skips_only_what_depends_on_a_failure(project):
    models = {
        "bad": FAILING,
        "child": "from bad",
        "apart": "from raw",
        "grandchild": "from child union all from apart",
        "unbound": "select nothing from raw",
        "past": "from history.bad",
        "last": "from apart",
    }
    kept = {"bad": {"primary_key": "id", "history": True}}
    define(project, models, {"on_failure": "continue"}, kept)
    fill(project, 1)
    record = project.run("all", status=1)
    assert {s["id"]: (s["status"], s.get("cause")) for s in record["steps"]} == {
        "bad": ("failed", None),
        "history.bad": ("skipped", "bad"),
        "child": ("skipped", "bad"),
        "apart": ("succeeded", None),
        "grandchild": ("skipped", "bad"),
        "unbound": ("failed", None),
        "past": ("skipped", "bad"),
        "last": ("succeeded", None),
    }
    assert record["status"] == "failed"
    assert record["error"].startswith("bad: ")
    assert "\nunbound: " in record["error"]
    assert project.json("runs", "all") == [record]
    assert [len(project.rows(id)) for id in ("apart", "last")] == [1, 1]
    assert not (project.lake / "child").exists()
    printed = [line.split(None, 2) for line in project.tarn("run", status=1).stdout.splitlines()]
    assert ["skipped", "grandchild", "it depends on bad, which failed"] in printed


def test_a_pipeline_that_continues_still_stops_when_it_is_cancelled(project):
    slow = "select count(*) as n from range(10000000000000) where range % 7 = 9"
    define(project, {"bad": FAILING, "slow": slow, "z": "from raw"}, {"on_failure": "continue"})
    fill(project, 1)
    with project.start("run", "all") as run:
        wait_until(lambda: state(project, "select 1 from runs where id = 'slow'"))
        run.send_signal(signal.SIGINT)
        run.communicate()
    (record,) = project.json("runs", "all")
    assert record["status"] == "cancelled"
    assert [s["status"] for s in record["steps"]] == ["failed", "cancelled"]


def test_on_failure_takes_only_its_two_words(project):
    define(project, {"a": "from raw"}, {"on_failure": "contine"})
    assert "continue" in project.fails("check", status=2)


CHAIN = {"staging": "from raw", "middle": "from staging", "mart": "select id, n from middle"}
RENAMED = {**CHAIN, "staging": "select id, n as amount from raw"}


@pytest.mark.parametrize("target", ["all", "staging+", "*"])
def test_nothing_commits_unless_all_sql_binds(project, target):
    define(project, CHAIN)
    fill(project, 1)
    project.tarn("run", target)
    define(project, RENAMED)
    assert 'step mart: Referenced column "n"' in project.fails("run", target)
    assert project.versions("staging") == [0]
    define(project, {**RENAMED, "mart": "select id, amount from middle"})
    project.tarn("run", target)
    assert project.rows("mart") == [{"id": 1, "amount": 0}]


@pytest.mark.parametrize("check", ["n >= 0", {"sql": "from middle where n < 0"}, {"unique": "n"}])
def test_the_checks_of_later_models_must_bind_too(project, check):
    models = {"staging": RENAMED["staging"], "middle": "from staging"}
    define(project, models, datasets={"middle": {"checks": {"sane": check}}})
    record = project.run("all", status=1)
    assert [(s["id"], s["status"]) for s in record["steps"]] == [("middle", "failed")]
    assert "check sane" in record["error"]
    assert not (project.lake / "staging").exists()


def test_a_pipeline_binds_to_what_is_stored_of_the_models_that_it_does_not_run(project):
    define(project, CHAIN)
    fill(project, 1)
    project.run("all")
    define(project, {**RENAMED, "middle": "from staging limit 9"}, {"steps": ["middle", "mart"]})
    assert [s["up_to_date"] for s in project.run("all")["steps"]] == [False, True]


def test_full_binds_a_merge_without_its_stored_columns(project):
    keyed = {"b": {"primary_key": "id"}}
    define(project, {"a": "from raw", "b": {"sql": "from a", "mode": "merge"}}, datasets=keyed)
    fill(project, 1)
    project.run("all")
    narrower = {"a": "select id from raw", "b": {"sql": "from a", "mode": "merge"}}
    define(project, narrower, datasets=keyed)
    assert "--full" in project.run("all", status=1)["error"]
    assert project.versions("a") == [0]
    project.run("all", "--full")
    assert project.rows("b") == [{"id": 1}]


LAYERS = {
    "mart.totals": "select count(*) as n from mart.orders, staging.people",
    "mart.orders": "from staging.orders",
    "staging.orders": "from raw",
    "staging.people": "from raw",
    "staging.late": "from mart.orders",
}


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ("mart.*", "mart.orders mart.totals"),
        ("staging.orders+", "staging.orders mart.orders mart.totals staging.late"),
        ("+mart.totals", "staging.orders mart.orders staging.people mart.totals"),
        ("+mart.orders+", "staging.orders mart.orders mart.totals staging.late"),
        ("mart.o* staging.orders mart.orders", "staging.orders mart.orders"),
        ("*.p?ople+", "staging.people mart.totals"),
    ],
)
def test_selectors_run_each_step_once_and_after_what_it_reads(project, selectors, expected):
    define(project, LAYERS)
    assert ids(project.json("run", *selectors.split())) == expected.split()


def test_a_plus_brings_what_a_check_reads_but_not_what_it_waits_for(project):
    checks = {name: {"column": "id", "references": f"{name}.id"} for name in ("people", "later")}
    models = {"orders": "from raw", "later": "from orders", "people": "from few", "few": "from raw"}
    define(project, models, datasets={"orders": {"checks": checks}})
    fill(project, 1)
    assert ids(project.json("run", "+orders")) == ["few", "people", "orders"]


def test_a_plus_follows_a_sync_and_passes_through_a_history(project):
    project.file("in.csv", "id,n\n1,2\n")
    define(
        project,
        {"a": "from raw", "past": "from history.a", "apart": "select 1 as n"},
        datasets={"a": {"primary_key": "id", "history": True}},
        connectors={"files": {"type": "file", "root": "."}},
        syncs={"load": {"from": "files", "read": {"path": "in.csv"}, "into": "raw"}},
    )
    assert ids(project.json("run", "load+")) == ["load", "a", "history.a", "past"]
    assert len(project.rows("past")) == 1
    assert ids(project.json("run", "+past")) == ["a", "history.a", "past"]
    assert ids(project.json("run", "+a", "--upstream")) == ["load", "a"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["Mart.*"], "matches no step"),
        (["mart.order+"], "did you mean mart.orders?"),
        (["+all"], "--upstream"),
        (["all+"], "--downstream"),
        (["+"], "unknown"),
        (["++"], "unknown"),
        (["mart.*", "--expect-version", "0"], "one sync or step"),
    ],
)
def test_a_wrong_selector_runs_nothing(project, args, words):
    define(project, LAYERS)
    assert words in project.fails("run", *args, status=2)
    assert not project.lake.exists()


@pytest.mark.parametrize(
    "listed",
    [
        ["mart.*", "staging.*"],
        ["staging.*", "mart.*"],
        ["mart.totals", "*"],
        ["*", "staging.people", "staging.orders"],
    ],
)
def test_a_pipeline_is_sorted_across_its_globs_and_keeps_the_order_of_named_steps(project, listed):
    define(project, LAYERS, {"steps": listed})
    order = ids(project.run("all")["steps"])
    assert sorted(order) == sorted(LAYERS)
    for place, id in enumerate(order):
        assert not any(later in LAYERS[id] for later in order[place:])
    assert [id for id in order if id in listed] == [id for id in listed if id in order]


def test_named_steps_in_an_order_that_no_sorting_can_keep_are_refused(project):
    define(project, LAYERS, {"steps": ["mart.totals", "staging.orders", "*"]})
    assert "is listed before" in project.fails("check", status=2)
    define(project, {"a.x": "from b.x", "b.x": "from a.x"}, {"steps": ["a.*", "b.*"]})
    assert "cycle" in project.fails("check", status=2)


@pytest.mark.parametrize("inputs", [{}, {"inputs": {}}])
def test_a_model_needs_no_input(project, inputs):
    define(
        project,
        {"days": {"sql": "from range(3)", **inputs}, "total": "select count(*) n from days"},
    )
    assert project.tarn("check").stderr == ""
    project.tarn("run")
    assert project.rows("total") == [{"n": 3}]
    assert project.run("days")["up_to_date"]


def test_check_and_run_name_the_steps_that_no_pipeline_runs(project):
    define(project, {"a": "from raw", "b": "from a", "c": "from a"}, {"steps": ["a"]})
    for command in ("check", "run"):
        assert "in no pipeline, and so run only when named: b, c;" in project.tarn(command).stderr
    assert "no pipeline" not in project.tarn("run", "all").stderr
    project.define({"steps": {"a": {"sql": "from range(3)"}}})
    assert "only when named: a;" in project.tarn("run").stderr
