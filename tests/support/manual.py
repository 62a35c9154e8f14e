"""The pages of the manual, and the examples in them."""

import re
import subprocess
import textwrap
from dataclasses import dataclass

from support.project import ROOT, TARN

PAGES = sorted(ROOT.glob("docs/**/*.md"))
# A block that begins with a comment such as `# steps/a.yaml` is that file of the project.
FILE_HEADING = re.compile(r"(?:#|--) ([\w./-]+\.(?:yaml|sql|py))\n")


def page_named(name):
    """The one page of docs/ with that bare name, whichever folder it is in."""
    (page,) = [page for page in PAGES if page.stem == name]
    return page


def fenced(page):
    """The language and text of each fenced block. A page of docs/ may go by its bare name."""
    text = (page_named(page) if isinstance(page, str) else page).read_text("utf-8")
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(block)) for language, block in found]


def blocks(page, language):
    return [block for its_language, block in fenced(page) if its_language == language]


def put_on_path(project, folder):
    """From now on the project's shell finds the command as `tarn`, in that folder."""
    (folder / "tarn").symlink_to(TARN)
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"


def steady(text):
    """Its lines, without the durations, times and run ids that differ from run to run."""
    text = re.sub(r"\([\d.]+ m?s\)", "(TIME)", text)
    text = re.sub(r"\b[0-9a-f]{16}\b", "RUN", text)
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", text).splitlines()


@dataclass
class File:
    """A file that the reader is told to save."""

    name: str
    text: str

    def do(self, project):
        project.file(self.name, self.text)


@dataclass
class Command:
    """A `$` line of a console block, and the output that the page shows for it."""

    line: str
    shown: str

    def run(self, project):
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", self.line],
            cwd=project.path,
            env=project.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )

    def do(self, project):
        """The lines shown must be printed in order, and nothing else on standard error.

        It must fail if the page shows a failure, and succeed otherwise. Returns all its lines.
        """
        result = self.run(project)
        report = f"{self.line}\n{result.stdout}{result.stderr}"
        shown = steady(self.shown)
        # A message's further lines are indented.
        found = re.findall(r"^(?:error|hint|warning):.*(?:\n    .*)*", "\n".join(shown), re.M)
        messages = [line for message in found for line in message.splitlines()]
        assert steady(result.stderr) == messages, report
        fails = any(line.startswith(("error:", "failed ")) for line in shown)
        assert (result.returncode != 0) == fails, report
        printed = iter(steady(result.stdout))
        assert all(line in printed for line in shown if line not in messages), report
        return steady(result.stdout + result.stderr)


def actions(page):
    """The files that a page has its reader save and the commands to type, in order."""
    found = []
    for language, block in fenced(page):
        if heading := FILE_HEADING.match(block):
            found.append(File(heading[1], block))
        elif language == "console":
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                line, _, shown = entry.partition("\n")
                found.append(Command(line, shown))
    return found


def follow(page, project):
    """Does what a page tells its reader to, and checks the output that it shows."""
    todo = actions(page)
    assert any(isinstance(action, Command) for action in todo)
    for action in todo:
        action.do(project)
