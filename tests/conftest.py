"""Fixtures for every test that drives the `tarn` command."""

import pytest
from support.project import Project

pytest_plugins = ["support.postgres", "support.sanitizers"]


@pytest.fixture
def project(tmp_path):
    """An empty project folder."""
    return Project(tmp_path / "project")
