"""The `rest` connector, against an API that keeps state."""

import base64
import random
import signal
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from support import web
from support.effort import EFFORT
from support.programs import wait_until
from support.web import Reply

KEY = "k3y/of+the=api"
PAGE = 3
ITEMS = {"columns": {"id": "int64", "at": "timestamp?"}}
BY_CURSOR = {"type": "cursor", "next": "meta.next", "param": "from"}
SINCE = {"cursor": "at", "params": {"since": "$(checkpoint)"}}


def stamp(minutes):
    return f"{datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


class Api(web.Server):
    compresses = True

    def __init__(self):
        super().__init__()
        self.items = [{"id": n, "at": stamp(n // 2)} for n in range(8)]
        self.admits = lambda request: request.bearer == KEY

    def answer(self, request):
        if not self.admits(request):
            return Reply({"error": f"not {request.target} with {request.headers}"}, 401)
        asked = request.json if request.body else request.query
        found = [i for i in self.items if not i["at"] or i["at"] >= asked.get("since", "")]
        start = int(asked.get("from", (int(asked.get("page", 1)) - 1) * PAGE))
        after = start + PAGE if start + PAGE < len(found) else None
        link = after and f"?from={after}"
        meta = {"next": after, "@odata.link": link and f"{self.url}/items{link}"}
        links = f'</a,b>; rel="prev"; title="x, rel=next", <{link}>; rel="next"'
        body = {"data": found[start : start + PAGE], "meta": meta}
        return Reply(body, headers={"Link": links} if link else {})


@pytest.fixture
def api(project):
    project.env["KEY"] = KEY
    with Api() as server:
        yield server


def define(project, api, read=(), mode="append", dataset=ITEMS, **connector):
    auth = {"type": "bearer", "token": "${KEY}"}
    connector = {"type": "rest", "base_url": api.url, "auth": auth, **web.IMPATIENT, **connector}
    read = {"path": "/items", "rows": "data", "paginate": BY_CURSOR, **dict(read)}
    sync = {"from": "api", "into": "items", "mode": mode, "read": read, "retries": 0}
    definitions = {
        "connectors": {"api": connector},
        "datasets": {"items": dataset},
        "syncs": {"pull": sync},
    }
    project.define(definitions)
    return definitions


def ids(project):
    return sorted(row["id"] for row in project.rows("items"))


@pytest.mark.parametrize(
    "read",
    [
        {"paginate": BY_CURSOR},
        {"paginate": BY_CURSOR | {"in": "body"}, "body": {"since": ""}},
        {"paginate": {"type": "next_url", "next": "meta.@odata.link"}},
        {"paginate": {"type": "link_header"}},
        {"paginate": {"type": "offset", "param": "from"}},
        {"paginate": {"type": "page", "param": "page"}},
    ],
)
def test_each_kind_of_paging_reads_all_over_one_connection(project, api, read):
    define(project, api, read)
    project.run("pull")
    assert ids(project) == list(range(8))
    assert len({request.port for request in api.requests}) == 1


BASIC = base64.b64encode(f"me:{KEY}".encode()).decode()
AUTHS = {
    "bearer": ({"token": KEY}, lambda r: r.bearer == KEY),
    "basic": ({"username": "me", "password": KEY}, lambda r: BASIC in r.headers["Authorization"]),
    "header": ({"name": "X-Key", "value": KEY}, lambda r: r.headers["X-Key"] == KEY),
    "query": ({"name": "key", "value": KEY}, lambda r: r.query["key"] == KEY),
}


@pytest.mark.parametrize("kind", AUTHS)
def test_each_auth_is_sent_and_never_shown(project, api, kind):
    auth, api.admits = AUTHS[kind]
    define(project, api, {"paginate": {"type": "link_header"}}, auth={"type": kind, **auth})
    assert project.run("pull")["inserted"] == 8
    api.admits = lambda _: False
    error = project.fails("run", "pull")
    assert "HTTP 401" in error
    assert "***" in error
    assert "k3y" not in error
    assert BASIC not in error


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (web.THROTTLED, "HTTP 429"),
        (Reply({}, 429, {"Retry-After": "86400"}), "quota is used up"),
        (web.UNAVAILABLE, "HTTP 503"),
        (web.HTML, "HTML"),
        (web.STALL, "sent nothing for 1 s"),
        (web.CUT_OFF, "cut off"),
        (web.CUT_QUIETLY, "cut off"),
        (web.REVOKED, "HTTP 401"),
        (Reply({}, 404), "HTTP 404"),
        (Reply({"data": None}), 'no list of rows at "data"'),
        (Reply({"data": [{"id": 3}], "meta": {"next": 3}}), "page cursor repeats"),
        (Reply(None, 302, {"Location": "/items?from=3"}), "redirected more than"),
    ],
)
def test_a_lasting_fault_on_a_later_page_commits_nothing(project, api, fault, words):
    define(project, api, SINCE | {"ignore_status": 404}, attempts=1, timeout="1s")
    api.inject(fault, None, lambda request: "from" in request.query)
    run = project.run("pull", status=1)
    assert words in run["error"]
    assert run["version"] is None
    assert project.lines("checkpoint", "show", "pull") == [None]


def test_no_link_or_redirect_leads_to_another_origin(project, api):
    define(project, api, {"paginate": {"type": "link_header"}})
    with Api() as other:
        api.inject(Reply(None, 307, {"Location": other.url}))
        api.inject(Reply({"data": []}, 200, {"Link": f"<{other.url}>; rel=next"}))
        for _ in range(2):
            assert "another origin" in project.fails("run", "pull")
        assert other.requests == []
    api.inject(Reply(None, 301, {"Location": "/moved"}))
    assert project.run("pull")["inserted"] == 8


def test_requests_keep_to_retry_after_and_the_rate_limit(project, api):
    define(project, api, rate_limit="2/s")
    times = []
    api.inject(None, None, lambda _: times.append(time.monotonic()))
    api.inject(Reply({}, 429, {"Retry-After": "1"}))
    project.run("pull")
    assert times[1] - times[0] >= 1
    assert times[3] - times[1] >= 1


def in_seconds(seconds, spell):
    return spell(datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds))


RESETS = {
    "seconds since 1970": ("X-RateLimit", lambda at: f"{at.timestamp():.0f}"),
    "milliseconds": ("X-Rate-Limit", lambda at: f"{at.timestamp() * 1000:.0f}"),
    "seconds to wait": ("RateLimit", lambda at: f"{at.timestamp() - time.time():.1f}"),
    "ISO 8601": ("X-RateLimit", lambda at: at.isoformat()),
    "HTTP date": ("RateLimit", lambda at: format_datetime(at, usegmt=True)),
}


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("form", RESETS)
def test_a_spent_rate_limit_is_waited_out_unless_its_reset_is_far(project, api, form, status):
    def spent(seconds):
        headers = {f"{family}-Remaining": 0, f"{family}-Reset": in_seconds(seconds, spell)}
        return Reply({}, status, headers)

    family, spell = RESETS[form]
    define(project, api, {"ignore_status": 403})
    api.inject(spent(7200))
    assert "quota is used up" in project.fails("run", "pull")
    api.inject(spent(-120))
    assert project.run("pull")["inserted"] == 8


def test_no_request_is_made_before_the_rate_limit_is_reset(project, api):
    def answer(request):
        if not resets:
            resets.append(int(time.time()) + 2)
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": resets[0]}
        return Reply({}, 403, headers) if time.time() < resets[0] else Api.answer(api, request)

    resets, api.answer = [], answer
    define(project, api)
    assert project.run("pull")["inserted"] == 8
    assert len(api.requests) == 1 + 3


@pytest.mark.parametrize(
    ("refusal", "passes"),
    [
        (Reply({"message": "You have exceeded a secondary rate limit."}, 403), True),
        (Reply({"error": {"errors": [{"reason": "userRateLimitExceeded"}]}}, 403), True),
        (Reply({}, 403, {"Retry-After": "0"}), True),
        (Reply({}, 403, {"X-RateLimit-Remaining": "0.0"}), True),
        (Reply({}, 403, {"X-RateLimit-Remaining": "10", "X-RateLimit-Reset": "0"}), False),
        (Reply({"message": "You may not read rate limits"}, 403), False),
    ],
)
def test_a_403_is_tried_again_only_if_it_tells_of_a_rate_limit(project, api, refusal, passes):
    define(project, api)
    api.inject(refusal)
    assert project.run("pull", status=0 if passes else 1)["inserted"] == (8 if passes else 0)


def test_a_signal_ends_a_stalled_request(project, api):
    define(project, api, timeout="1h")
    api.inject(web.STALL)
    with project.start("run", "pull", "--json") as process:
        wait_until(lambda: api.requests)
        process.send_signal(signal.SIGINT)
        assert '"cancelled"' in process.communicate(timeout=30)[0]


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_a_cursor_loses_and_repeats_no_row_through_faults(project, api, mode):
    generator, now = random.Random(mode), 3
    dataset = ITEMS | ({"primary_key": "id"} if mode == "merge" else {})
    define(project, api, SINCE | {"lookback": "2m"}, mode, dataset)
    api.inject_at_random(generator, 0.4)
    for _ in range(6 * EFFORT):
        for _ in range(4):
            now += generator.randrange(2)
            at = generator.choice([stamp(now), stamp(now), stamp(now - 2), None, stamp(10**8)])
            api.items.append({"id": len(api.items), "at": at})
        twin = generator.choice(api.items)
        if mode == "merge":
            twin["at"] = stamp(now)
        else:
            api.items += [{"id": -1, "at": stamp(now)} for _ in range(2)]
        generator.shuffle(api.items)
        project.run("pull")
    stored = [(r["id"], (r["at"] or "")[:19]) for r in project.rows("items")]
    assert sorted(stored) == sorted((i["id"], (i["at"] or "")[:19]) for i in api.items)
    assert not project.run("pull")["new_version"]
    assert api.requests[-1].query["since"] == stamp(now - 2)


VERSIONED = {"columns": {"id": "int64", "at": "string"}, "primary_key": "id"}


def test_a_row_that_changes_on_a_passed_page_is_not_lost_without_a_clock(project, api):
    def change_first_and_last(request):
        if request.query.get("from") == "3" and api.items[0]["at"] == "v0":
            api.items[0]["at"], api.items[7]["at"] = "v8", "v9"

    api.items = [{"id": n, "at": f"v{n}"} for n in range(8)]
    define(project, api, SINCE, "merge", VERSIONED)
    api.inject(None, None, change_first_and_last)
    for _ in range(2):
        project.run("pull")
    assert sorted(project.rows("items"), key=lambda row: row["id"]) == api.items
    assert project.run("pull")["rows_read"] == 1


@pytest.mark.parametrize(("mode", "key"), [("append", "id"), ("merge", "at")])
def test_a_cursor_that_rows_keep_goes_from_initial_to_the_end_of_a_rising_list(
    project, api, mode, key
):
    api.items = [{"id": n, "at": f"v{n}"} for n in range(8)]
    define(project, api, SINCE | {"initial": "v1"}, mode, VERSIONED | {"primary_key": key})
    assert [project.run("pull")["inserted"] for _ in range(2)] == [7, 0]
    assert api.requests[-1].query == {"since": "v7"}


def test_a_list_that_once_fell_is_not_taken_for_sorted_when_it_rises_by_chance(project, api):
    def add_to_first_and_last_page(request):
        if "from" in request.query and len(api.items) == 6:
            api.items.insert(0, {"id": 7, "at": "v7"})
            api.items.append({"id": 8, "at": "v8"})

    def by_id(request):
        asked = request.query
        found = [i for i in api.items if i["at"] >= asked.get("since", "")]
        start = [i["id"] for i in found].index(int(asked["from"])) if "from" in asked else 0
        after = found[start + PAGE :]
        return {
            "data": found[start : start + PAGE],
            "meta": {"next": after[0]["id"] if after else None},
        }

    api.answer, api.items = by_id, [{"id": n, "at": f"v{n}"} for n in (2, 1)]
    define(project, api, SINCE, dataset=VERSIONED)
    project.run("pull")
    api.items += [{"id": n, "at": f"v{n}"} for n in range(3, 7)]
    api.inject(None, None, add_to_first_and_last_page)
    for _ in range(2):
        project.run("pull")
    assert ids(project) == list(range(1, 9))


def test_an_append_warns_of_rows_whose_text_cursor_the_api_orders_otherwise(project, api):
    define(project, api, SINCE, dataset=VERSIONED)
    for number in 9, 10:
        api.inject(Reply({"data": [{"id": number, "at": f"v{number}"}], "meta": {"next": None}}))
    assert project.run("pull")["warnings"] == []
    assert "sorts before the checkpoint" in project.run("pull")["warnings"][0]


def test_paging_passes_an_empty_page_and_ends_when_more_is_false(project, api):
    define(project, api, {"paginate": BY_CURSOR | {"more": "more"}})
    api.inject(Reply({"data": [], "more": True, "meta": {"next": 1}}))
    api.inject(Reply({"data": [{"id": 5}], "more": False, "meta": {"next": 2}}))
    project.run("pull")
    assert ids(project) == [5]


def test_numbers_stay_exact_and_field_options_apply(project, api):
    read = {
        "fields": {"at": {"field": "meta.at", "format": "epoch_seconds"}},
        "deleted_when": {"field": "gone", "equals": True},
        "cursor": "meta.at",
        "lookback": "1m",
    }
    columns = {"id": "int64", "sum": "decimal", "at": "timestamp"}
    define(project, api, read, "merge", {"columns": columns, "primary_key": "id"})
    row = b'{"id":%d,"sum":12345678901234567890.123456789,"meta":{"at":1600000000}}'
    api.inject(Reply(b'{"data":[%s,%s,{"id":2,"gone":true}]}' % (row % 1, row % 2)))
    project.run("pull")
    assert [r["sum"] for r in project.rows("items")] == ["12345678901234567890.123456789"]
    assert project.lines("checkpoint", "show", "pull") == [{"mark": 1599999940}]


def test_for_each_follows_its_parent_with_a_checkpoint_for_each_row(project, api):
    read = SINCE | {
        "for_each": {"dataset": "shops"},
        "path": "/shops/$(parent.name)/items",
        "body": {"shop": '"$(parent.name)"', "since": "$(checkpoint)"},
        "fields": {"shop": "$(parent.name)"},
        "ignore_status": [404],
        "paginate": BY_CURSOR | {"in": "body"},
    }
    definitions = define(
        project, api, read, dataset={"columns": ITEMS["columns"] | {"shop": "string"}}
    )
    definitions["datasets"]["shops"] = {"columns": {"name": "string"}}
    definitions["syncs"]["shops"] = {"from": "api", "into": "shops", "read": {"path": "/shops"}}
    project.define(definitions)
    shops = [{"name": "a/b?c &"}, {"name": "gone"}]
    api.inject(lambda: Reply(shops), None, lambda request: request.path == "/shops")
    api.inject(Reply({}, 404), None, lambda request: "gone" in request.path)
    assert [run["inserted"] for run in project.json("run")] == [2, 8]
    assert api.requests[1].target == "/shops/a%2Fb%3Fc%20%26/items"
    assert api.requests[1].json == {"shop": '"a/b?c &"'}
    shops.append({"name": "new"})
    api.items.append({"id": 8, "at": stamp(3)})
    assert [run["inserted"] for run in project.json("run")][1] == 1 + 9
    assert {row["shop"] for row in project.rows("items")} == {"a/b?c &", "new"}
    shops.append({"name": ".."})
    assert "cannot be a part of a path" in project.fails("run")


def test_for_each_follows_a_sources_table(project, api, db):
    db.script("create table shops (name text primary key); insert into shops values ('a')")
    read = {"for_each": {"dataset": "db.shops"}, "path": "/shops/$(parent.name)/items"}
    definitions = define(project, api, read | {"paginate": BY_CURSOR})
    definitions["connectors"]["db"] = db.connector
    project.define(definitions | {"sources": {"db": {"from": "db"}}})
    assert [run["id"] for run in project.json("run")] == ["db", "pull"]
    assert len(project.rows("items")) == len(api.items) > 0


def test_faults_of_a_definition_are_reported_together(project, api):
    read = {"path": "/$(parent.id)/$(nothing)", "lookback": "1m", "paginate": {"type": "page"}}
    define(project, api, read, base_url="ftp://127.0.0.1", rate_limit="fast")
    error = project.fails("check", status=2)
    for words in ("not an HTTP URL", "not a rate", "add for_each", "needs a cursor", "param"):
        assert words in error


def test_check_tries_the_address_and_the_credential(project, api):
    define(project, api)
    api.inject(Reply(b"Not found", 404))
    project.tarn("check", "--connect")
    for fault, words in ((web.REVOKED, "HTTP 401"), (web.HANG_UP, "the request failed")):
        api.inject(fault)
        assert words in project.fails("check", "--connect")
