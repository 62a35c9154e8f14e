"""The stated limits, and memory that follows its setting and not the table."""

import gzip
import os
import subprocess

import pytest
from support.project import TARN

pytestmark = pytest.mark.measures_memory

MIB = 1024 * 1024
DATASET = "datasets: {d: {columns: {v: json}}, t: {columns: {v: string}}}\n"


def capped(project, line, status):
    """What a shell line prints when each process may have 1 GiB of data."""
    script = f'ulimit -d {1024 * 1024}; tarn() {{ "$TARN" "$@"; }}; {line} 2>&1; echo "=$?"'
    out = subprocess.run(
        ["bash", "-c", script],
        cwd=project.path,
        env=dict(project.env, TARN=str(TARN)),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        timeout=120,
        check=True,
    ).stdout
    assert out.endswith(f"={status}\n") and len(out) < 2000, out[:2000]
    return out


def test_a_row_without_end_is_refused_at_64_mib(project):
    project.define(DATASET)
    endless = """{ printf '{"v":"'; tr '\\0' a < /dev/zero; } | tarn write t --mode append"""
    assert "64 MiB" in capped(project, endless, status=1)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.csv", "v\n"), ("quoted.csv", 'v\n"'), ("a.jsonl", '{"v":"'), ("a.json", '[{"v":"')],
)
def test_a_file_with_a_row_larger_than_memory_is_refused(project, name, start):
    project.define(DATASET)
    # Members of a gzip file follow each other, so this is 2 GiB of one letter.
    project.file(name, start)
    project.shell(f"gzip {name} && head -c {8 * MIB} /dev/zero | tr '\\0' a | gzip -1 > more")
    with (project.path / f"{name}.gz").open("ab") as file:
        file.write((project.path / "more").read_bytes() * 256)
    assert "64 MiB" in capped(project, f"tarn write t {name}.gz --mode append", status=1)


def test_a_small_file_may_unpack_to_1_gib_and_no_more(project):
    project.define(DATASET)
    padding = gzip.compress(b" " * 8 * MIB)
    project.file("a.json.gz", gzip.compress(b'[{"v":"a"}]') + padding * 129)
    assert "limit of 1.0" in capped(project, "tarn write t a.json.gz --mode append", status=1)


def test_json_may_nest_128_deep_and_no_deeper(project):
    project.define(DATASET)
    for depth, status in [(127, 0), (129, 1), (5_000_000, 1)]:
        project.file("a.jsonl", '{"v":' + "[" * depth + "]" * depth + "}\n")
        out = capped(project, "tarn write d a.jsonl --mode append", status)
        assert status == 0 or "128" in out


def test_a_dataset_may_have_2000_columns_and_no_more(project):
    project.file("a.jsonl", '{"c1999":1}\n')
    for count, status in [(2000, 0), (2001, 2)]:
        project.define({"datasets": {"d": {"columns": {f"c{n}": "int64?" for n in range(count)}}}})
        out = capped(project, "tarn write d a.jsonl --mode append", status)
    assert "2000" in out.replace(",", "")


def test_a_definition_file_is_refused_past_10_mib_with_its_aliases_expanded(project):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(12)]
    project.define(f"connectors: {{c: {{config: {{l0: &l0 word, {', '.join(levels)}}}}}}}")
    assert "10 MiB" in capped(project, "tarn check", status=2)
    os.truncate(project.define(DATASET), 4096 * MIB)
    assert "10 MiB" in capped(project, "tarn check", status=2)


def test_the_memory_setting_has_a_floor(project):
    project.define("limits: {memory: 255MiB}")
    assert "at least 256 MiB" in capped(project, "tarn check", status=2)


def peak_mib(project, *args, **options):
    with project.start(*args, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr.read()
    return usage.ru_maxrss / 1024


def test_memory_follows_its_setting_and_not_the_table(project):
    project.define("""
        limits: {memory: 256MiB, threads: 2}
        datasets:
          d: {columns: {id: string, v: string}, primary_key: id, partition_by: [v]}
    """)
    # The keys alone are more than the peak allowed, and in no order.
    sql = "select hash(range) || repeat('0123456789', 400) as id, '{}' as v from range({})"
    peaks = []
    for mode, letter, count in [("snapshot", "a", 100_000), ("merge", "b", 5_000)]:
        project.tarn("query", sql.format(letter, count), "--output", "rows.parquet")
        peaks.append(peak_mib(project, "write", "d", "rows.parquet", "--mode", mode))
    peaks += [peak_mib(project, "maintain"), peak_mib(project, "verify")]
    # The setting does not count the program itself, or what the allocator holds back.
    assert max(peaks) < 256 + 128, peaks
    assert project.query("select v, count(*) as n from d group by 1 order by 1") == [
        {"v": "a", "n": 95_000},
        {"v": "b", "n": 5_000},
    ]


def test_the_steps_and_checks_of_a_pipeline_share_one_limit(project):
    # The groups alone are more than the peak allowed.
    groups = "select hash(range) || repeat(v, 40) from t, range(1000000) group by all"
    checks = {"once": {"sql": f"{groups} having count(*) > 1"}, "filled": {"not_null": "n"}}
    project.define(
        {
            "limits": {"memory": "256MiB", "threads": 2},
            "datasets": {"t": {"columns": {"v": "string"}}, "a": {"checks": checks}},
            "steps": {name: {"sql": f"select count(*) as n from ({groups})"} for name in "ab"},
            "pipelines": {"all": {"steps": ["*"]}},
        }
    )
    project.write("t", "snapshot", [{"v": "0123456789"}])
    assert peak_mib(project, "run", "all") < 256 + 128
    assert project.query("from a union all from b") == [{"n": 1_000_000}] * 2
