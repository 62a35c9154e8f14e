"""A run over files on a server, none of which has changed, beside curl's listing of them."""

import atexit
import json
import sys

from bench.harness import Bench, Race, Rival, Sample, define, measure
from bench.jobs import s3
from tests.support.file_servers import Bucket, FileServer, Sftp

PAGE_OBJECTS = 1000


def fill(bench: Bench, server: FileServer) -> None:
    atexit.register(server.close)
    for number in range(bench.commits):
        FileServer.write(server, f"{number:07}.csv", b"id\n%d\n" % number)


def unchanged(bench: Bench, server: FileServer, listing: list[str]) -> Race:
    project = bench.fresh("tarn")
    define(
        project,
        connectors={"drop": {"type": "file", **server.config}},
        datasets={"t": {"columns": {"id": "int64"}}},
        syncs={"pull": {"from": "drop", "into": "t", "mode": "append", "read": {"path": "*.csv"}}},
    )

    def pull(rows: int) -> Sample:
        sample = bench.tarn(project, "run", "pull", "--json")
        if json.loads(sample.output)["rows_read"] != rows:
            sys.exit("error: the sync did not read each file once")
        return sample

    def curl() -> Sample:
        sample = measure(*listing)
        if sample.output.count(".csv") < bench.commits:
            sys.exit("error: curl did not list every file")
        return sample

    pull(bench.commits)
    return Race(lambda: pull(0), [Rival("curl, listing them", curl, 1 / 1.5)])


def on_s3(bench: Bench) -> Race:
    minio = s3.server(bench.folder.parent)
    server = Bucket(bench.folder / "server", minio)
    fill(bench, server)
    minio.curl(f"{server.prefix}/", "-T", f"{server.files}/[0000000-{bench.commits - 1:07}].csv")
    bucket, prefix = server.prefix.split("/")
    query = f"list-type=2&prefix={prefix}%2F&start-after={prefix}%2F"
    page = f"{server.config['endpoint']}/{bucket}?{query}"
    pages = [f"{page}{first:07}" for first in range(0, bench.commits, PAGE_OBJECTS)]
    return unchanged(bench, server, [*minio.curl_command(), *pages])


def on_sftp(bench: Bench) -> Race:
    server = Sftp(bench.folder / "server")
    fill(bench, server)
    # curl reads the server's key only from the user's home.
    (server.folder / ".ssh").mkdir()
    (server.folder / ".ssh" / "known_hosts").symlink_to(server.known_hosts)
    curl = ["env", f"HOME={server.folder}", "curl", "-sS", "--key", f"{server.folder}/key"]
    return unchanged(bench, server, [*curl, f"{server.config['root']}/"])
