"""Large rows, bodies and replies stay within limits.memory, or are refused at once."""

import base64
import json
import random
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.api import Server, token_for
from support.daemons import statuses
from support.programs import wait_until
from support.project import TARN
from support.vendors.stripe import Stripe

pytestmark = pytest.mark.measures_memory

MIB = 1024 * 1024
# The setting does not count the program itself.
PROGRAM_MIB = 64
KEY = "the-shared-key"


def define(project, column_type, memory="256MiB", **sections):
    dataset = {"columns": {"id": "int64", "v": column_type}, "primary_key": "id"}
    limits = {"memory": memory, "threads": 4}
    project.define({"limits": limits, "datasets": {"d": dataset, "e": dataset}, **sections})


def peak_mib(project, command):
    """Of a command that succeeds under a cap. GNU time forks it, so pytest's size is left out."""
    project.shell(
        f"ulimit -d {1024 * 1024}; /usr/bin/time -f %M -o peak '{TARN}' {command} > /dev/null"
    )
    return int((project.path / "peak").read_text()) / 1024


def write_rows(project, ids, value):
    with (project.path / "rows.jsonl").open("wb") as file:
        for number in ids:
            file.writelines([b'{"id":%d,"v":' % number, value, b"}\n"])


def noise(size):
    return b'"' + base64.b64encode(random.Random(size).randbytes(size // 4 * 3)) + b'"'


def numbers(count):
    return b"[" + b"1," * (count - 1) + b"1]"


def test_rows_of_30_mib_stay_within_the_least_memory(project):
    define(project, "string")
    peaks = {}
    for mode, ids, size in [("snapshot", [9, 7, 5, 3, 1, 0], 30), ("merge", [3, 8], 29)]:
        write_rows(project, ids, noise(size * MIB))
        peaks[mode] = peak_mib(project, f"write d rows.jsonl --mode {mode}")
    for command in ("maintain", "verify", "rows d"):
        peaks[command] = peak_mib(project, command)
    assert max(peaks.values()) < 256 + PROGRAM_MIB, peaks
    assert peaks["merge"] < 256, peaks
    define(project, "string", memory="1GiB")
    found = project.query(f"select id, strlen(v) // {MIB} as size from d")
    sizes = {row["id"]: row["size"] for row in found}
    assert sizes == {0: 30, 1: 30, 3: 29, 5: 30, 7: 30, 8: 29, 9: 30}


def test_a_row_over_an_eighth_of_the_memory_is_refused_and_not_quarantined(project):
    sql = f"select count(*) as id, repeat('a', {33 * MIB}) as v from d"
    step = {"sql": sql, "output": "e", "retries": 0}
    sync = {"from": "f", "into": "d", "read": {"path": "rows.jsonl"}, "on_bad_row": "quarantine"}
    sections = {"connectors": {"f": {"type": "file"}}, "syncs": {"s": sync}}
    write_rows(project, [1], b'"' + b"a" * 33 * MIB + b'"')
    for definitions, name in [({"steps": {"m": step}}, "m"), (sections, "s")]:
        define(project, "string", **definitions)
        told = project.fails("run", name)
        assert "larger than 32 MiB, an eighth of limits.memory" in told
        assert project.versions("d") == project.versions("e") == []
    define(project, "string", memory="512MiB", **sections)
    assert project.run("s")["rows_read"] == 1
    define(project, "string")
    assert [len(row["v"]) for row in project.rows("d")] == [33 * MIB]


@pytest.mark.parametrize("shape", ["list", "object"])
def test_a_json_value_of_millions_of_items_costs_a_small_multiple_of_its_size(project, shape):
    define(project, "json")
    members = (b'"%x":0' % n for n in range(1_000_000, 0, -1))
    value = numbers(5_000_000) if shape == "list" else b"{" + b",".join(members) + b"}"
    write_rows(project, [1], value)
    commands = ("write d rows.jsonl --mode snapshot", "verify", "rows d")
    peaks = [peak_mib(project, command) for command in commands]
    assert max(peaks) < 140 + PROGRAM_MIB, peaks
    assert project.tarn("rows", "d").stdout == (project.path / "rows.jsonl").read_text()


def cap(daemon, mib):
    """Also caps the processes that it starts from now on."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (mib * MIB, mib * MIB))


def high_water_mib(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def test_large_webhook_bodies_are_taken_at_once_and_ingested_under_a_cap(project, daemons):
    hook = {"into": "d", "verify": {"type": "token", "secret": KEY}}
    define(project, "json", webhooks={"hook": hook})
    server, value = Server(daemons, "serve"), numbers(5_000_000)
    cap(server.daemon, 512)

    def deliver(body):
        return server.call("POST", "/api/webhooks/hook", body, KEY).status

    bodies = [b'{"id":%d,"v":%s}' % (number, value) for number in range(4)]
    with ThreadPoolExecutor(4) as senders:
        assert list(senders.map(deliver, bodies)) == [202] * 4
    assert high_water_mib(server.daemon) < 4 * 30 + PROGRAM_MIB
    worker = daemons("worker", "sync")
    cap(worker, 512)
    wait_until(lambda: not list(project.lake.glob(".tarn/inbox/*/*.jsonl")))
    wait_until(lambda: set(statuses(project, "hook")) == {"succeeded"})
    stored = sorted(project.tarn("rows", "d").stdout.encode().splitlines())
    assert stored == bodies


def test_the_api_refuses_a_body_of_very_many_values(project, daemons):
    define(project, "json")
    token = token_for(project, "admin")
    reply = Server(daemons, "serve").call("POST", "/api/query", {"sql": [1] * 20_000}, token)
    assert (reply.status, reply.detail) == (400, "the body: the JSON holds more than 16384 values")


def test_a_vendors_reply_that_would_outgrow_the_memory_is_refused(project):
    with Stripe() as api:
        api.create("customers", metadata={"n": [1] * 2_200_000})
        api.sync(project, {"table": "customers"}, {"id": "string", "metadata": "json"})
        definitions = json.loads((project.path / "tarn.yaml").read_text())
        project.define(definitions | {"limits": {"memory": "256MiB"}})
        told = project.fails("run", "pull")
        assert "more than 2097152 values" in told and "raise limits.memory" in told
        project.define(definitions)
        assert project.run("pull")["rows_read"] == 1
