"""A server that speaks PostgreSQL's protocol, a project for it, and a client of bare messages."""

import contextlib
import datetime as dt
import re
import socket
import struct
from decimal import Decimal

import psycopg

from support.api import Server, token_for

DEFINITIONS = """
    sql_types: keep
    vars: {least: 2}
    macros: {"twice(x)": "2 * x"}
    roles:
      analyst: {grants: ["view:dataset:shop.*", "view:dataset:notes"]}
      watcher: {grants: [view:metrics]}
    datasets:
      shop.kinds:
        description: One of each
        column_descriptions: {name: What it's called}
        primary_key: [name, id]
        columns:
          id: int64
          name: string
          ok: boolean?
          ratio: float64?
          price: decimal(12,2)?
          day: date?
          seen: timestamp?
          doc: json?
          raw: binary?
          scan: file_ref?
      shop.eu.order_lines: {columns: {id: int64}}
      notes: {columns: {id: int64}}
      hr.salaries: {columns: {pay: int64}, primary_key: pay, description: Secret}
"""
NAME = 'Zoë\'s "☃"'
ROW = {
    "id": 2**53 + 1,
    "name": NAME,
    "ok": True,
    "ratio": 0.1,
    "price": "-1234567890.50",
    "day": "2026-01-31",
    "seen": "2026-01-31T09:30:00.000123Z",
    "doc": {"a": [1, None]},
    "raw": "AP9c",
}
COLUMNS = [*ROW, "scan"]
TYPES = [
    "int8",
    "text",
    "bool",
    "float8",
    "numeric",
    "date",
    "timestamptz",
    "json",
    "bytea",
    "json",
]
# The two rows as Python's drivers give them, but for the file.
VALUES = [
    (
        *(2**53 + 1, NAME, True, 0.1, Decimal("-1234567890.50"), dt.date(2026, 1, 31)),
        *(dt.datetime(2026, 1, 31, 9, 30, 0, 123, dt.UTC), {"a": [1, None]}, b"\0\xff\\"),
    ),
    (1, "", *[None] * 7),
]
ALL_KINDS = "select * from shop.kinds order by id desc"
ENDLESS = "select count(*) from range(1e12::bigint) where range % 7 = 9"


def fill(project):
    project.define(DEFINITIONS)
    (scan,) = project.lines("blob", "put", project.file("scan.txt", "hello"))
    project.write("shop.kinds", "merge", [ROW | {"scan": scan}, {"id": 1, "name": ""}])


class WireServer(Server):
    def __init__(self, daemons, *flags, command="serve"):
        self.project = daemons.project
        self.token = token_for(self.project, "analyst")
        super().__init__(daemons, command, "--postgres", "127.0.0.1:0", *flags)
        self.wire_port = int(re.search(r"postgresql://127.0.0.1:(\d+)", self.daemon.output())[1])

    def url(self, token=None):
        return f"postgresql://ann:{token or self.token}@127.0.0.1:{self.wire_port}/lake"

    def session(self, token=None, **options):
        return psycopg.connect(self.url(token), **{"autocommit": True} | options)

    def children(self):
        return self.daemon.children(b"answer-query")


def text(*texts):
    return b"".join(each.encode() + b"\0" for each in texts)


def framed(body):
    return struct.pack("!i", len(body) + 4) + body


class Bare(contextlib.closing):
    """Sends messages as they are given."""

    def __init__(self, server, signs_in=True):
        self.socket = socket.create_connection(("127.0.0.1", server.wire_port), timeout=60)
        self.input = self.socket.makefile("rb")
        super().__init__(self)
        if signs_in:
            self.greet()
            self.send(b"p", text(server.token))
            self.greeting = dict(self.replies())

    def close(self):
        self.input.close()
        self.socket.close()

    def greet(self, minor=0, *options):
        self.send(b"", struct.pack("!hh", 3, minor) + text("user", "ann", *options, ""))

    def send(self, kind, body=b""):
        self.socket.sendall(kind + framed(body))

    def parse(self, name, sql):
        self.send(b"P", text(name, sql) + bytes(2))

    def bind(self, portal, statement):
        self.send(b"B", text(portal, statement) + bytes(6))

    def execute(self, portal, rows=0):
        self.send(b"E", text(portal) + struct.pack("!i", rows))

    def reply(self):
        """Its kind and its body, or None at the end."""
        kind = self.input.read(1).decode()
        return (kind, self.input.read(int.from_bytes(self.input.read(4)) - 4)) if kind else None

    def replies(self):
        """Those up to ReadyForQuery, or the end."""
        found = []
        while (not found or found[-1][0] != "Z") and (reply := self.reply()):
            found.append(reply)
        return found

    def summary(self):
        """The same by their kinds, with an error's SQLSTATE in its place."""
        return " ".join(
            re.search(rb"\0C(\w+)", body)[1].decode() if kind == "E" else kind
            for kind, body in self.replies()
        )

    def sync(self):
        self.send(b"S")
        return self.summary()
