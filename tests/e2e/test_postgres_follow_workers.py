"""`follow: true` under a scheduler and workers."""

import json
import os
import signal

import pytest
from support.api import Server, token_for
from support.daemons import freeze, state, statuses, wait_for_runs, wait_for_scheduler
from support.follower import catch_up, follow, status
from support.mirror import define_source
from support.postgres import connector, live
from support.programs import wait_until


@pytest.fixture
def define(project, postgres):
    postgres.sql("create table a (id integer primary key); create table b (id integer primary key)")

    def define_shop(source=None, **sections):
        source = {"cdc": True, "follow": True, **(source or {})}
        define_source(project, connector(postgres.url), source, **sections)

    define_shop()
    return define_shop


def insert(project, postgres, key):
    postgres.sql("insert into a values (%s)", key)
    catch_up(project)
    assert (key,) in live(project, "a", "id")


def test_it_takes_no_slot_from_other_runs_and_tells_of_its_lag(project, postgres, define, daemons):
    report = {"steps": ["count"], "when": {"dataset_updated": "shop.a"}}
    define(steps={"count": {"sql": "select count(*) n from shop.a"}}, pipelines={"report": report})
    server = Server(daemons, "dev", "--concurrency", 1, admin=token_for(project, "admin"))
    insert(project, postgres, 1)
    state(project, "update standings set ticked_at = 1 where id = 'maintain'")
    define(
        {"tables": ["a"]},
        steps={"count": {"sql": "select count(*) n from shop.a"}},
        pipelines={"report": report},
    )
    wait_for_runs(project, "maintain", "succeeded")
    wait_until(
        lambda: (
            statuses(project, "report")[-1:] == ["succeeded"]
            and project.rows("count") == [{"n": 1}]
        )
    )

    postgres.wait_for("select where (select count(*) from pg_publication_tables) = 1")
    insert(project, postgres, 2)
    seen = server.get("/api/sources/shop").json["status"]
    assert seen["following"] and seen["lag_seconds"] >= 0 and seen["next_tick_at"] is None
    metrics = server.get("/metrics").text
    assert 'tarn_source_lag_seconds{source="shop"}' in metrics
    assert 'tarn_source_retained_log_bytes{source="shop"}' in metrics
    assert "following" in project.tarn("status").stdout
    assert statuses(project, "shop") == ["running"]  # The reload made no new run.


def test_it_flushes_its_tails_with_no_run_for_that(project, postgres, define, daemons):
    define({"flush_after": "1s"})
    daemons("dev")
    catch_up(project)
    insert(project, postgres, 1)
    wait_until(lambda: list((project.lake / "shop.a").glob("*.parquet")))
    assert state(project, "select distinct id from runs") == [("shop",)]


def test_it_obeys_pause_and_cancel_and_gives_way_to_a_run(project, postgres, define, daemons):
    server = Server(daemons, "dev", admin=token_for(project, "admin"))
    insert(project, postgres, 1)
    project.tarn("pause", "shop")
    wait_for_runs(project, "shop", "succeeded")
    assert not status(project)["following"]
    project.tarn("resume", "shop")
    insert(project, postgres, 2)

    server.post("/api/sources/shop/runs")
    wait_for_runs(project, "shop", "succeeded", "succeeded", "succeeded", "running")
    project.tarn("cancel", "shop")
    wait_until(lambda: statuses(project, "shop")[3:] == ["cancelled"])


def test_it_is_taken_over_without_a_row_lost_or_repeated(project, postgres, define, daemons):
    daemons("scheduler")
    worker = daemons("worker", "sync")
    insert(project, postgres, 1)
    (child,) = worker.children()
    os.kill(child, signal.SIGKILL)
    insert(project, postgres, 2)
    wait_until(lambda: state(project, "select takeovers from queue where id = 'shop'") == [(0,)])
    worker.stop()
    postgres.sql("insert into a values (3)")
    daemons("worker", "sync")
    insert(project, postgres, 4)
    assert live(project, "a", "id") == [(1,), (2,), (3,), (4,)]
    assert statuses(project, "shop") == ["running"]
    assert len(project.versions("shop.a")) <= 5


def test_stale_after_alerts_on_lag_and_on_its_end(project, postgres, define, daemons):
    told = project.file("told", "")
    define({"stale_after": "2s"}, alerts={"oncall": {"run": ["sh", "-c", "cat > told"]}})
    daemons("scheduler")
    worker = daemons("worker", "sync")
    catch_up(project)

    def last_news():
        text = told.read_text().strip()
        body = json.loads(text) if text.endswith("}") else {}
        return body.get("event"), body.get("recovered")

    (child,) = worker.children()
    freeze(project, child)
    try:
        wait_until(lambda: last_news() == ("stale", False) and status(project, None)["stale"])
        assert status(project, 1)["lag_seconds"] > 2
    finally:
        os.kill(child, signal.SIGCONT)
    wait_until(lambda: last_news() == ("stale", True))


def test_a_version_is_announced_before_the_follower_says_that_it_has_it(
    project, postgres, define, daemons
):
    follow(project, daemons)
    for key in range(3):
        insert(project, postgres, key)
        announced = state(project, "select version from announcements where dataset = 'shop.a'")
        assert announced == [(project.versions("shop.a")[0],)]
    assert state(project, "select count(*) from events where id = 'shop.a'")[0][0] <= 2


def test_the_old_versions_and_runs_of_a_live_model_are_removed(project, postgres, define, daemons):
    report = {"steps": ["*"], "when": {"dataset_updated": "shop.*"}}
    none = {"versions": "0s", "grace": "0s"}
    for key in range(2):
        steps = {
            "count": {"sql": "select count(*) n from shop.a"},
            "apart": {"sql": f"select {key} n"},
        }
        define(steps=steps, pipelines={"report": report}, retention=none)
        postgres.sql("insert into a values (%s)", key)
        project.tarn("run")
    copies = """insert into runs select 'copy' || n, place, id, kind, 'dataset_updated:shop.a',
        dataset, iif(n = 1, 'failed', status), owner, started_at + n, finished_at, 0, 0, 0, 0, 0,
        version, 0, warnings, error, 0, null
        from (select * from runs where id = 'report' limit 1), numbers"""
    numbers = "with numbers(n) as (select 1 union all select n + 1 from numbers limit 1100) "
    state(project, numbers + copies)
    project.tarn("pause", "report")
    daemons("dev")
    wait_for_scheduler(project)
    wait_until(lambda: len(statuses(project, "report")) == 1000 + 3)
    assert statuses(project, "report").count("failed") == 1
    assert len(project.versions("count")) == 2
    wait_for_runs(project, "expire", "succeeded")
    assert (len(project.versions("count")), len(project.versions("apart"))) == (1, 2)
