"""The file connector: formats, patterns, and files read once."""

import csv
import ctypes
import gzip
import io
import os
import time

import pytest
from support.workbook import workbook

PAIR = {"id": "int64", "v": "string?"}


def define(project, read, columns=PAIR, key=None, **sync):
    dataset = {"columns": columns, **({"primary_key": key} if key else {})}
    project.define(
        {
            "connectors": {"drop": {"type": "file", "root": "data"}},
            "datasets": {"t": dataset},
            "syncs": {"load": {"from": "drop", "into": "t", "read": read, **sync}},
        }
    )


def column(project, name):
    return [row[name] for row in project.rows("t")]


def test_a_late_file_is_appended_once_whatever_its_name_and_time(project):
    define(project, {"path": "in/*.csv"}, mode="append")
    first = project.file("data/in/b.csv", "id\n2\n")
    project.run("load")
    late = project.file("data/in/a.csv", "id\n1\n")
    year_before = first.stat().st_mtime - 365 * 86400
    os.utime(late, (year_before, year_before))
    assert project.run("load")["new_version"]
    first.touch()
    assert not project.run("load")["new_version"]
    assert column(project, "id") == [2, 1]


def run_and_watch(project, file):
    """The rows that a run reads, and whether it opens that file."""
    libc, in_open = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(file), in_open) >= 0
        return project.run("load")["rows_read"], events.read(4096) is not None


def test_a_settled_file_is_hashed_again_only_if_it_may_have_changed(project, tmp_path):
    define(project, {"path": "*.csv"}, key="id", mode="merge")
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    file = project.file("data/a.csv", "id,v\n1,a\n")
    before = file.stat()
    assert run_and_watch(project, file) == (1, True)
    time.sleep(3.1)
    project.run("load")
    assert run_and_watch(project, file) == (0, False)

    (stamps,) = (tmp_path / "cache/tarn/stamps").iterdir()
    stamps.write_bytes(stamps.read_bytes()[:-9] + b"\n\xff")
    assert [run_and_watch(project, file) for _ in range(2)] == [(0, True), (0, False)]
    project.tarn("drop", "t", "--yes")
    assert run_and_watch(project, file) == (1, True)

    file.write_text("id,v\n1,b\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (run_and_watch(project, file), column(project, "v")) == ((1, True), ["b"])
    project.env["XDG_CACHE_HOME"] = str(file)  # Nothing can be stored below it.
    assert run_and_watch(project, file) == (0, True)


def test_a_file_that_has_only_just_changed_is_not_trusted_to_its_times(project, tmp_path):
    define(project, {"path": "*.csv"}, mode="append")
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    file = project.file("data/a.csv", "id\n1\n")
    project.run("load")
    was_young = time.time() < int(file.stat().st_ctime) + 3
    assert run_and_watch(project, file) == (0, True) or not was_young


def test_files_are_remembered_from_any_run_although_they_were_away(project):
    define(project, {"path": "*.csv"}, mode="append")

    def read_only(*numbers):
        files = [project.file(f"data/{n}.csv", f"id\n{n}\n") for n in numbers]
        record = project.run("load")
        for file in files:
            file.unlink()
        return record["rows_read"]

    # So many at once that each run leaves a part of the record of its own.
    assert [read_only(*range(300)), read_only(*range(300, 370)), read_only(370)] == [300, 70, 1]
    assert [read_only(370), read_only(), read_only(370, 371), read_only(305)] == [0, 0, 1, 0]
    assert read_only(*range(373)) == 1
    assert sorted(column(project, "id")) == list(range(373))


def test_a_changed_file_fails_an_append_until_a_full_read(project):
    define(project, {"path": "*.csv"}, mode="append")
    project.file("data/a.csv", "id\n1\n")
    project.run("load")
    project.file("data/a.csv", "id\n1\n2\n")
    assert "data/a.csv has changed" in project.fails("run", "load")
    project.run("load", "--full")
    assert project.run("load")["rows_read"] == 0
    assert column(project, "id") == [1, 2]


def test_a_merge_reads_only_new_and_changed_files(project):
    read = {"path": "*.csv", "deleted_when": {"field": "op", "equals": "D"}}
    define(project, read, key="id", mode="merge")
    project.file("data/a.csv", "id,v\n1,x\n2,y\n")
    project.file("data/b.csv", "id,v,op\n3,z,U\n")
    project.run("load")
    project.file("data/b.csv", "id,v,op\n3,w,U\n1,,D\n")
    assert project.run("load")["rows_read"] == 2
    assert sorted(column(project, "v")) == ["w", "y"]


def test_a_file_that_failed_is_read_again(project):
    define(project, {"path": "*.gz"}, mode="append")
    packed = gzip.compress(b"id\n1\n")
    project.file("data/a.csv.gz", packed[:-3])
    assert "gzip data is cut off" in project.fails("run", "load")
    project.file("data/a.csv.gz", packed)
    project.run("load")
    assert column(project, "id") == [1]


def test_no_match_fails_a_snapshot_and_is_an_empty_append(project):
    define(project, {"path": "*.csv"})
    assert "no file matches data/*.csv" in project.fails("run", "load")
    define(project, {"path": "*.csv"}, mode="append")
    assert project.run("load")["version"] is None


def test_a_pattern_reaches_every_depth_in_order_and_skips_hidden_files(project):
    define(project, {"path": "**/*.*", "fields": {"v": "$(file.name)"}})
    project.file("data/z/y/c.json", '[{"id":3}]')
    project.file("data/b.tsv", "id\n2\n")
    project.file("data/a/a.jsonl", '{"id":1}\n')
    project.file("data/.partial.csv", "id\n4\n")
    project.file("data/.cache/d.csv", "id\n5\n")
    (project.path / "data/z/loop").symlink_to("..")
    project.run("load")
    assert column(project, "v") == ["a.jsonl", "b.tsv", "c.json"]


def test_brackets_in_a_name_can_mean_themselves(project):
    define(project, {"path": "report [1].csv"})
    project.file("data/report [1].csv", "id\n1\n")
    assert project.run("load")["rows_read"] == 1


def test_a_semicolon_in_a_single_column_is_data(project):
    define(project, {"path": "t.csv"}, {"tag": "string"})
    project.file("data/t.csv", "tag\nred\ngreen\nx;y\n")
    project.run("load")
    assert column(project, "tag") == ["red", "green", "x;y"]


@pytest.mark.parametrize("key", [None, "id"])
def test_wide_rows_are_refused_even_when_they_are_the_most(project, key):
    project.file("data/t.csv", "id,v\n1,a\n2,b\n3,c,d\n4,e,f\n5,g,h\n")
    define(project, {"path": "t.csv"}, key=key)
    message = project.fails("run", "load")
    assert [n for n in range(1, 7) if f"data/t.csv:{n}:" in message] == [4, 5, 6]
    assert project.versions("t") == []
    define(project, {"path": "t.csv"}, key=key, on_bad_row="quarantine")
    assert project.run("load")["rejected"] == 3
    assert column(project, "v") == ["a", "b"]


def test_the_first_quote_may_come_on_the_last_line(project):
    define(project, {"path": "t.csv"})
    plain = "".join(f"{n},plain\n" for n in range(1, 500_001))
    project.file("data/t.csv", f'id,v\n{plain}500001,"left, ""right"""\n')
    assert project.run("load")["rows_read"] == 500_001
    assert project.rows("t", "--offset", 500_000) == [{"id": 500_001, "v": 'left, "right"'}]


def test_a_fault_in_a_later_piece_of_a_large_file_names_its_line(project):
    define(project, {"path": "t.csv"})
    record = '1,"' + "x" * 1000 + '\n2,y"\n'
    project.file("data/t.csv", "id,v\n" + record * 35_000 + "oops,z\n")
    assert "data/t.csv:70002: column id" in project.fails("run", "load")


@pytest.mark.parametrize(("read", "second"), [({}, "NA"), ({"null_values": ["NA"]}, None)])
def test_no_word_means_null_unless_it_is_listed(project, read, second):
    define(project, {"path": "t.csv", **read})
    project.file("data/t.csv", 'id,v\n1,null\n2,NA\n3,None\n4,""\n5,\n')
    project.run("load")
    assert column(project, "v") == ["null", second, "None", "", None]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_another_writer_quotes_reads_back_the_same(project, line_end, quoting):
    texts = ["Oslo, Norway", "", '"', 'a "b" c', '{"k": [1, 2]}', "ŋ 水", " x ", f'"{line_end}"']
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end, quoting=quoting).writerows(
        [("id", "v"), *enumerate(texts)]
    )
    define(project, {"path": "t.csv"}, {"id": "int64", "v": "string"})
    project.file("data/t.csv", text.getvalue())
    project.run("load")
    assert column(project, "v") == texts


def test_a_european_export_reads_with_its_options(project):
    read = {
        "path": "t.csv",
        "delimiter": ";",
        "encoding": "utf-16",
        "decimal_separator": ",",
        "date_format": "%d.%m.%Y %H:%M",
        "timezone": "Europe/Berlin",
    }
    project.file("data/t.csv", "Größe;at\r\n1,50;01.07.2026 12:00\r\n".encode("utf-16"))
    define(project, {"path": "t.csv"}, {"größe": "decimal", "at": "timestamp"})
    assert "encoding" in project.fails("run", "load")
    define(project, read, {"größe": "decimal", "at": "timestamp"})
    project.run("load")
    assert project.rows("t") == [{"größe": "1.5", "at": "2026-07-01T10:00:00.000Z"}]


def test_a_cut_off_last_line_fails_even_under_quarantine(project):
    define(project, {"path": "t.jsonl"}, on_bad_row="quarantine")
    project.file("data/t.jsonl", '{"id":1}\nnonsense\n{"id":3,"v":"ab')
    assert "data/t.jsonl:3: the last line is cut off" in project.fails("run", "load")
    project.file("data/t.jsonl", '{"id":1}\nnonsense\n')
    assert project.run("load")["rejected"] == 1


def test_deep_json_and_wide_headers_are_refused_by_their_limits(project):
    define(project, {"path": "t.*"}, {"id": "int64", "v": "json?"})
    deep = project.file("data/t.jsonl", '{"id":1,"v":' + "[" * 100_000 + "\n")
    assert "limit of 128" in project.fails("run", "load")
    deep.unlink()
    project.file("data/t.csv", "id" + ",c" * 2000 + "\n")
    assert "limit of 2000" in project.fails("run", "load")


def write_parquet(project, name, sql):
    (project.path / "data").mkdir(exist_ok=True)
    project.tarn("query", sql, "--format", "parquet", "--output", f"data/{name}")
    return project.path / "data" / name


def test_parquet_columns_match_by_name(project):
    define(project, {"path": "*.gz"})
    plain = write_parquet(project, "t.parquet", "select 'x' as V, 1::integer as id")
    project.file("data/t.parquet.gz", gzip.compress(plain.read_bytes()))
    project.run("load")
    project.tarn("write", "t", "data/t.parquet", "--mode", "append")
    assert project.rows("t") == [{"id": 1, "v": "x"}] * 2
    plain.write_bytes(plain.read_bytes()[:-9])
    assert "data/t.parquet" in project.fails("write", "t", "data/t.parquet", "--mode", "append")


def test_parquet_rows_go_through_the_mapping(project):
    read = {"path": "t.parquet", "fields": {"v": "s.name"}, "only_when": {"field": "k", "in": [1]}}
    define(project, read)
    rows = "select i as id, {'name': 'n' || i} as s, i % 2 as k from range(4) r(i)"
    write_parquet(project, "t.parquet", rows)
    project.run("load")
    assert project.rows("t") == [{"id": 1, "v": "n1"}, {"id": 3, "v": "n3"}]


def test_deleted_when_outside_a_merge_is_a_wrong_definition(project):
    define(project, {"path": "t.csv", "deleted_when": {"field": "v", "equals": "x"}})
    assert "only in merge mode" in project.fails("check", status=2)


def test_patterns_apply_in_turn_and_a_file_that_two_match_is_read_once(project):
    project.define("""
        connectors: {here: {type: file}}
        datasets: {d: {columns: {id: int64}}}
        syncs: {s: {from: here, read: {path: [b.csv, "./*.csv"]}, into: d, mode: append}}
    """)
    project.file("a.csv", "id\n1\n")
    project.file("b.csv", "id\n2\n")
    project.run("s")
    assert project.rows("d") == [{"id": 2}, {"id": 1}]


def test_a_root_that_is_no_folder_is_warned_of(project):
    project.define("""
        connectors: {drop: {type: file, root: dorp}}
        datasets: {d: {columns: {id: int64}}}
        syncs: {s: {from: drop, read: {path: "*.csv"}, into: d, mode: append}}
    """)
    for command in (["run"], ["check", "--connect"]):
        assert '"dorp" is no folder' in project.tarn(*command).stderr
    (project.path / "dorp").mkdir()
    assert project.run("s")["warnings"] == []


@pytest.mark.parametrize(
    ("root", "path", "key"),
    [
        ("ftp://user:secret@127.0.0.1:0/in", "*.csv", "root"),
        ("~/in", "*.csv", "root"),
        ("C:\\in", "*.csv", "root"),
        ("data", "https://user:secret@127.0.0.1:0/a.csv", "path"),
        ("data", ["a.csv", "file:///b.csv"], "path"),
    ],
)
def test_a_place_that_is_not_on_this_machine_fails_check(project, root, path, key):
    sync = {"from": "drop", "into": "t", "mode": "append", "read": {"path": path}}
    connectors = {"drop": {"type": "file", "root": root}}
    project.define(
        {"connectors": connectors, "datasets": {"t": {"columns": PAIR}}, "syncs": {"load": sync}}
    )
    said = project.fails("check", status=2)
    assert f"{key} is no path on this machine" in said and "secret" not in said


def test_a_path_that_can_never_match_is_no_empty_append(project):
    project.file("data/in/a.csv", "id\n1\n")
    define(project, {"path": "in"}, mode="append")
    assert "data/in is a folder" in project.fails("run")
    define(project, {"path": "in/*.{csv,tsv}"}, mode="append")
    assert "no file matches" in project.tarn("run").stderr


def test_a_part_that_the_format_does_not_have_fails_check(project):
    define(project, {"path": "*.csv", "sheet": "Sales"})
    assert "sheet applies only" in project.fails("check", status=2)


def test_an_option_that_the_format_has_no_use_for_is_warned_of_and_the_sync_runs(project):
    project.file("data/a.jsonl", '{"id":1}\n')
    unused = {"delimiter": ";", "skip_rows": 1, "null_values": ["NA"], "decimal_separator": ","}
    define(project, {"path": "*.jsonl", "encoding": "utf-8", **unused})
    for command in ("check", "run"):
        said = project.tarn(command).stderr
        assert all(f"{key} has no effect on the format jsonl" in said for key in unused)
        assert "encoding" not in said
    assert column(project, "id") == [1]
    project.file("data/b.csv", "title\nid;v\n2;x\n")
    define(project, {"path": ["*.jsonl", "*.csv"], **unused})
    assert project.tarn("check").stderr == project.tarn("run").stderr == ""


@pytest.mark.parametrize("field", ["kind", "kidn"])
@pytest.mark.parametrize("option", ["deleted_when", "fields", "only_when"])
def test_a_field_that_an_option_names_and_the_file_lacks_is_warned_of(project, option, field):
    project.file("data/a.csv", "id,kind\n1,x\n")
    project.file("data/a.jsonl", '{"id":1,"kind":"x"}\n')
    read = {"path": "a.jsonl" if option == "only_when" else "a.csv", "extra_fields": "ignore"}
    read[option] = {"v": field} if option == "fields" else {"field": field, "equals": "y"}
    define(project, read, key="id", mode="merge")
    said = project.tarn("run").stderr
    assert said == "" if field == "kind" else option in said and field in said


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet.gz"])
def test_a_file_may_unpack_only_as_far_as_its_limit(project, name):
    values = [f"{i:0100}" for i in range(200)]
    if name == "a.csv.gz":
        content = gzip.compress("\n".join(["v", *values]).encode())
    elif name == "a.xlsx":
        content = workbook({"S": [["v"], *([v] for v in values)]})
    else:
        define(project, {"path": name})
        write_parquet(project, "a.parquet", "select hash(range)::text as v from range(200)")
        content = gzip.compress((project.path / "data/a.parquet").read_bytes())
    project.file(f"data/{name}", content)
    define(project, {"path": name, "unpack_limit": "1KiB"}, {"v": "string"})
    assert "raise unpack_limit" in project.fails("run")
    define(project, {"path": name, "unpack_limit": "1MiB"}, {"v": "string"})
    assert project.run()["rows_read"] == 200
