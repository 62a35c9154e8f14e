"""The fixture `mariadb`: an empty database on a server that the whole test run shares.

That is Debian's MariaDB, or the MySQL that is installed in the folder TARN_TEST_MYSQL. The fixture
`binlog` gives one on a second server, which has a binary log.
"""

import copy
import shutil
import signal
import uuid
from urllib.parse import quote

import pytest

from support import servers
from support.mariadb_server import LoggingServer, Server

PASSWORD = "open/sesame@41"
IS_MYSQL = bool(Server.mysql_home)


class Database:
    """A database, an administrator's session in it, and an account that may only read it."""

    def __init__(self, server):
        self.server = server
        self.name = "t" + uuid.uuid4().hex[:12]
        self._connect()
        self.sql(f"create database {self.name}")
        self.sql(f"use {self.name}")
        self.account("", f"select on {self.name}.*")

    def _connect(self):
        import pymysql  # Runs that need no database need no driver.

        self.connection = pymysql.connect(
            unix_socket=str(self.server.socket), user="root", autocommit=True
        )
        self.sql("set time_zone = '+00:00', sql_select_limit = 100000000, sql_big_selects = 1")
        self.sql("set sql_mode = 'STRICT_TRANS_TABLES', autocommit = 1")
        if IS_MYSQL:
            self.sql("set max_execution_time = 0")

    def session(self, server=None):
        """Another session in the same database, perhaps on a copy of the server."""
        other = copy.copy(self)
        other.server = server or self.server
        other._connect()
        other.sql(f"use {self.name}")
        return other

    def restart(self, *settings, how=signal.SIGTERM, meanwhile=lambda: None):
        self.connection.close()
        self.server.stop(how)
        meanwhile()
        self.server.launch(*settings)
        self.connection = self.session().connection

    def sql(self, text, *parameters):
        """The rows of one statement, as tuples."""
        with self.connection.cursor() as cursor:
            cursor.execute(text, parameters or None)
            return list(cursor.fetchall())

    def script(self, text):
        for statement in text.split(";\n"):
            if statement.strip():
                self.sql(statement)

    def account(self, suffix, *grants):
        """Makes an account, and returns its name."""
        self.sql(f"create user {self.name}{suffix} identified by '{PASSWORD}'")
        for grant in grants:
            self.sql(f"grant {grant} to {self.name}{suffix}")
        return self.name + suffix

    def url(self, options="", user=None, password=PASSWORD, port=None, database=None):
        account = f"{user or self.name}:{quote(password, safe='')}"
        path = self.name if database is None else database
        return f"mysql://{account}@127.0.0.1:{port or self.server.port}/{path}?{options}"


def numbers(count):
    """A table for FROM, whose column `seq` counts from 1."""
    digits = "(" + " union ".join(f"select {n} as d" for n in range(10)) + ")"
    places = range(len(str(count)))
    total = " + ".join(f"{10**n} * p{n}.d" for n in places)
    tables = ", ".join(f"{digits} p{n}" for n in places)
    return f"(select {total} as seq from {tables} having seq between 1 and {count}) as numbers"


def pytest_configure(config):
    servers.reserve(config, "mariadb", Server)


def pytest_collection_modifyitems(items):
    other = "mariadb_only" if IS_MYSQL else "mysql_only"
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture
def mariadb():
    database = Database(servers.running("mariadb", Server))
    yield database
    database.connection.close()


@pytest.fixture(scope="session")
def logging_server(tmp_path_factory):
    """One for each process, as what a test does to the log bears on every database."""
    server = LoggingServer(tmp_path_factory.mktemp("binlog"))
    try:
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.folder)


@pytest.fixture
def binlog(logging_server):
    """A test may restart the server, but must leave it with the settings that it had."""
    database = Database(logging_server)
    database.sql(f"grant replication client, replication slave on *.* to {database.name}")
    yield database
    database.connection.close()
