"""A value that comes from the binary log equals the one that a complete read gives."""

import json
import random
import struct

import pytest
from support.binlog import Capture, exact_rows
from support.effort import EFFORT
from support.mariadb import IS_MYSQL


def compare(project, db, columns, *fills, **source):
    """Each fill runs after a run of the source, so its rows come from the log."""
    db.sql("set sql_mode = 'ALLOW_INVALID_DATES'")
    db.sql(f"create table t (id int primary key, {', '.join(columns)})")
    capture = Capture(project, db, **source)
    capture.run()
    assert capture.notes() == {}
    for fill in fills:
        fill()
        capture.run()
    logged = exact_rows(project, "shop.t")
    assert len(logged) == db.sql("select count(*) from t")[0][0] > 0
    record = capture.run("--full")["t"]
    for from_log, from_table in zip(logged, exact_rows(project, "shop.t"), strict=True):
        assert from_log == from_table
    assert (record["rows_read"], record["updated"]) == (len(logged), 0)


def compare_literals(project, db, cases, **source):
    """`cases` has the literals to try in each type. Rows are inserted, and then some moved."""
    count = max(map(len, cases.values())) + 1
    columns = [f"c{i} {kind}" for i, kind in enumerate(cases)]
    names = ", ".join(f"c{i}" for i in range(len(cases)))

    def fill():
        for row in range(count):
            cells = [str(texts[row]) if row < len(texts) else "null" for texts in cases.values()]
            db.sql(f"insert into t (id, {names}) values ({row}, {', '.join(cells)})")
        db.sql("update t set id = id + 10000 where id % 2")

    compare(project, db, columns, fill, **source)


def quoted(*texts):
    return [f"'{text}'" for text in texts]


def random_doubles(rng, count):
    bits = (struct.unpack("d", rng.randbytes(8))[0] for _ in range(count))
    near = [float(f"{d}e{e}") for e in (-16, -15, -14, -1, 0, 14, 15, 16, 17) for d in (1, -1.25)]
    long = [1234567890123456.7, 0.1 + 0.2, 1.2345678901234567e-14, 123456789012345.6, 5e-324]
    return [f"{n:.17e}" for n in [*near, *long, *bits] if n - n == 0]


def test_numbers(project, binlog):
    rng = random.Random(1)
    cases = {}
    for name, bits in {"tiny": 8, "small": 16, "medium": 24, "": 32, "big": 64}.items():
        cases[f"{name}int"] = [0, -1, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]
        cases[f"{name}int unsigned"] = [0, 2 ** (bits - 1), 2**bits - 1]
    for bits in 1, 7, 8, 9, 33, 63, 64:
        cases[f"bit({bits})"] = [0, 1, 2**bits - 1, rng.getrandbits(bits)]
    sizes = [(1, 0), (1, 1), (9, 0), (10, 2), (18, 9), (19, 10), (38, 17), (39, 0), (65, 30)]
    for precision, scale in [*sizes, *((2 * n, n) for n in range(2, 9))]:
        digits = ["9" * precision, "1".zfill(precision), "0" * precision]
        digits += [str(rng.randrange(10**precision)).zfill(precision) for _ in range(5 * EFFORT)]
        texts = [f"0{d[: precision - scale]}.{d[precision - scale :]}0" for d in digits]
        cases[f"decimal({precision},{scale})"] = texts + [f"-{text}" for text in texts]
    cases |= {
        "decimal(45,2) zerofill": [0, 1.5],
        "decimal(5,2) zerofill": [1.5],
        "int(6) zerofill": [42],
        "boolean": [0, 7],
        "float": [0.1, 1234567.875, "-0e0", "-1e-60", 3.4e38, 1e-45],
        "float(7,2)": [1.1, -99999.99],
        "double(9,3)": [1.1, -0.0004],
        "double": ["-0e0", *random_doubles(rng, 10 * EFFORT)],
    }
    compare_literals(project, binlog, cases)


def test_dates_and_times(project, binlog):
    binlog.sql("set time_zone = '-03:30'")
    days = ["2024-02-29", "0000-00-00", "2024-00-15", "2023-02-31", "0000-01-01", "0001-01-01"]
    cases = {"date": quoted(*days, "1969-12-31", "9999-12-31"), "year": [0, 1901, 2000, 2155]}
    for digits in range(7):
        cases[f"datetime({digits})"] = quoted(*(f"{day} 13:04:59.123456" for day in days))
        cases[f"timestamp({digits}) null"] = quoted(
            "0000-00-00", "1970-01-01 00:00:00.000001", "2038-01-18 23:00:01.987654"
        )
        times = ["0:00:00", "838:59:59", "0:00:00.000001", "0:00:00.5", "12:34:56.789012", "0:0:1"]
        cases[f"time({digits})"] = quoted(*times, *(f"-{time}" for time in times))
    compare_literals(project, binlog, cases)


def test_text_bytes_and_geometries(project, binlog):
    texts = quoted("", " a ", "é😀\\0\\n", "x" * 70)
    binary = ["x''", "x'00'", "x'ff0020'", "x'2000'"]
    cases = dict.fromkeys(["char(70)", "char(255)", "varchar(70)", "varchar(300)"], texts)
    cases |= dict.fromkeys(["tinytext", "text", "mediumtext", "varchar(9) invisible"], texts)
    cases |= dict.fromkeys(["binary(4)", "varbinary(9)", "tinyblob", "blob", "longblob"], binary)
    cases |= {
        "char(0)": ["''"],
        "longtext": ["repeat('long ', 30000)"],
        "geometry": ["st_geomfromtext('LINESTRING(0 0, 1 2)')"],
        "point": ["st_geomfromtext('POINT(1 2)', 4326)"],
    }
    if IS_MYSQL:
        cases["vector(3)"] = ["string_to_vector('[1, 2.5, -3]')"]
    compare_literals(project, binlog, cases)


def test_enums_and_sets(project, binlog):
    many = [f"v{n}" for n in range(300)]
    odd = quoted("a''b", "c\\\\d", "x\\ny", "why?", "😀", "é", "(q)")
    cases = {
        f"enum({', '.join(odd)}, '')": [*odd, "''", "'none of them'"],
        f"set({', '.join(odd)})": [0, 1, 3, 24, 127],
        f"enum({', '.join(quoted(*many))})": [1, 256, 300],
        f"set({', '.join(quoted(*many[:64]))})": [2**63, 2**64 - 1, 5],
        "enum('é', 'ß') charset latin1": [1, 2],
        "enum('一', '?') charset gbk": [1, 2],
        "set('é', 'b') charset utf16": [1, 3],
        "set('', 'a', 'b')": [1, 3, 6],
        "enum('a', x'ff') charset binary": [1, 2],
    }
    compare_literals(project, binlog, cases)


def test_every_character_set(project, binlog):
    """With every single byte and some pairs, of which the server keeps those that are text."""
    rng = random.Random(2)
    names = [row[0] for row in binlog.sql("show character set") if row[0] != "binary"]
    junk = [bytes(range(start, start + 8)) for start in range(0, 256, 8)]
    junk += [bytes([rng.randrange(128, 256), rng.randrange(64, 256)]) for _ in range(4 * EFFORT)]
    texts = [*quoted("", "a? ", "é€Жא一あ한ก😀\ufffd"), *(f"x'{part.hex()}'" for part in junk)]
    cases = {f"varchar(12) charset {name}": texts for name in names}
    cases |= {f"char(12) charset {name}": texts[:3] for name in ("latin1", "ucs2", "utf32", "gbk")}
    # Random wide characters would each cost a question to the server.
    cases |= {f"varchar(12) charset {n}": texts[:9] for n in names if n.startswith(("utf", "ucs"))}
    compare_literals(project, binlog, cases)


def test_json(project, binlog):
    rng = random.Random(3)
    whole = [0, -1, 32767, 32768, -32769, 65535, 2**31, 2**32, -(2**63), 2**63, 2**64 - 1]
    documents = [None, True, 'a"\\/\b\f\n\r\t\0\x1f\x7fé😀', {}, [], whole, "s" * 20000]
    documents += [{"bb": [whole, {"": None}], "a": False, "c": "x" * 70000, "n": 70000, "é": 1}]
    texts = [binlog.connection.escape(json.dumps(document)) for document in documents]
    texts += [f"'[{', '.join(random_doubles(rng, 30 * EFFORT))}, 0.0, -0.0]'"]
    texts += [
        "json_array(1.50, -0.001, 123456789012345678901234567890.123, cast(0 as decimal(4,2)))",
        "json_array(date'2024-02-29', timestamp'2024-01-02 03:04:05.06', time'-838:00:01.5')",
    ]
    if IS_MYSQL:
        texts += ["json_array(x'00ff', b'101', cast(repeat('z', 200) as binary))"]
    # As a string, a column shows the very text that the server would have sent.
    types = {"t": {"types": {"c1": "string"}}}
    compare_literals(project, binlog, {"json": texts, "json null": texts}, overrides=types)


@pytest.mark.mysql_only
def test_partial_updates_of_json(project, binlog):
    rng = random.Random(4)
    inner = {"a": "x" * 40, "b c": [1, [2, "y" * 30], {"é": "z" * 30}], 'q"': 7, "zz": [], "n": {}}
    document = json.dumps({**inner, "deep": inner, "pad": "p" * 2000})
    paths = ["a", '"b c"[0]', '"b c"[1][1]', '"b c"[2]."é"', '"q\\""', '"b c"[last]', '"b c"[9]']
    paths += ['"b c"[last-1]', "zz[0]", "n.k", "a[0]", '"b c"[1]']
    news = ["1", "'short'", "null", "2.5", "json_array(1)", "date'2020-01-02'", "true"]

    def edited(column):
        text = column
        for _ in range(rng.randrange(1, 5)):
            path = binlog.connection.escape(rng.choice(["$.", "$.deep."]) + rng.choice(paths))
            function = rng.choice(["json_set", "json_set", "json_replace", "json_remove"])
            new = "" if function == "json_remove" else f", {rng.choice(news)}"
            text = f"{function}({text}, {path}{new})"
        return f"{column} = {text}"

    def fill():
        binlog.sql("set binlog_row_value_options = 'PARTIAL_JSON'")
        for row in range(60 * EFFORT):
            binlog.sql(
                "insert into t (id, a, b, c) values (%s, %s, %s, null)", row, *[document] * 2
            )
            for columns in rng.choices(["a", "b", "ab", "bc"], k=2):
                binlog.sql(f"update t set {', '.join(map(edited, columns))} where id = {row}")
        binlog.sql("update t set a = json_set(a, '$.pad', 'all'), id = id + 100000")

    virtual = "v text as (a ->> '$.a') virtual"
    compare(project, binlog, ["a json", "n int", "b json", "c json", virtual], fill)
    file = binlog.sql("show binary log status")[0][0]
    assert "Update_rows_partial" in {
        row[2] for row in binlog.sql(f"show binlog events in '{file}'")
    }


@pytest.mark.mariadb_only
def test_addresses_and_compressed_columns(project, binlog):
    rng = random.Random(5)
    groups = ([rng.choice(["0", "0", "ffff", "a1"]) for _ in range(8)] for _ in range(40 * EFFORT))
    long = ["''", "'short'", "repeat('é long ', 40)"]
    cases = {
        "inet6": quoted("::", "::1", "1::", "::1.2.3.4", "::ffff:1.2.3.0", *map(":".join, groups)),
        "inet4": quoted("0.0.0.0", "10.0.32.0", "255.255.255.255"),
        "uuid": quoted(*(f"11223344-5566-{v}788-99aa-bbccddee2000" for v in "147"), "0" * 32),
        "varchar(255) compressed charset latin1": long,
        "varchar(900) compressed": long,
        "text compressed": long,
        "blob compressed": long,
        "year(2)": [0, 1970, 2069],
        "text unique": long,
    }
    compare_literals(project, binlog, cases)
    binlog.sql("set column_compression_zlib_wrap = on")
    binlog.sql("insert into t (id, c5) values (-1, repeat('wrapped ', 99))")
    Capture(project, binlog).run()
    assert exact_rows(project, "shop.t")[0]["c5"] == "wrapped " * 99


def test_generated_columns_and_those_that_are_left_out_or_retyped(project, binlog):
    columns = ["skipped text", "n int", "s int as (n + 1) stored", "v text as (concat(skipped, n))"]
    columns += ["d decimal(9,3)", "at datetime(3)", "secret varchar(9)"]

    def insert():
        for row in range(4):
            cells = f"{row}, repeat('x', 9000), {row}, 1.25, '2024-01-02 03:04:05.6', 's{row}'"
            binlog.sql(f"insert into t (id, skipped, n, d, at, secret) values ({cells})")

    def update():
        binlog.sql("update t set d = 2.5 where id = 1")
        binlog.sql("update t set n = 9 where id = 2")
        binlog.sql("insert into t (id) values (3) on duplicate key update n = 8")

    types = {"d": "decimal(4,1)", "at": "string", "n": "float64"}
    override = {"exclude": ["skipped"], "hash": ["secret"], "types": types}
    columns += ["key ((n * 2))"] if IS_MYSQL else []
    compare(project, binlog, columns, insert, update, overrides={"t": override})
