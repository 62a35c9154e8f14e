"""What all commands share, and the commands that start and look back on runs."""

import json
import re
import shutil
import signal
import sys

import pytest
from support.manual import put_on_path
from support.project import ROOT, TARN
from support.terminal import Terminal, on_terminal

STAY_UP = ["dev", "serve", "scheduler", "worker", "worker-group"]
OF_SOURCES = ["add", "tables", "schema-changes"]
OF_ACCOUNTS = ["connect", "connections", "disconnect"]
NAMES = [
    *OF_ACCOUNTS,
    *OF_SOURCES,
    "objects",
    *("init", "check", "help", "run", "write", "query", "rows", "datasets", "describe"),
    *("runs", "logs", "rejects", "versions", "diff", "restore", "maintain", "verify", "drop"),
    *("plan", "branches", "branches drop"),
    *("flush", "test"),
    *("reshape", "rename", "erase"),
    *STAY_UP,
    *("status", "schedules", "pause", "resume", "cancel"),
    "state copy",
    *(f"checkpoint {action}" for action in ("show", "set", "reset")),
    *(f"token {action}" for action in ("create", "list", "revoke")),
    *(f"blob {action}" for action in ("put", "get", "stat")),
]
ORDER = {"id": 9, "city": "Lima", "placed_on": "2026-04-01", "amount": "1.5", "note": None}


@pytest.fixture
def starter(project):
    project.tarn("init")
    return project


@pytest.fixture
def shop(starter):
    starter.tarn("run")
    return starter


def contents(project):
    return {path: path.is_file() and path.read_bytes() for path in project.path.rglob("*")}


def define_program(project, source, **sync):
    project.file("feed.py", source)
    project.define(
        {
            "connectors": {"feed": {"type": "exec", "command": [sys.executable, "feed.py"]}},
            "datasets": {"items": {"columns": {"id": "int64"}}},
            "syncs": {"pull": {"from": "feed", "into": "items", "mode": "append", **sync}},
        }
    )


def test_help_lists_every_command_without_a_project(project):
    assert sorted(entry["command"] for entry in project.json("help")) == sorted(NAMES)
    overview = project.tarn("help").stdout
    assert overview == project.tarn().stdout == project.tarn("--help").stdout
    assert all(f"\n  {name}  " in overview for name in NAMES)
    assert max(map(len, overview.splitlines())) <= 80
    assert re.fullmatch(r"tarn \d+\.\d+\.\d+\n", project.tarn("--version").stdout)
    assert project.tarn("blob", "--help").stdout.count("Usage:") == 3


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_help_with_an_example(project, name):
    text = project.tarn(*name.split(), "--help").stdout
    assert text == project.tarn("help", *name.split()).stdout
    assert f"Usage: tarn {name}" in text
    assert "--json" in text
    assert f"tarn {name}" in text.split("\nExample")[1]
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.many_runs
def test_every_example_in_help_runs(shop, daemons, tmp_path):
    put_on_path(shop, tmp_path)
    shutil.copytree(ROOT / "examples" / "helpdesk", shop.path / "helpdesk")
    shop.write("shop.orders", "append", [ORDER])
    with (shop.path / "tarn.yaml").open("a") as definitions:
        definitions.write("subjects: {customer: {shop.orders: id}}\n")
    for command in shop.json("help"):
        for example in command["examples"]:
            if command["command"] in STAY_UP:
                daemon = daemons(*example.split()[1:])
                daemon.wait_for("\n")
                daemon.stop()
            elif command["command"] in OF_SOURCES or "--follow" in example:
                continue  # They need a database, and are run with the tests of sources.
            elif command["command"] in OF_ACCOUNTS:
                continue  # They need a provider, which the tests of OAuth have.
            elif command["command"] == "objects":
                continue  # They are run with the tests of projections.
            elif command["command"] == "state copy":
                continue  # It is run with the tests of the state in PostgreSQL.
            elif command["command"] in ("reshape", "rename"):
                continue  # They need edited definitions, and are run with their guide.
            elif command["command"] == "cancel":
                assert "already ended" in shop.fails(*example.split()[1:])
            else:
                folder = "helpdesk" if "tickets" in example else "."
                shop.shell(f"cd {folder} && {example}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("qeury x", "did you mean `tarn query`?"),
        ("frobnicate", "`tarn help` lists the commands"),
        ("help verzions", "did you mean `tarn versions`?"),
        ("blob gte x", "did you mean `tarn blob get`?"),
        ("checkpoint", "needs one of: show, set, reset"),
        ("run --dryrun", "did you mean --dry-run?"),
        ("run --full=yes", "--full takes no value"),
        ("--full run", "options go after its name"),
        ("run sync-order", "sync-orders"),
        ("run sync-orders nothing-like-it", "nothing-like-it"),
        ("run --expect-version 0", "the id of one sync or step"),
        ("runs reportin", "did you mean reporting?"),
        ("logs 12345", 'there is no run "12345"'),
        ("logs reporting", "reporting has no run yet"),
        ("rejects 12345", 'there is no run "12345"'),
        ("rows", "DATASET is missing"),
        ("rows shop.order", "did you mean shop.orders?"),
        ("rows ../lake", "there is no dataset"),
        ("rows shop.orders shop.sales", "one argument too many"),
        ("rows shop.orders --limit", "--limit needs a value"),
        ("rows shop.orders --limit -1", '0 or more, not "-1"'),
        ("rows shop.orders --limit 1 --limit 2", "given twice"),
        ("rows shop.orders --columns id,citty", "did you mean city?"),
        ("rows shop.orders --columns id,id", "names id twice"),
        ("rows shop.orders --version 7", "7"),
        ("restore shop.orders 7", "7"),
        ("diff shop.orders one two", "must be a whole number"),
        ("write shop.orders", "--mode is missing"),
        ("write shop.orders --mode merg", "did you mean merge?"),
        ("write shop.order --mode merge", "shop.orders"),
        ("query x --format xml", "one of: csv, jsonl, parquet, xlsx, table"),
        ("query x --format csv --json", "disagree"),
        ("query x --at yesterday", "--at"),
        ("checkpoint set sync-orders {", "not JSON"),
        ("drop shop.orders", "add --yes"),
        ("verify shop.orders shop.sale", "did you mean shop.sales?"),
        ("schedules --from soon", '--from: "soon" is not a timestamp'),
        ("connections fils", 'no connector "fils"'),
        ("-C nowhere check", "cannot work in nowhere"),
        ("-C data check", "data has no tarn.yaml"),
    ],
)
def test_wrong_usage_is_status_2_with_a_way_out_and_changes_nothing(starter, line, message):
    before = contents(starter)
    result = starter.tarn(*line.split(), status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
    assert contents(starter) == before


def test_the_project_is_found_upward_or_by_its_folder(starter, tmp_path):
    starter.shell(f"cd data && '{TARN}' check && cd / && '{TARN}' -C '{starter.path}' check")
    (starter.path / "tarn.yaml").unlink()
    assert "tarn init" in starter.fails("datasets", status=2)


def test_init_says_what_to_type_next_and_that_works(project):
    steps = project.tarn("init", "new shop's").stdout.split("Next:")[1]
    assert "Kyoto" in project.shell("set -e" + steps).stdout
    assert (project.path / "new shop's" / ".gitignore").read_text() == ".tarn/\n.env\n"


@pytest.mark.parametrize("name", ["tarn.yaml", "data/orders.csv"])
def test_init_writes_nothing_where_it_would_replace_a_file(project, name):
    project.file(name, "mine")
    before = contents(project)
    assert f"{name} is already there" in project.fails("init", status=2)
    assert contents(project) == before


def test_init_leaves_an_ignore_file_as_it_is_and_says_so(project):
    ignore = project.file(".gitignore", "mine\n")
    assert ".env" in project.tarn("init").stderr
    assert ignore.read_text() == "mine\n"


@pytest.mark.parametrize("has_run", [False, True])
def test_commands_that_only_read_leave_the_project_as_it_was(starter, has_run, tmp_path):
    if has_run:
        starter.tarn("run")
    before = contents(starter)
    for line in [
        *("check", "datasets", "runs", "verify", "maintain --dry-run"),
        *(f"{name} shop.orders" for name in ("rows", "describe", "versions")),
        *("checkpoint show sync-orders", "status", "schedules", "schema-changes"),
        *("connections", "token list"),
    ]:
        starter.tarn(*line.split())
        starter.json(*line.split())
    starter.tarn("query", "from shop.orders, _tarn.datasets")
    starter.tarn("query", "from shop.orders", "--output", tmp_path / "out.parquet")
    assert contents(starter) == before


def test_json_stands_anywhere_and_prints_nothing_for_an_empty_list(starter):
    assert starter.lines("--json", "datasets") == starter.json("datasets")
    assert starter.json("datasets")[0] == {
        "id": "shop.orders",
        "version": None,
        "rows": 0,
        "changed_at": None,
        "read_at": None,
    }
    for line in ("runs", "versions shop.orders", "rows shop.orders", "verify", "maintain"):
        assert starter.json(*line.split()) == []


def test_history_agrees_with_what_the_runs_reported(starter):
    sync, pipeline = starter.json("run")
    assert starter.json("runs") == [pipeline, sync]
    assert starter.json("runs", "--limit", 1) == [pipeline]
    assert starter.json("runs", "sync-orders") == [sync]
    (version,) = starter.json("versions", "shop.sales")
    assert version["producer"] == {
        "kind": "step",
        "id": "sales-by-city",
        "run_id": pipeline["run_id"],
    }
    assert (version["mode"], version["rows"]) == ("snapshot", 3)
    assert version["inputs"] == {"shop.orders": 0}
    assert "shop.orders@0" in starter.tarn("versions", "shop.sales").stdout
    assert re.search(rf"{sync['run_id']} .* version 0, ", on_terminal(starter, "runs"))


def test_describe_gives_the_shape_and_a_location_that_is_a_delta_table(shop):
    (facts,) = shop.json("describe", "shop.orders")
    assert facts["columns"][-1] == {"name": "note", "type": "string", "nullable": True}
    assert (facts["primary_key"], facts["rows"], facts["writers"]) == (["id"], 5, ["sync-orders"])
    assert (shop.path / facts["location"] / "_delta_log").is_dir()
    assert re.search(r"\nnote +string\?\n", shop.tarn("describe", "shop.orders").stdout)


def test_a_mirrored_table_is_known_to_be_its_sources(project, db):
    db.script("create table t (id integer primary key)")
    project.tarn("add", "shop.db", "--run")
    assert project.json("describe", "shop.t")[0]["writers"] == ["shop"]
    assert "only the source shop" in project.fails("write", "shop.t", "--mode=append", status=2)
    assert "choose from: t" in project.fails("run", "shop", "--table", "other", status=2)


def test_run_goes_on_with_what_does_not_depend_on_a_failure(starter):
    starter.file("data/orders.csv", "id,city,placed_on,amount\nx,Lima,2026-01-01,1\n")
    starter.file("data/other.csv", "id\n1\n")
    starter.file("datasets/other.yaml", "other: {columns: {id: int64}}")
    starter.file("syncs/other.yaml", "z-other: {from: files, read: {path: other.csv}, into: other}")
    result = starter.tarn("run", "--json", status=1)
    records = map(json.loads, result.stdout.splitlines())
    assert {r["id"]: r["status"] for r in records} == {
        "sync-orders": "failed",
        "z-other": "succeeded",
    }
    assert re.search(r"^error: sync-orders: .*orders.csv:2: column id", result.stderr, re.MULTILINE)
    assert "reporting: skipped" in result.stderr
    assert re.search(r"skipped +reporting .* sync-orders", starter.tarn("run", status=1).stdout)


def test_a_definition_that_the_stored_dataset_cannot_take_is_status_2(shop):
    definitions = shop.path / "tarn.yaml"
    definitions.write_text(definitions.read_text().replace("id: int64", "id: string"))
    definitions.write_text(definitions.read_text().replace("decimal(14,2)", "decimal(20,2)"))
    for line in ("check", "run sync-orders", "run reporting", "write shop.orders --mode append"):
        assert "`tarn reshape shop." in shop.fails(*line.split(), status=2)


def test_a_dry_run_counts_and_an_expected_version_guards(starter):
    assert starter.run("sync-orders", "--dry-run")["inserted"] == 5
    assert "dry run" in starter.tarn("run", "sync-orders", "--dry-run").stdout
    assert starter.run("sync-orders", "--expect-version", "none")["version"] == 0
    starter.write("shop.orders", "append", [ORDER], "--expect-version", "none", status=1)
    assert starter.write("shop.orders", "append", [ORDER], "--expect-version", 0)["version"] == 1


def test_diff_restore_and_drop(shop):
    first = shop.rows("shop.orders")
    changed = {**first[0], "note": "late"}
    shop.write("shop.orders", "merge", [changed, ORDER, {"$delete": {"id": 2}}])
    assert sorted(shop.json("diff", "shop.orders", 0, 1), key=lambda line: line["change"]) == [
        {"change": "added", "before": None, "after": ORDER},
        {"change": "changed", "before": first[0], "after": changed},
        {"change": "removed", "before": first[1], "after": None},
    ]
    shown = shop.tarn("diff", "shop.orders", 0, 1).stdout
    assert '~ {"id":1}  note: null -> "late"\n' in shown
    assert shown.endswith("1 added, 1 changed, 1 removed\n")

    assert shop.json("restore", "shop.orders", 0)[0]["version"] == 2
    assert shop.rows("shop.orders") == first
    assert shop.json("drop", "shop.orders", "--yes") == [
        {"dataset": "shop.orders", "dropped": True}
    ]
    assert shop.versions("shop.orders") == []
    assert shop.run("sync-orders")["inserted"] == 5


def test_verify_names_the_damaged_dataset_and_goes_on(shop):
    next((shop.lake / "shop.orders").glob("*.parquet")).unlink()
    verdicts = shop.json("verify", status=1)
    assert [(v["dataset"], v["ok"]) for v in verdicts] == [
        ("shop.orders", False),
        ("shop.sales", True),
    ]
    assert "shop.orders" in shop.fails("verify")


def test_maintain_removes_what_retention_allows_and_a_dry_run_only_says_so(shop):
    with open(shop.path / "tarn.yaml", "a") as definitions:
        definitions.write("retention: {versions: 0s, runs: 0s, grace: 0s}\n")
    shop.write("shop.orders", "snapshot", [ORDER])
    assert "would expire 1 version" in shop.tarn("maintain", "--dry-run").stdout
    assert (shop.versions("shop.orders"), len(shop.json("runs"))) == ([1, 0], 3)
    assert shop.json("maintain")[0]["versions_expired"] == 1
    assert (shop.versions("shop.orders"), shop.json("runs")) == ([1], [])


def test_a_checkpoint_is_shown_set_and_reset(project):
    define_program(project, """print('{"$checkpoint": 7}')""", checkpoint=True)
    assert project.lines("checkpoint", "show", "pull") == [None]
    project.run("pull")
    assert project.lines("checkpoint", "show", "pull") == [7]
    assert project.json("checkpoint", "set", "pull", "-9007199254740993") == [-9007199254740993]
    assert "from the beginning" in project.tarn("checkpoint", "reset", "pull").stdout
    assert project.lines("checkpoint", "show", "pull") == [None]


def test_rejects_are_found_by_run_or_definition_and_outlast_the_history(project):
    define_program(project, """print('{"id": 1}\\n{"id": "x"}')""", on_bad_row="quarantine")
    run_id = project.run("pull")["run_id"]
    (reject,) = project.lines("rejects", run_id)
    assert reject["column"] == "id"
    assert project.lines("rejects", "pull") == [reject]
    for path in (project.path / ".tarn").glob("state.db*"):
        path.unlink()
    assert project.lines("rejects", run_id) == [reject]


def test_rows_inside_a_step_reads_the_version_that_the_step_pinned(project):
    script = """echo '{"id": 9}' | "$TARN_BIN" write b --mode append >&2 && "$TARN_BIN" rows """
    project.define(
        {
            "datasets": {name: {"columns": {"id": "int64"}} for name in "abc"},
            "steps": {
                "copy": {
                    "inputs": {"first": "a", "second": "b"},
                    "output": "c",
                    "run": ["sh", "-c", script + "second"],
                }
            },
        }
    )
    project.run("copy")
    assert project.rows("c") == []
    project.run("copy")
    assert (project.rows("c"), len(project.rows("b"))) == ([{"id": 9}], 2)


SLOW = """
import sys, time
print('{"id": 1}\\n' * 5000 + '{"$checkpoint": 1}', flush=True)
print("waiting \\x1b]0;title\\x07", file=sys.stderr, flush=True)
open("started", "w").write("x")
time.sleep(60)
"""


def assert_cancelled(project):
    assert [record["status"] for record in project.json("runs")] == ["cancelled"]
    assert project.versions("items") == []
    assert project.lines("checkpoint", "show", "pull") == [None]


def test_a_terminal_shows_progress_and_ctrl_c_commits_nothing(project):
    define_program(project, SLOW, checkpoint=True)
    with Terminal(project, "run") as terminal:
        terminal.wait_for("\rrunning  pull  ")
        terminal.wait_for("pull | waiting \\u001b]0;title\\u0007")
        terminal.type("\x03")
        shown = terminal.finish(status=1)
    assert re.search(r"\r\x1b\[K(\^C)?stopped +pull", shown)
    assert "\x07" not in shown + on_terminal(project, "logs", "pull")
    assert "waiting \x1b]0;title\x07" in [line["text"] for line in project.json("logs", "pull")]
    assert_cancelled(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_run_and_a_pipe_gets_no_progress(project, number):
    define_program(project, SLOW.replace("open(", "time.sleep(0.6); open("), checkpoint=True)
    project.shell("mkfifo started")
    with project.start("run", "--json") as process:
        (project.path / "started").read_text()
        process.send_signal(number)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["status"]) == (1, "cancelled")
    assert re.fullmatch(r"error: pull: .*cancelled\n", err)
    assert_cancelled(project)


def test_ctrl_c_cancels_a_write_that_waits_for_its_rows(starter):
    with Terminal(starter, "write", "shop.orders", "--mode", "append") as terminal:
        terminal.wait_for("Ctrl-D commits")
        terminal.type(json.dumps(ORDER) + "\n")
        terminal.type("\x03")
        assert "cancelled" in terminal.finish(status=1)
    assert starter.versions("shop.orders") == []
