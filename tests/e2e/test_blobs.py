"""`tarn blob`, and rows that refer to blobs."""

import fcntl
import hashlib
import json
import random
import subprocess
import termios
import time

import pytest

ABSENT = "sha256:" + "0" * 64


@pytest.fixture(autouse=True)
def documents(project):
    project.define("""
        datasets:
          docs: {columns: {id: int64, content: "file_ref?"}, primary_key: id}
    """)


def put(project, content, *args):
    (reference,) = project.lines("blob", "put", project.file("in/page.bin", content), *args)
    return reference


def stored(project):
    return [path for path in (project.lake / ".tarn" / "blobs").rglob("*") if path.is_file()]


@pytest.mark.parametrize("size", [0, 1, 3_000_001])
def test_bytes_come_back_exactly(project, size):
    content = random.Random(size).randbytes(size)
    digest = "sha256:" + hashlib.sha256(content).hexdigest()
    reference = put(project, content)
    assert list(reference.items()) == [
        ("digest", digest),
        ("size", size),
        ("file_name", "page.bin"),
        ("media_type", None),
        ("logical_path", None),
    ]
    assert project.json("blob", "stat", digest) == [{"digest": digest, "size": size}]
    with project.start("blob", "get", digest, encoding=None) as process:
        assert process.communicate() == (content, b"")
    project.tarn("blob", "get", json.dumps(reference), "--output", "copy")
    assert (project.path / "copy").read_bytes() == content


def test_equal_bytes_are_stored_once_whatever_their_labels(project):
    first = put(project, "same")
    labels = ("--file-name", "résumé.txt", "--media-type", "text/plain", "--logical-path", "a/b")
    (second,) = project.lines("blob", "put", *labels, stdin="same")
    assert second == {
        **first,
        "file_name": "résumé.txt",
        "media_type": "text/plain",
        "logical_path": "a/b",
    }
    assert len(stored(project)) == 1


def test_a_row_keeps_its_reference(project):
    rows = [{"id": 1, "content": put(project, "text")}, {"id": 2, "content": None}]
    project.write("docs", "snapshot", rows)
    assert project.rows("docs") == rows
    assert project.query("from docs order by id") == rows
    project.tarn("verify")


@pytest.mark.parametrize("wrong", [{"digest": ABSENT}, {"size": 5}])
def test_a_reference_that_the_store_does_not_bear_out_is_refused(project, wrong):
    row = {"id": 1, "content": {**put(project, "text"), **wrong}}
    assert "content" in project.write("docs", "snapshot", [row], status=1)["error"]
    assert project.versions("docs") == []


@pytest.mark.parametrize("action", ["get", "stat"])
def test_an_absent_blob_fails_and_a_malformed_digest_is_wrong_usage(project, action):
    assert f"there is no blob {ABSENT}" in project.fails("blob", action, ABSENT)
    assert "sha256:" in project.fails("blob", action, "sha256:../../tarn.yaml", status=2)


def test_what_cannot_be_read_or_named_is_not_stored(project):
    assert "missing.pdf" in project.fails("blob", "put", "missing.pdf")
    assert "directory" in project.fails("blob", "put", ".")
    assert "--file-name" in project.fails("blob", "put", project.file("\udcff", "x"), status=2)
    assert stored(project) == []


def test_a_damaged_blob_fails_get_and_verify_and_leaves_no_output_file(project):
    reference = put(project, "text")
    project.write("docs", "snapshot", [{"id": 1, "content": reference}])
    (path,) = stored(project)
    path.unlink()
    path.write_text("tent")
    assert reference["digest"] in project.fails("blob", "get", reference["digest"], "--output", "x")
    assert sorted(path.name for path in project.path.iterdir()) == [".tarn", "in", "tarn.yaml"]
    assert reference["digest"] in project.fails("verify")


def test_get_ends_quietly_when_its_reader_leaves_and_fails_on_a_full_disk(project):
    digest = put(project, bytes(2_000_000))["digest"]
    with project.start("blob", "get", digest) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    with open("/dev/full", "wb") as full, project.start("blob", "get", digest, stdout=full) as run:
        assert "No space left" in run.stderr.read()
        assert run.wait() == 1


def test_put_can_be_interrupted_while_it_waits_for_input(project):
    with project.start("blob", "put", stdin=subprocess.PIPE) as process:
        process.stdin.write("x" * 1_000_000)  # More than a pipe holds, so it has begun to read.
        process.stdin.flush()
        while fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4)) != bytes(4):
            time.sleep(0.01)
        process.terminate()
        assert process.wait(20) == 1
    assert stored(project) == []
