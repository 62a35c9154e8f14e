"""A project with payments and two models over them, for the tests of branches and plans."""

import hashlib

from .project import Project

STAGING = "select id, city, amount from payments"
TENFOLD = "select id, city, (amount * 10)::decimal(12,2) as amount from payments"
TOTALS = "select city, sum(amount) as total, count(*) as n from staging group by city"
PAYMENTS = {"columns": {"id": "int64", "city": "string", "amount": "decimal(12,2)"}}


def definitions(**sections):
    """Each of `sections` is laid over the one of that name."""
    base = {
        "limits": {"threads": 1},
        "connectors": {"drop": {"type": "file"}},
        "datasets": {
            "payments": PAYMENTS | {"primary_key": "id"},
            "staging": {"primary_key": "id"},
            "totals": {"primary_key": "city"},
        },
        "syncs": {
            "load": {"from": "drop", "into": "payments", "mode": "merge", "read": {"path": "*.csv"}}
        },
        "pipelines": {"models": {"steps": ["staging", "totals", "cities"]}},
    }
    return base | {
        name: base[name] | more if name in base else more for name, more in sections.items()
    }


def pay(project, *rows):
    """Leaves a file for the sync."""
    project.file(f"{rows[0].split(',')[0]}.csv", "id,city,amount\n" + "\n".join(rows) + "\n")


def build(project, **sections):
    project.define(definitions(**sections))
    project.file("steps/staging.sql", STAGING)
    project.file("steps/totals.sql", TOTALS)
    project.file("steps/cities.sql", "select distinct city from payments")
    pay(project, "1,Oslo,1.50", "2,Oslo,2", "3,Rome,4")
    project.tarn("run")


def check_out(production, **settings):
    """Another copy of the definitions, which reads the same lake and has nothing else."""
    other = Project(production.path.parent / "checkout")
    other.env = dict(production.env)
    for path in production.path.glob("steps/*"):
        other.file(f"steps/{path.name}", path.read_text())
    other.define(definitions(**{"lake": str(production.lake), **settings}))
    return other


def fingerprint(*folders):
    """Differs if anything there was made, removed, written, linked or touched."""
    paths = [path for folder in folders for path in [folder, *folder.rglob("*")]]
    return {
        path: (
            path.stat().st_ctime_ns,
            path.is_file() and hashlib.sha256(path.read_bytes()).digest(),
        )
        for path in paths
    }


def totals(project, *flags):
    return {row["city"]: row["total"] for row in project.rows("totals", *flags)}
