"""The fixture `postgres`: an empty database on a server that the whole test run shares."""

import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from support import servers
from support.postgres_server import PASSWORD, Server
from support.programs import wait_until


def pytest_configure(config):
    servers.reserve(config, "postgres", Server)


class Session:
    """A connection that commits each call, unless its SQL begins a transaction."""

    def __init__(self, url):
        import psycopg2  # Runs that need no database need no driver.

        self.connection = psycopg2.connect(url, application_name="test")
        self.connection.autocommit = True

    def sql(self, text, *parameters):
        """The rows of the last statement, as tuples."""
        with self.connection.cursor() as cursor:
            cursor.execute(text, parameters or None)
            return cursor.fetchall() if cursor.description is not None else []

    def value(self, text, *parameters):
        ((value,),) = self.sql(text, *parameters)
        return value

    def wait_for(self, query):
        """The rows of a query, once it has any."""
        return wait_until(lambda: self.sql(query))

    def close(self):
        self.connection.close()


class Database(Session):
    """A database, and a superuser's session in it."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = server.url(name)
        self.others = []
        super().__init__(self.url)

    @property
    def version(self):
        """The server's major version."""
        return self.connection.server_version // 10000

    def session(self, url=None):
        """Another session, closed when the test ends."""
        self.others.append(Session(url or self.url))
        return self.others[-1]

    def role(self, name, attributes=""):
        """Makes a role with no grants. Returns its name, which is unique, and its URL."""
        name = f"{name}_{self.name}"
        self.sql(f"create role {name} login password '{PASSWORD}' {attributes}")
        return name, self.server.url(self.name, name)


@pytest.fixture(scope="session")
def postgres_server():
    return servers.running(
        "postgres",
        Server,
        wal_level="logical",
        max_replication_slots=100,
        max_prepared_transactions=10,
        autovacuum="off",
    )


@pytest.fixture
def postgres(postgres_server):
    admin = Session(postgres_server.url("postgres"))
    name = "t" + uuid.uuid4().hex[:12]
    admin.sql(f"create database {name}")
    database = Database(postgres_server, name)
    yield database
    for session in database.others:
        session.close()
    # Dropping the database would wait for a checkpoint. It goes with the server's folder.
    database.sql(
        "select pg_drop_replication_slot(slot_name) from pg_replication_slots"
        " where database = current_database() and not active"
    )
    database.close()
    admin.close()


class OwnServer(Server):
    """One that a test may stop."""

    def sql(self, *statements):
        with closing(Session(self.url("postgres"))) as session:
            return [session.sql(statement) for statement in statements][-1]

    def restart(self, mode):
        self.stop(mode)
        self.resume()

    def back_up(self):
        self.stop("fast")
        subprocess.run(["cp", "-a", self.data, self.folder / "copy"], check=True)
        self.resume()

    def restore(self):
        self.stop()
        shutil.rmtree(self.data)
        (self.folder / "copy").rename(self.data)
        self.resume()


@pytest.fixture(scope="module")
def own_postgres():
    with tempfile.TemporaryDirectory(prefix="tarn-postgres-") as folder:
        server = OwnServer(Path(folder))
        try:
            server.start(wal_level="logical", autovacuum="off")
            yield server
        finally:
            server.stop()


def connector(url):
    return {"type": "postgres", "url": url}


def published(database):
    """The names of the tables that are in any publication."""
    return sorted(name for (name,) in database.sql("select tablename from pg_publication_tables"))


def live(project, table, *columns):
    """Those columns of the rows of a table's mirror that are not deleted, sorted."""
    rows = project.rows(f"shop.{table}")
    return sorted(tuple(row[c] for c in columns) for row in rows if not row["_deleted"])


def complete_reads(record):
    """The warnings of a source's run that say why a table was read again."""
    return [w for w in record["warnings"] if "read completely" in w or "all rows are read" in w]
