"""The file connector on MinIO, OpenSSH, a second SFTP server and HTTPS."""

import gzip
import io
import os
import random
import signal
import subprocess
import time

import pyarrow
import pyarrow.parquet
import pytest
from support.file_servers import PASSWORD, Bucket, Https, OtherSftp, Sftp, make_key
from support.minio_server import without_aws
from support.programs import wait_until
from support.s3_lake import LARGE_BYTES

KINDS = {"s3": Bucket, "sftp": Sftp, "other-sftp": OtherSftp, "https": Https}
LARGE = 300_000


def on(*kinds):
    return pytest.mark.parametrize("server", kinds or KINDS, indirect=True)


@pytest.fixture
def server(request, project, tmp_path):
    extra = [request.getfixturevalue("minio")] if request.param == "s3" else []
    with KINDS[request.param](tmp_path / "server", *extra) as running:
        project.env = without_aws(project.env) | {"AWS_EC2_METADATA_DISABLED": "true"}
        if request.param == "https":
            project.env["SSL_CERT_FILE"] = str(running.ca_file)
        yield running


def define(project, config, path, mode="merge", **sections):
    read = {"path": path, "fields": {"file": "$(file.name)"}}
    project.define(
        {
            "connectors": {"drop": {"type": "file", **config}},
            "datasets": {
                "t": {"columns": {"id": "int64", "v": "string?", "file": "string?"}}
                | ({"primary_key": "id"} if mode == "merge" else {})
            },
            "syncs": {
                "load": {"from": "drop", "into": "t", "read": read, "mode": mode, "retries": 0}
            },
            **sections,
        }
    )


def table(number, letter="x", size=1):
    return f"id,v\n{number},{letter * size}\n".encode()


def letters(project):
    return [(row["id"], row["v"][0]) for row in project.query("from t order by id")]


def downloads(project, server, *args):
    """How many large files a run takes from the server, and how many rows it reads."""
    before = server.sent_bytes
    rows = project.run("load", *args)["rows_read"]
    return (server.sent_bytes - before) // LARGE, rows


@on()
def test_every_format_and_any_name_reads_as_on_a_disk(project, server):
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"id": [4], "v": ["x"]}), parquet)
    project.define({})
    project.tarn("query", "select 3 id, 'x' v", "--output", "c.xlsx")
    files = {
        "a b/50% ü+#&;.csv": table(1),
        "b.jsonl.gz": gzip.compress(b'{"id": 2, "v": "x"}\n'),
        ' it\'s "c" [1].xlsx': (project.path / "c.xlsx").read_bytes(),
        "d -> e.parquet": parquet.getvalue(),
        "empty.jsonl": b"",
    }
    for name, content in files.items():
        server.write(name, content)
    define(project, server.config, list(files), "snapshot")
    project.tarn("check", "--connect")
    assert project.run("load")["warnings"] == []
    names = [os.path.basename(name) for name in files]
    assert project.rows("t") == [{"id": n + 1, "v": "x", "file": names[n]} for n in range(4)]
    assert not list(project.path.glob(".tarn/**/tarn-scratch-*"))


@on()
def test_only_new_and_changed_files_are_downloaded(project, server):
    server.write("a.csv", table(1, "a", LARGE))
    server.write("b.csv", table(2, "b", LARGE))
    define(project, server.config, ["a.csv", "b.csv"])
    assert [downloads(project, server) for _ in range(2)] == [(2, 2), (0, 0)]
    server.write("a.csv", table(1, "c", LARGE))
    assert [downloads(project, server) for _ in range(2)] == [(1, 1), (0, 0)]
    versions = project.versions("t")
    server.write("b.csv", table(2, "b", LARGE))  # The same bytes at another time.
    assert downloads(project, server)[1] == 0
    assert downloads(project, server) == (0, 0)
    assert (letters(project), project.versions("t")) == ([(1, "c"), (2, "b")], versions)
    assert downloads(project, server, "--full") == (2, 2)


@on("sftp", "https")
def test_a_young_file_is_not_trusted_to_its_time(project, server):
    define(project, server.config, "a.csv")
    now = time.time() + 30
    for letter in "ab":
        server.write("a.csv", table(1, letter))
        os.utime(server.files / "a.csv", (now, now))
        project.run("load")
        assert letters(project) == [(1, letter)]


@on("s3", "sftp", "https")
def test_files_that_move_to_a_server_are_not_appended_again(project, server):
    project.file("data/a.csv", table(1))
    define(project, {"root": "data"}, "a.csv", "append")
    project.run("load")
    server.write("a.csv", table(1))
    for config in server.config, {"root": "data"}, server.config:
        define(project, config, "a.csv", "append")
        assert project.run("load")["rows_read"] == 0
    server.write("a.csv", table(2))
    assert "a.csv has changed since it was appended" in project.fails("run", "load")
    assert letters(project) == [(1, "x")]


@on("s3", "sftp")
def test_a_pattern_finds_what_it_finds_on_a_disk(project, server):
    rng = random.Random(1)
    folders, files = ["a", "ab", ".h", "[a]"], ["a.csv", "b 1.csv", ".c.csv", "~$a.csv", "[a].csv"]
    paths = (rng.choices(folders, k=rng.randrange(3)) + [rng.choice(files)] for _ in range(30))
    for number, name in enumerate(sorted({"/".join(path) for path in paths})):
        server.write(name, table(number))
        project.file(f"data/{name}", table(number))
    parts = ["*", "**", "a*", "?b", "[a]", "a", ".", "", ".*"]
    ends = ["*.csv", "**", "a.csv", "[a].csv", "[ab]*", ".*"]
    patterns = [
        "/".join([*rng.choices(parts, k=rng.randrange(3)), rng.choice(ends)]) for _ in range(25)
    ]
    places = {"here": {"root": "data"}, "there": server.config}
    syncs = {
        f"{place}{n}": {"from": place, "into": f"{place}.t{n}", "mode": "append"}
        | {"read": {"path": "./" + pattern}}
        for place in places
        for n, pattern in enumerate(patterns)
    }
    project.define(
        {
            "connectors": {name: {"type": "file", **config} for name, config in places.items()},
            "datasets": {
                s["into"]: {"columns": {"id": "int64", "v": "string"}} for s in syncs.values()
            },
            "syncs": syncs,
        }
    )
    project.tarn("run")
    found = {place: [project.rows(f"{place}.t{n}") for n in range(25)] for place in places}
    assert found["here"] == found["there"]
    assert len({str(rows) for rows in found["here"]}) > 10


@on("s3", "sftp")
def test_a_path_that_can_never_match_is_no_empty_append(project, server):
    server.write("in/a.csv", table(1))
    for path, said in ("in", "is a folder"), ("../*.csv", "leads out of"), ("/a", "leads out of"):
        define(project, server.config, path, "append")
        assert said in project.fails("run", "load", status=None)
    define(project, server.config, "*.csv", "append")
    assert project.run("load")["warnings"] == []
    define(project, server.config | {"root": server.config["root"] + "x"}, "*.csv", "append")
    assert "is no folder" in project.run("load")["warnings"][0]


@on("s3", "sftp", "https")
def test_a_cut_connection_commits_nothing(project, server):
    server.write("a.csv", table(1))
    server.write("b.csv", b"id,v\n" + b"".join(b"%d,x\n" % n for n in range(2, 100_000)))
    define(project, server.config, ["a.csv", "b.csv"], "append")
    server.when_sent(LARGE, lambda: False)
    said = project.fails("run", "load")
    assert "b.csv" in said and ("cut" in said or "failed" in said), said
    assert project.rows("t") == []
    server.when_sent(0, lambda: True)
    assert project.run("load")["rows_read"] == 99_999


@on("sftp", "https")
@pytest.mark.parametrize("size", [1, 100 * LARGE, 101 * LARGE])
def test_a_file_that_changes_while_it_is_read_commits_nothing(project, server, size):
    server.write("a.csv", table(1, "a", 100 * LARGE))
    define(project, server.config | {"timeout": "2s"}, "a.csv")
    changes = [lambda: server.write("a.csv", table(1, "b", size))]
    server.when_sent(LARGE, lambda: not changes or not changes.pop()())
    said = project.fails("run", "load")
    assert "a.csv" in said and (size == 1 or "changed while it was being read" in said), said
    assert project.rows("t") == []


@on("s3")
def test_an_object_that_changes_after_the_listing_commits_nothing(project, server):
    server.write("a.csv", table(1, "a"))
    define(project, server.config, "*.csv")
    changes = [lambda: server.write("a.csv", table(1, "b"))]
    server.when_sent(0, lambda: not changes or not changes.pop()())
    assert "a.csv: it changed while it was being read" in project.fails("run", "load")
    assert project.rows("t") == []


@on("s3")
def test_a_bucket_without_keys_of_its_own_takes_the_variables(project, server):
    server.write("a.csv", table(1))
    define(project, {"root": server.config["root"]}, "*.csv")
    project.env["AWS_ENDPOINT_URL"] = server.minio.endpoint
    assert "there are no keys for s3://" in project.fails("run", "load", status=None)
    project.file(".env", "".join(f"{k}={v}\n" for k, v in server.minio.variables().items()))
    assert project.run("load")["rows_read"] == 1

    define(project, server.config | {"secret_access_key": "wrong"}, "*.csv")
    said = project.fails("check", "--connect", status=None)
    assert "SignatureDoesNotMatch" in said and "check the connector's" in said
    define(project, {key: server.config[key] for key in ("root", "endpoint")}, "*.csv")
    assert "access_key_id" in project.fails("check", status=2)


@on("sftp")
def test_only_a_known_server_is_signed_in_to(project, server):
    server.write("a.csv", table(1))
    define(project, server.config, "*.csv")
    known, host = server.known_hosts.read_text(), f"[127.0.0.1]:{server.proxy.port}"
    for text, said in [
        ("", "key is not in"),
        ("\xff no hosts", "key is not in"),
        (known.replace(host, "other.example"), "key is not in"),
        (f"{host} {make_key(server.folder / 'another')}", "key is not the one in"),
    ]:
        server.known_hosts.write_text(text)
        assert said in project.fails("run", "load")
    server.known_hosts.unlink()
    assert "cannot read the known_hosts file" in project.fails("run", "load")
    assert "publickey" not in (server.folder / "log").read_text()
    server.known_hosts.write_text(known)
    subprocess.run(["ssh-keygen", "-Hf", server.known_hosts], check=True, capture_output=True)
    assert project.run("load")["rows_read"] == 1


@on("sftp")
def test_a_key_may_have_a_passphrase_and_the_root_lie_in_the_home(project, server):
    server.write("a.csv", table(1))
    server.authorized.write_text(make_key(project.path / "id", "ecdsa", PASSWORD))
    config = server.config | {"key": "id", "root": f"{server.url}/~/files"}
    define(project, config | {"passphrase": "wrong"}, "*.csv")
    assert "refused to sign the user in" in project.fails("run", "load")
    define(project, config | {"passphrase": PASSWORD}, "*.csv")
    assert project.run("load")["rows_read"] == 1


@on("sftp")
def test_links_are_followed_as_on_a_disk_and_a_name_in_doubt_fails(project, server):
    server.write(".hidden/a.csv", table(1, "a"))
    (server.files / "file.csv").symlink_to(".hidden/a.csv")
    (server.files / "folder.csv").symlink_to(".")
    (server.files / "nowhere.csv").symlink_to("absent")
    os.mkfifo(server.files / "pipe.csv")
    define(project, server.config, "**/*.csv")
    assert [project.run("load")["rows_read"] for _ in range(2)] == [1, 0]
    server.write(".hidden/a.csv", table(1, "b"))
    assert (project.run("load")["rows_read"], letters(project)) == (1, [(1, "b")])
    server.write("two\nlines.csv", table(2))
    assert "its listing has the line" in project.fails("run", "load")


@on("sftp")
def test_a_silent_server_times_out_and_a_run_that_waits_for_it_can_be_stopped(project, server):
    server.write("a.csv", table(1, "a", 30 * LARGE))
    waits = []
    server.when_sent(LARGE, lambda: waits.append(1) or time.sleep(60))
    define(project, server.config | {"timeout": "1s"}, "a.csv")
    assert "sent nothing for 1 s" in project.fails("run", "load")
    define(project, server.config, "a.csv")
    with project.start("run", "load") as run:
        wait_until(lambda: len(waits) == 2)
        run.send_signal(signal.SIGINT)
        assert "cancelled" in "".join(run.communicate(timeout=30))


@on("s3")
@pytest.mark.parametrize(("path", "rows"), [("/my in", 2), ("/my in/", 2), ("/my in/a 1.csv", 1)])
def test_add_takes_a_folder_or_a_file_in_a_bucket(project, server, path, rows):
    for number in 1, 2:
        server.write(f"my in/a {number}.csv", table(number))
    project.env["AWS_ENDPOINT_URL"] = server.minio.endpoint
    project.file(".env", "".join(f"{k}={v}\n" for k, v in server.minio.variables().items()))
    assert "is no file or folder" in project.fails("add", server.config["root"] + "/my", status=2)
    project.tarn("add", server.config["root"] + path, "--as", "t", "--run")
    assert project.rows("t") == [{"id": n + 1, "v": "x"} for n in range(rows)]


@on("sftp")
@pytest.mark.parametrize(("path", "rows"), [("/my%20in", 2), ("/my%20in/a%201.csv", 1)])
def test_add_takes_a_folder_or_a_file_on_sftp(project, server, path, rows):
    for number in 1, 2:
        server.write(f"my in/a {number}.csv", table(number))
    (server.folder / ".ssh").mkdir()
    server.known_hosts.rename(server.folder / ".ssh/known_hosts")
    project.env.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    project.env["HOME"] = str(server.folder)
    url = server.config["root"] + path
    assert "sftp:// needs --key" in project.fails("add", url, status=2)
    in_home = f"{server.url}/files"
    assert "is no file" in project.fails("add", in_home, "--key", server.config["key"], status=2)
    project.tarn("add", url, "--key", server.config["key"], "--as", "t", "--run")
    assert project.rows("t") == [{"id": n + 1, "v": "x"} for n in range(rows)]


def define_export(project, server, path):
    exports = {"out": {"from": "t", "to": "drop", "write": {"path": path}}}
    define(project, server.config, "unused.csv", exports=exports)


@on("s3", "sftp", "other-sftp")
def test_an_export_is_written_again_when_the_dataset_or_the_file_has_changed(project, server):
    name = 'new folder/"t" \\ ü.csv'
    define_export(project, server, name)
    for letter in "ab":
        project.write("t", "merge", [{"id": 1, "v": letter}])
        assert [project.run("out")["new_version"] for _ in range(2)] == [True, False]
        assert server.read(name).split() == [b"id,v,file", f"1,{letter},".encode()]
    for spoil in lambda: server.write(name, b"other"), lambda: server.remove(name):
        spoil()
        assert project.run("out")["new_version"] and b"1,b" in server.read(name)
    assert not list(server.files.glob("*/.tarn-*"))


@on("s3", "sftp")
def test_a_large_export_that_is_cut_leaves_the_old_file(project, server):
    define_export(project, server, "t.jsonl")
    project.write("t", "merge", [{"id": 0}])
    project.run("out")
    old = server.read("t.jsonl")
    project.write("t", "merge", [{"id": n, "v": "x" * (LARGE_BYTES // 30)} for n in range(32)])
    with project.start("run", "out") as run:
        server.when_sent(0, lambda: len(server.proxy.received) < LARGE or run.kill())
        assert run.wait(timeout=60) == -signal.SIGKILL
    assert server.read("t.jsonl") == old
    server.when_sent(0, lambda: True)
    project.run("out")
    assert server.read("t.jsonl").count(b"\n") == 32
    assert not list(server.files.glob(".tarn-*"))
