"""Usage: peer_mysql.py PORT QUERY, or peer_mysql.py PORT FILE OFFSET

Has a MySQL or MariaDB send a query's rows, or its binary log from there on, and throws the bytes
away without looking at them. Prints the seconds that this took, and how many bytes came.
"""

import contextlib
import socket
import struct
import sys
import time

import pymysql

QUIT, QUERY, DUMP = 1, 3, 18
ENDS_WITH_THE_LOG = 1


def command(code: int, arguments: bytes = b"") -> bytes:
    return struct.pack("<IB", len(arguments) + 1, code) + arguments


def main(port: str, what: str, offset: str | None = None) -> None:
    started = time.perf_counter()
    with socket.create_connection(("127.0.0.1", int(port))) as line:
        connection = pymysql.connect(user="bench", password="bench", defer_connect=True)
        connection.connect(line)
        connection.query(
            "set sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_mode = 0,"
            " @master_binlog_checksum = 'NONE', @mariadb_slave_capability = 4"
            " /*!80000 , max_execution_time = 0 */"
        )
        request = command(QUERY, what.encode())
        if offset:
            request = command(
                DUMP, struct.pack("<IHI", int(offset), ENDS_WITH_THE_LOG, 0) + what.encode()
            )
        line.sendall(request + command(QUIT))
        received, buffer = 0, bytearray(1 << 20)
        with contextlib.suppress(ConnectionResetError):  # A dump ends with QUIT unread.
            while size := line.recv_into(buffer):
                received += size
    print(time.perf_counter() - started, received)


main(*sys.argv[1:])
