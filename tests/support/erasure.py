"""A project that has one person everywhere, and a search of all that it has stored."""

import base64
import ctypes
import functools
import json
import re
import tempfile
import urllib.request
from pathlib import Path

from support.daemons import state
from support.programs import python
from support.project import TARN, json_lines

# Her address sorts first, so it is the bound of each file that has it.
ANN = "ann@gone.example"
NAME = "Zoë Vanish"
SCAN = "the scan of her passport"
TRACES = [ANN, "Vanish", SCAN, "rue Oubli"]
BOB, CAT = "bob@stays.example", "cat@stays.example"
ORDER = {"id": "int64", "buyer": "string", "total": "int64", "at": "date"}
ERASE = ("erase", "customer", ANN, "--yes")


@functools.cache
def duckdb():
    """The library that the command uses, and a connection. It shares no decoder with Tarn's own."""
    cache = Path(TARN).with_name("CMakeCache.txt").read_text()
    library = ctypes.CDLL(re.search(r"DUCKDB_LIBRARY:FILEPATH=(.*)", cache)[1])
    database, connection = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.duckdb_open(None, ctypes.byref(database)) == 0
    assert library.duckdb_connect(database, ctypes.byref(connection)) == 0
    return library, connection


@functools.cache
def decode_parquet(content):
    library, connection = duckdb()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(content)
        sql = f"copy (from read_parquet('{folder}/in')) to '{folder}/out' (format csv)"
        assert library.duckdb_query(connection, sql.encode(), None) == 0
        return Path(folder, "out").read_bytes()


def decoded(content):
    """The bytes, with a Parquet file's rows and the key bounds of a state."""
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return content + decode_parquet(content)
    bounds = re.findall(rb'"(?:low|high)":"([^"]*)"', content)
    return b"\n".join([content, *map(base64.b64decode, bounds)])


def files_under(*folders):
    return {
        str(path.relative_to(folder.parent)): path.read_bytes()
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file()
    }


def having(files, values=TRACES):
    """The names of the files that have one of the values, in their name or in any form."""
    sought = [value.encode() for value in values]
    found = {name: name.encode() + decoded(content) for name, content in files.items()}
    return sorted(name for name, text in found.items() if any(each in text for each in sought))


def traces(project, values=TRACES):
    return having(files_under(project.path / ".tarn"), values)


def define(project, db, **settings):
    def sync(name, into, **more):
        return {"from": "drop", "into": into, "read": {"path": f"in/{name}-*.jsonl"}, **more}

    changes = {"o": {"dataset": "orders", "changes": True}}
    keyed = {"primary_key": "id"}
    point = {"object": "Customer", "at": "at", "value": "total"}
    project.define(
        {
            "connectors": {
                "drop": {"type": "file", "root": "."},
                "db": db.connector,
                "loud": {
                    "type": "exec",
                    "command": python(project, "loud.py", f"sys.exit('no {NAME} today')"),
                },
            },
            "datasets": {
                "customers": {
                    "columns": {"email": "string", "name": "string?", "scan": "file_ref?"},
                    "primary_key": "email",
                    "history": True,
                },
                "orders": {
                    "columns": ORDER,
                    "tail": True,
                    "history": True,
                    **keyed,
                },
                "consents": {
                    "columns": {"email": "string", "at": "int64"},
                    "primary_key": "email",
                    "sequence_by": "at",
                },
                "visits": {"columns": {"who": "string", "page": "string"}, "partition_by": "who"},
                "readings": {"columns": ORDER},
                "products": {"columns": {"id": "int64"}},
                "spend": {"primary_key": "buyer", "tail": True},
                "copied": keyed,
                "latest": keyed,
            },
            "syncs": {
                "load-orders": sync("orders", "orders", mode="merge", on_bad_row="quarantine"),
                "fail": {"from": "loud", "into": "products", "retries": 0},
            },
            "sources": {"shop": {"from": "db"}},
            "webhooks": {"hook": {"into": "visits", "verify": {"type": "token", "secret": "s"}}},
            "steps": {
                "named": {"sql": "select id, name from orders join customers on buyer = email"},
                "shouted": {"sql": "select name || '!' as name from named"},
                "spend": {
                    "sql": "select buyer, sum(total)::bigint total from orders group by buyer",
                    "incremental": True,
                },
                "copied": {
                    "inputs": {"o": {"dataset": "orders", "changes": "all"}},
                    "mode": "merge",
                    "deleted_when": {"field": "_change", "equals": "delete"},
                    "sql": "select id, buyer, _change from o",
                },
                "logged": {"inputs": changes, "mode": "append", "sql": "select id, buyer from o"},
                "latest": {"inputs": changes, "mode": "merge", "sql": "select id, buyer b from o"},
                "counted": {"inputs": changes, "mode": "append", "sql": "select count(*) n from o"},
            },
            "pipelines": {
                "all": {
                    "steps": ["named", "shouted", "spend", "copied", "logged", "latest", "counted"]
                }
            },
            "projections": {
                "people": {"dataset": "customers", "object": "Customer", "id": "email"},
                "bought": {"dataset": "readings", "telemetry": "bought", "id": "buyer", **point},
                "sales": {"dataset": "orders", "object": "Sale", "id": "id"},
                "payers": {
                    **{"dataset": "readings", "telemetry": "payer", "object": "Sale", "id": "id"},
                    **{"at": "at", "value": "buyer"},
                },
            },
            "subjects": {
                "customer": {
                    **{"customers": "email", "orders": "buyer", "consents": "email"},
                    **{"visits": "who", "shop.calls": ["caller", "callee"], "logged": "buyer"},
                    **{"latest": "b", "counted": False, "readings": "buyer"},
                }
            },
            **settings,
        }
    )


def order(number, buyer, total=10):
    return {"id": number, "buyer": buyer, "total": total, "at": f"2026-01-{number:02}"}


def load_orders(project, name, *rows, **options):
    project.file(f"in/orders-{name}.jsonl", json_lines(rows))
    return project.run("load-orders", **options)


def put_blob(project, text):
    project.file("blob.txt", text)
    return json.loads(project.tarn("blob", "put", "blob.txt").stdout)


def fill(project, db, daemons):
    """Ann gets into every place. Bob and Cat are there too, and one blob is also Bob's."""
    db.script(
        "create table calls (id integer primary key, caller text, callee integer, place text);"
        f"insert into calls values (1, '{ANN}', 5, 'rue Oubli'),"
        f" (2, '{BOB}', '{ANN}', 'rue Oubli'), (3, '{BOB}', 5, null)"
    )
    shared = put_blob(project, "the terms")
    people = [{"email": ANN, "name": NAME, "scan": shared}, {"email": BOB, "scan": shared}]
    project.write("customers", "merge", people)
    project.write("customers", "merge", [people[0] | {"scan": put_blob(project, SCAN)}])
    project.write("consents", "merge", [{"email": BOB, "at": 1}, {"email": ANN, "at": 1}])
    project.write("consents", "merge", [{"$delete": {"email": ANN}, "$sequence": 2}])
    project.write("visits", "append", [{"who": ANN, "page": "/"}, {"who": BOB, "page": "/"}])
    for number in (1, 2):
        project.write("products", "append", [{"id": number}])
    project.write("readings", "append", [order(1, ANN), order(2, BOB)])
    others = [order(n, BOB) | {"id": 100 + n * 30 + k} for n in range(1, 5) for k in range(30)]
    load_orders(project, "a", order(1, ANN), order(2, BOB), *others)
    runs = ("run", "shop", "all", "bought", "payers", "people", "sales", "history.orders")
    project.tarn(*runs)
    load_orders(project, "b", order(3, ANN), order(4, ANN, "lots"), order(5, BOB, "few"))
    project.tarn("run", "all")
    load_orders(project, "c", order(6, CAT), order(7, ANN))  # Only the tail has these.
    project.write("readings", "snapshot", [order(6, CAT), order(7, ANN)])
    project.tarn("run", "fail", status=1)
    alert = json.dumps({"event": "failed", "text": f"no {NAME} today"})
    state(project, "insert into outbox values (1, 'team', ?, 0, 0, 0, null)", alert)
    server = daemons("serve")
    server.wait_for("/api/datasets\n")
    url = re.search(r"on (http://127.0.0.1:\d+)", server.output())[1] + "/api/webhooks/hook"
    for who in (ANN, CAT):
        body = json.dumps({"who": who, "page": "/"}).encode()
        urllib.request.urlopen(
            urllib.request.Request(url, body, {"Authorization": "Bearer s"})
        ).close()
    server.stop()
    project.write("customers", "merge", [{"email": CAT}], "--branch", "old")
    project.file(".tarn/tmp/tarn-scratch-killed/rows.json", ANN)


def assert_others_are_whole(project):
    def column(dataset, name):
        return sorted((row[name] for row in project.rows(dataset)), key=str)

    project.tarn("verify")
    assert column("customers", "email") == column("history.customers", "email") == [BOB]
    for dataset, name in [("orders", "buyer"), ("history.orders", "buyer"), ("latest", "b")]:
        assert column(dataset, name) == [BOB] * 121 + [CAT], dataset
    assert column("copied", "buyer") == column("logged", "buyer") == [BOB] * 121 + [CAT]
    assert column("spend", "total") == [10, 1210]
    assert column("visits", "who") == [BOB, CAT]
    assert (column("consents", "email"), column("shop.calls", "id")) == ([BOB], [3])
    assert project.versions("products") == [1, 0]
    for number, buyer in [(2, BOB), (6, CAT)]:
        (sale,) = project.json("objects", "Sale", number)
        assert sale["telemetry"]["payer"]["value"] == buyer
