"""Other engines read a dataset that was reshaped and renamed, on a disk and in a bucket."""

import itertools
from decimal import Decimal

from deltalake import DeltaTable
from readers import assert_read, by_id
from support import s3_proxy
from support.effort import EFFORT

BEFORE = {"columns": {"id": "int64", "n": "string", "zone": "string?"}, "primary_key": "id"}
AFTER = {"columns": {"id": "int64", "n": "decimal(9,2)", "odd": "int64"}, "primary_key": "id"}
OLD = [{"id": n, "n": f"{n}.5", "zone": "ab"[n % 2]} for n in range(6)]
NEW = [{"id": n, "n": Decimal(f"{n}.5"), "odd": n % 2} for n in range(6)]


def reshape(project, **settings):
    project.define({"datasets": {"t": BEFORE | {"partition_by": "zone"}}, **settings})
    project.write("t", "append", OLD)
    project.define({"datasets": {"t": AFTER | {"partition_by": "odd"}}, **settings})
    project.tarn("reshape", "t", "--using", "odd = id % 2")


def test_readers_get_each_version_in_its_own_shape_under_the_new_id(project):
    reshape(project)
    project.tarn("rename", "t", "u")
    table = project.lake / "u"
    assert_read(table, NEW, ("odd", "=", 1), ("id", ">", 3), ("n", ">", Decimal(2)))
    assert by_id(DeltaTable(table, version=0).to_pyarrow_table().to_pylist()) == OLD
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).optimize.compact()
    project.tarn("rename", "u", "t")
    assert_read(project.lake / "t", NEW)
    project.tarn("verify")


def test_both_work_in_a_bucket(project, minio, lake):
    reshape(project, lake=lake)
    project.tarn("rename", "t", "u")
    for version, rows in [(0, OLD), (None, NEW)]:
        table = DeltaTable(f"{lake}/u", version=version, storage_options=minio.variables())
        assert by_id(table.to_pyarrow_table().to_pylist()) == rows
    assert not DeltaTable.is_deltatable(f"{lake}/t", minio.variables())
    project.tarn("verify", "u")


def test_in_a_bucket_both_go_on_after_a_request_that_writes_is_refused(project, lake, proxy):
    def cut_short(number, *command):
        """Whether the command came as far as that request, from which on all are refused."""
        writes = itertools.count(1)
        proxy.fault = lambda method, _: (
            s3_proxy.DENY if method in ("PUT", "DELETE") and next(writes) >= number else None
        )
        status = project.tarn(*command, status=None).returncode
        proxy.fault = lambda *_: None
        return status != 0

    for number in itertools.count(1, 1 if EFFORT > 1 else 3):
        old, new = f"t{number}", f"u{number}"
        project.define({"lake": lake, "datasets": {old: BEFORE}})
        project.write(old, "append", OLD)
        project.define({"lake": lake, "datasets": {old: AFTER}})
        command = ("reshape", old, "--using", "odd = id % 2")
        if cut_short(number, *command):
            assert project.rows(old) == OLD
            project.tarn(*command)
        project.define({"lake": lake, "datasets": {old: AFTER, new: AFTER}})
        was_cut_short = cut_short(number, "rename", old, new)
        assert {len(project.rows(name)) for name in (old, new)} in ({6}, {0, 6})
        project.tarn("rename", old, new)
        assert (project.rows(old), project.rows(new)) == ([], [r | {"n": str(r["n"])} for r in NEW])
        assert project.rows(new, "--version", 0) == OLD
        if not was_cut_short:
            break
    assert number > 15
