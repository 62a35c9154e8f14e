"""How a history fits into a project: its definition, readers, scheduler and API."""

import pytest
from support.api import Server, token_for
from support.daemons import state, statuses, wait_for_rest
from support.mirror import define_source
from support.programs import wait_until

D = {"columns": {"id": "int64", "n": "int64?"}, "primary_key": "id", "history": True}
SQLITE = {"connectors": {"db": {"type": "sqlite", "path": "shop.db"}}}


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ({"datasets": {"d": {"columns": D["columns"], "history": True}}}, "a history needs a key"),
        ({"datasets": {"d": D | {"history": "yes"}}}, "true or false"),
        ({"datasets": {"d": D, "history.d": D | {"history": False}}}, "the dataset history.d has"),
        ({"datasets": {"d": D}, "steps": {"history.d": {"sql": "from d"}}}, "the step history.d"),
        (
            {"datasets": {"d": D}, "sources": {"history": {"from": "db"}}, **SQLITE},
            "the source history has taken",
        ),
        (
            {
                "datasets": {"history.shop.t": {"columns": D["columns"]}},
                "sources": {"shop": {"from": "db", "history": True}},
                **SQLITE,
            },
            "the dataset history.shop.t has taken",
        ),
        (
            {"datasets": {"d": D | {"columns": {"id": "int64", "_Valid_To": "date"}}}},
            "a name that its history needs",
        ),
        (
            {"datasets": {"d": D}, "steps": {"m": {"sql": "select _valid_until from history.d"}}},
            "_valid_until",
        ),
        (
            {"datasets": {"d": D | {"history": False}}, "steps": {"m": {"sql": "from history.d"}}},
            "history.d",
        ),
        ({"datasets": {"d": D}, "pipelines": {"p": {"steps": ["history.*"]}}}, "matches no step"),
    ],
)
def test_check_refuses(project, definitions, message):
    project.define(definitions)
    assert message in project.fails("check", status=2)


def test_an_ordinary_dataset_may_be_named_like_a_history(project):
    plain = {"columns": D["columns"], "primary_key": "id"}
    project.define({"datasets": {"x": plain, "history.x": plain, "d": D}})
    for dataset in ("x", "history.x", "history.x"):
        project.write(dataset, "merge", [{"id": len(project.rows(dataset))}])
    project.tarn("restore", "history.x", 0)
    project.tarn("run")

    project.define({"datasets": {"x": D}})
    assert "a dataset that is no history has this id" in project.tarn("run", status=None).stderr
    assert project.rows("history.x") == [{"id": 0, "n": None}]


@pytest.mark.parametrize("steps", [["*"], ["m", "history.m", "count"], ["m", "count"]])
def test_a_pipeline_records_a_model_before_the_step_that_reads_its_history(project, steps):
    count = "select count(*) as states, count(_valid_to) as ended from history.m"
    project.define(
        {
            "datasets": {"d": D, "m": {"primary_key": "id", "history": True}},
            "steps": {"count": {"sql": count}, "m": {"sql": "from d"}},
            "pipelines": {"p": {"steps": steps}},
        }
    )
    assert project.tarn("check").stderr == ""
    for n in (1, 2):
        project.write("d", "merge", [{"id": 1, "n": n}])
        ran = {record["id"]: record for record in project.json("run")}
        assert [step["id"] for step in ran["p"]["steps"]] == ["m", "history.m", "count"]
        assert project.rows("count") == [{"states": n, "ended": n - 1}]
    assert len(project.rows("history.d")) == 2


def test_a_sources_tables_get_histories_as_they_are_discovered(project, db):
    db.script("create table Kept (id integer primary key); create table other (id integer)")
    db.execute("insert into Kept values (1)")
    source = {"history": True, "overrides": {"other": {"history": False}}}
    models = {"steps": {"m": {"sql": "select id, _valid_from from history.shop.kept"}}}
    define_source(project, db.connector, source, **models, pipelines={"p": {"steps": ["m"]}})
    assert "has no table shop.kept so far" in project.tarn("check").stderr
    assert [record["id"] for record in project.json("run")] == ["shop", "history.shop", "p"]
    assert len(project.rows("m")) == 1

    db.script("create table keyless (n integer); insert into keyless values (1), (1)")
    _, histories, _ = project.json("run")
    assert [(s["id"], s["inserted"]) for s in histories["steps"]] == [("history.shop.keyless", 2)]
    assert project.json("runs", "history.shop")[0]["steps"] == histories["steps"]
    assert project.run("history.shop.kept")["dataset"] == "history.shop.Kept"
    assert (
        "has stored no table shop.typo"
        in project.tarn("run", "history.shop.typo", status=None).stderr
    )
    project.fails("run", "history.shop.other", status=2)


def test_one_table_of_a_source_can_have_a_history(project, db):
    db.script("".join(f"create table {name} (id integer primary key);" for name in "abc"))
    source = {"overrides": {"a": {"history": True}}}
    define_source(project, db.connector, source, datasets={"shop.b": {"history": True}})
    project.tarn("run")
    assert sorted(p.name for p in project.lake.glob("history.*")) == [
        "history.shop.a",
        "history.shop.b",
    ]


def test_the_scheduler_keeps_it_current_in_few_runs(project, daemons):
    project.define(
        {
            "datasets": {"d": D | {"tail": True}},
            "steps": {"m": {"sql": "from history.d"}},
            "pipelines": {"p": {"steps": ["m"], "when": {"dataset_updated": "history.d"}}},
        }
    )
    project.write("d", "merge", [{"id": 1, "n": 0}])
    daemons("dev")
    wait_until(lambda: statuses(project, "p") == ["succeeded"])
    for n in range(1, 9):
        project.write("d", "merge", [{"id": 1, "n": n}])
        wait_until(lambda: not state(project, "select 1 from events"))
    wait_until(lambda: len(project.rows("m")) == 9)
    wait_for_rest(project)
    # Each pause is twice the one before, so only minutes of writing would make this many.
    assert len(statuses(project, "history.d")) < 8
    (status,) = [each for each in project.json("status") if each["id"] == "history.d"]
    assert (status["kind"], status["failed"]) == ("history", False)


def test_the_api_shows_and_runs_a_history_by_its_own_grants(project, daemons):
    roles = {
        "reader": {"grants": ["view:dataset:d"]},
        "keeper": {"grants": ["run:pipeline:history.*", "view:dataset"]},
    }
    project.define({"datasets": {"d": D}, "roles": roles})
    project.write("d", "merge", [{"id": 1, "n": 0}])
    project.run()
    reader, keeper = (token_for(project, role) for role in roles)
    server = Server(daemons, "serve")
    assert server.get("/api/datasets/history.d", reader).status == 404
    assert server.post("/api/histories/history.d/runs", token=reader).status in (403, 404)
    assert server.post("/api/histories/history.d/runs", token=keeper).status == 202
    assert [each["id"] for each in server.items("/api/histories", keeper)] == ["history.d"]
    inputs = {node["key"]: node["inputs"] for node in server.items("/api/lineage", keeper)}
    assert inputs["dataset:history.d"] == ["history:history.d"]
    assert inputs["history:history.d"] == ["dataset:d"]
