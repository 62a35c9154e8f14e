"""As a task of peers.py, in another environment: python -m bench.peer_connectorx URL TABLE FILE"""

import sys
import time

import connectorx
import pyarrow.parquet

if __name__ == "__main__":
    url, table, target = sys.argv[1:]
    started = time.perf_counter()
    rows = connectorx.read_sql(url, f"select * from {table}", return_type="arrow")
    pyarrow.parquet.write_table(rows, target)
    print(time.perf_counter() - started)
