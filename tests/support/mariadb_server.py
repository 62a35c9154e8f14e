"""A MariaDB or MySQL server in a folder of its own, for the tests and the benchmark."""

import contextlib
import getpass
import json
import os
import shutil
import signal
import subprocess

from .programs import has_ended, wait_until
from .servers import free_port

EMPTY_IS_NULL = "set global sql_mode = concat(@@global.sql_mode, ',EMPTY_STRING_IS_NULL');\n"


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert found, f"there is no {name}: install Debian's package mariadb-server"
    return found


class Server:
    """A server on loopback, with all its files in one folder. Processes may share it."""

    mysql_home = os.environ.get("TARN_TEST_MYSQL")  # Without one, it is Debian's MariaDB.
    settings: tuple[str, ...] = ("--skip-log-bin",)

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
        command = [
            f"{self.mysql_home}/bin/mysqld",
            *common,
            *lean,
            "--innodb-redo-log-capacity=32M",
        ]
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
        command = self._install_mysql(common) if self.mysql_home else self._install_mariadb(common)
        self._run(
            *("openssl", "req", "-x509", "-nodes", "-keyout", "key.pem", "-subj", "/CN=127.0.0.1"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-out", self.certificate),
        )
        (self.folder / "port").write_text(str(free_port()))
        (self.folder / "start.sql").write_text(
            "set global sql_select_limit = 1000, max_join_size = 100000;\n"
            "set global group_concat_max_len = 9;\n"
            "set global sql_mode = concat(@@sql_mode, ',PAD_CHAR_TO_FULL_LENGTH');\n"
            + ("set global max_execution_time = 500;\n" if self.mysql_home else EMPTY_IS_NULL)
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
        (self.folder / "command").write_text(json.dumps([*command, *settings, *self.settings]))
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
    settings: tuple[str, ...] = (
        "--log-bin=bin",
        "--binlog-format=row",
        "--sync-binlog=0",
        "--server-id=1",
        "--innodb-file-per-table=1",
    )
