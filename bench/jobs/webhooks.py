"""Durable deliveries a second from 32 connections, beside the rate of /healthz on one server.

Each delivery is signed and has an id of its own. The server is `tarn dev`, so it commits them
meanwhile, and wrk shares its cores.
"""

import hmac
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

CONNECTIONS = 32
SECRET = "bench"
BODY = '{"id":"in_1042","customer":"cus_77","amount":129.90,"at":"2026-09-09T10:00:00.123Z"}'
DEFINITIONS = {
    "project": "bench",
    "datasets": {
        "events": {
            "columns": {
                "id": "string",
                "customer": "string",
                "amount": "decimal",
                "at": "timestamp",
            }
        }
    },
    "webhooks": {
        "hook": {
            "into": "events",
            "verify": {"type": "hmac_sha256", "header": "X-Signature", "secret": SECRET},
            "delivery_id": {"header": "X-Delivery"},
        }
    },
}
SCRIPT = f"""
local sent = 0
function request()
    sent = sent + 1
    local signature = "{hmac.digest(SECRET.encode(), BODY.encode(), "sha256").hex()}"
    local headers = {{["X-Signature"] = signature, ["X-Delivery"] = sent}}
    return wrk.format("POST", nil, headers, [[{BODY}]])
end
"""


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"error: waited in vain for {what}")
        time.sleep(0.05)


def load(name: str, url: str, seconds: int, *options: str | Path) -> int:
    """Prints a row of the table, and returns how many requests were answered."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency", *options, url]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    figures = r" 50%\s+(\S+).* 99%\s+(\S+)\s+(\d+) requests.*Requests/sec:\s+(\d+)"
    found = re.search(figures, report, re.DOTALL)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"error: not every request succeeded:\n{report}")
    print(f"| {name} | {int(found[4]):,} | {found[1]} | {found[2]} |", flush=True)
    return int(found[3])


def check_rows(program: Path, folder: Path, accepted: int) -> None:
    started = time.monotonic()
    inbox = folder / ".tarn" / "lake" / ".tarn" / "inbox"
    wait_until(lambda: not any(inbox.glob("*/*.jsonl")), "an empty inbox")
    lag = time.monotonic() - started
    facts = json.loads(subprocess.check_output([program, "-C", folder, "datasets", "--json"]))
    # Each connection may have had one more on its way when wrk stopped.
    if not accepted <= facts["rows"] <= accepted + CONNECTIONS:
        sys.exit(f"error: {accepted} deliveries were accepted, and {facts['rows']} stored")
    print(f"\n{facts['rows']:,} rows in {facts['version'] + 1} commits, {lag:.1f} s after the load")


def report(program: Path, folder: Path, seconds: int) -> None:
    (folder / "tarn.yaml").write_text(json.dumps(DEFINITIONS))
    script, log = folder / "deliver.lua", folder / "dev.log"
    script.write_text(SCRIPT)
    command: list[str | Path] = [program, "-C", folder, "dev", "--listen", "127.0.0.1:0"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            wait_until(lambda: "/api/datasets" in log.read_text(), "the server")
            url = re.findall(r"http://127.0.0.1:\d+", log.read_text())[0]
            print(f"\nHTTP from {CONNECTIONS} connections, {seconds} s each\n")
            print("| Request | Each second | Median | 99th percentile |\n|---|---|---|---|")
            load("GET /healthz", f"{url}/healthz", seconds)
            accepted = load("Durable delivery", f"{url}/api/webhooks/hook", seconds, "-s", script)
            check_rows(program, folder, accepted)
        finally:
            server.terminate()
