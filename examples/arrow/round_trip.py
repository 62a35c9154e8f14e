"""Usage: round_trip.py LIBRARY FOLDER. Hands Tarn a pyarrow table, and reads one back."""

import ctypes
import sys
from decimal import Decimal

import pyarrow as pa

SNAPSHOT, APPEND, MERGE = range(3)

stream_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class TarnError(Exception):
    pass


class Project:
    def __init__(self, library: str, folder: str) -> None:
        self.library = ctypes.CDLL(library)
        self.library.tarn_error_message.restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p()
        self.call("tarn_open", folder.encode(), None, ctypes.byref(self.handle))

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, name)
        function.restype = ctypes.c_void_p
        error = ctypes.c_void_p(function(*arguments))
        if error:
            message = self.library.tarn_error_message(error).decode()
            self.library.tarn_error_free(error)
            raise TarnError(message)

    def define(self, text: str) -> None:
        self.call("tarn_define", self.handle, text.encode())

    def write(self, dataset: str, mode: int, table: pa.Table) -> None:
        capsule = table.__arrow_c_stream__()
        stream = ctypes.c_void_p(stream_of(capsule, b"arrow_array_stream"))
        self.call("tarn_write_arrow", self.handle, dataset.encode(), mode, stream, None)

    def query(self, sql: str) -> pa.Table:
        rows = ctypes.c_void_p()
        self.call("tarn_query", self.handle, sql.encode(), None, ctypes.byref(rows))
        stream = (ctypes.c_void_p * 5)()  # The five pointers of an ArrowArrayStream.
        self.call("tarn_rows_to_arrow", rows, stream)
        with pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)) as reader:
            return reader.read_all()

    def close(self) -> None:
        self.library.tarn_close(self.handle)


def main() -> None:
    project = Project(*sys.argv[1:])
    project.define("""
        datasets:
          orders:
            columns: {id: int64, city: string, amount: "decimal(12,2)"}
            primary_key: id
    """)
    amounts = [Decimal("12.50"), Decimal("120.00"), Decimal("70.40")]
    orders = pa.table({"id": [1, 2, 3], "city": ["Porto", "Kyoto", "Porto"], "amount": amounts})
    project.write("orders", MERGE, orders)
    totals = project.query("select city, sum(amount) as total from orders group by 1 order by 1")
    for row in totals.to_pylist():
        print(row["city"], row["total"])
    project.close()


if __name__ == "__main__":
    main()
