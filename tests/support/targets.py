"""The databases that exports fill, each as its own client sees it."""

import sqlite3
import subprocess
from datetime import UTC, datetime

from support.postgres_server import program


def plain(value):
    """A client's value, in a form that is the same for every database and for `tarn rows`."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    return bytes(value) if isinstance(value, memoryview) else value


class Target:
    quote = '"'

    def rows(self, table, columns="*"):
        found = self.sql(f"select {columns} from {self.quote}{table}{self.quote}")
        return sorted((tuple(map(plain, row)) for row in found), key=repr)

    def put_back(self, table, saved):
        self.sql(f"drop table {table}")
        self.restore(saved)


class PostgresTarget(Target):
    def __init__(self, database):
        self.database, self.sql = database, database.sql
        self.connector = {"type": "postgres", "url": database.url}
        import psycopg2.extras

        psycopg2.extras.register_default_json(database.connection, loads=str)

    def dump(self, table):
        tool = program("pg_dump")
        return subprocess.check_output([tool, "--inserts", "-t", table, self.database.url])

    def restore(self, saved):
        tool = program("psql")
        subprocess.run([tool, "-qX", "-o", "/dev/null", self.database.url], input=saved, check=True)

    def comments(self, table):
        name = f"'{table}'::regclass"
        return self.sql(f"select obj_description({name}), col_description({name}, 1)")[0]


class MysqlTarget(Target):
    quote = "`"

    def __init__(self, database):
        self.database, self.sql = database, database.sql
        grants = f"select, insert, delete, create, alter, drop on {database.name}.*"
        self.connector = {"type": "mysql", "url": database.url(user=database.account("w", grants))}

    def dump(self, table):
        return table, self.sql(f"show create table {table}")[0][1], self.rows(table)

    def restore(self, saved):
        table, definition, rows = saved
        self.sql("do sleep(1.1)")  # The server tells in whole seconds when a table was made.
        self.sql(definition)
        for row in rows:
            self.sql(f"insert into {table} values {self.database.connection.escape(row)}")

    def comments(self, table):
        status = self.sql(f"show table status like '{table}'")[0]
        return status[17], self.sql(f"show full columns from {table}")[0][-1]


class SqliteTarget(Target):
    def __init__(self, project):
        self.path = project.path / "out" / "bi.db"
        self.connector = {"type": "sqlite", "path": "out/bi.db"}

    def sql(self, text):
        self.path.parent.mkdir(exist_ok=True)
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=30)
        try:
            return connection.execute(text).fetchall()
        finally:
            connection.close()

    def dump(self, table):
        ((definition,),) = self.sql(f"select sql from sqlite_master where name = '{table}'")
        return [definition, *(f"insert into {table} values {row}" for row in self.rows(table))]

    def restore(self, saved):
        for statement in saved:
            self.sql(statement)
