"""`tarn erase` on S3, and on a table that deltalake reads and tidies."""

import re
from pathlib import Path

from deltalake import DeltaTable
from support.erasure import (
    ANN,
    BOB,
    ERASE,
    assert_others_are_whole,
    define,
    files_under,
    fill,
    having,
    traces,
)


def objects(minio, lake, folder):
    bucket, prefix = lake.removeprefix("s3://").split("/")
    listing = minio.curl(f"{bucket}?list-type=2&prefix={prefix}")
    assert "<IsTruncated>false" in listing
    keys = re.findall("<Key>(.*?)</Key>", listing)
    folder.mkdir()
    for number, key in enumerate(keys):
        minio.curl(f"{bucket}/{key}", "-o", str(folder / str(number)))
    return {key: (folder / str(number)).read_bytes() for number, key in enumerate(keys)}


def test_no_byte_of_the_person_is_left_in_the_bucket_or_the_cache(
    minio, project, s3_lake, db, daemons, tmp_path
):
    define(project, db, lake=s3_lake)
    fill(project, db, daemons)
    cache = Path(project.env["TARN_CACHE_DIR"])
    assert len(having(objects(minio, s3_lake, tmp_path / "before"))) > 30
    assert having(files_under(cache)) and traces(project)
    project.tarn(*ERASE)
    assert having(objects(minio, s3_lake, tmp_path / "after")) == []
    assert having(files_under(cache)) == traces(project) == []
    assert_others_are_whole(project)
    table = DeltaTable(f"{s3_lake}/customers", storage_options=minio.variables())
    assert table.to_pyarrow_table()["email"].to_pylist() == [BOB]


def test_the_files_and_log_checkpoints_of_another_engine_are_reached(project):
    columns = {"who": "string", "n": "int64"}
    visits = {"columns": columns, "partition_by": "who"}
    project.define({"datasets": {"visits": visits}, "subjects": {"customer": {"visits": "who"}}})
    for n in range(2):
        project.write("visits", "append", [{"who": ANN, "n": n}, {"who": BOB, "n": n}])
    table = DeltaTable(project.lake / "visits")
    table.optimize.compact()
    table.create_checkpoint()
    assert any("checkpoint" in name for name in traces(project))
    project.tarn(*ERASE)
    assert traces(project) == []
    assert [path for path in project.lake.rglob("*") if "gone" in path.name] == []
    project.tarn("verify")
    project.write("visits", "append", [{"who": ANN, "n": 2}, {"who": BOB, "n": 2}])
    assert DeltaTable(project.lake / "visits").to_pyarrow_table()["who"].to_pylist() == [BOB] * 3
