"""Branches: tables of their own, laid over a lake that they only read."""

import json
import re

import pytest
from support.mirror import define_source
from support.programs import python
from support.provider import Provider
from support.shop import TENFOLD, build, check_out, definitions, fingerprint, pay, totals

ON = ("--branch", "idea")
ADMITTED = {
    *("run", "write", "test", "check", "query", "rows", "datasets", "describe", "objects", "diff"),
    *("versions", "runs", "logs", "rejects", "blob get", "blob stat", "branches", "branches drop"),
    "help",
}


def own(project):
    return {branch["name"]: branch["datasets"] for branch in project.json("branches")}


def test_a_branch_builds_what_was_edited_without_the_state_or_any_secret(project):
    build(project)
    before = fingerprint(project.path)
    secret = {"type": "postgres", "url": "${NO_SUCH_URL}"}
    other = check_out(
        project, state="${NO_SUCH_STATE}", connectors={"pg": secret}, sources={"s": {"from": "pg"}}
    )
    unknown = other.tarn("rows", "totals", *ON)
    assert "there is no branch idea yet" in unknown.stderr
    assert not (other.path / ".tarn").exists()
    assert all(step["up_to_date"] for step in other.run(*ON)["steps"])
    assert own(other) == {"idea": []}

    other.file("steps/staging.sql", TENFOLD)
    other.run(*ON)
    assert own(other) == {"idea": ["staging", "totals"]}
    assert all(step["up_to_date"] for step in other.run(*ON)["steps"])
    other.env["TARN_BRANCH"] = "idea"
    assert totals(other) == {"Oslo": "35", "Rome": "40"}
    joined = "select sum(s.amount - p.amount) as more from staging s join payments p using (id)"
    assert other.query(joined) == [{"more": "67.5"}]
    assert len(other.json("datasets")) == 4
    assert other.json("describe", "totals")[0]["location"].endswith(".tarn/branches/idea/totals")
    assert other.json("describe", "cities")[0]["location"] == str(project.lake / "cities")
    assert other.tarn("diff", "totals").stdout.splitlines() == [
        '~ {"city":"Oslo"}  total: "3.5" -> "35"',
        '~ {"city":"Rome"}  total: "4" -> "40"',
        "0 added, 2 changed, 0 removed",
    ]
    assert other.json("diff", "payments") == []
    assert len(other.json("runs")) == 3
    other.tarn("test")
    other.tarn("branches", "drop", "idea")
    assert list((other.path / ".tarn" / "branches").iterdir()) == []
    assert "there is no branch" in other.fails("branches", "drop", "..", status=2)
    assert fingerprint(project.path) == before


def test_a_write_copies_the_dataset_with_its_tail_and_tombstones(project):
    columns = {"id": "int64", "at": "int64", "file": "file_ref?"}
    keyed = {"columns": columns, "primary_key": "id"}
    project.define({"datasets": {"t": keyed | {"tail": True}, "s": keyed | {"sequence_by": "at"}}})
    (blob,) = project.lines("blob", "put", stdin="hello")
    for dataset in "ts":
        project.write(dataset, "merge", [{"id": n, "at": 1} for n in range(100)])
        gone = {"$delete": {"id": 1}} | ({"$sequence": 5} if dataset == "s" else {})
        project.write(dataset, "merge", [gone, {"id": 2, "at": 2}])
    assert project.json("describe", "t")[0]["tail"]["changes"] == 2
    before = fingerprint(project.lake)

    project.write("t", "append", [{"id": 2, "at": 0}], *ON, status=1)
    project.write("t", "merge", [{"id": 2, "at": 0}], *ON, "--expect-version", 0, status=1)
    assert project.write("t", "merge", [{"id": 2, "at": 0}], *ON, "--dry-run")["updated"] == 1
    assert own(project) == {"idea": []}
    rows = [{"id": 1, "at": 3}, {"id": 3, "at": 3, "file": blob}]
    for dataset, expected in {"t": ["added", "changed"], "s": ["changed"]}.items():
        project.write(dataset, "merge", rows, *ON, "--expect-version", 1)
        assert [row["change"] for row in project.json("diff", dataset, *ON)] == expected
    assert project.query("select count(*) as n, sum(t.at) as a from t", *ON) == [
        {"n": 100, "a": "105"}
    ]
    assert project.tarn("blob", "get", blob["digest"], *ON).stdout == "hello"
    assert fingerprint(project.lake) == before


def test_a_steps_first_run_is_full_unless_others_write_its_output(project):
    def copies(output, sql="from t"):
        inputs = {"t": {"dataset": "payments", "changes": True}}
        return {"inputs": inputs, "output": output, "mode": "append", "sql": sql}

    ids = {"columns": {"id": "int64"}}
    steps = {
        "log": copies("log"),
        "up": copies("both", "select id from t"),
        "down": copies("both", "select -id as id from t"),
    }
    build(project, steps=steps, datasets={"both": ids})
    project.tarn("run", *steps)
    pay(project, "4,Rome,1")
    project.run("load")
    assert [run["rows_read"] for run in project.json("run", "log", "up", *ON)] == [4, 1]
    assert sorted(row["id"] for row in project.rows("both", *ON)) == [-3, -2, -1, 1, 2, 3, 4]
    pay(project, "5,Rome,1")
    project.run("load")
    assert project.run("log", *ON)["rows_read"] == 1
    assert (len(project.rows("log", *ON)), len(project.rows("log"))) == (5, 3)

    project.write("payments", "merge", [{"$delete": {"id": 1}}], *ON)
    project.run("log", *ON)
    assert [row["id"] for row in project.rows("log", *ON)] == [2, 3, 4, 5]
    assert "without --branch idea" in project.fails("run", "up", *ON)


def test_a_program_needs_the_flag_and_its_own_commands_stay_on_the_branch(project):
    body = """
        announce("ran")
        tarn = os.environ["TARN_BIN"]
        assert subprocess.run([tarn, "drop", "payments", "--yes"]).returncode == 2
        subprocess.run([tarn, "rows", "t"], check=True)
    """
    step = {"inputs": {"t": "staging"}, "output": "copy", "run": python(project, "p.py", body)}
    build(project)
    copy = {"columns": {"id": "int64", "city": "string", "amount": "decimal"}}
    project.define(definitions(steps={"copy": step}, datasets={"copy": copy}))
    project.file("steps/staging.sql", TENFOLD)
    assert "only with --programs" in project.fails("run", "staging+", *ON, status=2)
    assert (own(project), (project.path / "ran").exists()) == ({}, False)
    project.tarn("run", "staging+", *ON, "--programs")
    assert [row["amount"] for row in project.rows("copy", *ON)] == ["15", "20", "40"]


@pytest.mark.many_runs
def test_every_other_command_refuses_and_changes_nothing(project):
    project.tarn("init")
    project.tarn("run")
    commands = project.json("help")
    before = fingerprint(project.path)
    assert {command["command"] for command in commands} >= ADMITTED
    project.env["TARN_BRANCH"] = "idea"
    for command in commands:
        if command["command"] in ADMITTED:
            continue
        words = re.sub(r"\[.*?]", "", command["usage"]).split()[1:]
        assert "does not work on a branch" in project.fails(*words, status=2), words
    for name in ("", "a/b", "..", "tarn-scratch-1"):
        assert "branch's name" in project.fails("run", "--branch", name, status=2)
    assert fingerprint(project.path) == before


def test_no_checkpoint_slot_token_or_history_moves(project, postgres):
    postgres.sql("create table a (id int primary key); insert into a values (1)")
    with Provider() as crm:
        crm.notes = {"a": [1]}
        notes = {"columns": {"id": "int64"}, "primary_key": "id", "history": True}
        read = {"path": "/notes", "cursor": "id", "params": {"since": "$(checkpoint)"}}
        project.file("connectors/crm.yaml", json.dumps({"crm": crm.connector()}))
        project.file("steps/n.sql", "select count(*) as n from shop.a, notes")
        define_source(
            project,
            {"type": "postgres", "url": postgres.url},
            {"cdc": True},
            datasets={"notes": notes},
            syncs={"pull": {"from": "crm", "into": "notes", "mode": "merge", "read": read}},
            pipelines={"models": {"steps": ["n"]}},
        )
        crm.connect(project, "crm", "a")
        project.tarn("run")
        postgres.sql("insert into a values (2)")
        crm.notes["a"].append(2)

        def outside():
            slots = postgres.sql(
                "select slot_name, confirmed_flush_lsn::text from pg_replication_slots"
                " where database = current_database()"
            )
            assert len(slots) == 1
            state = (project.path / ".tarn").glob("state.db*")
            return slots, len(crm.requests), len(crm.issued), fingerprint(project.lake, *state)

        before = outside()
        project.file("steps/n.sql", "select count(*) + 1 as n from shop.a, notes")
        for named in ("shop", "pull", "history.notes"):
            assert "does not run on a branch" in project.fails("run", "n", named, *ON, status=2)
        assert [run["id"] for run in project.json("run", *ON)] == ["models"]
        assert project.run("n", "--upstream", "--full", *ON)["id"] == "n"
        project.write("notes", "merge", [{"id": 9}], *ON)
        project.tarn("run", "n", "--downstream", *ON)
        assert own(project) == {"idea": ["n", "notes"]}
        assert [model["status"] for model in project.json("plan")] == ["changed"]
        assert outside() == before
