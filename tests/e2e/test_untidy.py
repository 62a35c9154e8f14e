"""Tables as people save them read like clean ones, or are refused with the option to set."""

import datetime

import pytest
from support.workbook import workbook, workbook_of_xml

COLUMNS = {"order_id": "int64", "total": "decimal", "due": "date", "paid": "boolean"}
CLEAN = [
    {"order_id": 1, "total": "1234.5", "due": "2026-02-01", "paid": True},
    {"order_id": 2000, "total": "-0.25", "due": "2026-01-31", "paid": False},
]
SAVED = {
    "european": "Order ID;Total;Due;Paid\r\n"
    "1;1.234,50;01.02.2026;yes\r\n2.000;-0,25;31.01.2026;no\r\n",
    "american": 'orderId,total,due,paid\n1,"1,234.50",2/1/2026,Y\n"2,000",-0.25,1/31/2026,N\n',
    "tabs": "paid\tdue\ttotal\torder-id\nT\t1 Feb 2026\t1 234.5\t1\nF\tJan 31, 2026\t-.25\t2'000\n",
    "titled": "\ufeffsep=;\nTotal;;;\nPeriod:;2026\n;;;\norder_id;total;due;paid;\n"
    "1;1\u00a0234,5;2026/02/01;1;\n;;;;\n \n2000;\u22120,25;31-JAN-2026 0:00;0;\n;;;;;;",
}


def load(project, name, content, columns=COLUMNS, status=0, **read):
    """The rows, or what a run that must fail says."""
    project.file(name, content)
    sync = {"from": "drop", "into": "t", "read": {"path": name, **read}}
    datasets = {"t": {"columns": columns}}
    project.define(
        {"connectors": {"drop": {"type": "file"}}, "datasets": datasets, "syncs": {"s": sync}}
    )
    result = project.tarn("run", status=status)
    return result.stderr if status else project.rows("t")


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_clean_rows(project, form):
    assert load(project, "t.csv", SAVED[form]) == CLEAN


@pytest.mark.parametrize(
    ("kind", "text", "wanted"),
    [
        ("decimal", 'k,v\na,"1,234"\nb,2.5\n', "decimal_separator"),
        ("decimal", "k;v\na;1.234\nb;7\n", "decimal_separator"),
        ("decimal", "k;v\na;1,5\nb;2.5\n", "decimal_separator"),
        ("decimal", "k;v\n" + "a;1,5\n" * 300 + "b;2.5\n", "decimal_separator"),
        ("int64", "k,v\n" + "a,1\n" * 300 + "a,1.000\n", "decimal_separator"),
        ("date", "k,v\na,01/02/2026\n", "date_format"),
        ("date", "k,v\na,13/02/2026\nb,02/13/2026\n", "date_format"),
        ("date", "k,v\na,31/01/26\n", "date_format"),
        ("date", "k,v\na,Jan 2026\n", "date_format"),
        ("string", "a,b\nk,v\nc,d\n", "skip_rows: 1"),
        ("string", "k,v,\na,b,lost\n", "extra_fields"),
    ],
    ids=range(11),
)
def test_what_is_ambiguous_names_its_option(project, kind, text, wanted):
    assert wanted in load(project, "t.csv", text, {"k": "string", "v": kind}, status=1)


def test_a_late_date_settles_the_early_ones_and_times_follow(project):
    text = "at\n" + "01/02/2026 12:05 AM\n" * 500 + "13/02/2026 1:05:09 pm\n"
    rows = load(project, "t.csv", text, {"at": "timestamp"})
    assert (rows[0]["at"], rows[-1]["at"]) == (
        "2026-02-01T00:05:00.000Z",
        "2026-02-13T13:05:09.000Z",
    )


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_sheet_gives_its_displayed_values_whatever_the_options_for_text(project, from_1904):
    at = datetime.datetime.fromisoformat("2026-03-04T09:30:15")
    rows = [
        ["Report"],
        [],
        [None, "Sum", "Zip", "Day", "At", "Clock", "Flag", "Note"],
        [None, 0.1 + 0.7, 501, at.date(), at, at.time(), True, " a<b & é "],
        [],
        [None, 1.234, 10115, "31/01/2026"],
    ]
    book = workbook({"Cover": [["x"]], "Data": rows}, from_1904=from_1904)
    columns = {"sum": "decimal", "zip": "string", "day": "date", "at": "timestamp?"}
    columns |= {"clock": "string?", "flag": "boolean?", "note": "string?"}
    read = {"sheet": "data", "decimal_separator": ",", "timezone": "Europe/Paris"}
    assert [list(row.values()) for row in load(project, "t.xlsx", book, columns, **read)] == [
        ["0.8", "501", "2026-03-04", "2026-03-04T08:30:15.000Z", "09:30:15", True, " a<b & é "],
        ["1.234", "10115", "2026-01-31", None, None, None, None],
    ]


def test_a_number_format_tells_codes_and_dates_from_amounts(project):
    codes = ["00000", '0.0 "days"', "[Red]0.00", "[h]:mm", "d-mmm", "0.00E+00"]
    formats = {f"A{i + 2}": code for i, code in enumerate(codes)}
    book = workbook({"S": [["v"], [501], [1.5], [2], [1.5], [59], [1e-7]]}, formats)
    values = [row["v"] for row in load(project, "t.xlsx", book, {"v": "string"})]
    assert values == ["00501", "1.5", "2", "36:00:00", "1900-02-28", "0.0000001"]


def test_inline_and_rich_strings_and_saved_results_are_read(project):
    cells = [
        '<c t="inlineStr"><is><t>v</t></is></c>',
        '<c t="s"><v>0</v></c>',
        "<c><f>1.1*3</f><v>3.3000000000000003</v></c>",
        '<c t="str"><f>A1</f><v>one_x000D_two_x005F_x0041_</v></c>',
        "<c><v>89440000000000000011</v></c>",
    ]
    strings = "<si><r><t>東</t></r> <r><t>京</t></r><rPh><t>とう</t></rPh></si>"
    book = workbook_of_xml("".join(f"<row>{cell}</row>" for cell in cells), strings)
    values = [row["v"] for row in load(project, "t.xlsx", book, {"v": "string"})]
    assert values == ["東京", "3.3", "one\rtwo_x0041_", "89440000000000000011"]


def test_shared_strings_that_spill_to_disk_read_back(project):
    texts = ["v", *(letter * 900_000 for letter in "abcdefghijklmnopqrst"), "last"]
    rows = "".join(f'<row><c t="s"><v>{i}</v></c></row>' for i in (0, 21, 3))
    book = workbook_of_xml(rows, "".join(f"<si><t>{text}</t></si>" for text in texts))
    assert load(project, "t.xlsx", book, {"v": "string"}) == [{"v": "last"}, {"v": texts[3]}]


def test_a_cell_without_a_value_is_refused_by_its_row(project):
    book = workbook({"S": [["v"], ["#DIV/0!"], ["=1+1"]]})
    said = load(project, "t.xlsx", book, {"v": "string?"}, status=1)
    assert all(words in said for words in ["t.xlsx:2", "#DIV/0!", "t.xlsx:3", "no saved result"])


def test_a_wrong_sheet_and_a_cut_off_workbook_fail(project):
    book = workbook({"Sales": [["v"], [1]]})
    assert '"Sales"' in load(project, "t.xlsx", book, {"v": "int64"}, status=1, sheet="Sale")
    assert "cannot be read" in load(project, "t.xlsx", book[:-30], {"v": "int64"}, status=1)


def test_a_table_on_a_later_sheet_names_the_option(project):
    book = workbook({"Notes": [["Read me"]], "Sales": [["v"], [1]]})
    assert "set sheet" in load(project, "t.xlsx", book, {"v": "int64"}, status=1)


def test_a_row_of_nulls_survives_csv(project):
    project.define({})
    text = project.tarn("query", "select null::text a, null::int b", "--format", "csv").stdout
    assert load(project, "t.csv", text, {"a": "string?", "b": "int64?"}) == [{"a": None, "b": None}]


def test_no_formulas_disarms_text_and_leaves_numbers(project):
    project.define({})
    sql = """select '=1+1' as "@a", -5 as b, ' -x' as c, 'a=b' as d"""
    printed = project.tarn("query", sql, "--format", "csv", "--no-formulas").stdout
    assert printed == "'@a,b,c,d\n'=1+1,-5,' -x,a=b\n"
