"""The order of the source folders, as their includes show it."""

import re
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"

# Each folder may include itself and those before it.
ORDER = [
    *("base", "model", "codec", "net", "db", "store", "engine", "connectors", "delta", "lake"),
    *("query", "project", "state", "run", "schedule", "server", "api", "cli"),
]


def includes():
    """Each include as (file, the file's folder, opening mark, header)."""
    found = []
    for path in sorted(SOURCES.rglob("*.[ch]")):
        file = path.relative_to(SOURCES)
        lines = re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.MULTILINE)
        found += [(str(file), file.parts[0], mark, header) for mark, header in lines]
    assert found
    return found


def test_every_folder_has_its_place_in_the_order():
    assert {path.name for path in SOURCES.iterdir()} <= set(ORDER)


def test_own_headers_are_named_from_the_top_of_the_sources():
    wrong = [
        (file, header)
        for file, _, mark, header in includes()
        if ".." in header or (mark == '"') != (SOURCES / header).is_file()
    ]
    assert wrong == []


def test_a_folder_includes_only_those_before_it():
    wrong = [
        (file, header)
        for file, folder, _, header in includes()
        if header.split("/")[0] in ORDER[ORDER.index(folder) + 1 :] and (SOURCES / header).is_file()
    ]
    assert wrong == []


def test_only_the_engine_sees_duckdb():
    seeing = {"duckdb.h"}
    every = includes()
    while more := {file for file, _, _, header in every if header in seeing} - seeing:
        seeing |= more
    assert {file.split("/")[0] for file in seeing} == {"duckdb.h", "engine"}
