"""Faults of the disk, kills and power cuts under the real command, state database included."""

import errno
import re
import shutil
import urllib.request
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.api import Server
from support.daemons import Daemons, wait_for_runs
from support.effort import EFFORT
from support.gate import Disk, Gated, write_image
from support.programs import wait_until
from support.project import ROOT, Project, json_lines

RUN = ("run", "load")
ENTRY = r"_delta_log/\d+\.json$"

# `before` and `after` are the ids of the rows. `finish` is what a user runs after the fault.
# `child` is as for Gated.
Scenario = namedtuple("Scenario", "command before after finish child", defaults=[RUN, None])


def define(project, mode, **dataset):
    source = {"from": "drop", "read": {"path": "in/*.jsonl"}}
    project.define(
        {
            "limits": {"threads": 1},
            "retention": {"versions": "0s", "grace": "0s"},
            "connectors": {"drop": {"type": "file", "root": "."}},
            "datasets": {"d": {"columns": {"id": "int64", "at": "int64"}, **dataset}},
            "syncs": {"load": {"mode": mode, "into": "d", "retries": 0, **source}},
        }
    )


def deliver(project, at, *ids):
    """A new file for the sync. A negative id is a delete."""
    lines = [
        {"id": n, "at": at} if n > 0 else {"$delete": {"id": -n}, "$sequence": at} for n in ids
    ]
    project.file(f"in/{at}.jsonl", json_lines(lines))


def first_commit(project):
    define(project, "append")
    deliver(project, 1, 1, 2)
    return Scenario(RUN, [], [1, 2])


def append(project):
    first_commit(project)
    project.tarn(*RUN)
    deliver(project, 2, 3)
    return Scenario(RUN, [1, 2], [1, 2, 3])


def sequenced_merge(project):
    define(project, "merge", primary_key="id", sequence_by="at")
    deliver(project, 1, 1, 2, -3)
    project.tarn(*RUN)
    deliver(project, 2, -1, 3)
    return Scenario(RUN, [1, 2], [2, 3])


def maintain(project):
    sequenced_merge(project)
    project.tarn(*RUN)
    return Scenario(("maintain",), [2, 3], [2, 3], finish=("maintain",))


def restore(project):
    append(project)
    project.tarn(*RUN)
    return Scenario(("restore", "d", 0), [1, 2, 3], [1, 2])


def migration(project):
    """The first commit to a dataset of format 1, whose digest has to be worked out again."""
    shutil.copytree(ROOT / "tests/fixtures/0.1.0/stored/lake/listed", project.lake / "d")
    define(project, "append", columns={"id": "int64", "_synced_at": "string", "at": "int64?"})
    project.file("in/1.jsonl", json_lines([{"id": 9, "_synced_at": "day 9"}]))
    before = ids(project)
    return Scenario(RUN, before, [*before, 9])


KEPT = list(range(10, 110))  # So many that a few changes are not flushed at once.


def tail_commit(project):
    define(project, "merge", primary_key="id", tail=True)
    deliver(project, 1, 1, 2, *KEPT)
    project.tarn(*RUN)
    project.file("in/2.jsonl", json_lines([{"$delete": {"id": 1}}, {"id": 3, "at": 2}]))
    return Scenario(RUN, [1, 2, *KEPT], [2, 3, *KEPT])


def flush(project):
    rows = tail_commit(project).after
    project.tarn(*RUN)
    assert list(project.lake.glob("d/_delta_log/_tarn/*-tail.parquet"))
    return Scenario(("flush",), rows, rows, finish=("flush",))


SCENARIOS = [first_commit, append, sequenced_merge, maintain, restore, migration]
SCENARIOS += [tail_commit, flush]
every_scenario = pytest.mark.parametrize("prepare", SCENARIOS)


def ids(project):
    return sorted(row["id"] for row in project.rows("d"))


def check_recovery(project, scenario, succeeded):
    project.tarn("verify")
    assert ids(project) in ([scenario.after] if succeeded else [scenario.before, scenario.after])
    project.tarn(*scenario.finish)
    # After a restore, the sync reads the later file again.
    assert ids(project) == (scenario.before if "restore" in scenario.command else scenario.after)


def fresh_copy(project):
    path = project.path.with_name("copy")
    shutil.rmtree(path, ignore_errors=True)
    return Project(shutil.copytree(project.path, path).resolve())


def plain_name(path, project):
    """The same for paths that differ only in a random name or a number."""
    return re.sub(r"scratch-\w+|\b[0-9a-f]*\d[0-9a-f]*\b", "", str(path.relative_to(project.path)))


def passing(gated, _):
    gated.answer = errno.EIO


def lasting(gated, _):
    gated.answer = errno.EIO
    for _ in gated:
        gated.answer = errno.EIO


def landing(gated, _):
    gated.answer = -errno.EIO


def full_disk(gated, call):
    for each in (each for calls in ([call], gated) for each in calls):
        gated.answer = 0 if each.name in ("unlink", "truncate") else errno.ENOSPC


def kill(gated, _):
    gated.process.kill()
    gated.answer = None


FAULTS = [passing, lasting, landing, full_disk, kill]


def plan_faults(project, scenario, prepare):
    """Each call's number with a fault. With effort, every fault at every call."""
    copy = fresh_copy(project)
    with Gated(copy, *scenario.command) as gated:
        kinds = [(call.name, plain_name(call.path, copy)) for call in gated]
        assert gated.finish() == 0
    if EFFORT > 1:
        return [(number, fault) for number in range(len(kinds)) for fault in FAULTS]
    chosen = list(dict.fromkeys(kinds))
    if prepare is first_commit:
        assert ("sync", ".tarn/state.db-wal") in chosen
    else:  # The state database and the scratch files are used alike by all.
        chosen = [kind for kind in chosen if "/lake/" in kind[1]]
    start = SCENARIOS.index(prepare)
    return [(kinds.index(kind), FAULTS[(start + n) % len(FAULTS)]) for n, kind in enumerate(chosen)]


@every_scenario
@pytest.mark.many_runs
def test_a_fault_at_any_system_call_loses_and_repeats_no_row(project, prepare):
    scenario = prepare(project)
    statuses, checked = set(), set()
    for number, fault in plan_faults(project, scenario, prepare):
        copy = fresh_copy(project)
        with Gated(copy, *scenario.command) as gated:
            call = next(call for n, call in enumerate(gated) if n == number)
            print(fault.__name__, number, call)
            fault(gated, call)
            status = gated.finish()
        assert status in ((-9,) if fault is kill else (0, 1)), gated.err
        assert status != 1 or gated.err.count("error: "), gated.err
        statuses.add(status)
        files = (plain_name(path, copy) for path in copy.lake.rglob("*") if matters(path))
        outcome = (status == 0, *sorted(files))
        # Many faults leave the same files, which it is enough to check once.
        if EFFORT > 1 or "state.db" in call.path.name or outcome not in checked:
            check_recovery(copy, scenario, succeeded=status == 0)
        checked.add(outcome)
    assert {1, -9} <= statuses


def power_cuts(project, scenario, ignores=lambda path: False):
    """Each disk that a power cut could leave, and whether the command had reported success."""
    log = project.lake / "d" / "_delta_log"
    images = {}
    with (
        closing(Disk(project.path)) as disk,
        Gated(project, *scenario.command, child=scenario.child) as gated,
    ):

        def cut(succeeded):
            # A disk may also write early. The log's newest names are the worst to keep.
            for lucky in ([], [log]):
                image = disk.image(lucky)
                images[frozenset(member for member in image if matters(member[0]))] = succeeded

        for call in gated:
            cut(succeeded=False)
            if call.name == "sync" and not ignores(call.path):
                disk.sync(call.path)
        assert gated.finish() == 0
        cut(succeeded=True)
    return images


def matters(path):
    """Without effort, disks that differ only in a temporary file count as one."""
    return EFFORT > 1 or not (path.suffix == ".tmp" or "scratch" in str(path))


def differing_in(pattern, images):
    """Without effort, one of each set of disks that agree in the paths which have the pattern."""
    if EFFORT > 1:
        return images
    kinds = {frozenset(m for m in each if re.search(pattern, str(m[0]))): each for each in images}
    return {image: images[image] for image in kinds.values()}


def after_the_cut(project, image):
    copy = project.path.with_name("cut")
    shutil.rmtree(copy, ignore_errors=True)
    write_image(image, copy)
    return Project(copy)


def check_power_cut(project, scenario, image, succeeded):
    check_recovery(after_the_cut(project, image), scenario, succeeded)


@every_scenario
@pytest.mark.many_runs
def test_a_power_cut_at_any_moment_loses_and_repeats_no_row(project, prepare):
    scenario = prepare(project)
    images = power_cuts(project, scenario)
    assert set(images.values()) == {False, True}
    if prepare is not first_commit:
        images = differing_in("/lake", images)
    for image, succeeded in images.items():
        check_power_cut(project, scenario, image, succeeded)


def assert_cut_finds_damage(project, scenario, synced):
    images = power_cuts(project, scenario, ignores=lambda path: re.search(synced, str(path)))
    with pytest.raises(AssertionError):
        for image, succeeded in sorted(images.items(), key=lambda cut: not cut[1]):
            check_power_cut(project, scenario, image, succeeded)


@pytest.mark.parametrize(
    "synced",
    [r"\.parquet$", r"\d\.json$", r"\.json\.\w+\.tmp$", r"/d$", r"/_tarn$", r"/_delta_log$"],
    ids=["data", "state", "entry", "data-folder", "state-folder", "log-folder"],
)
def test_the_power_cut_catches_a_missing_sync(project, synced):
    assert_cut_finds_damage(project, append(project), synced)


@pytest.mark.parametrize("prepare", [tail_commit, flush])
def test_the_power_cut_catches_a_missing_sync_of_a_tail_or_a_flush(project, prepare):
    assert_cut_finds_damage(project, prepare(project), r"\.parquet$")


def define_hook(project):
    hook = {"into": "d", "verify": {"type": "token", "secret": "key"}}
    project.define({"datasets": {"d": {"columns": {"id": "int64"}}}, "webhooks": {"hook": hook}})


def ids_once_folded(project):
    def waiting():
        return list(project.lake.glob(".tarn/inbox/hook/*.jsonl"))

    if waiting():
        with closing(Daemons(project)) as daemons:
            daemons("dev")
            wait_until(lambda: not waiting())
    return ids(project)


def test_a_delivery_outlasts_a_power_cut_right_after_its_202(project):
    def deliver_and_cut():
        try:
            url = re.search(r"http://[\d.:]+", gated.process.stderr.readline())[0]
            headers = {"Authorization": "Bearer key"}
            request = urllib.request.Request(f"{url}/api/webhooks/hook", b'{"id":1}', headers)
            with urllib.request.urlopen(request) as reply:
                assert reply.status == 202
            return disk.image()
        finally:
            gated.process.terminate()

    define_hook(project)
    with (
        closing(Disk(project.path)) as disk,
        Gated(project, "serve", "--listen", "127.0.0.1:0") as gated,
        ThreadPoolExecutor() as pool,
    ):
        image = pool.submit(deliver_and_cut)
        for call in gated:
            if call.name == "sync":
                disk.sync(call.path)
    assert ids_once_folded(after_the_cut(project, image.result())) == [1]


@pytest.mark.many_runs
def test_a_power_cut_while_an_inbox_is_folded_loses_and_repeats_no_delivery(project, daemons):
    define_hook(project)
    project.write("d", "append", [{"id": 1}])
    server = Server(daemons, "serve")
    for n in (2, 3):
        assert server.call("POST", "/api/webhooks/hook", {"id": n}, "key").status == 202
    wait_for_runs(project, "hook", "queued")
    server.daemon.stop()
    scenario = Scenario(("worker", "sync"), [1], [1, 2, 3], child="do-queued-run")
    seen = []
    for image in differing_in(f"/inbox/|{ENTRY}", power_cuts(project, scenario)):
        cut = after_the_cut(project, image)
        seen.append(ids(cut))
        assert ids_once_folded(cut) == scenario.after
    assert set(map(tuple, seen)) == {(1,), (1, 2, 3)}


@pytest.mark.many_runs
def test_a_power_cut_leaves_a_projection_old_or_new_and_loses_no_point(project):
    def shown(project):
        found = project.lines("objects", "Thing")
        return [item["id"] + ("*" if item["telemetry"]["seen"] else "") for item in found]

    things = {"dataset": "d", "object": "Thing", "id": "id"}
    seen = things | {"telemetry": "seen", "at": "day", "value": "id"}
    datasets = {"d": {"columns": {"id": "int64", "day": "date"}}}
    project.define({"datasets": datasets, "projections": {"things": things, "seen": seen}})
    project.write("d", "append", [{"id": 1, "day": "2026-01-01"}])
    project.tarn("run")
    project.write("d", "append", [{"id": 2, "day": "2026-01-01"}])
    scenario = Scenario(("run", "things", "seen"), ["1*"], ["1*", "2*"])
    images = differing_in(f"/projections/|{ENTRY}", power_cuts(project, scenario))
    for image, succeeded in images.items():
        cut = after_the_cut(project, image)
        unfinished = [] if succeeded else [scenario.before, ["1*", "2"]]
        assert shown(cut) in [scenario.after, *unfinished]
        cut.tarn(*scenario.command)
        assert shown(cut) == scenario.after
