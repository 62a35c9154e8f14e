"""The lake on S3: a real server, and a proxy that spoils requests on their way to it."""

import http.client
import re
import subprocess

import pytest
from deltalake import DeltaTable
from support import s3_proxy
from support.follower import catch_up, follow
from support.minio_server import ACCESS_KEY, SECRET_KEY
from support.mirror import define_source
from support.postgres import connector, live
from support.postgres_server import program
from support.programs import wait_until
from support.project import json_lines
from support.s3_lake import (
    ENTRY,
    append,
    define,
    ids,
    ids_by_deltalake,
    run_suite_of_every_store,
    serve,
)


def test_the_suite_of_every_store_passes(project, s3_lake):
    run_suite_of_every_store(project, s3_lake)


def test_deltalake_reads_each_version_and_what_upkeep_leaves(minio, project, lake):
    append(project, 1, 2)
    append(project, 3)
    assert ids_by_deltalake(minio, lake, version=0) == [1, 2]
    project.tarn("maintain")
    project.tarn("verify")
    assert project.versions("t") == [1]
    assert ids_by_deltalake(minio, lake) == ids(project) == [1, 2, 3]
    assert not project.lake.exists()


def test_a_source_and_a_step_run_with_no_room_in_the_cache(project, lake, db, tmp_path):
    project.env["TARN_CACHE_MIB"] = "0"
    db.script("create table a (id integer primary key); insert into a values (1), (2)")
    project.file("steps/total.sql", "select count(*) as n from shop.a where not _deleted")
    define(project, lake, connectors={"db": db.connector}, sources={"shop": {"from": "db"}})
    project.run("shop")
    db.execute("delete from a where id = 1")
    project.run("shop")
    project.run("total")
    assert project.rows("total") == [{"n": 1}]
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_delivery_whose_put_lost_its_reply_enters_once(project, lake, proxy, daemons):
    hook = {"into": "t", "verify": {"type": "token", "secret": "key"}}
    define(project, lake, webhooks={"hook": hook})
    server = daemons("serve")
    server.wait_for("/api/datasets\n")
    port = int(re.search(r"on http://127.0.0.1:(\d+)", server.output())[1])
    left = proxy.spoil(s3_proxy.LOSE_REPLY, "PUT", "inbox")
    sender = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    sender.request("POST", "/api/webhooks/hook", '{"id": 7}', {"Authorization": "Bearer key"})
    assert (sender.getresponse().status, left) == (202, [])
    sender.close()
    daemons("worker", "sync")
    wait_until(lambda: any(m == "DELETE" and "inbox" in path for m, path in proxy.requests))
    assert ids(project) == [7]
    assert sum(m == "PUT" and "inbox" in path for m, path in proxy.requests) == 1


@pytest.mark.parametrize("fault", [s3_proxy.LOSE_REPLY, s3_proxy.HANG_UP, s3_proxy.SLOW_DOWN])
def test_a_spoiled_put_loses_and_repeats_no_row(minio, project, lake, proxy, fault):
    for n, pattern in enumerate([r"\.parquet$", "state-", ENTRY]):
        left = proxy.spoil(fault, "PUT", pattern)
        append(project, n)
        assert left == []
    assert project.versions("t") == [2, 1, 0]
    assert ids_by_deltalake(minio, lake) == ids(project) == [0, 1, 2]


def test_a_read_that_is_cut_off_is_made_again(project, proxy):
    append(project, 1)
    for pattern in (r"\.parquet$", "list-type", ENTRY):
        left = proxy.spoil(s3_proxy.CUT_REPLY, "GET", pattern)
        assert (ids(project), left) == ([1], [])


def test_a_server_that_ignores_conditions_is_refused(project, proxy):
    proxy.fault = lambda method, path: s3_proxy.IGNORE_CONDITION
    error = project.fails("write", "t", "--mode", "append", stdin=json_lines([{"id": 1}]))
    assert "does not obey conditional puts" in error
    assert not [path for method, path in proxy.requests if method == "PUT" and "/t/" in path]


def test_a_drop_that_is_cut_short_leaves_nothing_to_read_or_build_on(minio, project, lake, proxy):
    append(project, 1)
    append(project, 2)
    proxy.spoil(s3_proxy.DENY, "DELETE", r"00000\.json$")
    project.fails("drop", "t", "--yes")
    assert ids(project) == []
    error = project.fails("write", "t", "--mode", "append", stdin=json_lines([{"id": 3}]))
    assert "tarn drop t --yes" in error
    project.tarn("drop", "t", "--yes")
    append(project, 4)
    assert ids_by_deltalake(minio, lake) == ids(project) == [4]


def test_faults_of_the_set_up_are_named_and_show_no_secret(project, lake):
    define(project, "s3://no-such-bucket/lake")
    assert "create the bucket" in project.fails("rows", "t")
    define(project, lake)
    project.env["AWS_SESSION_TOKEN"] = "a-token-that-expired"
    error = project.fails("rows", "t")
    assert "AWS_SESSION_TOKEN" in error
    assert not [word for word in (ACCESS_KEY, SECRET_KEY, "a-token") if word in error]
    del project.env["AWS_SECRET_ACCESS_KEY"]
    assert "there are no keys" in project.fails("rows", "t", status=2)


def test_the_aws_variables_may_stand_in_the_dotenv_file_but_the_environment_wins(
    minio, project, lake, daemons
):
    saved = {name: project.env.pop(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    saved |= {"AWS_ENDPOINT_URL_S3": minio.endpoint, "AWS_REGION": "no region"}
    project.env["AWS_ENDPOINT_URL"] = "http://127.0.0.1:0"
    project.file(".env", "".join(f"{name}='{text}'\n" for name, text in saved.items()))
    append(project, 7)
    assert ids_by_deltalake(minio, lake) == [7]

    server, query = serve(project, daemons)
    assert query("from t") == [{"id": 7}]
    assert "error" not in server.output()


def test_a_run_with_nothing_new_makes_few_requests_however_long_the_log(
    minio, project, lake, proxy
):
    append(project, 0)
    DeltaTable(f"{lake}/t", storage_options=minio.variables()).create_checkpoint()
    for commits in (0, 5):
        for n in range(commits):
            append(project, n)
        proxy.requests.clear()
        assert not append(project)["new_version"]
        assert len(proxy.requests) == 16, proxy.requests


def test_a_follower_mirrors_into_a_bucket(project, own_postgres, daemons, s3_lake):
    url = own_postgres.url("postgres")

    def sql(text):
        subprocess.run([program("psql"), "--no-psqlrc", "--quiet", "-c", text, url], check=True)

    sql("create table t (id integer primary key); insert into t values (1)")
    define_source(project, connector(url), {"cdc": True}, lake=s3_lake)
    follower = follow(project, daemons)
    sql("insert into t values (2); delete from t where id = 1")
    catch_up(project)
    assert live(project, "t", "id") == [(2,)]
    follower.kill()
    sql("insert into t values (3)")
    assert project.run("shop")["rows_read"] == 1
