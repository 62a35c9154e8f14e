"""Usage: load_arrow LIBRARY PROJECT WORKLOAD CSV. Prints the seconds that Tarn takes to load the
file's rows from a pyarrow table, from loading the library to closing the project."""

import sys
import time

import pyarrow as pa
from pyarrow import csv

from bench.workload import SHAPES
from examples.arrow.round_trip import SNAPSHOT, Project

TYPES = {
    "string": pa.string(),
    "int64": pa.int64(),
    "float64": pa.float64(),
    "decimal": pa.decimal128(38, 9),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}

library, folder, name, source = sys.argv[1:]
types = {column: TYPES[kind.rstrip("?")] for column, kind in SHAPES[name].columns.items()}
table = csv.read_csv(
    source,
    parse_options=csv.ParseOptions(newlines_in_values=True),
    convert_options=csv.ConvertOptions(column_types=types, strings_can_be_null=True),
)
started = time.perf_counter()
project = Project(library, folder)
project.write(name, SNAPSHOT, table)
project.close()
print(time.perf_counter() - started)
