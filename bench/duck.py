"""The very DuckDB that Tarn is linked with, through its C interface.

python -m bench.duck TARN STATEMENTS prints the seconds from opening a database to their end.
"""

import ctypes
import re
import sys
import time
from pathlib import Path

RESULT_BYTES = 256  # More than a duckdb_result needs.


class Duck:
    def __init__(self, tarn: Path) -> None:
        cache = tarn.with_name("CMakeCache.txt").read_text()
        self.library = ctypes.CDLL(re.findall(r"DUCKDB_LIBRARY:FILEPATH=(.*)", cache)[0])
        self.library.duckdb_result_error.restype = ctypes.c_char_p
        self.opened = time.perf_counter()
        database, self.connection = ctypes.c_void_p(), ctypes.c_void_p()
        self.library.duckdb_open(None, ctypes.byref(database))
        self.library.duckdb_connect(database, ctypes.byref(self.connection))

    def run(self, sql: str) -> float:
        """Returns the seconds that it took."""
        result = ctypes.create_string_buffer(RESULT_BYTES)
        started = time.perf_counter()
        failed = self.library.duckdb_query(self.connection, sql.encode(), result)
        seconds = time.perf_counter() - started
        if failed:
            sys.exit(f"error: {self.library.duckdb_result_error(result).decode()}")
        self.library.duckdb_destroy_result(result)
        return seconds


if __name__ == "__main__":
    duck = Duck(Path(sys.argv[1]))
    duck.run(sys.argv[2])
    print(time.perf_counter() - duck.opened)
