"""A running server, and calls of it. Every reply is held to the server's own OpenAPI document."""

import contextlib
import http.client
import json
import re
import socket
from dataclasses import dataclass

import jsonschema

from support.programs import wait_until


@dataclass
class Reply:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def detail(self):
        return self.json["detail"]


def read_reply(response):
    reply = Reply(response.status, response.headers, response.read().decode())
    if reply.status >= 400:
        assert reply.headers["Content-Type"] == "application/problem+json", reply
        assert reply.json["status"] == reply.status
    return reply


def closed(schema):
    """The schema, but refusing any key of an object that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    more = {"additionalProperties": False} if "required" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | more


def token_for(project, role):
    return project.tarn("token", "create", role, "--role", role).stdout.strip()


class Server:
    def __init__(self, daemons, command, *flags, admin=None):
        self.daemon = daemons(command, *flags)
        self.daemon.wait_for("/api/datasets\n")
        self.port = int(re.search(r"on http://127.0.0.1:(\d+)", self.daemon.output())[1])
        self.admin = admin
        self.document = None
        if admin:
            self.document = self.get("/api/openapi.json").json

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def call(self, method, path, body=None, token=None, headers=None):
        """`body` is sent as it is if it is bytes, and else as JSON."""
        headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            reply = read_reply(connection.getresponse())
        if self.document:
            self.check(method, path, reply)
        return reply

    def check(self, method, path, reply):
        found = [
            operations[method.lower()]["responses"]
            for pattern, operations in self.document["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0])
            and method.lower() in operations
        ]
        if not found:
            assert reply.status in (401, 404, 405), "the document lacks a route"
            return
        content = found[0][str(reply.status) if reply.status < 400 else "default"]["content"]
        media_type = reply.headers["Content-Type"]
        schema = content[media_type]["schema"] | {"components": self.document["components"]}
        value = reply.json if media_type.endswith("json") else reply.text
        jsonschema.Draft202012Validator(closed(schema)).validate(value)

    def get(self, path, token=None):
        return self.call("GET", path, token=token or self.admin)

    def post(self, path, body=None, token=None):
        return self.call("POST", path, body, token=token or self.admin)

    def items(self, path, token=None, limit=100):
        """All items of a list, a page at a time."""
        path += f"{'&' if '?' in path else '?'}limit={limit}"
        page = self.get(path, token).json
        items = page["items"]
        while page["next"]:
            assert len(page["items"]) == limit
            page = self.get(f"{path}&cursor={page['next']}", token).json
            assert page["items"]
            items += page["items"]
        return items

    def await_run(self, run, status):
        wait_until(lambda: self.get(f"/api/runs/{run['run_id']}").json["status"] == status)
