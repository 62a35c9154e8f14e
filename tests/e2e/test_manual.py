"""The examples in docs/ work, and what it lists is what there is."""

import fnmatch
import json
import re
import subprocess
import textwrap

import pytest
import yaml
from support.api import Server
from support.manual import FILE_HEADING, PAGES, blocks, fenced, follow, page_named, put_on_path
from support.project import ROOT
from support.provider import Provider

pytestmark = pytest.mark.many_runs


def dataset(**columns):
    return {"columns": {"id": "int64", **columns}}


# What an example may name without defining it. Nothing listens at the address.
ASSUMED = {
    "connectors": {
        "db": {"type": "sqlite", "path": "shop.db"},
        "pg": {"type": "postgres", "url": "postgresql://127.0.0.1:0/shop"},
        "drop": {"type": "file"},
        "stripe": {
            "type": "stripe",
            "base_url": "http://127.0.0.1:0",
            "auth": {"type": "bearer", "token": "none"},
        },
    },
    "datasets": {
        "orders": dataset(),
        "tickets": dataset(updated_at="timestamp") | {"primary_key": "id"},
        "changes": dataset(at="timestamp", zip="string", source="string")
        | {"primary_key": "id", "sequence_by": "at"},
        "erp.orders": dataset(updated_at="timestamp") | {"primary_key": "id"},
        "erp.invoices": dataset(amount="decimal", customer_id="int64"),
        "erp.balances": dataset(customer_id="int64", read_at="timestamp", amount="decimal"),
        "shop.orders": dataset(
            status="string", total="decimal", customer_id="int64", _deleted="boolean"
        ),
        "shop.customers": dataset(name="string", full_name="string"),
        "shop.referrals": dataset(referrer_id="int64", customer_id="int64"),
        "export.totals": dataset(),
    },
    "steps": {
        name: {"sql": "select id, total as paid from shop.orders"}
        for name in ("total-sales", "clean-orders", "staging.sales", "mart.orders", "mart.totals")
    },
}
# Where an example that shows one key of a definition belongs.
FRAMES = {
    "read": "syncs:\n  s:\n    from: drop\n    into: changes\n    mode: merge\n",
    "cdc": "sources:\n  s:\n    from: pg\n",
    "checks": "datasets:\n  shop.orders:\n    columns: {total: decimal, customer: string}\n",
}
# With a lake in a bucket even `check` would call it. The tests of S3 have these settings.
DEFINITIONS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "yaml"))
    if "s3://" not in block and not FILE_HEADING.match(block)
]
WALKTHROUGHS = [
    page for page in PAGES if "".join(blocks(page, "console")).startswith("$ tarn init")
]


def define(project, example):
    """Makes it the project's tarn.yaml, as it is written, and adds what it assumes."""
    frame = FRAMES.get(example.partition(":")[0])
    text = frame + textwrap.indent(example, "    ") if frame else example
    project.file("tarn.yaml", text)
    own = yaml.load(text, yaml.CBaseLoader)
    named = re.sub(r"#.*", "", text)
    for section in ("steps", "datasets", "connectors"):
        words = re.findall(r"\w[\w.*-]*", named)
        needed = {
            name: definition
            for name, definition in ASSUMED[section].items()
            if name not in own.get(section, {}) and any(fnmatch.fnmatch(name, w) for w in words)
        }
        project.file(f"{section}/assumed.yaml", json.dumps(needed))
        named += json.dumps(needed)


@pytest.fixture(autouse=True)
def on_path(project, tmp_path):
    put_on_path(project, tmp_path)


@pytest.mark.parametrize("example", DEFINITIONS)
def test_a_definition_that_the_manual_shows_passes_check(project, example):
    define(project, example)
    project.tarn("check")


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.stem)
def test_a_page_that_begins_with_a_new_project_works_as_typed(project, page):
    follow(page, project)


def test_the_commands_and_every_file_that_a_page_has_its_reader_save_are_tried():
    with_files = {page for page in PAGES if any(FILE_HEADING.match(b) for _, b in fenced(page))}
    assert with_files - set(WALKTHROUGHS) == {page_named("tutorial")}
    assert page_named("commands") in WALKTHROUGHS


def test_the_smallest_program_of_the_protocol_gives_its_row(project):
    define(project, blocks("program-protocol", "yaml")[0])
    project.run()
    assert project.rows("orders") == [{"id": 1}]


def test_the_page_of_loading_files_works_as_typed(project):
    follow("loading-files", project)


def test_the_project_of_the_page_of_projects_runs_with_its_variables(project):
    define(project, blocks("projects", "yaml")[0].replace("acme", '"${REGION}"'))
    project.file(".env", blocks("projects", "sh")[0])
    project.file("data/orders/1.csv", "id,customer,total\n1,a,2.50\n2,a,3\n")
    project.tarn("run")
    assert project.query("from eu.report.customers") == [
        {"customer": "a", "total": "5.5", "orders": 2}
    ]


def test_the_program_of_the_page_of_programs_goes_on_from_its_checkpoint(project):
    define(project, blocks("programs", "yaml")[0])
    project.file("tickets.py", blocks("programs", "python")[0])
    project.env["DESK_KEY"] = "a key"
    assert [project.run(*flags)["rows_read"] for flags in ([], [], ["--full"])] == [2, 0, 2]


def test_the_pipeline_of_the_page_of_pipelines_adds_up_what_is_paid(project):
    define(project, blocks("pipelines", "yaml")[0])
    order = {"id": 1, "customer": "a", "amount": "1.5"}
    project.write("orders", "append", [order | {"status": s} for s in ("paid", "open", "paid")])
    project.run("reporting")
    assert project.rows("revenue") == [{"customer": "a", "total": "3"}]


def test_the_objects_of_the_page_of_projections_are_as_shown(project):
    define(project, blocks("projections", "yaml")[0])
    balance = {"id": 1, "customer_id": 7, "read_at": "2026-09-09T10:00:00Z", "amount": "80"}
    project.write("shop.customers", "append", [{"id": 7, "name": "", "full_name": "Acme"}])
    project.write("erp.invoices", "append", [{"id": 42, "amount": "12.5", "customer_id": 7}])
    project.write("erp.balances", "append", [balance])
    project.tarn("run")
    follow("projections", project)


def test_the_calls_of_the_page_of_the_api_are_answered(project, daemons):
    project.shell("tarn init && tarn run sync-orders")
    address = f"127.0.0.1:{Server(daemons, 'serve').port}"
    calls = blocks("http", "sh")[0].replace("localhost:7411", address)
    answers = project.shell(calls).stdout
    assert '"id":"shop.sales"' in answers
    assert '"city":"Kyoto"' in answers


def compiles(source, *flags):
    command = ["cc", "-fsyntax-only", "-Wall", "-Werror", f"-I{ROOT}/include", *flags, "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_code_of_the_page_of_the_library_compiles():
    start = """#include <tarn.h>
        typedef struct desk_client desk_client;
        const char *desk_next(desk_client *desk, int64_t *page);
    """
    compiles(start + blocks("library", "c")[0])


def test_the_connector_that_contributors_are_shown_compiles(project):
    project.file("connectors/counter/counter.h", '#include "connectors/common/connector.h"\n')
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    (source,) = blocks(ROOT / "CONTRIBUTING.md", "c")
    compiles(source, f"-I{project.path}", f"-I{ROOT}/src", *glib)


def test_the_page_of_commands_has_every_command_and_option(project):
    page = page_named("commands").read_text("utf-8")
    for command in project.json("help"):
        if command["command"] == "help":
            continue
        assert f"| `{command['usage'].removeprefix('tarn ')}" in page
        for option in command["options"]:
            assert option["name"] in page


def listed_fields(command):
    """Those that the page of commands gives for it under --json, without their own parts."""
    page = page_named("commands").read_text("utf-8")
    cell = re.search(rf"^\| `{command}[ `].* \| .* \| (.*) \|$", page, re.MULTILINE)[1]
    like = re.match(r"As `(.*?)`(.*)", cell)
    own = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", like[2] if like else cell))
    return (listed_fields(like[1]) if like else []) + own


def test_commands_print_the_fields_that_their_page_lists(project, db):
    project.tarn("init")
    project.file("data/orders.csv", "id,city,placed_on,amount\n1,a,2026-01-01,1\nx,,,\n")
    db.script("create table t (id integer primary key); insert into t values (1)")
    project.tarn("add", "shop.db", "--as", "db", "--run")
    db.script("alter table t add n integer; update t set n = 1")
    project.file("projections/t.yaml", "t: {dataset: db.t, object: T, id: id}")
    project.file("datasets/n.yaml", "n: {columns: {id: int64}}")
    project.file(
        "syncs/n.yaml",
        "n: {from: files, into: n, on_bad_row: quarantine, "
        "read: {path: orders.csv, extra_fields: ignore}}",
    )
    with Provider() as crm:
        project.file("connectors/crm.yaml", json.dumps({"crm": crm.connector()}))
        crm.connect(project, "crm", "a")
    project.tarn("run", "db", "t", "n")
    project.run("reporting", "--branch", "idea")
    for command, operands in {
        **dict.fromkeys(["status", "schedules", "datasets", "schema-changes", "connections"], ""),
        **dict.fromkeys(["pause", "resume", "tables", "logs"], "db"),
        **dict.fromkeys(["describe", "versions", "flush", "maintain", "verify"], "db.t"),
        "diff": "db.t 0 1",
        "objects": "T",
        "rejects": "n",
        "token create": "me --role admin",
        "token list": "",
        "token revoke": "me",
        "disconnect": "crm",
        "drop": "n --yes",
        "plan": "",
        "branches": "",
        "branches drop": "idea",
    }.items():
        printed = project.json(*command.split(), *operands.split())[0]
        assert sorted(printed) == sorted(listed_fields(command)), command


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page):
    """The file and the anchor, if any, of each link within the project."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in [*ROOT.glob("*.md"), *PAGES, *ROOT.glob("examples/*/README.md")]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_the_index_and_the_index_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert (index, "") in links(ROOT / "README.md")
    assert set(PAGES) - {target for target, _ in links(index)} == {index}


def test_every_page_that_the_source_names_exists():
    files = [ROOT / "Makefile", *ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/*.h")]
    named = {name for f in files for name in re.findall(r"docs/[\w/-]+\.md", f.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
