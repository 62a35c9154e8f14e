"""The server in PostgreSQL's protocol, on a bucket and on files that another engine wrote."""

import json
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from support.delta import entry_path, head
from support.postgres_server import program
from support.s3_lake import append


def serve(project, daemons):
    """Gives a function that runs statements in one session, and returns what they print."""
    token = project.tarn("token", "create", "bi", "--role", "admin").stdout.strip()
    server = daemons("serve", "--postgres", "127.0.0.1:0")
    server.wait_for("/api/datasets\n")
    address = re.search(r"postgresql://([\d.:]+)", server.output())[1]

    def psql(*statements):
        command = [program("psql"), "-XAtq", "-vON_ERROR_STOP=1", *(f"-c{s}" for s in statements)]
        url = f"postgresql://ann:{token}@{address}/lake"
        return subprocess.check_output([*command, url], text=True).splitlines()

    return psql


def test_a_session_lists_and_reads_a_lake_in_a_bucket(project, lake, daemons):
    append(project, 1, 2)
    psql = serve(project, daemons)
    total = "select sum(id) from t"
    assert psql("select tablename from pg_tables", total, total) == ["t", "3", "3"]


def test_a_sessions_time_zone_does_not_shift_timestamps_that_name_no_zone(project, daemons):
    project.define("datasets: {t: {columns: {seen: timestamp}}}")
    for _ in range(2):
        project.write("t", "append", [{"seen": "2026-01-31T09:30:00Z"}])
    table = project.lake / "t"
    DeltaTable(table).optimize.compact()
    entry = entry_path(table, head(table))
    actions = [json.loads(line) for line in entry.read_text().splitlines()]
    (added,) = [action["add"] for action in actions if "add" in action]
    file = table / added["path"]
    rows = pq.read_table(file).cast(pa.schema({"seen": pa.timestamp("us")}))
    pq.write_table(rows, file, use_deprecated_int96_timestamps=True)  # As Spark writes them.
    added["size"] = file.stat().st_size
    entry.write_text("".join(json.dumps(action) + "\n" for action in actions))
    project.write("t", "append", [{"seen": "2026-01-31T09:30:00Z"}])  # It adopts that file.
    psql = serve(project, daemons)
    assert psql("set time zone 'Asia/Tokyo'", "from t") == ["2026-01-31 18:30:00+09"] * 3
