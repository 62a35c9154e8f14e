"""The HTTP API: who may call what, paging, queries, and bad requests."""

import contextlib
import http.client
import re
import select
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import pytest
from support.api import Server, read_reply, token_for
from support.daemons import Daemons
from support.mirror import SqliteFile
from support.programs import python, wait_until
from support.project import ROOT, Project
from support.provider import Provider

SECRET = "s3cret-of-the-project"
GRANTS = [
    *("view:dataset", "view:run", "view:object", "view:metrics"),
    *("run:sync", "run:pipeline", "manage:connector", "run:plan", "manage:branch"),
    *("backfill:sync", "reshape:dataset", "rename:dataset", "erase:subject"),
]
ROLES = {
    **{f"only-{grant.replace(':', '-')}": [grant] for grant in GRANTS},
    **{f"but-{grant.replace(':', '-')}": [g for g in GRANTS if g != grant] for grant in GRANTS},
    "nobody": [],
    "analyst": ["view:dataset:erp.*", "run:sync:load-in*"],
}
NUMBERS = {"columns": {"n": "int64"}}
BILL = {"dataset": "erp.invoices", "object": "Bill", "id": "n"}


def definitions(project, db, provider):
    chatty = (
        "for n in range(5): print('line', n, context['config'], file=sys.stderr)\nemit({'n': 1})"
    )
    program = {"type": "exec", "command": python(project, "read.py", chatty)}
    return {
        "limits": {"memory": "256MiB", "threads": 1},
        "connectors": {
            "copies": {"type": "sqlite", "path": "copies.db"},
            "program": program | {"env": {"KEY": "${KEY}"}},
            "db": db.connector,
            "crm": provider.connector(),
        },
        "datasets": {
            "erp.invoices": NUMBERS,
            "erp.lines": {"columns": {"n": "int64", "note": "string?"}, "primary_key": "n"},
            "erp.totals": NUMBERS,
            "erp.unwritten": NUMBERS,
            "hr.salaries": NUMBERS,
            "hr.dues": {
                "columns": {"n": "int64", "at": "date"},
                "primary_key": "n",
                "history": True,
            },
            "events": NUMBERS,
        },
        "syncs": {
            "load-invoices": {"from": "program", "into": "erp.invoices"},
            "load-salaries": {"from": "program", "into": "hr.salaries"},
        },
        "sources": {"shop": {"from": "db", "schema_changes": "hold", "when": []}},
        "steps": {
            "total": {
                "inputs": {"a": "erp.invoices", "b": "hr.salaries"},
                "output": "erp.totals",
                "sql": "select a.n + b.n as n from a, b",
            }
        },
        "pipelines": {"report": {"steps": ["total"]}},
        "projections": {
            "bills": BILL | {"links": {"same": {"to": "Bill", "column": "n"}}},
            "dues": BILL | {"dataset": "hr.dues", "telemetry": "due", "at": "at", "value": "n"},
        },
        "webhooks": {"hook": {"into": "events", "verify": {"type": "token", "secret": "${KEY}"}}},
        "exports": {"copy": {"from": "erp.invoices", "to": "copies"}},
        "subjects": {"payer": {"erp.lines": "n"}},
        "roles": {name: {"grants": grants} for name, grants in ROLES.items()},
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server with no worker, on a project that has run."""
    project = Project(tmp_path_factory.mktemp("site") / "project")
    project.file(".env", f"KEY={SECRET}\n")
    with contextlib.closing(SqliteFile(project)) as db, Provider() as provider:
        db.script(
            "create table a (id integer primary key); create table b (id integer primary key)"
        )
        project.define(definitions(project, db, provider))
        provider.connect(project, "crm", "a", slot="crm")
        project.write("hr.dues", "append", [{"n": 1, "at": "2026-01-01"}])
        runs = {run["id"]: run["run_id"] for run in project.json("run")}
        for branch in ("idea", "spare"):
            project.run("total", "--branch", branch)
        db.execute("alter table a add column note text")
        project.run("shop")
    tokens = {role: token_for(project, role) for role in ["admin", *ROLES]}
    (waiting,) = (c["number"] for c in project.json("schema-changes") if c["status"] == "waiting")
    with contextlib.closing(Daemons(project)) as daemons:
        flags = ("--request-timeout", "1s", "--query-timeout", "20s", "--query-rows", 50)
        server = Server(daemons, "serve", *flags, admin=tokens["admin"])
        yield SimpleNamespace(
            project=project, server=server, tokens=tokens, runs=runs, waiting=waiting
        )


EMPTY = "an empty list"
MANAGE = "manage:connector"
# Each route: its grant, what stands for its names, a body, and the answer to a token that has no
# grant at all, to one that has all others, and to one that has only this.
ROUTES = {
    "GET /metrics": ("view:metrics", "", None, 403, 403, 200),
    "GET /api/datasets": ("view:dataset", "", None, EMPTY, EMPTY, 200),
    "GET /api/datasets/{id}": ("view:dataset", "erp.invoices", None, 404, 404, 200),
    "GET /api/datasets/{id}/versions": ("view:dataset", "erp.totals", None, 404, 404, 200),
    "GET /api/datasets/{id}/rows": ("view:dataset", "erp.invoices", None, 404, 404, 200),
    "POST /api/query": ("view:dataset", "", {"sql": "from erp.invoices"}, 403, 403, 200),
    "POST /api/plan": ("run:plan", "", None, 403, 403, 200),
    "GET /api/branches": ("manage:branch", "", None, EMPTY, EMPTY, 200),
    "DELETE /api/branches/{name}": ("manage:branch", "spare", None, 404, 404, 200),
    # These two also need view:dataset.
    "POST /api/datasets/{id}/reshape": ("reshape:dataset", "erp.invoices", {}, 404, 403, 404),
    "POST /api/datasets/{id}/rename": ("rename:dataset", "events", {"to": "x"}, 404, 403, 404),
    "GET /api/objects": ("view:object", "", None, EMPTY, EMPTY, 200),
    "GET /api/objects/{type}": ("view:object", "Bill", None, 404, 404, 200),
    "GET /api/objects/{type}/{id}": ("view:object", "Bill 1", None, 404, 404, 200),
    "GET /api/objects/{type}/{id}/links/{name}": (
        "view:object",
        "Bill 1 same",
        None,
        404,
        404,
        200,
    ),
    "GET /api/objects/{type}/{id}/telemetry/{name}": (
        "view:object",
        "Bill 1 due",
        None,
        404,
        404,
        200,
    ),
    "GET /api/datasets/{id}/diff": ("view:dataset", "erp.invoices", None, 404, 404, EMPTY),
    "POST /api/query/csv": ("view:dataset", "", {"sql": "from erp.invoices"}, 403, 403, 200),
    "GET /api/lineage": ("view:dataset", "", None, EMPTY, 200, 200),
    "GET /api/webhooks/{id}/deliveries": ("view:run", "hook", None, 404, 404, 200),
    "GET /api/projections": ("view:run", "", None, EMPTY, EMPTY, 200),
    # The grant to run something also shows its runs.
    "GET /api/syncs": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/sources": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/sources/{id}/tables": ("view:run", "shop", None, 404, 200, 200),
    "GET /api/schema-changes": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/pipelines": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/histories": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/exports": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/runs": ("view:run", "", None, EMPTY, 200, 200),
    "GET /api/runs/{id}": ("view:run", "ENDED", None, 404, 200, 200),
    "GET /api/runs/{id}/logs": ("view:run", "ENDED", None, 404, 200, 200),
    "GET /api/runs/{id}/rejects": ("view:run", "ENDED", None, 404, EMPTY, EMPTY),
    "GET /api/syncs/{id}": ("view:run", "load-invoices", None, 404, 200, 200),
    "GET /api/syncs/{id}/checkpoint": ("view:run", "load-invoices", None, 404, 200, 200),
    "GET /api/sources/{id}": ("view:run", "shop", None, 404, 200, 200),
    "GET /api/pipelines/{id}": ("view:run", "report", None, 404, 200, 200),
    "GET /api/histories/{id}": ("view:run", "history.hr.dues", None, 404, 200, 200),
    "GET /api/exports/{id}": ("view:run", "copy", None, 404, 200, 200),
    "POST /api/syncs/{id}/pause": ("run:sync", "load-invoices", None, 404, 403, 200),
    "POST /api/syncs/{id}/resume": ("run:sync", "load-invoices", None, 404, 403, 200),
    "POST /api/sources/{id}/pause": ("run:sync", "shop", None, 404, 403, 200),
    "POST /api/sources/{id}/resume": ("run:sync", "shop", None, 404, 403, 200),
    "POST /api/pipelines/{id}/pause": ("run:pipeline", "report", None, 404, 403, 200),
    "POST /api/histories/{id}/pause": ("run:pipeline", "history.hr.dues", None, 404, 403, 200),
    "POST /api/exports/{id}/pause": ("run:sync", "copy", None, 404, 403, 200),
    "POST /api/pipelines/{id}/resume": ("run:pipeline", "report", None, 404, 403, 200),
    "POST /api/histories/{id}/resume": ("run:pipeline", "history.hr.dues", None, 404, 403, 200),
    "POST /api/exports/{id}/resume": ("run:sync", "copy", None, 404, 403, 200),
    "POST /api/syncs/{id}/runs": ("run:sync", "load-invoices", None, 404, 403, 202),
    "POST /api/syncs/{id}/backfills": (
        "backfill:sync",
        "load-salaries",
        {"to": "1"},
        404,
        403,
        400,
    ),
    "POST /api/sources/{id}/runs": ("run:sync", "shop", None, 404, 403, 202),
    "POST /api/pipelines/{id}/runs": ("run:pipeline", "report", None, 404, 403, 202),
    "POST /api/histories/{id}/runs": ("run:pipeline", "history.hr.dues", None, 404, 403, 202),
    "POST /api/exports/{id}/runs": ("run:sync", "copy", None, 404, 403, 202),
    "POST /api/runs/{id}/cancel": ("run:sync", "QUEUED", None, 404, 403, 202),
    "GET /api/connectors/{id}/connections": (MANAGE, "db", None, 404, 404, EMPTY),
    "POST /api/connectors/{id}/connections": (MANAGE, "crm", None, 404, 404, 200),
    "DELETE /api/connectors/{id}/connections/{slot}": (MANAGE, "crm crm", None, 404, 404, 200),
    "POST /api/subjects/{id}/erasures": ("erase:subject", "payer", {"value": "7"}, 404, 404, 200),
    "POST /api/schema-changes/{number}/accept": ("manage:connector", "HELD", None, 404, 403, 200),
}
WITHOUT_GRANT = {
    "GET /api/oauth/callback",
    "GET /healthz",
    "POST /api/webhooks/{id}",
    "GET /api/openapi.json",
    "GET /api/me",
}


def operations(server):
    paths = server.document["paths"].items()
    return {f"{method.upper()} {path}": it for path, its in paths for method, it in its.items()}


def outcome(reply):
    return EMPTY if reply.text == '{"items":[],"next":null}' else reply.status


def test_the_document_the_manual_and_these_tests_have_the_same_routes(site):
    described = operations(site.server)
    assert set(described) == set(ROUTES) | WITHOUT_GRANT
    assert {route: it["x-grant"] for route, it in described.items() if "x-grant" in it} == {
        route: grant for route, (grant, *_) in ROUTES.items()
    }
    manual = (ROOT / "docs" / "reference" / "http.md").read_text()
    assert set(re.findall(r"^\| `((?:GET|POST|DELETE) /\S+)`", manual, re.MULTILINE)) == set(
        described
    )
    for schema in site.server.document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_answers_by_the_token_and_its_grant(site, route):
    grant, name, body, *expected = ROUTES[route]
    if name == "QUEUED":
        name = site.server.post("/api/syncs/load-salaries/runs").json["run_id"]
    name = {"ENDED": site.runs["load-invoices"], "HELD": str(site.waiting)}.get(name, name)
    names = iter(name.split())
    method, path = re.sub(r"{\w+}", lambda _: next(names), route).split()
    if name == "hook":
        site.server.call("POST", "/api/webhooks/hook", {"n": 1})
    path += "?from=0&to=0" if path.endswith("/diff") else ""
    for token in (None, "tarn_" + "0" * 64):
        refusal = site.server.call(method, path, body, token)
        assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    roles = ["nobody", f"but-{grant.replace(':', '-')}", f"only-{grant.replace(':', '-')}"]
    replies = [site.server.call(method, path, body, site.tokens[role]) for role in roles]
    assert [outcome(reply) for reply in replies] == expected
    assert SECRET not in replies[-1].text
    assert str(site.project.path) not in replies[-1].text


def test_only_health_and_webhooks_need_no_token(site):
    call = site.server.call
    assert call("GET", "/healthz").status == 200
    assert call("POST", "/api/webhooks/hook", {"n": 1}, site.tokens["admin"]).status == 401
    assert call("POST", "/api/webhooks/hook", {"n": 1}, SECRET).status == 202
    assert call("GET", "/api/openapi.json", token=site.tokens["nobody"]).status == 200
    for path in ("/api/openapi.json", "/api/nothing", "/api/me", "/api/query"):
        assert call("GET", path).status == 401
    assert site.server.get("/api/nothing").status == 404
    wrong = site.server.get("/api/query")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")


def test_globs_filter_lists_and_what_is_hidden_answers_like_what_is_absent(site):
    server, analyst = site.server, site.tokens["analyst"]
    ids = [item["id"] for item in server.items("/api/datasets", analyst, limit=3)]
    assert ids == ["erp.invoices", "erp.lines", "erp.totals", "erp.unwritten"]
    assert [item["id"] for item in server.items("/api/syncs", analyst)] == ["load-invoices"]
    assert {run["id"] for run in server.items("/api/runs", analyst, limit=1)} == {"load-invoices"}
    (version,) = server.items("/api/datasets/erp.totals/versions", analyst)
    assert version["inputs"] == {"erp.invoices": 0}
    for method, path, hidden, absent in [
        ("GET", "/api/datasets/{}/rows", "hr.salaries", "erp.absent"),
        ("GET", "/api/runs/{}", site.runs["load-salaries"], "absent"),
        ("POST", "/api/syncs/{}/runs", "load-salaries", "load-inkpots"),
    ]:
        one, other = (server.call(method, path.format(n), token=analyst) for n in (hidden, absent))
        assert (one.status, one.text.replace(hidden, absent)) == (404, other.text)


def test_the_lineage_names_only_what_the_caller_may_see(site):
    def nodes(role):
        return {n["key"]: n for n in site.server.items("/api/lineage", site.tokens[role], limit=4)}

    every, seen = nodes("admin"), nodes("analyst")
    assert every["step:total"]["inputs"] == ["dataset:erp.invoices", "dataset:hr.salaries"]
    assert every["dataset:shop.a"]["inputs"] == ["source:shop"]
    assert {key: node["inputs"] for key, node in seen.items()} == {
        "connector:program": [],
        "sync:load-invoices": ["connector:program"],
        "dataset:erp.invoices": ["sync:load-invoices"],
        **{f"dataset:erp.{name}": [] for name in ("lines", "totals", "unwritten")},
    }
    assert [key for key, node in seen.items() if node["may_operate"]] == ["sync:load-invoices"]
    caller = site.server.get("/api/me", site.tokens["analyst"]).json
    assert (caller["role"], caller["grants"]) == ("analyst", ["view:dataset", "run:sync"])


def test_differences_and_rejects_come_in_pages_and_a_definition_shows_no_secret(project, daemons):
    rows = python(project, "read.py", "emit({'n': 'a'}, {'n': 'b'}, {'n': 'c'}, {'n': 1})")
    read = {"key": "${KEY}", "headers": {"X-Key": SECRET}}
    sync = {"from": "p", "into": "d", "read": read, "on_bad_row": "quarantine"}
    project.file(".env", f"KEY={SECRET}\n")
    project.define(
        {
            "connectors": {"p": {"type": "exec", "command": rows}},
            "datasets": {"d": NUMBERS},
            "syncs": {"load": sync | {"when": [{"every": "1h"}]}},
            "roles": {"watcher": {"grants": ["view:run"]}},
        }
    )
    run_id = project.run("load")["run_id"]
    project.write("d", "snapshot", [{"n": n} for n in (2, 3, 4)])
    server = Server(daemons, "serve", admin=token_for(project, "admin"))
    rejects, diff = f"/api/runs/{run_id}/rejects", "/api/datasets/d/diff?from=0"
    assert server.items(rejects, limit=2) == project.lines("rejects", run_id) != []
    assert server.items(rejects, token_for(project, "watcher")) == []
    assert server.items(f"{diff}&to=1", limit=3) == project.json("diff", "d", "0", "1")
    assert [server.get(diff + more).status for more in ("", "&to=9")] == [400, 404]
    shown = server.get("/api/syncs/load").json
    assert shown["written"]["read"] == {"key": "${KEY}", "headers": {"X-Key": "(hidden)"}}
    assert shown["schedules"] == [{"every": "1h"}]


def test_a_download_is_whole_unless_the_caller_cuts_it(site):
    def download(**body):
        return site.server.post("/api/query/csv", body)

    assert download(sql="select 'a,b' as t, null as n").text == 't,n\n"a,b",\n'
    assert "'=1+1" in download(sql="select '=1+1' as t").text
    assert download(sql="from range(51)").status == 422
    assert download(sql="from range(51)", limit=2).text == "range\n0\n1\n"


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://example.com"},
        {"Origin": "null"},
    ],
)
def test_a_request_from_another_site_is_refused_even_with_a_token(site, headers):
    def call(headers):
        return site.server.call("POST", "/api/syncs/load-invoices/resume", None, admin, headers)

    admin = site.tokens["admin"]
    assert (call(headers).status, "another site" in call(headers).detail) == (403, True)
    assert call({"Origin": f"http://127.0.0.1:{site.server.port}"}).status == 200


def test_the_console_is_small_and_served_under_a_strict_policy(site):
    size = 0
    for path in ("/datasets/erp.invoices", "/console.js", "/console.css", "/icon.svg"):
        with contextlib.closing(site.server.connect()) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            size += len(reply.read())
        policy = reply.headers["Content-Security-Policy"]
        assert (reply.status, policy.split(";")[0]) == (200, "default-src 'none'")
        assert not re.search(r"unsafe|\*|:", policy)
    assert 10_000 < size < 300_000
    assert "#token" not in site.server.daemon.output()
    assert site.server.call("GET", "/api/me", headers={"Authorization": "Bearer  "}).status == 401


def test_tokens_are_stored_hashed_and_end_when_revoked_or_expired(site):
    project, server = site.project, site.server
    create = ("token", "create", "--role", "admin")
    brief = project.tarn(*create, "brief", "--expires-in", "0s").stdout.strip()
    token = project.tarn(*create, "ci", "--expires-in", "1d").stdout.removesuffix("\n")
    assert [server.get("/api/runs", t).status for t in (brief, token)] == [401, 200]
    stored = b"".join(path.read_bytes() for path in (project.path / ".tarn").glob("state.db*"))
    assert token.removeprefix("tarn_").encode() not in stored
    listed = {entry["name"]: entry for entry in project.json("token", "list")}
    assert listed["ci"]["expires_at"] > listed["ci"]["created_at"]
    assert listed["admin"]["expires_at"] is None
    assert "already" in project.fails(*create, "ci", status=2)
    assert "a duration" in project.fails(*create, "x", "--expires-in", "soon", status=2)
    assert "analyst?" in project.fails("token", "create", "x", "--role", "analist", status=2)
    project.tarn("token", "revoke", "ci")
    assert server.get("/api/runs", token).status == 401
    assert "token list" in project.fails("token", "revoke", "ci", status=2)


def test_a_paged_read_keeps_its_version_and_its_order(site):
    project, server, path = site.project, site.server, "/api/datasets/erp.lines/rows"
    for numbers in ([9, 8, 7], [3, 2, 1], [6, 5, 4]):
        version = project.write("erp.lines", "append", [{"n": n} for n in numbers])["version"]
    before = project.rows("erp.lines")
    first = server.get(f"{path}?limit=4")
    assert first.headers["Tarn-Version"] == str(version)
    project.tarn("maintain", "erp.lines")
    assert project.rows("erp.lines") != before
    project.write("erp.lines", "snapshot", [{"n": 0}])
    rest = server.get(f"{path}?limit=5&cursor={first.json['next']}").json
    assert (first.json["items"] + rest["items"], rest["next"]) == (before, None)
    assert server.items(f"{path}?version=0&offset=1&columns=n", limit=1) == [{"n": 8}, {"n": 7}]
    assert server.items("/api/datasets/erp.lines/versions", limit=3) == project.json(
        "versions", "erp.lines"
    )
    assert server.get(f"{path}?version=99").status == 404
    assert server.get(f"{path}?cursor=0.12345.1").status == 410
    assert server.items("/api/datasets/erp.unwritten/rows") == []


def test_pages_of_runs_logs_and_tables_add_up_to_the_whole(site):
    server, run_id = site.server, site.runs["load-invoices"]
    assert server.items(f"/api/runs/{run_id}/logs", limit=2) == site.project.json("logs", run_id)
    assert server.items("/api/sources/shop/tables", limit=1) == site.project.json("tables", "shop")
    assert server.items("/api/schema-changes", limit=1) == site.project.json("schema-changes")
    runs = server.items("/api/runs?id=shop", limit=1)
    assert runs == site.project.json("runs", "shop")
    assert server.post(f"/api/runs/{run_id}/cancel").status == 409


def test_metrics_tell_of_datasets_definitions_and_requests(site):
    site.server.get("/healthz")
    text = site.server.get("/metrics").text
    assert 'tarn_dataset_rows{dataset="erp.invoices"} 1\n' in text
    assert 'tarn_definition_failed{kind="pipeline",id="report"} 0\n' in text
    assert 'tarn_http_requests_total{route="/healthz",status="200"} ' in text
    assert all(re.fullmatch(r"# .+|\w+{.+} \d+", line) for line in text.splitlines())


def ask(site, sql, **more):
    return site.server.post("/api/query", {"sql": sql, **more}, site.tokens["analyst"])


def test_a_query_sees_only_the_granted_datasets(site):
    assert ask(site, "select n, n from erp.totals").json["items"] == [{"n": 2, "n_1": 2}]
    assert ask(site, "from erp.unwritten").json["columns"][0]["name"] == "n"
    listed = ask(site, "select id from _tarn.datasets").json["items"]
    assert {row["id"].split(".")[0] for row in listed} == {"erp"}
    hidden, misspelt = ask(site, "from hr.salaries"), ask(site, "from hr.salariez")
    assert (hidden.status, hidden.text.replace("salaries", "salariez")) == (400, misspelt.text)


@pytest.mark.parametrize(
    "sql",
    [
        "from read_text('.env')",
        "from read_parquet('.tarn/lake/hr.salaries/*.parquet')",
        "from '.tarn/lake/hr.salaries/*.parquet'",
        "from query_table('hr.salaries')",
        "copy erp.invoices to 'copy.csv'",
        "select getenv('PATH')",
    ],
)
def test_a_query_reaches_no_file(site, sql):
    reply = ask(site, sql)
    assert reply.status == 400
    assert SECRET not in reply.text
    assert not (site.project.path / "copy.csv").exists()


def test_a_result_is_cut_only_where_the_caller_asks(site):
    whole = ask(site, "from range(50)").json
    assert (len(whole["items"]), whole["truncated"]) == (50, False)
    endless = ask(site, "from range(1000000000000)")
    assert (endless.status, "limit of 50 rows" in endless.detail) == (422, True)
    cut = ask(site, "from range(1000000000000)", limit=2).json
    assert (cut["items"], cut["truncated"]) == ([{"range": 0}, {"range": 1}], True)


def test_a_query_that_outgrows_what_duckdb_counts_is_ended(site):
    reply = ask(site, "select length(repeat(repeat('x', 9000), 100000 + range)) from range(3)")
    assert (reply.status, "more memory than the limit of 256 MiB" in reply.detail) == (422, True)


def test_a_runaway_query_is_ended_while_others_are_served(project, daemons):
    project.define({"limits": {"threads": 1}})
    server = Server(daemons, "serve", "--query-timeout", "1s", admin=token_for(project, "admin"))
    with ThreadPoolExecutor() as pool:
        sql = "select max(hash(range)) from range(1000000000000)"
        runaway = pool.submit(server.post, "/api/query", {"sql": sql})
        wait_until(lambda: server.daemon.children(b"answer-query") or runaway.done())
        assert server.get("/api/datasets").status == 200
        assert not runaway.done()
    assert (runaway.result().status, "time limit" in runaway.result().detail) == (422, True)
    assert server.daemon.children(b"answer-query") == []


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/api/query", b"{", 400, "the body"),
        ("/api/query", b"[" * 500, 400, "128"),
        ("/api/query", b'{"sql": "\xff"}', 400, "UTF-8"),
        ("/api/query", {"sql": 1}, 400, "needs `sql`"),
        ("/api/query", {"sql": "select 1\0 junk"}, 400, "NUL"),
        ("/api/query", {"sql": "select 1", "limit": 51}, 400, "from 0 to 50"),
        ("/api/query", {"sql": "selec"}, 400, "SQL"),
        ("/api/query", {"sql": "select 'x'::int + n from erp.invoices"}, 422, "convert"),
        pytest.param("/api/query", b" " * (2**20 + 1), 413, "1 MiB", id="large query"),
        pytest.param("/api/webhooks/hook", b" " * (10 * 2**20 + 1), 413, "10 MiB", id="large hook"),
        ("/api/syncs/load-invoices/runs", {"full": True}, 400, 'unknown key "full"'),
        ("/api/datasets?limit=0", None, 400, "limit must be"),
        ("/api/datasets?limt=1", None, 400, 'no parameter "limt"'),
        ("/api/datasets?limit=1&limit=2", None, 400, "repeated"),
        ("/api/runs?cursor=x", None, 400, "cursor"),
        ("/api/runs?id=%ff", None, 400, "UTF-8"),
        ("/api/datasets/erp.invoices/rows?cursor=0.1.-1", None, 400, "cursor"),
        ("/api/datasets/erp.invoices/rows?columns=m", None, 400, 'unknown column "m"'),
        ("/api/datasets/erp.invoices%00x", None, 404, "no such route"),
        ("/api/datasets/erp.invoices%2F..%2Fhr.salaries", None, 404, "no dataset"),
        ("/api/datasets/%ff", None, 404, "no dataset"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(site, path, body, status, words):
    reply = site.server.get(path) if body is None else site.server.post(path, body)
    assert reply.status == status
    assert words in reply.detail


def response_on(wire):
    response = http.client.HTTPResponse(wire)
    response.begin()
    return response


POST = b"POST /api/query HTTP/1.1\r\nHost: tarn\r\n"


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param(POST + b"no colon\r\n\r\n", 400, id="malformed header"),
        pytest.param(POST + b"Content-Length: many\r\n\r\n", 400, id="malformed length"),
        pytest.param(POST + b"Content-Length: 99999999999\r\n\r\n", 413, id="announced"),
        pytest.param(
            POST + b"Transfer-Encoding: chunked\r\n\r\n" + (b"8000\r\n%32768d\r\n" % 0) * 33,
            413,
            id="chunked",
        ),
        pytest.param(POST + b"X: " + b"x" * 65600, 431, id="long header"),
    ],
)
def test_a_request_that_cannot_be_taken_is_refused_before_it_ends(site, sent, status):
    with site.server.socket() as wire:
        wire.sendall(sent)
        assert response_on(wire).status == status
    assert site.server.get("/healthz").status == 200


def test_requests_that_trickle_in_are_ended_while_others_are_served(site):
    openings = [b"", b"GET /", POST + b"X: ", POST + b"Content-Length: 9999\r\n\r\n"]
    with contextlib.ExitStack() as stack:
        waiting = {stack.enter_context(site.server.socket()): sent for sent in openings}
        for wire, sent in waiting.items():
            wire.sendall(sent)
        while waiting:
            assert site.server.call("GET", "/healthz").status == 200
            for wire in select.select(list(waiting), [], [], 0.15)[0]:
                assert read_reply(response_on(wire)).status == 408
                del waiting[wire]
            for wire, sent in waiting.items():
                with contextlib.suppress(ConnectionError):
                    wire.sendall(b"x" if sent else b"")


def test_dev_runs_what_is_asked_and_follows_edits_under_running_requests(project, daemons):
    def define(grants):
        waits = python(project, "read.py", "wait_for('go'); emit({'n': 1})")
        sections = {
            "connectors": {"program": {"type": "exec", "command": waits}},
            "datasets": {"numbers": NUMBERS},
            "syncs": {"load": {"from": "program", "into": "numbers"}},
        }
        project.define(sections | {"roles": {"guest": {"grants": grants}}})

    define([])
    guest = token_for(project, "guest")
    server = Server(daemons, "dev", admin=token_for(project, "admin"))
    assert "tarn token create" in server.daemon.output()
    run = server.post("/api/syncs/load/runs").json
    server.await_run(run, "running")
    assert server.post(f"/api/runs/{run['run_id']}/cancel").status == 202
    server.await_run(run, "cancelled")
    project.file("go", "")
    server.await_run(server.post("/api/syncs/load/runs").json, "succeeded")

    def until_granted():
        while (reply := server.get("/api/datasets/numbers/rows", guest)).status == 404:
            pass
        return reply.json["items"]

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(until_granted) for _ in range(3)]
        define(["view:dataset:num*"])
    assert [reader.result() for reader in readers] == [[{"n": 1}]] * 3


def test_an_address_that_cannot_be_used_is_reported(site):
    taken = f"127.0.0.1:{site.server.port}"
    assert "already in use" in site.project.fails("serve", "--listen", taken)
    assert "HOST:PORT" in site.project.fails("serve", "--listen", "7411", status=2)


def test_faults_in_roles_are_refused_at_load(project):
    grants = ["view:datasets:a", "run:sync:", "view:metrics:x"]
    project.define({"roles": {"admin": {"grants": []}, "guest": {"grants": grants}}})
    faults = project.fails("check", status=2)
    for words in ("built in", "view:dataset", "followed by no id", "cannot be narrowed"):
        assert words in faults
