"""The file connector on web servers that behave oddly, and the definitions of remote roots."""

import pytest
from support.web import CUT_OFF, CUT_QUIETLY, IMPATIENT, UNAVAILABLE, Reply, Server

ROWS = b"id\n" + b"".join(b"%d\n" % n for n in range(100))


class Files(Server):
    def __init__(self):
        super().__init__()
        self.headers = {"ETag": '"1"'}

    def answer(self, request):
        is_there = request.path.endswith("/in/a.csv")
        return Reply(ROWS, headers=self.headers) if is_there else Reply(status=404)

    def count(self, method):
        return sum(request.method == method for request in self.requests)


@pytest.fixture
def web():
    with Files() as server:
        yield server


def define(project, root, path="a.csv", sections=None, **config):
    sync = {"from": "drop", "into": "t", "mode": "append", "read": {"path": path}, "retries": 0}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": root, **config}},
            "datasets": {"t": {"columns": {"id": "int64"}}},
            "syncs": {"load": sync},
            **(sections or {}),
        }
    )


def is_get(request):
    return request.method == "GET"


def test_credentials_and_the_roots_query_are_sent_and_never_shown(project, web):
    project.env["TOKEN"] = "open-sesame"
    auth = {"type": "bearer", "token": "${TOKEN}"}
    define(project, f"{web.url}/in?sig=signed-word", ["a.csv", "b.csv"], auth=auth)
    said = project.fails("run", "load")
    assert "in/b.csv: GET: HTTP 404" in said and "sesame" not in said and "signed" not in said
    assert {(r.bearer, r.query["sig"]) for r in web.requests} == {("open-sesame", "signed-word")}
    assert project.rows("t") == []


def test_a_redirect_is_followed_only_on_the_same_host(project, web):
    define(project, f"{web.url}/old")
    with Files() as other:
        web.inject(Reply(status=302, headers={"Location": f"{other.url}/in/a.csv"}), None)
        assert "a redirect leads to another origin" in project.fails("run", "load")
        assert not other.requests and project.rows("t") == []
    web.heal()
    moved = Reply(status=301, headers={"Location": "/in/a.csv"})
    web.inject(moved, None, lambda request: "old" in request.path)
    assert project.run("load")["rows_read"] == 100


@pytest.mark.parametrize("status", [200, 403, 404, 405])
def test_a_file_without_a_stamp_is_downloaded_each_time_and_read_once(project, web, status):
    define(project, f"{web.url}/in")
    web.inject(Reply(ROWS, status), None, lambda request: request.method == "HEAD")
    assert [project.run("load")["rows_read"] for _ in range(2)] == [100, 0]
    assert web.count("GET") == 2


@pytest.mark.parametrize("fault", [CUT_OFF, UNAVAILABLE])
def test_a_passing_fault_is_overcome(project, web, fault):
    define(project, f"{web.url}/in", **IMPATIENT)
    web.inject(fault, 2, is_get)
    assert [project.run("load")["rows_read"] for _ in range(2)] == [100, 0]
    assert web.count("GET") == 3


@pytest.mark.parametrize(
    ("headers", "fault", "said"),
    [
        ({"ETag": '"1"'}, CUT_QUIETLY, "the reply was cut off"),
        ({}, CUT_QUIETLY, "does not tell where the file ends"),
        ({}, Reply(ROWS[:9], 206), "HTTP 206 is no whole file"),
        ({}, Reply(ROWS, headers={"Link": "<?page=2>; rel=next"}), "one page of several"),
        ({}, Reply(status=204), "HTTP 204 is no whole file"),
    ],
)
def test_a_part_of_a_file_is_never_loaded(project, web, headers, fault, said):
    define(project, f"{web.url}/in", **IMPATIENT)
    web.headers = headers
    web.inject(fault, None, is_get)
    assert said in project.fails("run", "load")
    assert project.rows("t") == []


def test_a_web_server_takes_no_wildcard_and_no_export(project, web):
    exports = {"out": {"from": "t", "to": "drop", "write": {"path": "t.csv"}}}
    define(project, web.url, "*.csv", {"exports": exports})
    assert "does not list its files" in project.fails("run", "load", status=None)
    project.write("t", "append", [{"id": 1}])
    assert "cannot write to a web server" in project.fails("run", "out", status=None)
    assert not web.requests


@pytest.mark.parametrize(
    ("root", "config", "said"),
    [
        ("sftp://me:secret@127.0.0.1:0/in", {}, "root cannot hold a password"),
        ("https://me:secret@127.0.0.1:0/in", {}, "root cannot hold a password"),
        ("s3://me:secret@bucket/in", {}, "root cannot hold a password"),
        ("s3://a b/in", {}, "names no place in a bucket"),
        ("sftp://127.0.0.1:0/in", {"key": "id"}, "names no user, host and folder"),
        ("sftp://me@127.0.0.1:0/in", {}, "needs a key or a password"),
        ("http://127.0.0.1:0/in", {"key": "id"}, '"key"'),
        ("data", {"password": "secret"}, '"password"'),
    ],
)
def test_a_wrong_definition_fails_check(project, root, config, said):
    define(project, root, **config)
    told = project.fails("check", status=2)
    assert said in told and "secret" not in told.replace("secret_access_key", "")


def test_add_keeps_a_header_and_a_query_out_of_the_definitions(project, web):
    url, header = f"{web.url}/in/%61.csv?sig=signed-word#top", 'X-Key: open "$sesame"'
    project.tarn("add", url, "--header", header, "--run")
    assert len(project.rows("a")) == 100
    sent = {(r.method, r.headers["X-Key"], r.query["sig"]) for r in web.requests}
    assert sent == {(method, 'open "$sesame"', "signed-word") for method in ("HEAD", "GET")}
    written = "".join(file.read_text() for file in project.path.rglob("*.yaml"))
    assert "sesame" not in written and "signed" not in written


@pytest.mark.parametrize(
    ("path", "flags", "said"),
    [
        ("/in/orders.json", [], "may be a page of an API"),
        ("/in/orders", [], "may be a page of an API"),
        ("", ["--format", "csv"], "may be a page of an API"),
        ("/in/b.csv", [], "HTTP 404"),
        ("/in/a.csv", ["--header", "token"], "has no colon"),
        ("/in/a.csv", ["--header", 'a"b: c'], "not a header's name"),
        ("/in/a.csv", ["--key", "id"], "the flags do not fit"),
    ],
)
def test_add_writes_nothing_for_a_url_in_doubt(project, web, path, flags, said):
    assert said in project.fails("add", web.url + path, *flags, status=None)
    assert not list(project.path.iterdir())
