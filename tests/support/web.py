"""A loopback HTTP server for tests of connectors, with faults that a test can inject.

A stand-in for an API subclasses Server and overrides `answer`, which is called for one request at a
time. Use it as a context manager.
"""

import gzip
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from .servers import Background

# For a connector's definition: no waits between attempts, and a short one for a stalled reply.
IMPATIENT = {"backoff": "0s", "timeout": "2s"}


@dataclass
class Request:
    method: str
    target: str  # As it was sent.
    headers: object
    body: bytes
    port: int  # The client's, which tells its connections apart.

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def segments(self):
        return [unquote(part) for part in self.path.split("/") if part]

    @property
    def pairs(self):
        return parse_qsl(urlsplit(self.target).query, keep_blank_values=True)

    @property
    def query(self):
        return dict(self.pairs)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def bearer(self):
        kind, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if kind == "Bearer" else None


@dataclass
class Reply:
    body: object = None  # Bytes as they are, or else a value to send as JSON.
    status: int = 200
    headers: dict = field(default_factory=dict)


THROTTLED = Reply({"error": "slow down"}, 429, {"Retry-After": "0"})
UNAVAILABLE = Reply({"error": "try later"}, 503)
REVOKED = Reply({"error": "the token was revoked"}, 401)
HTML = Reply(b"<!doctype html><title>Maintenance</title>", 200, {"Content-Type": "text/html"})
# These spoil the true answer.
STALL = "stall"  # Half of it, then silence.
CUT_OFF = "cut off"  # Half of it, then the connection closes.
CUT_QUIETLY = "cut quietly"  # The same with no Content-Length, so that only the JSON shows it.
HANG_UP = "hang up"  # None of it.
# Those that a retry overcomes at once.
PASSING_FAULTS = (THROTTLED, UNAVAILABLE, HTML, CUT_OFF, CUT_QUIETLY, HANG_UP)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve(self):
        body = self.read_body()
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        reply, damage = self.server.owner.take(request)
        self.close_connection |= damage is not None
        if damage != HANG_UP:
            self.send(reply, damage)
        if damage == STALL:
            self.rfile.read(1)  # Until the client gives up.

    def send(self, reply, damage):
        body = reply.body
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Date": self.date_time_string()}
        accepts_gzip = "gzip" in self.headers.get("Accept-Encoding", "")
        if self.server.owner.compresses and accepts_gzip and not damage:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        if damage != CUT_QUIETLY:
            headers["Content-Length"] = len(body)
        self.send_response_only(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if damage else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815


class Server:
    compresses = False

    def __init__(self):
        self.lock = threading.RLock()
        self.requests = []
        self.faults = []
        self.listener = Background(Handler)
        self.listener.owner = self
        self.url = f"http://127.0.0.1:{self.listener.port}"

    def __enter__(self):
        self.listener.__enter__()
        return self

    def __exit__(self, *_):
        self.listener.__exit__()

    def answer(self, request):
        """A Reply, or a value to send as JSON."""
        raise NotImplementedError

    def inject(self, fault, times=1, when=lambda _: True):
        """Meets the next `times` requests (None for all) that `when` picks with a fault."""
        with self.lock:
            self.faults.append({"fault": fault, "times": times, "when": when})

    def inject_at_random(self, generator, share=0.2):
        """From now on a share of requests meet a passing fault, but no two in a row."""
        last = [-2]

        def strikes(_):
            if len(self.requests) - last[0] < 2 or generator.random() >= share:
                return False
            last[0] = len(self.requests)
            return True

        self.inject(lambda: generator.choice(PASSING_FAULTS), None, strikes)

    def heal(self):
        with self.lock:
            self.faults.clear()

    def next_fault(self, request):
        for entry in self.faults:
            if entry["times"] != 0 and entry["when"](request):
                entry["times"] = entry["times"] and entry["times"] - 1
                return entry["fault"]() if callable(entry["fault"]) else entry["fault"]
        return None

    def take(self, request):
        with self.lock:
            self.requests.append(request)
            fault = self.next_fault(request)
            if isinstance(fault, Reply):
                return fault, None
            reply = self.answer(request)
            return reply if isinstance(reply, Reply) else Reply(reply), fault
