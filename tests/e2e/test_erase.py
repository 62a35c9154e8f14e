"""`tarn erase`: nothing of the person is left, nothing of others is lost, and they stay out."""

import errno
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.api import Server, token_for
from support.daemons import state
from support.effort import EFFORT
from support.erasure import (
    ANN,
    BOB,
    ERASE,
    NAME,
    assert_others_are_whole,
    define,
    files_under,
    fill,
    load_orders,
    order,
    put_blob,
    traces,
)
from support.follower import catch_up, follow
from support.gate import Gated
from support.mirror import define_source
from support.postgres import connector, live
from support.project import Project, json_lines

PEOPLE = {"columns": {"email": "string", "n": "int64?"}, "primary_key": "email"}


def define_people(project, people=None, listed=None, **sections):
    subjects = {"customer": {"people": "email", **(listed or {})}}
    datasets = {"people": PEOPLE | (people or {}), **sections.pop("datasets", {})}
    project.define({"datasets": datasets, "subjects": subjects, **sections})


def add(project, *emails, mode="merge", n=None, **options):
    return project.write("people", mode, [{"email": email, "n": n} for email in emails], **options)


def emails(project, dataset="people", name="email"):
    return sorted(row[name] for row in project.rows(dataset))


def test_no_byte_of_the_person_is_left_anywhere_and_none_comes_back(project, db, daemons):
    define(project, db)
    fill(project, db, daemons)
    project.file(".tarn/lake/.tarn/engines/big/tarn_1_a/0/_delta_log/0.json", ANN)
    places = [
        *("customers/\\w+.parquet", "customers/_delta_log/\\d+.json", "customers/.*/state-"),
        *("history.orders/", "telemetry/Customer/", "telemetry/Sale/", "shop.calls/", "-tail."),
        *("-rejects.", "-tombstones.", "inbox/", "state.db", "branches/", "engines/", "blobs/"),
        *("shouted/", "spend/", "copied/", "logged/", "latest/", "tmp/"),
    ]
    found = "\n".join(traces(project))
    assert [place for place in places if not re.search(place, found)] == []

    stored = files_under(project.lake)
    (preview,) = project.json(*ERASE[:-1])
    assert files_under(project.lake) == stored
    rows = {it["dataset"]: it["rows"] for it in preview["datasets"]}
    assert (rows["orders"], rows["shop.calls"], preview["inbox_files"]) == (3, 2, 1)
    assert (preview["erased"], preview["branches"]) == (False, ["old"])

    # An open connection keeps SQLite from tidying its log at the end.
    with closing(sqlite3.connect(project.path / ".tarn" / "state.db")) as reader:
        reader.execute("select count(*) from runs").fetchall()
        done = project.tarn(*ERASE)
        assert traces(project) == []
    assert "orders: removed 3 rows, removed 1 reject, gave up 3 old versions" in done.stdout
    assert "- blobs of theirs that other rows name too" in done.stdout
    assert ANN not in done.stdout + done.stderr
    assert_others_are_whole(project)
    runs = project.json("runs")
    assert [(r["id"], r["status"]) for r in runs if r["kind"] == "erase"] == [
        ("customer", "succeeded")
    ]
    (quarantining,) = (r["run_id"] for r in runs if r["rejected"])
    assert [json.loads(r["row"])["id"] for r in project.json("rejects", quarantining)] == [5]
    ((alert,),) = state(project, "select body from outbox")
    assert json.loads(alert) == {"event": "failed", "text": "(erased)"}
    assert "has no version 0" in project.fails("restore", "customers", 0, status=2)

    # Her files and her rows in the source are still there.
    load_orders(project, "d", order(8, ANN), order(9, ANN, "lots"))
    project.write("consents", "merge", [{"$delete": {"email": ANN}, "$sequence": 3}])
    project.tarn("run", "load-orders", "shop", "--full")
    project.write("consents", "merge", [{"email": ANN, "at": 4}], "--branch", "new")
    project.tarn("drop", "customers", "--yes")
    project.write("customers", "snapshot", [{"email": ANN, "name": NAME}, {"email": BOB}])
    project.tarn("run", "all", "bought", "payers", "history.orders")
    assert traces(project) == []
    assert emails(project, "customers") == [BOB]


def test_versions_since_the_person_left_stay_but_not_the_bounds_in_the_log(project):
    define_people(project, retention={"versions": "0s", "grace": "0s"})
    add(project, ANN, BOB)
    add(project, BOB, mode="snapshot")
    project.tarn("maintain")
    assert [name.split("/")[-1] for name in traces(project)] == [f"{0:020}.json"]
    define_people(project)
    add(project, BOB, n=1)
    versions = project.versions("people")
    (report,) = project.json(*ERASE)
    assert (traces(project), report["datasets"][0]["versions"]) == ([], 0)
    assert project.versions("people") == versions

    add(project, "dan@gone.example")
    first_without = add(project, BOB, mode="snapshot", n=2)["version"]
    newest = add(project, BOB, n=3)["version"]
    (report,) = project.json("erase", "customer", "-", "--yes", stdin="dan@gone.example\n")
    assert (traces(project, ["dan@"]), report["datasets"][0]["versions"]) == ([], 3)
    project.tarn("maintain")
    assert project.versions("people") == [newest, first_without]
    project.tarn("restore", "people", first_without)
    assert project.rows("people") == [{"email": BOB, "n": 2}]


def test_a_model_that_gathers_rows_is_refused_until_it_is_listed_or_may_be_rebuilt(project):
    step = {"inputs": {"p": "people"}, "mode": "append", "sql": "select email as e from p"}
    kept = {"sql": "select upper(email) as e from people"}
    define_people(
        project,
        steps={"daily": step, "kept": kept},
        datasets={"kept": {"history": True, "primary_key": "e"}},
    )
    add(project, ANN, BOB)
    project.tarn("run", "daily", "kept", "history.kept")
    project.tarn("run", "daily")
    stored = files_under(project.lake)
    refusal = project.fails(*ERASE, status=2)
    assert "daily is made from people, and keeps rows that its inputs have lost" in refusal
    assert "history.kept is made from kept, and nothing tells whose its rows are" in refusal
    define_people(project, steps={"daily": step})
    assert "step that made it is no longer defined" in project.fails(*ERASE, "--rebuild", status=2)
    assert "1 to 1024 bytes" in project.fails("erase", "customer", "", "--yes", status=2)
    assert "did you mean" in project.fails("erase", "custoner", ANN, "--yes", status=2)
    assert files_under(project.lake) == stored
    for dataset in ("kept", "history.kept"):
        project.tarn("drop", dataset, "--yes")
    project.tarn(*ERASE, "--rebuild")
    assert (traces(project), emails(project, "daily", "e")) == ([], [BOB])


def test_a_model_that_fails_keeps_the_old_versions_and_no_restore_brings_the_person_back(project):
    sql = "select case when count(*) over () = 1 then error('too few') else email end e from people"
    define_people(project, steps={"model": {"sql": sql, "retries": 0}})
    add(project, ANN, BOB)
    project.tarn("run", "model")
    failure = project.fails(*ERASE)
    assert "model has to be brought up to date" in failure and "has not finished" in failure
    project.tarn("restore", "people", 0)
    assert emails(project) == [BOB]
    define_people(project, steps={"model": {"sql": "select email e from people"}})
    project.tarn(*ERASE)
    assert (traces(project), emails(project, "model", "e")) == ([], [BOB])


def test_a_number_is_the_same_in_every_type_and_another_row_with_it_is_not_touched(project):
    columns = {"id": "int64", "buyer": "decimal(9,2)?", "count": "int64"}
    sync = {"from": "drop", "into": "sales", "mode": "merge", "read": {"path": "*.csv"}}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": {"sales": {"columns": columns, "primary_key": "id", "history": True}},
            "syncs": {"load": sync},
            "subjects": {"buyer": {"sales": "buyer"}},
        }
    )
    project.file("a.csv", "id,count,buyer\n1,1,\n2,7,70\n3,1,8\n")
    project.run("load")
    project.file("b.csv", "id,count,buyer\n1,1,7\n")
    project.run("load")
    assert "is no number" in project.fails("erase", "buyer", "seven", "--yes", status=2)
    project.tarn("erase", "buyer", "007", "--yes")
    assert emails(project, "sales", "id") == emails(project, "history.sales", "id") == [2, 3]
    # A row that becomes hers leaves, and only her own bad rows are passed over.
    project.file("c.csv", "id,count,buyer\n3,1,7.0\n4,many,7\n")
    project.run("load")
    assert emails(project, "sales", "id") == [2]
    project.file("d.csv", "id,count,buyer\n7,many,8\n")
    assert "many" in project.fails("run", "load")


def test_hashed_columns_and_pending_rows_are_reached(project, db):
    db.script(
        "create table users (id integer primary key, email text, name text);"
        f"insert into users values (1, '{ANN}', '{NAME}'), (2, '{BOB}', 'Bob'), (3, 'x', 'X')"
    )
    source = {"overrides": {"users": {"hash": ["email"]}}, "long_read_rows": 1}
    define_source(project, db.connector, source, subjects={"customer": {"shop.users": "email"}})
    with Gated(project, "run", "shop") as run:
        run.until(lambda call: call.path.name == f"{1:020}.json" and "users" in str(call.path))
    assert project.versions("shop.users") == [] and traces(project)
    project.tarn(*ERASE)
    assert traces(project) == []
    project.run("shop")
    project.run("shop", "--full")
    assert (traces(project), emails(project, "shop.users", "id")) == ([], [2, 3])


@pytest.mark.parametrize("recorded", ["nothing", "the old shape", "both shapes"])
def test_a_reshape_that_renames_the_column_hides_nobody(project, recorded):
    def define_with(name, listed=None):
        people = {"columns": {name: "string"}, "primary_key": name, "history": True}
        define_people(project, people, {"people": name, **(listed or {})})

    define_with("email")
    project.write("people", "merge", [{"email": ANN}, {"email": BOB}])
    project.write("people", "snapshot", [{"email": BOB}])
    if recorded != "nothing":
        project.run("history.people")
    define_with("mail")
    project.tarn("reshape", "people", "--using", "mail = email")
    if recorded == "both shapes":
        project.run("history.people")
    stored = files_under(project.lake)
    assert "as history.people: [mail, email]" in project.fails(*ERASE, status=2)
    assert recorded == "nothing" or files_under(project.lake) == stored
    define_with("mail", {"history.people": ["mail", "email"]})
    project.tarn(*ERASE)
    project.write("people", "merge", [{"mail": ANN}])
    assert (traces(project), emails(project, name="mail")) == ([], [BOB])
    assert {it["email"] for it in project.rows("history.people")} == {BOB, None}


def test_a_rename_hides_nobody_and_lets_nobody_back(project):
    def define_with(name, **steps):
        steps["model"] = {"sql": f"select upper(email) u, email from {name}"}
        project.define(
            {"datasets": {name: PEOPLE}, "steps": steps, "subjects": {"customer": {name: "email"}}}
        )

    define_with("people", forgotten={"sql": "select email from people"})
    add(project, ANN, BOB)
    project.tarn("run", "model", "forgotten")
    project.tarn("rename", "people", "folk")
    project.tarn("drop", "people", "--yes")
    define_with("folk")
    assert "forgotten is made from folk" in project.fails(*ERASE, status=2)
    project.tarn("drop", "forgotten", "--yes")
    project.tarn(*ERASE)
    project.tarn("rename", "folk", "people")
    project.define({"datasets": {"people": PEOPLE}})
    add(project, ANN)
    assert (traces(project), emails(project), emails(project, "model")) == ([], [BOB], [BOB])


def test_a_writer_with_another_key_or_without_the_list_fails_and_no_definition_is_needed(project):
    define_people(project)
    add(project, ANN, BOB)
    assert not (project.path / ".tarn" / "secret_key").exists()
    project.tarn(*ERASE)
    write = ("write", "people", "--mode", "merge")
    define_people(project, secret_key="another key")
    assert "under another secret_key" in project.fails(*write, stdin=json_lines([{"email": ANN}]))
    assert "under another secret_key" in project.fails(*ERASE)
    project.define({"datasets": {"people": PEOPLE}})
    add(project, ANN)
    assert emails(project) == [BOB]
    shutil.rmtree(project.lake / ".tarn" / "erasures")
    assert "does not list them all" in project.fails(*write, stdin=json_lines([{"email": ANN}]))


@pytest.mark.parametrize("is_first", [False, True])
def test_a_write_that_began_before_the_erasure_does_not_commit(project, is_first):
    define_people(project)
    if not is_first:
        add(project, BOB)
    project.file("rows.jsonl", json_lines([{"email": ANN}, {"email": BOB}]))
    with Gated(project, "write", "people", "rows.jsonl", "--mode", "merge") as write:
        write.until(lambda call: call.path.suffix == ".parquet")
        project.tarn(*ERASE)
        assert write.finish() == 1 and "somebody was erased from people" in write.err
    add(project, ANN, BOB)
    assert (traces(project), emails(project)) == ([], [BOB])


def test_a_running_follower_leaves_the_person_out(project, postgres, daemons):
    postgres.sql("create table users (email text primary key, n integer)")
    postgres.sql(f"insert into users values ('{ANN}', 0), ('{BOB}', 0)")
    subjects = {"customer": {"shop.users": "email"}}
    define_source(project, connector(postgres.url), {"cdc": True, "tail": True}, subjects=subjects)
    follower = follow(project, daemons)
    postgres.sql("update users set n = 1")
    catch_up(project, follower)
    project.tarn(*ERASE)
    postgres.sql("update users set n = 2")
    postgres.sql(f"delete from users where email = '{ANN}'")
    catch_up(project, follower)
    assert live(project, "users", "email", "n") == [(BOB, 2)]
    follower.stop()
    assert traces(project) == []


@pytest.mark.many_runs
def test_it_goes_on_after_a_kill_or_a_fault_at_any_call(project, tmp_path):
    people = {"columns": PEOPLE["columns"] | {"scan": "file_ref?"}, "history": True}
    steps = {"model": {"sql": "select email from people"}}
    define_people(project, people, steps=steps, limits={"threads": 1})
    scan = put_blob(project, "the scan of her passport")
    project.write("people", "merge", [{"email": ANN, "scan": scan}, {"email": BOB}])
    project.tarn("run", "model")

    def copy():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return Project(shutil.copytree(project.path, tmp_path / "copy"))

    def changes(run):
        """The calls that change the lake, and with more effort all."""
        return (
            call
            for call in run
            if EFFORT > 1
            or (call.name in ("link", "rename", "unlink") and "lake" in call.path.parts)
        )

    with Gated(copy(), *ERASE) as run:
        count = len(list(changes(run)))
        assert run.finish() == 0
    for at in range(0, count, 1 if EFFORT > 1 else count // 12):
        trial = copy()
        with Gated(trial, *ERASE) as run:
            for _ in zip(range(at + 1), changes(run), strict=False):
                pass
            if at % 3 and run.answer is not None:
                run.answer = errno.EIO if at % 3 == 1 else -errno.EIO
                run.finish()
        trial.tarn(*ERASE)
        assert traces(trial) == [], at
        trial.tarn("verify")
        reads = [f"select email from {name}" for name in ("people", "model", "history.people")]
        assert trial.query(" union all ".join(reads)) == [{"email": BOB}] * 3


def test_the_api_erases_by_its_own_grant_and_logs_no_value(project, daemons):
    define_people(project, roles={"officer": {"grants": ["erase:subject:customer"]}})
    add(project, ANN, BOB)
    server = Server(daemons, "serve", admin=token_for(project, "officer"))
    path = "/api/subjects/customer/erasures"
    for body in ({}, {"value": 7}, {"value": ""}, {"value": ANN, "confirm": "yes"}):
        assert server.post(path, body).status == 400
    assert server.post(path, {"value": ANN}).json["datasets"][0]["rows"] == 1
    assert emails(project) == [ANN, BOB]
    assert server.post(path, {"value": ANN, "confirm": True}).json["erased"]
    assert traces(project) == [] and ANN not in server.daemon.output()


def test_a_subject_is_checked_with_the_definitions(project):
    listed = {"people": "emial", "persons": "email", "other": None}
    project.define({"datasets": {"people": PEOPLE, "other": PEOPLE}, "subjects": {"c": listed}})
    faults = project.fails("check", status=2)
    assert "emial" in faults and "persons" in faults and "other needs a column" in faults
