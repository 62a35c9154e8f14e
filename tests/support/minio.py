"""One S3 server for a whole run. It comes from conda-forge, so `make test` does not use it."""

import pytest

from support.minio_server import Minio


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def s3_lake(minio, project, tmp_path):
    """The address of an empty lake, which the project's commands have the keys for."""
    project.env = minio.environment(tmp_path / "cache")
    return minio.new_lake()
