"""A follower under pgbench, with kills, server restarts, flushes and upkeep at random moments."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from support.follower import catch_up
from support.mirror import define_source
from support.postgres import connector
from support.postgres_server import program
from support.troubles import IS_LONG, SECONDS, Troubles, assert_level, keep_running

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


def keep_reading(project, stop):
    """The balances that it has seen."""
    seen = set()
    while not stop.wait(1 if IS_LONG else 0.3):
        (row,) = project.query(BALANCES)
        assert row["accounts"] == row["branches"] == row["tellers"], row
        assert row["vouchers"] == 100, row
        seen.add(row["accounts"])
    return seen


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
            load = ["-n", "-c2", "-R200", "-T86400", "-btpcb-like@4", "-f", script, url]
            writing = threads.submit(keep_running, [program("pgbench"), *load], stop)
            troubles = Troubles(
                project, lambda crashes: server.restart("immediate" if crashes else "fast"), daemons
            )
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
