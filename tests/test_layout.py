"""The rules of the architecture page, held against the includes and the compiled calls."""

import functools
import graphlib
import os
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path, PurePath

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "src"
PAGE = (ROOT / "docs/internals/architecture.md").read_text()
BUILD = Path(os.environ.get("TARN_BIN", ROOT / "build/tarn")).parent

FRONT_ENDS = {"server", "api", "cli"}
BEHIND_OPERATIONS = {"store", "delta", "lake", "query", "state", "auth", "run"}
MOST_FILES_IN_A_FOLDER = 15


def folder_rows():
    """The row of the page's table in which each folder stands."""
    table = PAGE.split("## Folders")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.+?`) \|", table, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall("`(.+?)`", cell)}


def folder(file):
    return str(PurePath(file).parent)


def layer(file):
    return file.split("/")[0]


@functools.cache
def includes():
    """Each include as (file, opening mark, header)."""
    found = []
    for path in sorted(SOURCES.rglob("*.[ch]")):
        lines = re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.MULTILINE)
        found += [(str(path.relative_to(SOURCES)), mark, header) for mark, header in lines]
    return found


@functools.cache
def calls():
    """Each use of another file's symbol as (file, that file, symbol)."""
    objects = {}
    for file in SOURCES.rglob("*.c"):
        name = str(file.relative_to(SOURCES))
        target = "tarn" if layer(name) == "cli" else "libtarn"
        objects[f"CMakeFiles/{target}.dir/src/{name}.o"] = name
    symbols = subprocess.check_output(["nm", "-gPA", *objects], cwd=BUILD, text=True)
    defined, used = {}, []
    for place, symbol, kind, *_ in map(str.split, symbols.splitlines()):
        name = objects[place.removesuffix(":")]
        if kind == "U":
            used.append((name, symbol))
        else:
            defined[symbol] = name
    found = [(file, defined[symbol], symbol) for file, symbol in used if symbol in defined]
    assert found
    return found


def uses():
    own = [(file, header, "#include") for file, mark, header in includes() if mark == '"']
    assert own
    return own + calls()


def test_the_page_lists_every_folder_and_no_other():
    found = {folder(path.relative_to(SOURCES)) for path in SOURCES.rglob("*.[ch]")}
    assert found == set(folder_rows())


def test_the_files_that_the_page_names_exist():
    named = re.findall(r"`(\w+/[\w/]+\.c)`", PAGE)
    assert named
    assert [name for name in named if not (SOURCES / name).is_file()] == []


def test_no_folder_is_wide():
    counts = Counter(folder(path.relative_to(SOURCES)) for path in SOURCES.rglob("*.c"))
    assert {name: n for name, n in counts.items() if n > MOST_FILES_IN_A_FOLDER} == {}


def test_own_headers_are_named_from_the_top_of_the_sources():
    wrong = [
        (file, header)
        for file, mark, header in includes()
        if ".." in header or (mark == '"') != (SOURCES / header).is_file()
    ]
    assert wrong == []


def test_a_folder_uses_only_itself_and_those_above_it():
    rows = folder_rows()
    wrong = [
        (file, other, how)
        for file, other, how in uses()
        if folder(file) != folder(other) and rows[folder(other)] >= rows[folder(file)]
    ]
    assert wrong == []


def test_no_connector_uses_another():
    def owner(file):
        found = re.match(r"connectors/(?!(?:common|http|database|target|vendor)/)(\w+)/", file)
        return found and found[1]

    pairs = {(owner(file), owner(other)) for file, other, _ in uses()}
    assert ("postgres", "postgres") in pairs
    assert [(user, used) for user, used in pairs if user and used and user != used] == []


def test_front_ends_reach_data_only_through_operations():
    wrong = [
        (file, other, how)
        for file, other, how in uses()
        if layer(file) in FRONT_ENDS and layer(other) in BEHIND_OPERATIONS
    ]
    assert wrong == []


def test_no_files_of_the_state_call_each_other_in_a_circle():
    callees = defaultdict(set)
    for file, other, _ in calls():
        if layer(file) == layer(other) == "state":
            callees[file].add(other)
    assert list(graphlib.TopologicalSorter(callees).static_order())


def test_only_the_engine_sees_duckdb():
    seeing = {"duckdb.h"}
    while more := {file for file, _, header in includes() if header in seeing} - seeing:
        seeing |= more
    assert set(map(layer, seeing)) == {"duckdb.h", "engine"}
