"""The README, the manual's page of commands and the examples do what they show."""

import re
import shutil
import subprocess

import pytest
from support.project import ROOT, TARN

EXAMPLES = sorted(path.parent for path in ROOT.glob("examples/*/tarn.yaml"))


def steady(text):
    """Its lines, without the durations and times that differ from run to run."""
    text = re.sub(r"\([\d.]+ m?s\)", "(TIME)", text)
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", text).splitlines()


def follow(page, project, tools):
    """Types each `$` line of a page's console blocks. The lines shown must be printed, in order."""
    (tools / "tarn").symlink_to(TARN)
    env = dict(project.env, PATH=f"{tools}:{project.env['PATH']}")
    blocks = re.findall(
        r"^```console\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    entries = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    assert entries
    for entry in entries:
        line, _, shown = entry.partition("\n")
        result = project.shell(line, env=env)
        printed = iter(steady(result.stdout))
        assert all(wanted in printed for wanted in steady(shown)), f"{line}\n{result.stdout}"
        assert result.stderr == "", line


@pytest.mark.many_runs
def test_the_readme_works_as_typed(project):
    (project.path / "build").mkdir()
    follow(ROOT / "README.md", project, project.path / "build")


@pytest.mark.many_runs
def test_the_page_of_commands_works_as_typed(project, tmp_path):
    follow(ROOT / "docs" / "commands.md", project, tmp_path)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
@pytest.mark.many_runs
def test_an_example_works_as_its_readme_shows(example, project, tmp_path):
    shutil.copytree(
        example, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".tarn")
    )
    project.tarn("check")
    follow(example / "README.md", project, tmp_path)
    project.tarn("verify")
    assert f"(examples/{example.name})" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.many_runs
def test_the_demo_shows_its_result_and_starts_afresh_each_time(tmp_path):
    (tmp_path / "tarn").symlink_to(TARN)
    for _ in range(2):
        shown = subprocess.check_output(
            [ROOT / "scripts" / "demo.sh", tmp_path / "tarn"], encoding="utf-8"
        )
        assert "shop.sales version 0: 7 rows read, 7 inserted" in shown
        assert "bakery     11    32.95" in shown
        assert "report.shelves stays at version 0" in shown
    assert (tmp_path / "demo" / ".tarn" / "lake" / "report.shelves" / "_delta_log").is_dir()


def test_the_page_of_commands_has_every_command_and_option(project):
    page = (ROOT / "docs" / "commands.md").read_text("utf-8")
    for command in project.json("help"):
        if command["command"] == "help":
            continue
        assert f"| `{command['usage'].removeprefix('tarn ')}" in page
        for option in command["options"]:
            assert option["name"] in page
