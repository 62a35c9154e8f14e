"""A lake and a state database that an earlier Tarn wrote must open, and take more rows."""

import json
import re
import shutil
import struct
import time

import pytest
from support import outside
from support.api import Server
from support.programs import wait_until
from support.project import ROOT, Project

RELEASES = sorted(ROOT.glob("tests/fixtures/*/stored"))
assert RELEASES
# Its state database lacks the last migrations of the first release.
EARLIEST = ROOT / "tests" / "fixtures" / "format-1"

FIRST = {
    "shelf": "a",
    "bin": 1,
    "at": "2026-01-01T00:00:00.000Z",
    "zone": "x/y",
    "price": "12.5",
    "due": "2026-02-28",
    "weight": 0.25,
    "spare": True,
    "tags": {"b": [1], "a": None},
    "code": "AP8=",
}


def name_of(folder):
    return folder.name if folder == EARLIEST else folder.parent.name


@pytest.fixture(params=[EARLIEST, *RELEASES], ids=name_of)
def old(request, tmp_path):
    """Has `parts` and `events`, and keeps no old version."""
    copy = Project(shutil.copytree(request.param, tmp_path / "old"))
    copy.env["KEEP"] = "0s"
    return copy


@pytest.fixture(params=RELEASES, ids=name_of)
def project(request, tmp_path):
    """What a release left, with every kind of dataset and writer."""
    return Project(shutil.copytree(request.param, tmp_path / "project"))


def zones(project, *args):
    return {row["bin"]: row["zone"] for row in project.rows("parts", *args)}


def test_its_versions_blobs_and_history_read_back(old):
    assert [verdict["ok"] for verdict in old.json("verify", "events", "parts")] == [True, True]
    assert zones(old, "--version", 0) == {1: "x/y", 2: None, 3: "z"}
    assert zones(old) == {1: "x/y", 2: "z"}
    (row,) = old.query("from parts where bin = 1")
    assert old.tarn("blob", "get", row.pop("manual")["digest"]).stdout == "Turn it.\n"
    assert row == FIRST
    assert [len(old.rows("events", "--version", n)) for n in old.versions("events")] == [71, 70]
    assert [run["rejected"] for run in old.json("runs", "load")] == [1]
    assert [reject["row"] for reject in old.lines("rejects", "load")] == ["none"]
    assert old.lines("checkpoint", "show", "count") == [{"n": 100}]


def test_its_hashes_keys_and_tombstones_still_decide(old):
    late = [{"shelf": "a", "bin": n, "at": FIRST["at"]} for n in (2, 3, 4)]
    assert not old.write("parts", "merge", old.rows("parts") + late)["new_version"]
    old.write("parts", "merge", [{**row, "at": "2026-01-03T00:00:00Z"} for row in late])
    assert zones(old) == {1: "x/y", 2: None, 3: None, 4: None}
    old.tarn("restore", "parts", 0)
    old.tarn("maintain", "parts")
    old.tarn("verify")
    assert zones(old) == {1: "x/y", 2: None, 3: "z"}


def test_its_syncs_go_on_where_they_were(old):
    for number in (69, 70):
        old.file(f"in/{number}.csv", f"n\n{number}\n")
    assert old.run("load")["inserted"] == 1
    old.tarn("maintain")
    old.tarn("verify")
    assert [row["n"] for row in old.rows("events")] == [*sorted(range(70), key=str), 100, 70]


def known(project, name):
    return json.loads((project.path / "known.json").read_text())[name]


def without_new_fields(printed, recorded):
    if isinstance(printed, dict) and isinstance(recorded, dict):
        shared = printed.keys() & recorded.keys()
        return {key: without_new_fields(printed[key], recorded[key]) for key in shared}
    if isinstance(printed, list) and isinstance(recorded, list) and len(printed) == len(recorded):
        return list(map(without_new_fields, printed, recorded))
    return printed


def column(project, dataset, name):
    return sorted(row[name] for row in project.rows(dataset))


def marks(project, dataset):
    """The number of each mirrored row, and whether it is deleted."""
    named = [(row.get("name") or row["Name"], row["_deleted"]) for row in project.rows(dataset)]
    return sorted((int(name[4:]), deleted) for name, deleted in named if name != "row 0")


def assert_source_goes_on(project, source, dataset, most_read):
    """Row 2 was deleted before the stored position. Since then 5 has come and 3 has gone."""
    (table,) = (each for each in project.run(source)["tables"] if each["dataset"] == dataset)
    assert (table["inserted"], table["warnings"]) == (1, [])
    assert table["rows_read"] <= most_read, "it did not go on from the stored position"
    others = [mark for mark in marks(project, dataset) if mark[0] != 3]  # No cursor sees it go.
    assert others == [(n, n == 2) for n in (1, 2, 4, 5)]
    project.env["SWEEP"] = "0s"
    project.run(source)
    del project.env["SWEEP"]
    assert marks(project, dataset) == [(n, n in (2, 3)) for n in range(1, 6)]
    project.tarn("verify", dataset)


def assert_sync_goes_on(project, name):
    assert project.run(f"pull-{name}")["inserted"] == 1
    assert column(project, f"via.{name}", "id") == [1, 2, 3, 4, 5]
    project.tarn("verify", f"via.{name}")


def move_on(system):
    system.replay()
    system.change(added=[5], removed=[3])


@pytest.mark.many_runs
def test_every_version_and_all_history_read_as_the_release_read_them(project):
    readings = (project.path / "readings.jsonl").read_text().splitlines()
    assert readings
    for reading in map(json.loads, readings):
        command, recorded = reading["command"], reading["printed"]
        printed = project.json(*command, status=int(command == ["status"]))  # One sync has failed.
        if command[0] != "rows":
            printed = without_new_fields(printed, recorded)
        assert printed == recorded, command
    project.tarn("verify")


def test_upkeep_keeps_every_current_row(project):
    datasets = [each["id"] for each in project.json("datasets") if each["version"] is not None]
    counts = " union all ".join(f"select '{d}' as id, t::text as row from {d} t" for d in datasets)
    before = project.query(f"{counts} order by all")
    project.env["KEEP"] = "0s"
    project.tarn("maintain")
    project.tarn("verify")
    assert project.query(f"{counts} order by all") == before


def test_a_dataset_gets_a_tail_and_the_feed_crosses_the_releases_versions(project):
    def diff(first):
        found = project.json("diff", "via.stripe", first)
        return {(each["change"], (each["before"] or each["after"])["id"]) for each in found}

    path = project.path / "tarn.yaml"
    keyed = "name: string}, primary_key: id"
    path.write_text(path.read_text().replace(keyed, f"{keyed}, tail: true"))
    stored = {n: project.rows("via.stripe", "--version", n) for n in project.versions("via.stripe")}
    assert len(stored) > 1
    gone, renamed, *_ = rows = project.rows("via.stripe")
    # A tail is flushed at once unless the plain table is much larger.
    more = [{"id": f"new{n}", "name": ""} for n in range(100)]
    project.write("via.stripe", "merge", more)
    changes = [{"$delete": {"id": gone["id"]}}, renamed | {"name": "renamed"}]
    project.write("via.stripe", "merge", changes)
    now = {row["id"]: row for row in [*rows[2:], changes[1], *more]}
    for flushed in (2, 0):
        assert {row["id"]: row for row in project.rows("via.stripe")} == now
        for number, old_rows in stored.items():
            then = {row["id"]: row for row in old_rows}
            assert diff(number) == {
                ("added" if key not in then else "changed" if key in now else "removed", key)
                for key in then | now
                if then.get(key) != now.get(key)
            }
        project.tarn("verify", "via.stripe")
        assert project.json("flush", "via.stripe")[0]["changes_flushed"] == flushed


def test_syncs_of_files_and_programs_and_their_steps_go_on(project):
    with outside.Files(project) as files:
        move_on(files)
    assert_sync_goes_on(project, "script")
    assert project.run("pull-file")["inserted"] == 1
    project.run("models")  # It has not seen 9 either, which the release loaded last.
    ids = [1, 2, 3, 4, 5, 9]
    assert column(project, "via.file", "id") == column(project, "via.program", "id") == ids
    assert column(project, "doubled", "n") == [2 * n for n in ids]
    assert column(project, "total", "n") == [len(ids)]
    assert project.run("list")["version"] == 3  # Version 2 is a restore.
    assert column(project, "listed", "_synced_at") == [f"day {n}" for n in range(1, 6)]
    project.tarn("verify")


def test_rest_syncs_go_on_and_the_oauth_account_is_still_connected(project):
    with outside.Rest(project) as rest:
        rest.provider.refresh = known(project, "refresh_tokens")
        move_on(rest)
        assert_sync_goes_on(project, "desk")
        assert_sync_goes_on(project, "crm")
        assert {r.query.get("since") for r in rest.provider.requests if r.path == "/notes"} == {"4"}


def test_a_sqlite_source_and_sync_and_what_is_built_on_them_go_on(project):
    with outside.Sqlite(project) as database:
        move_on(database)
        assert_sync_goes_on(project, "sqlite")
        unchanged = {name: project.rows(name) for name in ("shop.people", "shop.tags")}
        assert_source_goes_on(project, "shop", "shop.items", most_read=2)
    assert {name: project.rows(name) for name in unchanged} == unchanged
    assert project.run("people")["rows_read"] == 2
    project.run("persons")
    assert [person["id"] for person in project.json("objects", "Person")] == ["1", "4", "5"]


def test_a_held_column_comes_once_accepted_beside_retired_hashed_and_raw_ones(project):
    (first, second) = before = project.rows("shop.people")
    assert (first["fax"], first["_raw"]) == ("555", {"born": "0000-00-00"})
    assert (len(second["email"]), second["_synced_at_2"]) == (64, "mine")
    (held,) = (each for each in project.json("schema-changes") if each["status"] == "waiting")
    with outside.Sqlite(project) as database:
        database.replay()
        project.tarn("schema-changes", "accept", held["number"])
        project.run("shop")
    after = [row | {"_synced_at": None} for row in project.rows("shop.people")]
    assert after == [row | {"_synced_at": None, "city": "Oslo"} for row in before]


def test_an_interrupted_first_read_goes_on_from_its_pending_rows(project):
    with outside.Sqlite(project):
        assert project.run("long")["rows_read"] <= 1000 - 40 + 1  # The last is read twice.
    assert column(project, "long.big", "id") == list(range(1, 1001))
    project.tarn("verify", "long.big")


def test_a_first_read_whose_pending_rows_were_vacuumed_starts_again(project):
    next((project.path / "lake" / "long.big").glob("*.parquet")).unlink()
    with outside.Sqlite(project):
        assert "so that starts again" in " ".join(project.run("long")["warnings"])
    assert column(project, "long.big", "id") == list(range(1, 1001))
    project.tarn("verify", "long.big")


def test_postgres_goes_on_by_cursor_and_by_log(project):
    with outside.Postgres(project) as database:
        move_on(database)
        assert_sync_goes_on(project, "postgres")
        assert_source_goes_on(project, "postgres", "postgres.items", most_read=2)
        # That position has no proof that the publication stayed the same, so it is not trusted.
        (warning,) = project.run("log")["warnings"]
        assert "its position is from Tarn 0.1.0" in warning
        assert marks(project, "log.items") == [(n, n in (2, 3)) for n in range(1, 6)]
        database.change(added=[6], removed=[4])
        record = project.run("log")
        assert (record["rows_read"], record["warnings"]) == (2, [])
        assert marks(project, "log.items") == [(n, n in (2, 3, 4)) for n in range(1, 7)]
        assert database.execute("select slot_name from pg_replication_slots") == [(database.SLOT,)]


def test_mariadb_goes_on_by_cursor(project, mariadb):
    with outside.MariaDB(project, mariadb) as database:
        move_on(database)
        assert_sync_goes_on(project, "mariadb")
        assert_source_goes_on(project, "mariadb", "mariadb.items", most_read=2)


def test_vendors_are_read_completely_once_and_go_on_from_their_positions(project):
    with outside.Vendors(project) as vendors:
        vendors.replay()
        for source in ("stripe", "hubspot", "salesforce"):
            record = project.run(source)
            assert record["rows_read"] >= 13 and not record["new_version"]
            assert "is read completely once" in project.tarn("logs", record["run_id"]).stdout
        vendors.change(added=[5], removed=[3])
        for dataset in ("stripe.customers", "hubspot.deals", "salesforce.Account"):
            assert_source_goes_on(project, dataset.partition(".")[0], dataset, most_read=4)
        # Airtable has no position: it is always read completely.
        assert_source_goes_on(project, "airtable", "airtable.Work_Tasks", most_read=13)
        assert project.run("pull-stripe")["rows_read"] <= 4
    assert column(project, "via.stripe", "name") == ["row 0"] * 10 + ["row 1", "row 4", "row 5"]


def renew_delivery_ids(project):
    """A webhook forgets an id after a week, so the stored ones are dated today."""
    now_us = time.time_ns() // 1000
    folder = project.path / "lake/readings/_delta_log/_tarn"
    for file in folder.glob("*-ids.bin"):
        entries = struct.iter_unpack("<16sq", file.read_bytes())
        file.write_bytes(b"".join(struct.pack("<16sq", digest, now_us) for digest, _ in entries))
    for file in folder.glob("state-*.json"):
        file.write_text(re.sub(r'(?<="newest_us":)\d+', str(now_us), file.read_text()))


def test_the_delivery_run_event_and_alert_that_waited_are_each_done_once(project, daemons):
    renew_delivery_ids(project)
    with outside.Files(project) as files:
        move_on(files)
    project.file("alert.sh", "cat >>alerts.jsonl")
    alerts = project.file("alerts.jsonl", "")
    (queued,) = (run for run in project.json("runs", "pull-script") if run["status"] == "queued")
    server = Server(daemons, "dev", admin=known(project, "token"))
    server.await_run(queued, "succeeded")
    for number in (1, 2, 4):  # 1 and 2 were taken, and 3 is in the inbox.
        outside.deliver(server, number)
    points = "/api/objects/Person/1/telemetry/level"
    wait_until(lambda: server.items(points)[-1]["value"] == "4")
    wait_until(lambda: 9 in column(project, "via.program", "id"))
    project.file("in/broken/all.csv", "id\n1\n")
    project.run("broken")
    wait_until(lambda: alerts.read_text().count("\n") >= 2)
    assert server.get("/api/syncs/list").json["status"]["paused"]
    server.daemon.stop()

    assert column(project, "readings", "level") == ["1", "2", "3", "4"]
    assert column(project, "via.script", "id") == [1, 2, 3, 4, 5]
    assert column(project, "via.program", "id") == [1, 2, 3, 4, 9]
    sent = [json.loads(line) for line in alerts.read_text().splitlines()]
    assert [(each["id"], each["recovered"]) for each in sent] == [("broken", r) for r in (0, 1)]
    assert project.versions("listed") == [2, 1, 0]
    project.tarn("verify")
