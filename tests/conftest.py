"""Fixtures for every test that drives the `tarn` command."""

import contextlib
import itertools

import pytest
from support.daemons import Daemons
from support.mirror import SqliteFile
from support.project import Project

pytest.register_assert_rewrite("support.export_cases")
pytest_plugins = ["support.minio", "support.mariadb", "support.postgres", "support.sanitizers"]


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, help="run only every Nth test of each file")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    files = itertools.groupby(items, lambda item: item.path)
    items[:] = [item for _, own in files for item in list(own)[:: config.getoption("one_in")]]


@pytest.fixture
def project(tmp_path):
    """An empty project folder."""
    return Project(tmp_path / "project")


@pytest.fixture
def db(project):
    """A SQLite file in the project's folder."""
    with contextlib.closing(SqliteFile(project)) as file:
        yield file


@pytest.fixture
def daemons(project):
    """Starts commands that stay up, and stops them after the test."""
    started = Daemons(project)
    yield started
    started.close()
