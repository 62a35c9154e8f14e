"""What another engine does to a table, and the ways out that Tarn then offers."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from support.delta import entry_path, head


def vacuum(table):
    options = {"retention_hours": 0, "enforce_retention_duration": False, "dry_run": False}
    return DeltaTable(table).vacuum(full=True, **options)


def set_properties(table, properties):
    DeltaTable(table).alter.set_table_properties(properties, raise_if_not_exists=False)


def clean_log(table):
    set_properties(table, {"delta.logRetentionDuration": "interval 0 seconds"})
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).cleanup_metadata()
    assert not entry_path(table, head(table) - 1).exists()


def rewrite_transactions(table, change):
    """Gives the last log checkpoint the `txn` actions that another engine might have kept."""
    path = entry_path(table, head(table)).with_suffix(".checkpoint.parquet")
    checkpoint = pq.read_table(path)
    lines = [line for line in checkpoint.to_pylist() if not line["txn"]]
    pq.write_table(pa.Table.from_pylist([*lines, *change], checkpoint.schema), path)


def restores_in(hint):
    return [command.split() for command in re.findall(r"tarn (restore \S+ \d+)", hint)]
