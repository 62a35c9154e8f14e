"""A follower of the source `shop`, for the tests of any database."""

import time

from support.daemons import state
from support.programs import wait_until


def as_of(project):
    """The instant, in seconds, up to which its follower has every change."""
    rows = state(project, "select as_of from followers where id = 'shop'")
    return rows[0][0] / 1e6 if rows else 0


def catch_up(project, daemon=None):
    """Waits until all that has been committed at the source can be read."""
    now = time.time()
    wait_until(lambda: as_of(project) > now or (daemon and daemon.process.poll() is not None))
    assert as_of(project) > now, daemon.output()


def follow(project, daemons):
    """Starts `tarn run shop --follow`, and lets it catch up."""
    daemon = daemons("run", "shop", "--follow")
    catch_up(project, daemon)
    return daemon


def status(project, status=0):
    (found,) = (s for s in project.json("status", status=status) if s["id"] == "shop")
    return found


def lake_files(project, folder=""):
    return {path for path in (project.lake / folder).rglob("*") if path.is_file()}
