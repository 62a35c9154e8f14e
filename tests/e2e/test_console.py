"""The console in Chromium, against `tarn dev`. The steps are in console/tests."""

import contextlib
import dataclasses
import json
import math
import os
import re
import shutil
import subprocess
import time

import pytest
from support.api import Server, token_for
from support.mirror import SqliteFile
from support.programs import python
from support.project import ROOT
from support.provider import Provider

HOOK_SECRET = "hook-s3cret"
SHOP = """
create table customers (id integer primary key, name text, city text, credit integer);
create table orders (id integer primary key, customer_id integer, total real, placed_at text);
create table products (sku text primary key, title text, price real);
insert into customers values
    (1, '<script>document.title = "taken"</script><img src=x>', 'Porto', 9223372036854775807),
    (2, 'Fjord Supplies', 'Bergen', 5000), (3, 'Kamo Paper', 'Kyoto', null);
insert into products values ('A-1', 'Notebook', 4.5), ('B-7', 'Ink, blue', 12);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 400)
insert into orders select i, i % 3 + 1, i * 37 % 500 + 0.5, date('2026-01-01', '+' || i || ' hours')
from n;
"""
TICKETS = """
start = (context["checkpoint"] or {"after": 0})["after"]
emit(*({"id": start + n, "subject": f"Ticket {start + n}"} for n in range(20000)))
emit({"id": "seven", "subject": "Not a number"}, {"$checkpoint": {"after": start + 20000}})
print("read a page of <b>tickets</b>", file=sys.stderr, flush=True)
wait_for("go")
"""
MODELS = {
    "stg.orders": "select id, customer_id, total from shop.orders where not _deleted",
    "stg.customers": "select id, name, city from shop.customers where not _deleted",
    "mart.revenue": "select city, sum(total) as revenue, 1 as rank from stg.orders o "
    "join stg.customers c on c.id = o.customer_id group by city",
    "mart.ledger": "select count(*) as entries from erp.ledger_0, erp.ledger_1",
    "mart.visits": "select range as n, 'page-' || range % 97 as page from range(1000000) "
    "where exists (from shop.products)",
}


class RedirectingProvider(Provider):
    """Consents at once, and sends the browser back."""

    def authorize(self, query):
        self.signed_in = f"team-{len(self.access) + 1}"
        return dataclasses.replace(super().authorize(query), status=302)


@pytest.fixture
def crm():
    with RedirectingProvider() as provider:
        yield provider


def definitions(project, db, crm):
    tickets = {"type": "exec", "command": python(project, "tickets.py", TICKETS)}
    hour = time.gmtime().tm_hour  # No tick may come during the test.
    columns = {"customer": "int64", "at": "timestamp", "amount": "decimal"}
    return {
        "sql_types": "keep",
        "connectors": {
            "shop-db": db.connector,
            "erp-db": {"type": "sqlite", "path": "erp.db"},
            "helpdesk": tickets,
            "crm": crm.connector(),
            "exports": {"type": "file", "root": "data"},
        },
        "datasets": {
            "support.tickets": {"columns": {"id": "int64", "subject": "string"}},
            "finance.balances": {"columns": columns},
            "mart.revenue": {"column_descriptions": {"revenue": "In <b>euros</b>."}},
            "finance.rates": {"columns": {"currency": "string", "rate": "decimal"}},
            "shop_stock": {"columns": {"id": "int64"}, "primary_key": "id", "tail": True},
            "billing.payments": {"columns": {"id": "string", "detail": "json"}},
        },
        "sources": {
            "shop": {
                "from": "shop-db",
                "schema_changes": "hold",
                "when": [{"cron": f"0 {(hour + 3) % 24} * * *"}],
                "overrides": {"orders": {"cursor": "placed_at"}},
            },
            "erp": {"from": "erp-db", "when": []},
        },
        "syncs": {
            "tickets": {
                "from": "helpdesk",
                "into": "support.tickets",
                "mode": "append",
                "checkpoint": {"after": "int64"},
                "on_bad_row": "quarantine",
                "when": [{"cron": f"30 {(hour + 2) % 24} * * *"}],
            },
            "balances": {"from": "exports", "into": "finance.balances", "read": {"path": "b.csv"}},
            "rates": {"from": "exports", "into": "finance.rates", "read": {"path": "rates.csv"}},
        },
        "exports": {
            "to-finance": {
                "from": "finance.balances",
                "to": "exports",
                "write": {"path": "sent.xlsx"},
            }
        },
        "pipelines": {"reporting": {"steps": ["stg.*", "mart.*"]}},
        "webhooks": {
            "payments": {
                "into": "billing.payments",
                "verify": {"type": "token", "secret": HOOK_SECRET},
                "delivery_id": {"field": "id"},
            }
        },
        "projections": {
            "customers": {
                "dataset": "shop.customers",
                "object": "Customer",
                "id": "id",
                "properties": {"name": "name", "city": "city"},
            },
            "orders": {
                "dataset": "shop.orders",
                "object": "Order",
                "id": "id",
                "properties": {"total": "total"},
                "links": {"customer": {"to": "Customer", "column": "customer_id"}},
            },
            "balance": {
                "dataset": "finance.balances",
                "telemetry": "balance",
                "object": "Customer",
                "id": "customer",
                "at": "at",
                "value": "amount",
            },
        },
        "roles": {"viewer": {"grants": ["view:run", "view:dataset:shop.*"]}},
    }


def fill(project, db, crm):
    """Over 200 datasets, one sync that has failed, and one schema change that waits."""
    db.script(SHOP)
    with contextlib.closing(SqliteFile(project, "erp.db")) as erp:
        erp.script(
            "".join(f"create table ledger_{n} (id integer primary key);" for n in range(190))
        )
    for name, sql in MODELS.items():
        project.file(f"steps/{name}.sql", sql)
    points = (
        f"2,2026-03-{d:02}T09:00:00Z,{900 + 9 * d + 80 * math.sin(d):.2f}" for d in range(1, 29)
    )
    project.file("data/b.csv", "customer,at,amount\n" + "\n".join(points))
    project.file("data/rates.csv", "currency,rate,source\nNOK,11.5,bank\n")
    project.file("go", "")
    project.define(definitions(project, db, crm))
    project.tarn("run", status=1)
    (project.path / "go").unlink()
    project.write("shop_stock", "merge", [{"id": key} for key in range(100)])
    project.write("shop_stock", "merge", [{"id": 777}])
    db.script(
        "update customers set city = 'Tromsø' where id = 2;"
        "insert into customers values (4, 'Lagoa Foods', 'Faro', 120)"
    )
    project.run("shop")
    db.execute("alter table orders add column coupon text")
    project.run("shop")
    project.file("steps/mart.forecast.sql", "from mart.revenue")


@pytest.mark.browser
def test_the_console_in_a_browser(project, db, crm, daemons):
    fill(project, db, crm)
    server = Server(daemons, "dev")
    # A float would round this number, so the body is written by hand.
    body = b'{"id": "pay_1", "detail": {"cents": 12345678901234567890123, "note": "1.0\\""}}'
    assert server.call("POST", "/api/webhooks/payments", body, HOOK_SECRET).status == 202
    assert server.call("POST", "/api/webhooks/payments", body, "wrong").status == 401
    link, secret = re.search(r"(http\S+#token=(\w+))", server.daemon.output()).groups()
    site = {
        "link": link,
        "provider": crm.url,
        "viewerToken": token_for(project, "viewer"),
        "folder": str(project.path),
        "chromium": shutil.which("chromium"),
    }
    steps = subprocess.run(
        ["node", "--test-reporter=spec", "console/tests/console.test.js"],
        cwd=ROOT,
        env=os.environ | {"TARN_SITE": json.dumps(site)},
        timeout=600,
    )
    assert steps.returncode == 0
    assert "coupon" in project.rows("shop.orders", "--limit", "1")[0]
    assert [each["slot"] for each in project.json("connections")] == ["default"]
    assert server.daemon.output().count(secret) == 1
