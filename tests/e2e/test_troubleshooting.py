"""Each message on the page of troubleshooting is in the source, and a user's mistake prints it."""

import functools
import re
import socket

import pytest
from support.manual import Command, page_named, put_on_path
from support.project import ROOT
from support.vendors.base import TOKEN
from support.vendors.stripe import Stripe
from support.workbook import workbook

pytestmark = pytest.mark.many_runs

QUOTED = re.findall(
    r"^\| `(.*?)` \|", page_named("troubleshooting").read_text("utf-8"), re.MULTILINE
)

# Each case starts from this tarn.yaml and a file `t.csv` that fits it.
PROJECT = """
connectors: {f: {type: file}}
datasets:
  t: {columns: {id: int64, n: int64}, primary_key: id}
syncs:
  s: {from: f, into: t, read: {path: t.csv}}
"""
# The shell functions that the cases use. `sql` runs a script in the SQLite file `db.db`.
HELPERS = r"""
edit() { sed -i "$1" tarn.yaml; }
add() { echo "$1" >> tarn.yaml; }
csv() { printf '%s\n' "$@" > t.csv; }
sql() { python3 -c "import sqlite3; sqlite3.connect('db.db').executescript('$1')"; }
mirror() { sql 'create table u (id integer primary key, n integer)'; tarn add db.db "$@"; }
pg() { psql -qX "$PG" -c "$1"; }
cdc() { edit "s|^connectors: {|&p: {type: postgres, url: '$1'}, |"
    add "sources: {pg: {from: p, cdc: {publication: p}}}"; }
model() { mkdir -p steps; echo "$1" > steps/m.sql; }
program() { edit "s|type: file|type: exec, command: $1|; s|read: {path: t.csv}|${2:-retries: 0}|"; }
api() {
  echo "$1" > reply
  python3 -u -m http.server -b 127.0.0.1 0 > served 2>&1 &
  trap "kill $!" EXIT
  until url=$(grep -o 'http://[0-9.:]*' served); do sleep 0.05; done
  edit "s|type: file|type: rest, base_url: '$url'|; s|path: t.csv|path: reply, $2|"
}
stripe() {
  mkdir -p connectors sources; echo "v: {from: api, tables: ${2:-payouts}}" >sources/v.yaml
  echo "api: {type: stripe, base_url: '$1', auth: {type: bearer, token: $KEY}}" >connectors/a.yaml
}
counting() {
  sql 'create table u (id integer primary key, n integer); insert into u values (1, 1), (2, 2)'
  edit "s|type: file|type: sqlite, path: db.db|; s|{path: t.csv}|{table: u, cursor: id}, mode: $1|"
  tarn run
}
tailed() { edit 's/key: id/&, tail: true/; s/into: t,/& mode: merge,/'
  csv id,n $(seq -f %g,0 99); tarn run; csv id,n 1,1; tarn run; }
appending() { edit 's/into: t,/& mode: append,/'; tarn run; }
"""
# The part of a message that tells it from the others, and what a user does to get it.
CASES = {
    "no tarn.yaml": "rm tarn.yaml; tarn run",
    "unknown key": "edit s/primary_key/primary_ky/; tarn check",
    "a comma cuts": "edit 's/n: int64/n: decimal(12,2)/'; tarn check",
    "is not set": """edit 's/type: file/&, root: "${NOT_SET}"/'; tarn run""",
    "a second writer": "add '  z: {from: f, into: t, read: {path: t.csv}}'; tarn check",
    "cannot merge": "edit 's/, primary_key: id//; s/into: t,/& mode: merge,/'; tarn check",
    "change its type": "tarn run; edit 's/n: int64/n: string/'; tarn run --full",
    "of a stored dataset": "tarn run; edit 's/key: id/key: n/'; tarn run --full",
    "tail needs": "edit 's/primary_key: id/tail: true/'; tarn check",
    "takes no tail": "edit 's/key: id/&, sequence_by: n, tail: true/'; tarn check",
    "tail of a source": "mirror; echo 'db: {from: db, tail: true}' > sources/db.yaml; tarn check",
    "whole number": "csv id,n 1,x; tarn run",
    "is required": "csv id,n 1,; tarn run",
    "unknown column": "csv id,n,more 1,2,3; tarn run",
    "header could be": "csv 'All sales,Europe' name,amount a,1 b,2; mv t.csv z.csv; tarn add z.csv",
    "like a row": "csv 1,a 2,b; mv t.csv z.csv; tarn add z.csv",
    "but the header has": "csv id,n 1,2,3; tarn run",
    "JSON list": r"printf '[\n{}\n]\n' > t.jsonl; edit s/t.csv/t.jsonl/; tarn run",
    "no saved result": "edit s/t.csv/formula.xlsx/; tarn run",
    "has a password": r"printf '\320\317\021\340\241\261\032\341' > t.xlsx; tarn add t.xlsx",
    "no path on": "edit 's|type: file|&, root: ftp://127.0.0.1:0|'; tarn check",
    "finite number": """tarn query "select 'nan'::double as x" --output x.parquet;"""
    " tarn add x.parquet --run",
    "day first": "edit 's/n: int64/n: date/'; csv id,n 1,01/02/2026; tarn run",
    "is repeated": "csv id,n 1,1 1,2; tarn run",
    "already stored": "tarn run; tarn write t t.csv --mode append",
    "a tie": "edit 's/n: int64}/n: int64, v: int64}, sequence_by: n/'; csv id,n,v 1,1,1 1,1,2;"
    "tarn write t t.csv --mode merge",
    "is false for": "edit 's/key: id/&, checks: {c: n < 0}/'; tarn run",
    "found": "edit 's/key: id/&, checks: {c: {sql: from t}}/'; tarn run",
    "would be lost": "mirror; sql 'insert into u values (1, 1), (2, 1)';"
    "echo 'db: {from: db, overrides: {u: {primary_key: n}}}' > sources/db.yaml; tarn run",
    "all rows are read": "counting merge; sql 'delete from u where id = 2'; tarn run",
    "below the mark": "counting append; sql 'delete from u; insert into u values (0, 0)'; tarn run",
    "no file matches": "rm t.csv; tarn run",
    "was appended": "appending; csv id,n 2,2; tarn run",
    "the host and the port": 'edit "s|type: file|type: postgres, url: $NO_SERVER|;'
    ' s|path: t.csv}|table: t}, retries: 0|"; tarn run',
    "waits to be accepted": "mirror --run; sql 'drop table u;"
    " create table u (id integer primary key, n text)'; tarn run db",
    "there are more rows": """api '{"v":[],"m":true}' 'rows: v, paginate: {type: link_header,"""
    " more: m}'; tarn run",
    "no list of rows": "api {} 'rows: v'; tarn run",
    "can no longer be read": 'stripe "$STRIPE"; tarn run v; stripe "$RESTRICTED"; tarn run v',
    "may not read events": 'stripe "$RESTRICTED" charges; tarn check --connect',
    "only the source": "mirror --run; tarn write db.u t.csv --mode merge",
    "checkpoint was made": "appending; edit 's/{f:/{g:/; s/from: f/from: g/'; tarn run",
    "would lose rows": "appending; csv id,n; tarn run --full",
    "may use replication": 'cdc "$READER"; tarn check --connect',
    "make the publication": 'cdc "$READER"; tarn check --connect',
    "was altered, or": 'cdc "$PG"; pg "create table u (id int primary key)"; tarn run pg;'
    """pg "alter publication p set (publish_via_partition_root = off)"; tarn run pg""",
    "refuses updates": 'cdc "$PG"; pg "create table u (id int); create publication p for table u";'
    "tarn run pg",
    "named": "tarn query 'from nothing'",
    "not known yet": "mirror; model 'from db.u'; tarn run m",
    "the function": """tarn query "from read_csv('t.csv')" """,
    "only reads": "tarn query 'delete from t'",
    "is a float": "edit 's/^datasets:/&\\n  m: {columns: {n: decimal}}/';"
    "model 'select n / 3 as n from t'; tarn check",
    "an eighth": "add 'limits: {memory: 256MiB}';"
    "head -c 34M /dev/zero | tr '\\0' 1 >> t.csv; tarn run",
    "out of memory": "add 'limits: {memory: 256MiB}';"
    "tarn query 'select len(list(i)) from range(100000000) r(i)'",
    "no such program": "program '[no-such-program]'; tarn run",
    "exited with": """program '["false"]'; tarn run""",
    "JSON number": """echo '{"id":1,"n":1.5}' > rows; edit 's/n: int64/n: decimal/';"""
    "program '[cat, rows]'; tarn run",
    "was silent for": """program '[sleep, "60"], read_timeout: 1s'; tarn run""",
    "time limit": """program '[sleep, "60"]' 'timeout: 1s'; tarn run""",
    "overtaken": """echo 'tarn checkpoint set s 1 >&2; echo {\\"id\\":1,\\"n\\":1}' > p;"""
    "program '[sh, p]' 'checkpoint: true'; tarn run",
    "process died": """echo 'kill -KILL "$(cat pid)"' > p; program '[sh, p]';"""
    "sh -c 'echo $$ > pid; exec tarn run'; tarn runs >&2",
    "was expected": "tarn run s --expect-version 5",
    "has no version": "tarn run; tarn rows t --version 9",
    "… is missing": "tarn run; rm .tarn/lake/t/*.parquet; tarn verify",
    "tail does not hold": "tailed; cd .tarn/lake/t; cp *.parquet _delta_log/_tarn/*-tail.parquet;"
    "cd -; tarn flush",
    "was not flushed": "tailed; rm .tarn/lake/t/*.parquet; csv id,n $(seq -f %g,2 9); tarn run",
    "be told apart": "add 'steps: {m: {inputs: {r: {dataset: t, changes: all}}, mode: append,"
    " sql: from r}}'; tarn run s m; tarn drop t --yes; tarn run s; tarn run m",
    "is damaged": "mkdir .tarn; cp tarn.yaml .tarn/state.db; tarn runs",
    "are no keys": "add 'lake: s3://bucket/lake'; AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY="
    ' AWS_ENDPOINT_URL_S3="http://$TAKEN" tarn datasets',
    "gave no keys": "add 'lake: s3://bucket/lake'; AWS_CREDENTIAL_PROCESS=false"
    ' AWS_ENDPOINT_URL_S3="http://$TAKEN" tarn datasets',
    "cannot listen": 'tarn serve --listen "$TAKEN"',
}


@functools.cache
def source():
    """All C files as one text, with PROJECT_FILE expanded and adjacent literals joined."""
    text = "".join(path.read_text("utf-8") for path in sorted(ROOT.glob("src/**/*.c")))
    return re.sub(r'"\s+"', "", text.replace("PROJECT_FILE", '"tarn.yaml"'))


@pytest.mark.parametrize("message", QUOTED)
def test_a_quoted_message_is_in_the_source(message):
    assert [part for part in message.split("…") if part not in source()] == []


def test_every_quoted_message_has_one_case_and_every_case_one_message():
    assert sorted(m for words in CASES for m in QUOTED if words in m) == sorted(QUOTED)
    assert len(CASES) == len(QUOTED)


@pytest.fixture
def taken_address():
    """An address on loopback that is in use, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def stripe_accounts():
    """The variables that lead to two stand-ins, of which the second refuses some resources."""
    with Stripe() as whole, Stripe() as restricted:
        restricted.forbidden |= {"events", "payouts"}
        yield {"STRIPE": whole.url, "RESTRICTED": restricted.url, "KEY": TOKEN}


@pytest.mark.parametrize("words", CASES)
def test_a_mistake_prints_the_quoted_message(
    project, tmp_path, taken_address, stripe_accounts, words, request
):
    (message,) = [message for message in QUOTED if words in message]
    put_on_path(project, tmp_path)
    project.env |= stripe_accounts
    if CASES[words].startswith("cdc "):
        database = request.getfixturevalue("postgres")
        project.env |= {"PG": database.url, "READER": database.role("reader")[1]}
    project.env |= {"TAKEN": taken_address, "NO_SERVER": f"'postgresql://{taken_address}/shop'"}
    project.file("tarn.yaml", PROJECT)
    project.file("t.csv", "id,n\n1,1\n")
    (project.path / "formula.xlsx").write_bytes(workbook({"s": [["id", "n"], [1, "=A2"]]}))
    printed = Command(HELPERS + CASES[words], "").run(project).stderr
    assert re.search(".+".join(map(re.escape, message.split("…"))), printed), printed
