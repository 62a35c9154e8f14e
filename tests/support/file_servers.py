"""Servers of files on loopback: OpenSSH, a web server with TLS, and a prefix in MinIO.

Each is reached through a proxy, has a connector's `config`, and can `write` and `read` a file.
"""

import contextlib
import functools
import getpass
import os
import socket
import ssl
import subprocess
import time
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .minio_server import ACCESS_KEY, BUCKET, SECRET_KEY, make_certificates
from .programs import wait_until
from .proxy import Proxy
from .servers import Background, free_port

HOUR = 3600


def make_key(path, kind="ed25519", passphrase=""):
    """Returns its public half, as known_hosts and authorized_keys have it."""
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class FileServer(contextlib.ExitStack):
    config: dict[str, Any]

    def __init__(self, folder):
        super().__init__()
        self.folder, self.files = folder, folder / "files"
        self.files.mkdir(parents=True)
        self.sent_bytes = self.written = 0

    def relay(self, port):
        self.proxy = self.enter_context(Proxy(port))
        self.when_sent(0, lambda: True)

    def when_sent(self, size, act):
        """From when a connection has carried so much, it is cut unless `act` returns true."""

        def spoil(data, sent):
            self.sent_bytes += len(data)
            return data if sent + len(data) < size or act() else None

        self.proxy.spoil = spoil

    def write(self, name, content, age=HOUR):
        """Writes over the file in place. Each gets another minute as its time."""
        path = self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.write(content)
            file.truncate()
        self.written += 1
        os.utime(path, (time.time() - age - (60 * self.written if age else 0),) * 2)

    def read(self, name):
        return (self.files / name).read_bytes()

    def remove(self, name):
        (self.files / name).unlink()


class Sftp(FileServer):
    """Debian's sshd, as the user who runs the tests."""

    def __init__(self, folder):
        super().__init__(folder)
        self.host_key = make_key(folder / "host")
        self.authorized = folder / "authorized"
        self.authorized.write_text(make_key(folder / "key"))
        port = free_port()
        with (folder / "log").open("w") as log:
            process = self.enter_context(subprocess.Popen(self.command(port), stderr=log))
        self.callback(process.kill)
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, (folder / "log").read_text()
        self.relay(port)
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.proxy.port} {self.host_key}")
        self.url = f"sftp://{getpass.getuser()}@127.0.0.1:{self.proxy.port}"
        self.config = {
            "root": self.url + quote(str(self.files)),
            "key": str(folder / "key"),
            "known_hosts": str(self.known_hosts),
        }

    def command(self, port):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.authorized,
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "Subsystem": f"sftp internal-sftp -d {self.folder}",
        }
        options = (f"-o{name}={value}" for name, value in settings.items())
        return ["/usr/sbin/sshd", "-D", "-e", "-f/dev/null", *options]


PASSWORD = "open/sesame@41"
OTHER_SERVER = """
import asyncio, sys, asyncssh
port, host_key, files, password = sys.argv[1:]
class Server(asyncssh.SSHServer):
    def password_auth_supported(self): return True
    def validate_password(self, user, given): return given == password
async def serve():
    await asyncssh.listen(
        "127.0.0.1", int(port), server_host_keys=[host_key], server_factory=Server,
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=files.encode()))
    await asyncio.Event().wait()
asyncio.run(serve())
"""


class OtherSftp(Sftp):
    """AsyncSSH, which can take a password that is no system user's."""

    def __init__(self, folder):
        super().__init__(folder)
        del self.config["key"]
        self.config |= {"root": self.url, "password": PASSWORD}

    def command(self, port):
        arguments = str(port), self.folder / "host", self.files, PASSWORD
        return ["/usr/bin/python3", "-c", OTHER_SERVER, *arguments]


class Static(SimpleHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()


class Https(FileServer):
    def __init__(self, folder):
        super().__init__(folder)
        self.ca_file = make_certificates(folder / "certs")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "certs/public.crt", folder / "certs/private.key")
        server = Background(functools.partial(Static, directory=self.files))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        self.relay(self.enter_context(server).port)
        self.config = {"root": f"https://127.0.0.1:{self.proxy.port}", "attempts": 1}


class Bucket(FileServer):
    def __init__(self, folder, minio):
        super().__init__(folder)
        self.minio, self.prefix = minio, f"{BUCKET}/files-{os.urandom(6).hex()}"
        self.relay(minio.port)
        self.config = {
            "root": f"s3://{self.prefix}",
            "endpoint": f"http://127.0.0.1:{self.proxy.port}",
            "access_key_id": ACCESS_KEY,
            "secret_access_key": SECRET_KEY,
        }

    def ask(self, name, *options):
        self.minio.curl(f"{self.prefix}/{quote(name)}", *options)

    def write(self, name, content):
        (self.files / "body").write_bytes(content)
        self.ask(name, "-XPUT", "--data-binary", f"@{self.files / 'body'}")

    def read(self, name):
        self.ask(name, "--output", str(self.files / "body"))
        return super().read("body")

    def remove(self, name):
        self.ask(name, "-XDELETE")
