"""The server in PostgreSQL's protocol. test_wire_clients.py has the drivers and tools."""

import contextlib
import datetime as dt
import random
import select
import struct
import subprocess
import uuid
from decimal import Decimal

import psycopg
import pytest
from support.api import token_for
from support.daemons import Daemons
from support.programs import wait_until
from support.project import Project
from support.wire import ALL_KINDS, DEFINITIONS, ENDLESS, VALUES, Bare, WireServer, fill, text


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("wire") / "project")
    fill(project)
    with contextlib.closing(Daemons(project)) as daemons:
        yield WireServer(daemons)


@pytest.fixture(scope="module")
def warm(server):
    with server.session() as session:
        yield session


@pytest.fixture
def session(warm):
    yield warm
    warm.rollback()
    warm.execute("reset all")


def one(session, sql, *parameters, **options):
    return session.execute(sql, parameters or None, **options).fetchone()[0]


def column(session, sql):
    return [row[0] for row in session.execute(sql)]


def fault(session, sql, *parameters):
    with pytest.raises(psycopg.Error) as caught:
        session.execute(sql, parameters or None)
    return caught.value


def refusal(connect):
    with pytest.raises(psycopg.OperationalError) as caught:
        connect()
    return str(caught.value)


def cells(session, sql, binary):
    """The types and the bytes of a result of one row."""
    result = session.pgconn.exec_params(sql.encode(), [], result_format=binary)
    assert not result.error_message, result.error_message
    return [(result.ftype(i), result.get_value(0, i)) for i in range(result.nfields)]


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_of_column_comes_back_as_it_was_written(session, binary):
    rows = session.execute(ALL_KINDS, binary=binary).fetchall()
    assert [row[:-1] for row in rows] == VALUES
    assert [row[-1] and row[-1]["size"] for row in rows] == [5, None]


def expressions():
    """What both PostgreSQL and DuckDB understand."""
    chance = random.Random(22)
    for _ in range(40):
        scale = chance.randint(0, 37)
        digits = chance.randrange(10 ** chance.randint(1, 38)) * chance.choice([1, -1])
        yield f"'{Decimal(f'{digits}e-{scale}'):f}'::decimal(38,{scale})"
        moment = dt.datetime.min + dt.timedelta(microseconds=chance.randrange(315 * 10**15))
        yield from (f"'{moment}'::timestamp", f"'{moment.date()}'::date")
        yield f"'{moment.replace(year=1900 + moment.year % 137, day=1)}Z'::timestamptz"
    for kind, values in {
        "int2": ["-32768", "0"],
        "int4": ["-2147483648", "10"],
        "int8": ["-9223372036854775808", "9223372036854775807", "100"],
        "decimal(4,4)": ["0", "-0.0001"],
        "float8": ["3", "-0.25", "1e+100", "1.5e-7", "Infinity", "-Infinity"],
        "date": ["infinity", "-infinity", "12345-06-07"],
        "timestamptz": ["infinity", "-infinity", "1969-12-31 23:59:59.5Z"],
        "time": ["00:00:00", "23:59:59.00012"],
        "interval": ["0 days", "1 year 2 months 3 days 04:05:06.7", "-1 month 2 days -100 hours"],
        "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    }.items():
        yield from (f"'{value}'::{kind}" for value in values)
    yield from ("date '0001-01-01' - 400", "timestamp '0001-01-01' - interval '1 second'")
    yield from ("array[1, null]", "array[true]", "array[1.5::float8]", "array[]::int8[]")
    yield "array[1.50::decimal(5,2)]"
    yield """array['a', '', 'null', null, 'b c', '{"\\}']"""


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns"])
def test_values_have_the_very_bytes_that_postgresql_sends(session, postgres, zone):
    sql = "select " + ", ".join(expressions())
    with psycopg.connect(postgres.url) as peer:
        for each in (session, peer):
            each.execute(f"set time zone '{zone}'")
        for binary in (0, 1):
            assert cells(session, sql, binary) == cells(peer, sql, binary)


def test_what_postgresql_has_no_type_for_comes_as_json_or_text(session):
    sql = "select {'a': 1}, [[1]], [date '2026-01-31'], 'x'::enum('x'), 1::hugeint << 100"
    assert session.execute(sql).fetchone() == ({"a": 1}, [[1]], ["2026-01-31"], "x", 2**100)


def test_a_value_that_would_change_is_refused_or_warned_of_by_its_column(session):
    error = fault(session, "select 'a' || chr(0) as note")
    assert error.sqlstate == "22021"
    assert "column note: a value holds a NUL" in str(error)
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    session.execute("select '2026-01-01 00:00:00.123456789'::timestamp_ns as fine")
    assert "column fine: timestamps were cut" in notices[0]


@pytest.mark.parametrize("form", ["%t", "%b"])
def test_parameters_of_every_type_are_values_and_never_sql(session, form):
    values = (
        *(True, -5, 2**40, -(10**30), 0.1, Decimal("-0.000120"), Decimal("1e20"), None),
        *("'; select 1 --\n\\ $1 \u00a0é", b"\0'\\\xff", dt.date(1, 2, 3), dt.time(1, 2, 3, 4)),
        *(dt.datetime(1999, 1, 2, 3, 4, 5, 6), dt.datetime(2026, 1, 2, tzinfo=dt.UTC)),
        *(dt.timedelta(3, 4, 5), uuid.UUID(int=7), [1, None], [Decimal("1.5"), Decimal(100)]),
    )
    sql = f"select {', '.join([form] * len(values))}, {form}::text[], '$1' /* $2 */"
    texts = ['a,"}', "", "NULL", None]
    assert session.execute(sql, [*values, texts]).fetchone() == (*values, texts, "$1")


def test_a_parameter_without_a_type_takes_that_of_its_place_and_is_not_rounded(session):
    count = "select count(*) from shop.kinds where "
    assert one(session, count + "price = %s and day = %s", "-1234567890.5", "2026-01-31") == 1
    assert one(session, count + "price = %s", "-1234567890.501") == 0
    assert one(session, count + "id = any(%s) limit %s", "{1, 5}", "1") == 1
    assert one(session, count + "seen > %s - interval 1 day", "2026-02-01 +01") == 1
    assert one(session, "select twice(%s) + $least", "1.25") == Decimal("4.5")
    for condition, value, state in [
        ("id = %s", "1.4", "22P02"),
        ("id = any(%s)", "{{1}}", "22P02"),
        ("price = %s", "1e-39", "22003"),
        ("day = %s", "0044-03-15 BC", "22008"),
    ]:
        error = fault(session, count + condition, value)
        assert (error.sqlstate, str(error)[:13]) == (state, "parameter $1:")


@pytest.mark.parametrize(
    ("sql", "state", "words"),
    [
        ("insert into notes values (1)", "25006", "INSERT cannot run here: the server only reads"),
        ("/* */ DROP table notes", "25006", "only reads"),
        ("copy notes from stdin", "25006", "only reads"),
        ("with n as (select 1) delete from notes", "25006", "only reads"),
        ("copy notes to stdout", "0A000", "COPY is not supported"),
        ("from read_text('tarn.yaml')", "42501", '"read_text" is not available'),
        ("select 1 from pg_class, pg_catalog.read_text('tarn.yaml')", "42501", "not available"),
        ("from 'scan.txt'", "42P01", "no dataset named"),
        ("select 1\nfrom shop.kind", "42P01", "line 2 of the SQL: there is no dataset"),
        ("select nope from notes", "42703", "nope"),
        ("select nope(1)", "42883", "nope"),
        ("selec 1", "42601", "syntax error"),
        ("select name::int from shop.kinds", "22P02", "convert"),
        ("select $1", "42P02", "1 parameters"),
        ("from pg_catalog.pg_locks", "42P01", "no table pg_catalog.pg_locks"),
        ("select 1 from pg_class where " + "(" * 300, "54001", "nested"),
        ("set timezon = 'UTC'", "42704", "did you mean TimeZone?"),
        ("set time zone '/etc/localtime'", "22023", "Europe/Paris"),
        ("set client_encoding = latin1", "22023", "it takes UTF8"),
        ("select set_config('search_path', 'x', false)", "22023", "use SET"),
        ("declare c cursor for from notes", "25P01", "BEGIN"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_has_its_sqlstate_and_leaves_the_session_fit(session, sql, state, words):
    error = fault(session, sql)
    assert (error.sqlstate, words in str(error)) == (state, True), error
    assert one(session, "select 1") == 1


def test_a_dataset_is_found_by_its_schema_and_by_the_search_path(session):
    for name in ("notes", "public.notes", "lake.public.notes", '"shop.eu".order_lines'):
        assert session.execute(f"from {name}").description[0].name == "id"
    assert fault(session, "from kinds").sqlstate == "42P01"
    session.execute('set search_path = "shop.eu", shop')
    assert one(session, "select count(kinds.id) from kinds left join order_lines on false") == 2
    row = session.execute("select current_schema(), current_user, current_database()")
    assert row.fetchone() == ("shop.eu", "ann", "lake")
    assert [c.name for c in row.description] == [
        "current_schema",
        "current_user",
        "current_database",
    ]


def test_only_a_query_of_the_catalog_is_read_as_postgresql_would(session):
    assert one(session, "select 'abc' ~ 'b'") is False
    assert one(session, "select 'abc' ~ 'b' from pg_am") is True


def test_what_the_token_may_not_view_does_not_exist(server, session):
    listings = [
        "select table_schema || '.' || table_name from information_schema.tables",
        "select column_name from information_schema.columns",
        "select conname from pg_constraint",
        "select description from pg_description",
        "select nspname from pg_namespace",
        "select to_regclass('hr.salaries') is not null",
        "select id from _tarn.datasets",
    ]
    with server.session(token_for(server.project, "admin")) as admin:
        hidden = [set(column(admin, sql)) - set(column(session, sql)) for sql in listings]
    assert hidden == [
        {each}
        for each in ("hr.salaries", "pay", "salaries_pkey", "Secret", "hr", True, "hr.salaries")
    ]
    for name in ("hr.salaries", "hr.salarie"):
        error = fault(session, f"from {name}")
        assert (error.sqlstate, error.diag.message_hint) == ("42P01", "tarn datasets lists them")


def test_only_a_token_that_may_view_datasets_signs_in(server):
    assert "unknown, revoked or expired" in refusal(lambda: server.session("wrong"))
    watcher = token_for(server.project, "watcher")
    assert "lacks the grant view:dataset" in refusal(lambda: server.session(watcher))


def test_a_transaction_reads_one_version_of_each_dataset(server, session):
    count = "select count(*) from notes"
    session.execute("begin isolation level read committed, read write")
    before = one(session, count)
    server.project.write("notes", "append", [{"id": 1}])
    assert one(session, count) == before
    session.execute("commit")
    assert one(session, count) == before + 1


def test_a_failed_transaction_goes_on_only_from_a_savepoint_and_undoes_its_settings(session):
    session.execute("begin; set application_name = 'a'; savepoint s; set application_name = 'b'")
    assert session.info.parameter_status("application_name") == "b"
    fault(session, "selec")
    assert fault(session, "select 1").sqlstate == "25P02"
    session.execute("rollback to s; set local time zone 'Asia/Tokyo'")
    assert one(session, "select hour(timestamptz '2026-01-01 00:00:00Z')") == 9
    session.execute("commit")
    assert [one(session, f"show {name}") for name in ("application_name", "time zone")] == [
        "a",
        "UTC",
    ]
    session.execute("begin; set application_name = 'c'")
    fault(session, "selec")
    assert session.execute("commit").statusmessage == "ROLLBACK"
    assert one(session, "select current_setting('application_name')") == "a"
    assert "TimeZone" in column(session, "show all")


def test_cursors_give_their_rows_in_portions_beside_other_queries(session):
    with session.transaction(), session.cursor("a") as a, session.cursor("b", binary=True) as b:
        a.execute("from range(%s)", [5000])
        b.execute("select id from shop.kinds order by id")
        assert a.fetchmany(3) == [(0,), (1,), (2,)]
        assert b.fetchone() == (1,)
        assert one(session, "select count(*) from shop.kinds") == 2
        a.scroll(4000)
        assert a.fetchall() == [(n,) for n in range(4003, 5000)]
    session.execute("begin; declare gone cursor for select 1")
    session.execute("declare held binary cursor with hold for select 7; commit")
    assert session.pgconn.exec_(b"fetch held").get_value(0, 0) == struct.pack("!i", 7)
    assert fault(session, "fetch gone").sqlstate == "34000"
    assert fault(session, "fetch prior from held").sqlstate == "0A000"
    session.execute("close held")


def test_a_portal_is_suspended_and_a_fault_skips_to_the_sync(server):
    with Bare(server) as client:
        client.parse("s", "from range(3);")
        client.bind("p", "s")
        client.execute("p", 2)
        client.execute("p", 2)
        assert client.sync() == "1 2 D D s D C Z"
        client.execute("p")
        client.parse("t", "select 1")
        assert client.sync() == "34000 Z"
        for name, sql, state in [("s", "", "42P05"), ("", "select 1; select 2", "42601")]:
            client.parse(name, sql)
            assert client.sync() == f"{state} Z"
        client.parse("", " -- nothing")
        client.bind("", "")
        client.execute("")
        assert client.sync() == "1 2 I Z"
        client.parse("b", "show role")
        for number in range(33):
            client.bind(f"p{number}", "b")
        assert client.sync() == f"1 {'2 ' * 32}54000 Z"
        client.send(b"Q", text("select ';'; select $$;$$;; selec; select 4"))
        assert client.summary() == "T D C T D C 42601 Z"


def test_a_statement_whose_columns_have_changed_is_not_answered_in_the_old_types(server):
    with Bare(server) as client:
        client.send(b"Q", text("set search_path = shop"))
        client.replies()
        client.parse("s", "select id from kinds")
        client.send(b"D", b"S" + text("s"))
        assert client.sync() == "1 t T Z"
        client.send(b"Q", text('set search_path = "shop.old"'))
        client.replies()
        server.project.file("datasets/k.yaml", "shop.old.kinds: {columns: {id: string}}")
        server.project.write("shop.old.kinds", "append", [{"id": "a"}])
        client.bind("", "s")
        client.execute("")
        summary = client.sync()
        server.project.tarn("drop", "shop.old.kinds", "--yes")
        (server.project.path / "datasets/k.yaml").unlink()
        assert summary == "2 0A000 Z"


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"B\0\0\0\6\0\0S\0\0\0\4", "08P01 Z"),
        (b"Q\0\0\0\6\xff\0", "22021 Z"),
        (b"F\0\0\0\4", "0A000 Z"),
        (b"Q\0\0\0\3", "08P01"),
        (b"Q\0\x10\0\5", "08P01"),
        (b"?", "08P01"),
    ],
)
def test_a_wrong_message_is_refused_and_one_without_an_end_ends_the_session(server, sent, answer):
    with Bare(server) as client:
        client.socket.sendall(sent)
        assert client.summary() == answer


def test_a_newer_protocol_is_negotiated_down_and_another_refused(server):
    with Bare(server, signs_in=False) as client:
        client.greet(2, "_pq_.new", "1")
        assert client.reply() == ("v", struct.pack("!ii", 3 << 16, 1) + text("_pq_.new"))
        client.send(b"Q", text("select 1"))
        assert client.summary() == "R 08P01"
    with Bare(server, signs_in=False) as client:
        client.socket.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert client.summary() == "08P01"


def test_a_result_streams_past_the_row_limit_from_one_warm_process(server, session):
    one(session, "select 1")
    before = server.children()
    assert column(session, "from range(30000)") == list(range(30000))
    assert session.execute(ALL_KINDS).rowcount == 2
    assert before
    assert set(server.children()) <= set(before)


def test_a_query_is_cancelled_by_its_key_alone(server):
    with Bare(server) as client:
        process, key = struct.unpack("!II", client.greeting["K"])

        def cancel(key):
            with Bare(server, signs_in=False) as other:
                other.send(b"", struct.pack("!III", 80877102, process, key))
                assert other.reply() is None

        for given, answer in [(key ^ 1, "C"), (key, "E")]:
            client.send(b"Q", text("select repeat('x', 9000) from range(3000)"))
            assert client.reply()[0] == "T"
            cancel(given)
            assert client.replies()[-2][0] == answer
        client.send(b"Q", text("select 1"))
        assert client.summary() == "T D C Z"


def test_a_stopped_query_takes_its_transactions_versions_and_cursors_with_it(session):
    session.execute("begin; declare c cursor for from notes; savepoint s")
    session.execute("set statement_timeout = '100ms'")
    assert "time limit of 0.1 s" in str(fault(session, ENDLESS))
    session.execute("rollback to s")
    assert fault(session, "fetch c").sqlstate == "24000"
    session.execute("rollback to s")
    assert fault(session, "from notes").sqlstate == "40001"
    session.execute("rollback")
    assert one(session, "select 1") == 1


def test_revoking_a_token_ends_its_sessions_be_they_idle_or_at_work(server, session):
    token = server.project.tarn("token", "create", "brief", "--role", "analyst").stdout.strip()
    with Bare(server, signs_in=False) as idle, Bare(server, signs_in=False) as busy:
        for client in (idle, busy):
            client.greet()
            client.send(b"p", text(token))
            client.replies()
        busy.send(b"Q", text("select repeat('x', 9000) from range(1e9::bigint)"))
        assert busy.reply()[0] == "T"
        server.project.tarn("token", "revoke", "brief")
        assert idle.summary() == "28000"
        while busy.input.read(1 << 20):
            pass
    assert one(session, "select 1") == 1


def test_the_query_of_a_client_that_has_gone_is_ended(server):
    before = set(server.children())
    with Bare(server) as client:
        client.send(b"Q", text(ENDLESS))
        wait_until(lambda: set(server.children()) - before)
    wait_until(lambda: set(server.children()) <= before)


def test_a_fifth_query_waits_for_one_of_the_four_that_are_at_work(server):
    with contextlib.ExitStack() as stack:
        *stalled, fifth = (stack.enter_context(Bare(server)) for _ in range(5))
        for client in stalled:
            client.send(b"Q", text("select repeat('x', 9000) from range(1e9::bigint)"))
            assert client.reply()[0] == "T"
        before = set(server.children())
        fifth.send(b"Q", text("select 1"))
        assert select.select([fifth.socket], [], [], 0.3)[0] == []
        assert set(server.children()) <= before
        stalled[0].close()
        assert fifth.summary() == "T D C Z"


def test_the_limits_of_time_and_connections_hold(project, daemons):
    project.define(DEFINITIONS)
    server = WireServer(daemons, "--query-timeout", "1s", "--request-timeout", "2s")
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(Bare(server, signs_in=False))
        with server.session(options="-c statement_timeout=1h") as session:
            late = fault(session, ENDLESS)
        assert (late.sqlstate, "time limit of 1 s" in str(late)) == ("57014", True)
        assert silent.summary() == "08006"
        admitted = [stack.enter_context(Bare(server)) for _ in range(512)]
        assert "its 512 connections" in refusal(server.session)
        server.daemon.stop()
        assert {client.summary() for client in admitted} == {"57P01"}


@pytest.mark.measures_memory
def test_a_query_that_outgrows_its_memory_is_ended_and_the_session_goes_on(project, daemons):
    project.define(DEFINITIONS + "    limits: {memory: 256MiB}\n")
    with WireServer(daemons).session() as session:
        error = fault(session, "select len(repeat('x', 900000000 + range)) from range(2)")
        assert (error.sqlstate, "limits.memory" in str(error)) == ("53200", True)
        assert one(session, "select 1") == 1


def test_a_reload_changes_what_an_open_session_may_see_and_call(project, daemons):
    project.define(DEFINITIONS)
    server = WireServer(daemons, command="dev")
    with server.session() as session:
        assert one(session, "select twice(2) + count(*) from notes") == 4
        project.define(DEFINITIONS.replace("2 * x", "3 * x").replace("dataset:notes", "dataset:no"))
        wait_until(lambda: one(session, "select twice(2)", prepare=False) == 6)
        assert fault(session, "from notes").sqlstate == "42P01"


def test_a_damaged_dataset_is_left_out_of_the_catalog_and_its_paths_are_not_told(project, daemons):
    project.define(DEFINITIONS)
    project.write("notes", "append", [{"id": 1}])
    for entry in (project.lake / "notes" / "_delta_log").glob("*.json"):
        entry.write_text("{")
    server = WireServer(daemons)
    with server.session() as session:
        assert column(session, "select tablename from pg_tables") == ["order_lines", "kinds"]
        error = fault(session, "from notes")
    assert (error.sqlstate, "the server's log" in str(error)) == ("XX000", True)
    assert "notes" in server.daemon.output()


def test_with_a_certificate_clients_must_use_tls_unless_a_flag_says_otherwise(project, daemons):
    project.define(DEFINITIONS)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tarn"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=project.path, check=True, capture_output=True)
    flags = ("--postgres-cert", "cert.pem", "--postgres-key", "key.pem")
    server = WireServer(daemons, *flags)
    with server.session(sslmode="verify-full", sslrootcert=project.path / "cert.pem") as session:
        assert len(column(session, "select repeat('x', 9000) from range(2000)")) == 2000
    assert "only connections with TLS" in refusal(lambda: server.session(sslmode="disable"))
    with Bare(server, signs_in=False) as client:
        client.socket.sendall(struct.pack("!ii", 8, 80877103) + b"early")
        assert client.summary() == "08P01"
    project.tarn("token", "revoke", "analyst")
    WireServer(daemons, *flags, "--postgres-plaintext").session(sslmode="disable").close()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        # No machine has this address, so nothing can listen there.
        ("--postgres 192.0.2.1:0", "can be reached from other machines"),
        ("--postgres 192.0.2.1:0 --postgres-plaintext", "another address with --postgres"),
        ("--postgres 127.0.0.1:0 --postgres-key k", "go together"),
        ("--postgres 127.0.0.1:0 --postgres-key k --postgres-cert c", "cannot use c: No such"),
        ("--postgres-plaintext", "needs --postgres"),
    ],
)
def test_flags_that_cannot_work_are_refused(project, flags, words):
    project.define("")
    assert words in project.fails("serve", "--listen", "127.0.0.1:0", *flags.split(), status=None)
