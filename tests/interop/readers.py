"""Three independent Delta readers behind one check, and Python's values as Tarn takes them.

A filter is (column, comparison, value), or (column, "is", None).
"""

import base64
import operator
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder

COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NO_RETENTION = {"versions": "0s", "grace": "0s"}


def expression(field, comparison, value):
    return field.is_null() if value is None else COMPARISONS[comparison](field, value)


def open_arrow(path, version):
    dataset = DeltaTable(path, version=version).to_pyarrow_dataset()

    def read(where):
        condition = expression(pc.field(where[0]), *where[1:]) if where else None
        return dataset.to_table(filter=condition)

    return read


def open_polars(path, version):
    scan = pl.scan_delta(DeltaTable(path, version=version))

    def read(where):
        frame = scan.filter(expression(pl.col(where[0]), *where[1:])) if where else scan
        return frame.collect().to_arrow()

    return read


def literal(value):
    if value is None:
        return "null"
    if isinstance(value, datetime):
        return f"arrow_cast('{value.isoformat()}', 'Timestamp(Microsecond, Some(\"UTC\"))')"
    if isinstance(value, date):
        return f"date '{value}'"
    if isinstance(value, Decimal):
        return f"cast('{value:f}' as decimal(38,9))"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return repr(value)


def open_query(path, version):
    query = QueryBuilder().register("t", DeltaTable(path, version=version))

    def read(where):
        condition = f'where "{where[0]}" {where[1]} {literal(where[2])}' if where else ""
        return pa.table(query.execute(f"select * from t {condition}").read_all())

    return read


def matches(row, where):
    column, comparison, value = where
    if value is None or row[column] is None:
        return value is None and row[column] is None
    return COMPARISONS[comparison](row[column], value)


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def assert_read(path, rows, *filters, version=None, readers=(open_arrow, open_query, open_polars)):
    """Every reader finds exactly `rows`, and under each filter those that pass it."""
    for open_reader in readers:
        read = open_reader(path, version)
        for where in (None, *filters):
            expected = by_id(row for row in rows if not where or matches(row, where))
            assert by_id(read(where).to_pylist()) == expected, (open_reader.__name__, where)


def filters_on(rows, columns, comparisons=("=", "<", ">=")):
    """Each value of these columns as a bound, since that is where statistics fail."""
    for column in columns:
        yield column, "is", None
        for value in sorted({row[column] for row in rows} - {None}):
            yield from ((column, comparison, value) for comparison in comparisons)


def assert_read_with_filters(path, rows, columns, *, version=None):
    assert_read(path, rows, *filters_on(rows, columns), version=version)


def spelled(value):
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value


def write(project, mode, rows, **options):
    """Writes Python's values to the dataset `t`, and returns the run's record."""
    lines = [{name: spelled(value) for name, value in row.items()} for row in rows]
    return project.write("t", mode, lines, **options)


def define(project, columns, **settings):
    """Declares the dataset `t`, and returns its folder."""
    project.define({"retention": NO_RETENTION, "datasets": {"t": {"columns": columns, **settings}}})
    return project.lake / "t"


def append_until_log_checkpoint(project, make_row):
    """Commits one row at a time until Tarn has written a log checkpoint. Returns those rows."""
    rows = []
    while not (project.lake / "t" / "_delta_log" / "_last_checkpoint").exists():
        assert len(rows) <= 101
        rows.append(make_row(len(rows)))
        write(project, "append", rows[-1:])
    return rows
