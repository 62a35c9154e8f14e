"""A source with change capture over a MySQL or a MariaDB, and what its tests ask of it."""

import json

from support.mariadb import IS_MYSQL
from support.mirror import define_source, tables_of
from support.programs import wait_until

RESET = "reset binary logs and gtids" if IS_MYSQL else "reset master"
TWO_TABLES = """
    create table a (id int primary key, v varchar(20));
    create table b (id int primary key, v varchar(20));
    insert into a values (1, 'one'), (2, 'two'), (3, 'three');
    insert into b values (1, 'one')
"""


class Capture:
    """The source `shop`, which removes deleted rows."""

    def __init__(self, project, database, url=None, sections=None, **source):
        self.project, self.database = project, database
        connector = {"type": "mysql", "url": url or database.url()}
        define_source(
            project, connector, {"cdc": True, "deletes": "remove", **source}, **(sections or {})
        )

    def run(self, *args, reread=(), because=""):
        """Gives the records of its tables. Just those named must warn that they are read again."""
        tables = tables_of(self.project.run("shop", *args))
        causes = {
            name: warning
            for name, table in tables.items()
            for warning in table["warnings"]
            if "so it is read completely" in warning
        }
        assert sorted(causes) == sorted(reread), causes or tables
        assert all(because in cause for cause in causes.values()), causes
        return tables

    def stored(self, table):
        rows = self.project.rows(f"shop.{table}")
        cells = [tuple(v for name, v in row.items() if not name.startswith("_")) for row in rows]
        return sorted(cells, key=repr)

    def check(self, *tables):
        """For tables of whole numbers and text: they equal the source's."""
        for table in tables:
            rows = self.database.sql(f"select * from `{table}`")
            assert self.stored(table) == sorted(rows, key=repr), table

    def notes(self):
        """Why tables do not follow the log, by their names."""
        listed = self.project.json("tables", "shop")
        return {t["dataset"][len("shop.") :]: t["note"] for t in listed if t["read"] != "log"}


def started(project, db, script=TWO_TABLES, **source):
    db.script(script)
    capture = Capture(project, db, **source)
    capture.run()
    return capture


def exact_rows(project, dataset):
    """All that is stored of each row but the time, with numbers as they are spelled."""
    lines = project.tarn("rows", dataset).stdout.split("\n")[:-1]
    rows = [json.loads(line, parse_float=lambda text: f"<{text}>") for line in lines]
    return sorted(({**row, "_synced_at": None} for row in rows), key=lambda row: row["id"])


def purge(database, to=None):
    """Leaves only that file, or a new one. MariaDB keeps a file until its commits are on disk."""
    if not to:
        database.sql("flush binary logs")
    newest = to or database.sql("show binary logs")[-1][0]

    def is_purged():
        database.sql("flush no_write_to_binlog engine logs")
        database.sql(f"purge binary logs to '{newest}'")
        return len(database.sql("show binary logs")) == 1

    wait_until(is_purged)
