"""Usage: seeds.py TARGET_SOURCE FOLDER

Fills FOLDER with a fuzz target's first inputs: the string literals of the tests that the target's
first lines name. For a folder named there, its small JSON files are taken whole, as is a Parquet
file.
"""

import ast
import codecs
import hashlib
import re
import sys
import textwrap
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
C_STRING = rb'"((?:[^"\\\n]|\\.)*)"'
LARGEST = 16384


def inputs_of(path):
    if path.is_dir():
        return [file.read_bytes() for file in path.rglob("*.json")]
    if path.suffix == ".parquet":
        return [path.read_bytes()]
    if path.suffix == ".py":
        nodes = ast.walk(ast.parse(path.read_text()))
        values = [node.value for node in nodes if isinstance(node, ast.Constant)]
        texts = [textwrap.dedent(v).encode(errors="replace") for v in values if isinstance(v, str)]
        return texts + [value for value in values if isinstance(value, bytes)]
    runs = re.finditer(rb"(?:%s\s*)+" % C_STRING, path.read_bytes())
    texts = [codecs.escape_decode(b"".join(re.findall(C_STRING, run[0])))[0] for run in runs]
    # The C tests spell " as '.
    return texts + [text.replace(b"'", b'"') for text in texts]


def main(source, folder):
    folder.mkdir(parents=True, exist_ok=True)
    names = " ".join(re.findall(r"^// Seeds:(.*)", source.read_text(), re.MULTILINE)).split()
    for seed in {seed for name in names for seed in inputs_of(TESTS / name)}:
        if len(seed) <= LARGEST:
            (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
