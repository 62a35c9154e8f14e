"""Results on their way out: formats, files, terminals, and output that cannot be written."""

import csv
import io
import os
import signal
import stat

import pytest
from support.terminal import on_terminal

MANY = "select i, 'row ' || i as text from range(300000) t(i)"
FAILS_LATE = "select if(i < 299999, i, error('too far')) as i from range(300000) t(i)"
COLUMNS = {
    "id": "int64",
    "text, or not": "string?",
    "yes": "boolean?",
    "float": "float64?",
    "exact": "decimal?",
    "day": "date?",
    "at": "timestamp?",
    "tree": "json?",
    "bytes": "binary?",
}
TEXTS = ["", " ", "NULL", 'a"b', "a,b", "a;b", "\t", "a\nb", "a\r\nb", "\ufeffx", "日本", "\x1b[2J"]


@pytest.fixture(autouse=True)
def datasets(project):
    single = {"columns": {"text": "string?"}}
    project.define(
        {"datasets": {"a": {"columns": COLUMNS}, "b": {"columns": COLUMNS}, "single": single}}
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_what_a_query_writes_reads_back_the_same(project, suffix):
    full = [2**63 - 1, "x", False, 0.1, "-1.000000001", "0001-01-01", "2026-01-01T00:00:00.000001Z"]
    rows = [
        {"id": -1},
        dict(zip(COLUMNS, [*full, {"a": [1, 'q"', None]}, "AP8="], strict=True)),
        *({"id": i, "text, or not": text, "tree": text} for i, text in enumerate(TEXTS)),
    ]
    project.write("a", "snapshot", rows)
    assert project.tarn("query", "from a", "--output", f"out.{suffix}").stdout == ""
    project.tarn("write", "b", f"out.{suffix}", "--mode", "snapshot")
    assert project.rows("b") == project.rows("a")


def test_a_null_number_alone_on_its_csv_line_reads_back(project):
    project.define({"datasets": {"counts": {"columns": {"n": "int64?"}}}})
    project.tarn("query", "select unnest([null, 1, null]) as n", "--output", "out.csv")
    project.tarn("write", "counts", "out.csv", "--mode", "snapshot")
    assert project.rows("counts") == [{"n": None}, {"n": 1}, {"n": None}]


@pytest.mark.parametrize("sql", ["select null::text as v", "select 1, ''::blob as v"])
def test_csv_warns_of_a_value_that_would_not_read_back(project, sql):
    assert project.tarn("query", sql, "--format", "csv").stderr.startswith("warning: column v: ")


def test_another_reader_agrees_on_the_csv(project):
    project.write("single", "snapshot", [{"text": text} for text in TEXTS])
    with project.start("query", "from single", "--format", "csv", encoding=None) as process:
        text = process.communicate()[0].decode()
    assert list(csv.reader(io.StringIO(text, newline=""))) == [[t] for t in ["text", *TEXTS]]


def test_a_repeated_column_name_loses_no_value(project):
    rows = project.query("select 1 as id, 2 as id, 3 as id_1")
    assert rows == [{"id": 1, "id_2": 2, "id_1": 3}]


@pytest.mark.parametrize("comment", ["-- why\n", "--why\n", "--why=this\n"])
def test_sql_may_begin_with_a_comment(project, comment):
    assert project.query(comment + "select -1 as n") == [{"n": -1}]


@pytest.mark.parametrize("locale", ["C", "en_US.ISO-8859-1", "C.UTF-8"])
def test_arguments_are_utf8_whatever_the_locale(project, locale):
    project.env["LC_ALL"] = locale
    project.tarn("query", "--output", "żółw.csv", "--", "select '日本é' as ñ")
    assert (project.path / "żółw.csv").read_text("utf-8") == "ñ\n日本é\n"


def test_at_reads_the_past(project):
    for text in "xy":
        project.write("single", "snapshot", [{"text": text}])
    then = project.json("versions", "single")[1]["created_at"]
    assert project.query("from single", "--at", then) == [{"text": "x"}]
    assert project.query("from single", "--at", "2001-01-01T00:00:00Z") == []


def test_a_table_fits_the_terminal_and_is_whole_in_a_pipe(project):
    sql = "select 123456789012345 as n, repeat('long ', 20) as text"
    assert on_terminal(project, "query", sql, width=30).splitlines()[2:] == [
        "123456789012345  long long lo…",
        "(1 row)",
    ]
    assert "long " * 20 in project.tarn("query", sql).stdout


def test_a_table_lines_up_money_at_its_point(project):
    sql = "select unnest([-1, 2.5, 0.25, null])::decimal(9,2) as n, 1.5::decimal(38,9) as m"
    lines = project.tarn("query", sql).stdout.splitlines()
    assert lines[2:-1] == ["-1.00  1.5", " 2.50  1.5", " 0.25  1.5", " NULL  1.5"]


@pytest.mark.parametrize("form", ["table", "csv", "jsonl"])
def test_no_control_character_reaches_a_terminal(project, form):
    sql = 'select chr(27) || chr(155) || chr(127) || chr(13) || chr(8238) as "a\x07"'
    shown = on_terminal(project, "query", sql, "--format", form)
    assert "\\u001b\\u009b\\u007f\\r\\u202e" in shown
    assert shown.replace("\n", "").isprintable()


def test_an_error_escapes_the_text_that_it_quotes(project):
    assert "\\u001b[2J" in project.fails("query", "select error(chr(27) || '[2J')")


def test_raw_bytes_are_kept_from_a_terminal(project):
    (reference,) = project.lines("blob", "put", stdin="\x1b[2J")
    for args in (["query", "select 1", "--format=parquet"], ["blob", "get", reference["digest"]]):
        assert "--output" in on_terminal(project, *args, status=2)
        assert on_terminal(project, *args, "--output", "out") == ""


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_query_that_fails_leaves_the_output_file_as_it_was(project, name):
    kept = project.file(name, "before")
    assert "too far" in project.fails("query", FAILS_LATE, "--output", name)
    assert kept.read_text() == "before"
    assert sorted(os.listdir(project.path)) == [name, "tarn.yaml"]


def test_an_output_file_keeps_its_link_and_its_privacy(project):
    target = project.file("real.csv", "before")
    target.chmod(0o600)
    (project.path / "link.csv").symlink_to(target)
    project.tarn("query", "select 1 as n", "--output", "link.csv")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("n\n1\n", 0o600)


def test_a_named_pipe_is_written_to_and_not_replaced(project):
    os.mkfifo(project.path / "out.csv")
    with project.start("query", "select 1 as n", "--output", "out.csv") as process:
        assert (project.path / "out.csv").read_text() == "n\n1\n"
        assert process.wait() == 0
    assert (project.path / "out.csv").is_fifo()


@pytest.mark.parametrize("args", [["help"], ["datasets"], ["query", MANY]], ids=lambda a: a[0])
def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(project, args):
    with open("/dev/full", "wb") as full, project.start(*args, stdout=full) as process:
        assert process.stderr.read().count("standard output: No space left") == 1
        assert process.wait() == 1
    reader, writer = os.pipe()
    os.close(reader)
    with project.start(*args, stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_reader_that_stalls_does_not_hold_off_ctrl_c(project):
    with project.start("query", MANY, "--json") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 1
        assert process.stderr.read() == "error: cancelled\n"


@pytest.mark.parametrize(
    "args",
    [
        ["r.xlsx", "--format", "csv"],
        ["r.parquet.gz"],
        ["R.ZIP"],
        ["r.json"],
        ["r.csv.zst", "--format", "csv"],
    ],
    ids=" ".join,
)
def test_an_output_name_that_promises_another_format_is_refused(project, args):
    told = project.fails("query", "select 1 as n", "--output", *args, status=2)
    assert "--output cannot write a ." in told
    assert os.listdir(project.path) == ["tarn.yaml"]


def test_text_takes_any_name_once_its_format_is_given(project):
    project.tarn("query", "select 1 as n", "--output", "r.json", "--format", "jsonl")
    assert (project.path / "r.json").read_text() == '{"n":1}\n'
