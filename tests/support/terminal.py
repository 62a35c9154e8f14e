"""The `tarn` command on a pseudo-terminal, as a person sees it."""

import contextlib
import fcntl
import os
import select
import struct
import termios


class Terminal:
    def __init__(self, project, *args, width=80):
        self.shown = b""
        self.fd, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", 24, width, 0, 0))
        self.process = project.start(
            *args,
            stdin=device,
            stdout=device,
            stderr=device,
            env=dict(project.env, TERM="xterm"),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read(self):
        """Whether more came. Linux fails the read once the other side has closed."""
        assert select.select([self.fd], [], [], 60)[0], self.shown
        with contextlib.suppress(OSError):
            more = os.read(self.fd, 65536)
            self.shown += more
            return bool(more)
        return False

    def wait_for(self, text):
        while text.encode() not in self.shown:
            assert self.read(), self.shown

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def finish(self, status=0):
        """All that was shown."""
        while self.read():
            pass
        assert self.process.wait() == status, self.shown
        return self.shown.decode().replace("\r\n", "\n")


def on_terminal(project, *args, status=0, width=80):
    with Terminal(project, *args, width=width) as terminal:
        return terminal.finish(status)
