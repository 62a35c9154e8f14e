"""What the database servers of a test run have in common.

The first test to need a server starts it, and the process that began the run stops it.
"""

import fcntl
import os
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Any


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def reserve(config: Any, name: str, server_class: Any) -> None:
    """For pytest_configure: makes the server's folder, which xdist's workers inherit."""
    if hasattr(config, "workerinput"):
        return
    folder = Path(tempfile.mkdtemp(prefix=f"tarn-{name}-"))
    os.environ[f"TARN_TEST_{name.upper()}_FOLDER"] = str(folder)
    config.add_cleanup(lambda: shutil.rmtree(folder))
    config.add_cleanup(server_class(folder).stop)


def running(name: str, server_class: Any, **settings: str | int) -> Any:
    """The server in the folder that was reserved, started if it has not been."""
    server = server_class(Path(os.environ[f"TARN_TEST_{name.upper()}_FOLDER"]))
    with (server.folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not server.is_running:
            server.start(**settings)
    return server
