"""Exports to MySQL and MariaDB."""

import pytest
from support.export_cases import ServerCases, define, merge, send
from support.targets import MysqlTarget


@pytest.fixture
def target(mariadb):
    return MysqlTarget(mariadb)


class TestExport(ServerCases):
    UNFIT = ("string", "é" * 513, "MySQL cannot hold so long a key")


def test_a_first_load_that_fails_shows_no_table_and_the_next_leaves_nothing_else(project, target):
    ((packet,),) = target.sql("select @@max_allowed_packet")
    define(project, target, {"columns": {"id": "int64", "note": "string?"}})
    merge(project, (1, "a"), (2, "'" * (packet // 2)))
    assert "a row larger than its max_allowed_packet" in project.fails("run", "out")
    assert ("orders",) not in target.sql("show tables")
    merge(project, (2, "b"))
    send(project)
    assert target.sql("show tables") == [("_tarn_exports",), ("orders",)]
