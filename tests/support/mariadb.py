"""The fixture `mariadb`: an empty database on a server that the whole test run shares.

That is Debian's MariaDB, or the MySQL that is installed in the folder TARN_TEST_MYSQL. The fixtures
`binlog` and `binlog_alone` give one on a second server, which has a binary log.
"""

import contextlib
import copy
import fcntl
import getpass
import json
import os
import shutil
import signal
import subprocess
import uuid
from urllib.parse import quote

import pytest

from support import servers
from support.programs import has_ended, wait_until

PASSWORD = "open/sesame@41"
MYSQL_HOME = os.environ.get("TARN_TEST_MYSQL")
IS_MYSQL = bool(MYSQL_HOME)
EMPTY_IS_NULL = "set global sql_mode = concat(@@global.sql_mode, ',EMPTY_STRING_IS_NULL');\n"


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert found, f"there is no {name}: install Debian's package mariadb-server"
    return found


class Server:
    """A server on loopback, with all its files in one folder. Processes may share it."""

    LOG = ("--skip-log-bin",)

    def __init__(self, folder):
        self.folder = folder
        self.certificate = folder / "certificate.pem"
        self.socket = folder / "socket"

    @property
    def is_running(self):
        return (self.folder / "pid").exists()

    @property
    def port(self):
        return int((self.folder / "port").read_text())

    def _install_mariadb(self, common):
        """Makes the data folder, and returns the command that serves it."""
        common = [*common, "--debug-no-sync", "--innodb-log-file-size=4M"]
        access = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        self._run(program("mariadb-install-db"), *common, *access)
        return [program("mariadbd"), *common]

    def _install_mysql(self, common):
        lean = ["--innodb-doublewrite=0"]
        command = [f"{MYSQL_HOME}/bin/mysqld", *common, *lean, "--innodb-redo-log-capacity=32M"]
        self._run(*command, "--skip-log-bin", "--initialize-insecure")
        return [*command, "--mysqlx=0"]

    def start(self):
        common = [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            f"--tmpdir={self.folder}",
            *([f"--user={getpass.getuser()}"] if os.geteuid() == 0 else []),
            "--skip-name-resolve",
            "--innodb-buffer-pool-size=32M",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-file-per-table=0",
            "--innodb-use-native-aio=0",
        ]
        command = self._install_mysql(common) if IS_MYSQL else self._install_mariadb(common)
        self._run(
            *("openssl", "req", "-x509", "-nodes", "-keyout", "key.pem", "-subj", "/CN=127.0.0.1"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-out", self.certificate),
        )
        (self.folder / "port").write_text(str(servers.free_port()))
        (self.folder / "start.sql").write_text(
            "set global sql_select_limit = 1000, max_join_size = 100000;\n"
            "set global group_concat_max_len = 9;\n"
            "set global sql_mode = concat(@@sql_mode, ',PAD_CHAR_TO_FULL_LENGTH');\n"
            + ("set global max_execution_time = 500;\n" if IS_MYSQL else EMPTY_IS_NULL)
        )
        settings = [
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.socket}",
            f"--pid-file={self.folder}/pid",
            f"--ssl-cert={self.certificate}",
            f"--ssl-key={self.folder}/key.pem",
            "--character-set-server=utf8mb4",
            # Defaults that would spoil a client which relied on them.
            "--default-time-zone=+05:30",
            f"--init-file={self.folder}/start.sql",
            "--autocommit=0",
        ]
        (self.folder / "command").write_text(json.dumps([*command, *settings, *self.LOG]))
        self.launch()

    def launch(self, *settings):
        """Serves the data folder as it is."""
        command = [*json.loads((self.folder / "command").read_text()), *settings]
        log = self.folder / "log"
        (self.folder / "socket.lock").unlink(missing_ok=True)  # Its killed owner is a zombie.
        with log.open("w") as file:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        wait_until(lambda: process.poll() is not None or "ready for conn" in log.read_text())
        assert process.poll() is None, log.read_text()

    def stop(self, how=signal.SIGKILL):
        if self.is_running:
            pid = int((self.folder / "pid").read_text())
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
            wait_until(lambda: has_ended(pid))

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class LoggingServer(Server):
    LOG = (
        "--log-bin=bin",
        "--binlog-format=row",
        "--sync-binlog=0",
        "--server-id=1",
        "--innodb-file-per-table=1",
    )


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
    servers.reserve(config, "binlog", LoggingServer)


def pytest_collection_modifyitems(items):
    other = "mariadb_only" if IS_MYSQL else "mysql_only"
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture
def mariadb():
    database = Database(servers.running("mariadb", Server))
    yield database
    database.connection.close()


def logging_database(lock_kind):
    with open(os.environ["TARN_TEST_BINLOG_FOLDER"] + "/use", "w") as lock:
        fcntl.flock(lock, lock_kind)
        database = Database(servers.running("binlog", LoggingServer))
        database.sql(f"grant replication client, replication slave on *.* to {database.name}")
        yield database
        database.connection.close()


@pytest.fixture
def binlog():
    """For a test that writes nothing to the log which could bear on another database."""
    yield from logging_database(fcntl.LOCK_SH)


@pytest.fixture
def binlog_alone():
    """For any other. It must leave the server running, with the settings that it had."""
    yield from logging_database(fcntl.LOCK_EX)
