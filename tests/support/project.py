"""A project folder, and the `tarn` command run in it as a user would."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARN = Path(os.environ.get("TARN_BIN", ROOT / "build" / "tarn"))


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Project:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.lake = self.path / ".tarn" / "lake"
        self.env = dict(os.environ, AWS_EC2_METADATA_DISABLED="true")

    def file(self, name, content):
        """Writes a file, exactly as given."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def define(self, definitions):
        """Writes tarn.yaml from indented YAML or a dict, for a project named acme."""
        if isinstance(definitions, dict):
            return self.file("tarn.yaml", json.dumps({"project": "acme", **definitions}, indent=1))
        return self.file("tarn.yaml", "project: acme\n" + textwrap.dedent(definitions).lstrip("\n"))

    def start(self, *args, **options):
        """Starts a command and leaves it running."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        options = {"env": self.env, "stdin": subprocess.DEVNULL, **pipes, **options}
        return subprocess.Popen([TARN, *map(str, args)], cwd=self.path, **options)

    def tarn(self, *args, status=0, stdin=""):
        """Runs a command to its end and checks its exit status, unless that is None."""
        with self.start(*args, stdin=subprocess.PIPE) as process:
            try:
                out, err = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"{args}: {process.returncode}\n{out}{err}"
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def lines(self, *args, **options):
        return [json.loads(line) for line in self.tarn(*args, **options).stdout.split("\n")[:-1]]

    def json(self, *args, **options):
        return self.lines(*args, "--json", **options)

    def fails(self, *args, status=1, **options):
        """What a command that must fail prints to standard error."""
        return self.tarn(*args, status=status, **options).stderr

    def run(self, *args, **options):
        """The record of the one run that `tarn run` makes."""
        (record,) = self.json("run", *args, **options)
        return record

    def write(self, dataset, mode, rows, *args, **options):
        """The record of `tarn write`, given rows and directives as dicts."""
        command = ("write", dataset, "--mode", mode, *args)
        (record,) = self.json(*command, stdin=json_lines(rows), **options)
        return record

    def rows(self, dataset, *args):
        return self.lines("rows", dataset, *args)

    def query(self, sql, *args):
        return self.lines("query", sql, "--format", "jsonl", *args)

    def versions(self, dataset):
        """The numbers of its versions, newest first."""
        return [version["version"] for version in self.json("versions", dataset)]

    def shell(self, line, env=None):
        """Runs a line as a user would type it, which must succeed."""
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=self.path,
            env=env or self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"
        return result
