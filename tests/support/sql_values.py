"""Values of each of DuckDB's types, as SQL, and a generator of nested ones."""

NINES = "9" * 38


def spelled(sql_type, *texts):
    return sql_type, [f"'{text}'::{sql_type}" for text in texts]


def instants(sql_type, fraction):
    texts = ("0001-01-01 00:00:00", f"9999-12-31 23:59:59{fraction}", "1969-12-31 23:59:59")
    return spelled(sql_type, *texts)


SCALARS = dict(
    [
        spelled("BOOLEAN", "true", "false"),
        spelled("TINYINT", -128, 127),
        spelled("SMALLINT", -(2**15), 2**15 - 1),
        spelled("INTEGER", -(2**31), 2**31 - 1, 0),
        spelled("BIGINT", -(2**63), 2**63 - 1),
        spelled("HUGEINT", f"-{NINES}", NINES, 2**64 + 1),
        spelled("UTINYINT", 0, 255),
        spelled("USMALLINT", 0, 2**16 - 1),
        spelled("UINTEGER", 0, 2**32 - 1),
        spelled("UBIGINT", 0, 2**64 - 1),
        spelled("UHUGEINT", 0, NINES),
        spelled("BIGNUM", -1, "7" * 400),
        spelled("FLOAT", 0.1, "3.4028235e38", "1e-45", 16777216),
        spelled("DOUBLE", 0.1 + 0.2, "1.7976931348623157e308", "5e-324", "1e22"),
        spelled("DECIMAL(4,1)", "-999.9", "0.5", "10"),
        spelled("DECIMAL(15,15)", "0.000000000000001", "-0.999999999999999"),
        spelled("DECIMAL(15,2)", "9999999999999.99", "0.07"),
        spelled("DECIMAL(18,9)", "123456789.123456789", "-0.000000001"),
        spelled("DECIMAL(38,10)", f"{NINES[:28]}.{NINES[:10]}", "0"),
        spelled("DECIMAL(38,2)", "-0.01", "12.50"),
        spelled("DATE", "0001-01-01", "9999-12-31"),
        instants("TIMESTAMP_S", ""),
        instants("TIMESTAMP_MS", ".999"),
        instants("TIMESTAMP", ".999999"),
        instants("TIMESTAMPTZ", ".999999+01"),
        spelled("TIMESTAMP_NS", "1700-01-01 00:00:00.000001", "2262-01-01 12:00:00.999999"),
        spelled("TIME", "00:00:00", "24:00:00", "12:34:56.000001"),
        spelled("TIME_NS", "00:00:00", "23:59:59.999999999"),
        spelled("TIMETZ", "12:00:00+05:30", "00:00:00.5-15:59:59"),
        spelled("INTERVAL", "0 seconds", "-14 months 40 days -30:00:00.000001", "999999 hours"),
        spelled("UUID", "00000000-0000-0000-0000-000000000000", "f" * 32),
        spelled("BIT", "0", "0010101011"),
        spelled("ENUM('z', 'it''s', '', 'a\"\\')", "z", "it''s", "", 'a"\\'),
        spelled("BLOB", "", r"\x00\xFF\x22", "abc"),
        spelled("JSON", '{"b":[0.12345678901234567890123,null],"a":{}}', '"text"', "1.50"),
        ("VARCHAR", ["''", "'null'", "'1'", "'[a, \"b\"] \\ 🦆'", "'a' || chr(0) || chr(10)"]),
    ]
)

# A column refuses these, but a list, struct or map holds them.
ONLY_NESTED = dict(
    [
        spelled("FLOAT", "nan", "inf", "-inf"),
        spelled("DOUBLE", "nan", "inf", "-inf", "-0.0"),
        spelled("HUGEINT", -(2**127), 2**127 - 1),
        spelled("UHUGEINT", 2**128 - 1),
        spelled("DATE", "infinity", "-infinity", "0044-03-15 (BC)", "12026-01-01"),
        spelled("TIMESTAMP", "infinity", "-infinity", "0044-03-15 (BC) 12:00:00", "12026-01-01"),
        spelled("TIMESTAMPTZ", "infinity", "0044-03-15 (BC) 12:00:00", "12026-01-01"),
        spelled("TIMESTAMP_S", "infinity", "-infinity"),
        spelled("TIMESTAMP_MS", "infinity", "-infinity"),
        spelled("TIMESTAMP_NS", "infinity", "-infinity"),
    ]
)

KEY_TYPES = [name for name in SCALARS if name != "JSON"]
FIELD_NAMES = ["a", "B", "key", "stored", "two words", 'say ""so""', "it's", "$.x[0]", "å\\"]


def scalar(rng, names):
    name = rng.choice(names)
    return SCALARS[name] + ONLY_NESTED.get(name, [])


def nested(rng, depth):
    """Some values of one random type."""
    if depth == 0:
        return scalar(rng, list(SCALARS))
    one, another = rng.sample(nested(rng, rng.randrange(depth)), 2)
    values = [one, another, f"[{one}, null][2]"]
    kind = rng.choice(["list", "array", "struct", "map"])
    if kind == "list":
        return [f"[{', '.join(values)}]", f"[{one}][2:]"]
    if kind == "array":
        return [f"array_value({value}, {one})" for value in values]
    if kind == "map":
        keys = scalar(rng, KEY_TYPES)
        return [f"MAP {{{keys[0]}: {value}, {keys[-1]}: {one}}}" for value in values]
    others = nested(rng, rng.randrange(depth))
    a, b = rng.sample(FIELD_NAMES, 2)
    return [f'struct_pack("{a}" := {value}, "{b}" := {rng.choice(others)})' for value in values]
