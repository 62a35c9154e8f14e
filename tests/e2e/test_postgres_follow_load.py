"""A follower under pgbench, with kills, server restarts, flushes and upkeep at random moments.

TARN_FOLLOW_SECONDS sets how long. From ten minutes on, retention is five minutes, and the test also
asserts that the follower's memory and open files, and the lake's files and size, stay level.
"""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from support.effort import EFFORT
from support.follower import catch_up, follow
from support.mirror import define_source
from support.postgres import connector
from support.postgres_server import program

SECONDS = float(os.environ.get("TARN_FOLLOW_SECONDS", 10 * EFFORT))
IS_LONG = SECONDS >= 600
COLUMNS = {
    "pgbench_accounts": "aid, abalance",
    "pgbench_branches": "bid, bbalance",
    "pgbench_tellers": "tid, tbalance",
    "vouchers": "id, amount",
}
# Deletes and inserts rows, and keeps their sum.
MOVE_A_VOUCHER = r"""
\set a random(1, 200)
\set b random(1, 200)
begin;
select pg_advisory_xact_lock(1);
with gone as (delete from vouchers where id = :a and :a <> :b returning amount)
insert into vouchers select :b, amount from gone
on conflict (id) do update set amount = vouchers.amount + excluded.amount;
insert into vouchers values (:a, 0) on conflict do nothing;
delete from vouchers where id = :b + 1 and amount = 0;
commit;
"""
BALANCES = """
    select (select sum(abalance) from shop.pgbench_accounts)::bigint accounts,
        (select sum(bbalance) from shop.pgbench_branches)::bigint branches,
        (select sum(tbalance) from shop.pgbench_tellers)::bigint tellers,
        (select sum(amount) from shop.vouchers where not _deleted)::bigint vouchers
"""


def keep_writing(url, script, stop):
    """pgbench ends when its server does, and is started again."""
    command = [program("pgbench"), "-n", "-c2", "-R200", "-T86400", "-btpcb-like@4", "-f", script]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    while not stop.wait(0.1):
        with subprocess.Popen([*command, url], **quiet) as pgbench:
            while pgbench.poll() is None and not stop.wait(0.05):
                pass
            pgbench.kill()


def keep_reading(project, stop):
    """The balances that it has seen."""
    seen = set()
    while not stop.wait(1 if IS_LONG else 0.3):
        (row,) = project.query(BALANCES)
        assert row["accounts"] == row["branches"] == row["tellers"], row
        assert row["vouchers"] == 100, row
        seen.add(row["accounts"])
    return seen


def measure(project, follower):
    process = Path(f"/proc/{follower.process.pid}")
    sizes = []
    for folder, _, names in os.walk(project.path / ".tarn"):
        for name in names:
            try:
                sizes.append(Path(folder, name).stat().st_size)
            except FileNotFoundError:
                continue
    return {
        "resident_pages": int((process / "statm").read_text().split()[1]),
        "open_files": len(list((process / "fd").iterdir())),
        "files": len(sizes),
        "bytes": sum(sizes),
    }


class Troubles:
    def __init__(self, project, server, daemons):
        self.project, self.server, self.daemons = project, server, daemons
        self.random = random.Random(int(os.environ.get("TARN_FOLLOW_SEED", "1")))
        self.follower = follow(project, daemons)

    def kill(self):
        self.follower.kill()
        self.follower = self.daemons("run", "shop", "--follow")

    def restart(self):
        self.server.restart(self.random.choice(["fast", "immediate"]))

    def flush(self):
        self.project.tarn("flush")

    def maintain(self):
        self.project.tarn("maintain")

    def cause(self, seconds, reading):
        """A long run kills only in its first third, so that one process lives to be measured."""
        began, samples = time.monotonic(), []
        while (elapsed := time.monotonic() - began) < seconds and not reading.done():
            kinds = [self.flush, self.maintain]
            if not IS_LONG or elapsed < seconds / 3:
                kinds += [self.restart, self.kill, self.kill]
            elif self.random.random() < 0.05:
                kinds += [self.restart]
            for trouble in self.random.sample(kinds, len(kinds)):
                time.sleep(self.random.uniform(0, 10 if IS_LONG else 2))
                assert self.follower.process.poll() is None, self.follower.output()
                samples.append(measure(self.project, self.follower))
                trouble()
        return samples


def assert_level(samples):
    """The peaks of the last quarter are hardly above those of the one before."""
    earlier, later = samples[len(samples) // 2 : -len(samples) // 4], samples[-len(samples) // 4 :]
    for name in samples[0]:
        before, after = (max(sample[name] for sample in part) for part in (earlier, later))
        print(f"{name}: {before} in the third quarter, {after} in the last")
        assert after <= 1.25 * before + 4, name


@pytest.mark.many_runs
def test_every_query_sees_whole_transactions_and_the_mirror_ends_equal(
    project, own_postgres, daemons
):
    server, url = own_postgres, own_postgres.url("postgres")
    subprocess.run([program("pgbench"), "-iq", url], check=True, capture_output=True)
    server.sql(
        "create table vouchers (id integer primary key, amount integer)",
        "insert into vouchers select generate_series(1, 100), 1",
    )
    source = {"cdc": True, "follow": True, "tables": list(COLUMNS)}
    source |= {"flush_after": "1m", "sweep": "2m"} if IS_LONG else {"flush_after": "3s"}
    kept = "5m" if IS_LONG else "1m"
    define_source(project, connector(url), source, retention={"versions": kept, "grace": kept})
    stop = Event()
    with ThreadPoolExecutor() as threads:
        try:
            script = project.file("vouchers.sql", MOVE_A_VOUCHER)
            writing = threads.submit(keep_writing, url, script, stop)
            troubles = Troubles(project, server, daemons)
            reading = threads.submit(keep_reading, project, stop)
            samples = troubles.cause(SECONDS, reading)
        finally:
            stop.set()
    writing.result()
    assert len(reading.result()) > 1
    catch_up(project, troubles.follower)
    troubles.follower.stop()

    for table, columns in COLUMNS.items():
        found = project.query(f"select {columns} from shop.{table} where not _deleted order by 1")
        expected = server.sql(f"select {columns} from {table} order by 1")
        assert [tuple(row.values()) for row in found] == expected, table
    said = "".join(daemon.output() for daemon in daemons.started)
    assert "read completely" not in said and "corrected" not in said, said
    project.tarn("verify")
    if IS_LONG:
        assert_level(samples)
