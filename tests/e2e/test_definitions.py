"""What `tarn check` makes of a project's files."""

import re
import textwrap

import pytest

SHARED = {
    "connectors/shared.yaml": "code: {type: exec, command: [echo]}\nfiles: {type: file, root: .}\n",
    "datasets/shared.yaml": """
        plain: {columns: {id: string}}
        other: {columns: {id: string}}
        third: {columns: {id: string}}
        keyed: {columns: {id: string}, primary_key: id}
        ordered: {columns: {id: string, n: int64}, primary_key: id, sequence_by: n}
    """,
}

STEP = "inputs: {t: plain}, output: other, sql: from t"
WIDE = {f"c{i}": "date" for i in range(2001)}

# Each holds one mistake. "# <-" marks its line, and gives words that the report must hold.
MISTAKES = {
    "unknown setting": "lakes: x  # <- did you mean lake?",
    "misspelt section": """
        dataset: {a: {columns: {id: string}}}  # <- did you mean datasets?
        syncs: {s: {from: code, into: a}}
    """,
    "section as a list": """
        steps: [a]  # <- must be a mapping
        pipelines: {p: {steps: [a]}}
    """,
    "too little memory": "limits: {memory: 255MiB}  # <- at least 256 MiB",
    "duration without unit": "retention: {runs: 90}  # <- must be a duration",
    "unset variable in a setting": "lake: ${TEST_UNSET}  # <- TEST_UNSET is not set",
    "unknown connector type": """
        connectors: {c: {type: fiel, root: .}}  # <- did you mean file?
        syncs: {s: {from: c, into: plain}}
    """,
    "unknown connector option": "connectors: {c: {type: exec, comand: [x]}}  # <- mean command?",
    "unknown read option": """
        syncs:
          s:
            from: files
            into: plain
            read: {path: a.csv, delimeter: ";"}  # <- did you mean delimiter?
    """,
    "misspelt required key": "syncs: {s: {from: code, itno: plain}}  # <- did you mean into?",
    "missing key": "syncs: {s: {from: code}}  # <- has no into",
    "unknown dataset": "syncs: {s: {from: code, into: plian}}  # <- did you mean plain?",
    "unknown connector": "syncs: {s: {from: Code, into: plain}}  # <- did you mean code?",
    "unknown step": f"""
        steps: {{clean: {{{STEP}}}}}
        pipelines: {{p: {{steps: [claen]}}}}  # <- did you mean clean?
    """,
    "unknown mode": """
        syncs:
          a: {from: code, into: plain, mode: append}
          b: {from: code, into: plain, mode: apend}  # <- did you mean append?
    """,
    "definition as text": "syncs: {s: hourly}  # <- must be a mapping",
    "bad checkpoint": "syncs: {s: {from: code, into: plain, checkpoint: at}}  # <- cursor: string",
    "invalid id": """
        datasets: {../up: {columns: {id: string}}}  # <- not a valid id
        syncs: {s: {from: code, into: ../up}}
    """,
    "long id": f"datasets: {{{'a' * 129}: {{columns: {{id: string}}}}}}  # <- at most 128",
    "id with a last dot": "datasets: {a.: {columns: {id: string}}}  # <- end with a dot",
    "reserved id": "datasets: {_tarn.datasets: {columns: {id: string}}}  # <- Tarn's own",
    "ids that differ in case": """
        datasets:
          a: {columns: {id: string}}
          A: {columns: {id: string}}  # <- duplicate id "A"
    """,
    "sync and pipeline of one id": f"""
        syncs: {{a: {{from: code, into: plain}}}}
        pipelines: {{a: {{steps: [{{id: s, {STEP}}}]}}}}  # <- the sync at tarn.yaml:2
    """,
    "step in place with a taken id": f"""
        steps: {{s: {{{STEP}}}}}
        pipelines: {{p: {{steps: [s, {{id: s, {STEP}}}]}}}}  # <- duplicate id "s"
    """,
    "step in place without id": f"pipelines: {{p: {{steps: [{{{STEP}}}]}}}}  # <- has no id",
    "unknown type": """
        datasets:
          a:
            columns:
              id: string
              at: timestmap  # <- timestamp
            primary_key: id
            sequence_by: at
          b: {derive: {from: a}, primary_key: id, sequence_by: at}
    """,
    "comma in a type": """
        datasets: {a: {columns: {amount: decimal(12,2)}}}  # <- needs quotes
    """,
    "no columns": "datasets: {a: {primary_key: id}}  # <- has no columns",
    "columns that differ in case": """
        datasets:
          a:
            columns:
              Été: string
              éTÉ: string  # <- same name
              id: string
            primary_key: id
    """,
    "column like a directive": "datasets: {a: {columns: {$id: string}}}  # <- $id",
    "too many columns": f"datasets: {{a: {{primary_key: c1, columns: {WIDE}}}}}  # <- 2,000",
    "nullable key": """
        datasets:
          stock:
            columns: {region: string?, item: string}
            primary_key: [region, item]  # <- region is nullable
    """,
    "float key": "datasets: {a: {columns: {x: float64}, primary_key: x}}  # <- float64",
    "repeated key column": "datasets: {a: {columns: {x: date}, primary_key: [x, x]}}  # <- twice",
    "unknown key column": """
        datasets:
          a: {columns: {id: string, n: int64}, primary_key: di, sequence_by: n}  # <- mean id?
        syncs: {s: {from: code, into: a, mode: merge}}
    """,
    "misspelt primary_key": """
        datasets: {a: {columns: {id: string}, primary_keys: id}}  # <- mean primary_key?
        syncs: {s: {from: code, into: a, mode: merge}}
    """,
    "sequence without key": """
        datasets: {a: {columns: {n: int64}, sequence_by: n}}  # <- primary key
    """,
    "sequence of strings": """
        datasets: {a: {derive: {from: plain}, primary_key: id, sequence_by: id}}  # <- int64 or
    """,
    "tie rule without sequence": "datasets: {a: {columns: {n: date}, on_tie: keep}}  # <- sequence",
    "partition by json": "datasets: {a: {columns: {j: json}, partition_by: [j]}}  # <- type json",
    "unknown severity": """
        datasets: {a: {columns: {n: date}, checks: {c: {sql: from a, severity: wran}}}}  # <- warn?
    """,
    "unknown picked column": """
        datasets: {a: {derive: {from: keyed, pick: [ID]}, primary_key: ID}}  # <- mean id?
    """,
    "added column that is inherited": """
        datasets: {a: {derive: {from: keyed, add: {id: date}}}}  # <- same name
    """,
    "derive and columns": "datasets: {a: {derive: {from: keyed}, columns: {n: date}}}  # <- both",
    "derive in a cycle": """
        datasets:
          a: {derive: {from: b}, primary_key: id}
          b: {derive: {from: a}}  # <- b -> a -> b
    """,
    "merge without key": "syncs: {s: {from: code, into: plain, mode: merge}}  # <- no primary_key",
    "merge into a key that is not inherited": """
        datasets: {a: {derive: {from: keyed}}}
        steps: {s: {inputs: {t: keyed}, output: a, mode: merge, sql: from t}}  # <- no primary_key
    """,
    "append with a sequence": "syncs: {s: {from: code, into: ordered, mode: append}}  # <- append",
    "SQL into a sequence": """
        steps: {s: {inputs: {t: plain}, output: ordered, sql: from t}}  # <- a SQL step cannot
    """,
    "second writer of a key": """
        syncs: {a: {from: code, into: keyed, mode: merge}}
        steps: {b: {inputs: {t: plain}, output: keyed, mode: merge, run: [x]}}  # <- second writer
    """,
    "second writer of a snapshot": """
        syncs:
          a: {from: code, into: plain}
          b: {from: code, into: plain, mode: append}  # <- the first is the sync a
    """,
    "no input": "steps: {s: {inputs: {}, output: other, run: [x]}}  # <- no input",
    "inputs that differ in case": """
        steps: {s: {inputs: {t: plain, T: keyed}, output: other, sql: from t}}  # <- of its own
    """,
    "no transform": "steps: {s: {inputs: {t: plain}, output: other}}  # <- exactly one",
    "two transforms": f"steps: {{s: {{{STEP}, run: [x]}}}}  # <- exactly one",
    "missing SQL file": """
        steps: {s: {inputs: {t: plain}, output: other, sql_file: a.sql}}  # <- a.sql
    """,
    "shell line": "steps: {s: {inputs: {t: plain}, output: other, run: jq -c .}}  # <- no shell",
    "delete outside a merge": f"""
        steps: {{s: {{{STEP}, deleted_when: {{field: id, equals: x}}}}}}  # <- merge mode
    """,
    "delete without a value": """
        steps:
          s:
            {inputs: {t: plain}, output: keyed, mode: merge, sql: from t,
             deleted_when: {field: id}}  # <- either equals or in
    """,
    "folded SQL": """
        steps:
          s:
            inputs: {t: plain}
            output: other
            sql: >  # <- folded
              from t -- all of it
              where id > ''
    """,
    "folded check": """
        datasets:
          a:
            columns: {n: int64}
            checks:
              small: >  # <- folded
                n > 0 -- of course
                and n < 9
    """,
    "no step": "pipelines: {p: {steps: []}}  # <- has no step",
    "glob without match": "pipelines: {p: {steps: ['mart.*']}}  # <- matches no step",
    "step listed twice": f"""
        steps: {{s: {{{STEP}}}}}
        pipelines: {{p: {{steps: [s, s]}}}}  # <- twice
    """,
    "step before its input's writer": f"""
        steps: {{a: {{{STEP}}}, b: {{inputs: {{t: other}}, output: third, sql: from t}}}}
        pipelines:
          p:
            steps:
              - b  # <- list a first
              - a
    """,
    "steps in a cycle": f"""
        steps: {{a: {{{STEP}}}, b: {{inputs: {{t: other}}, output: plain, sql: from t}}}}
        pipelines: {{p: {{steps: ["*"]}}}}  # <- cycle
    """,
}


@pytest.fixture
def shop(project):
    for name, text in SHARED.items():
        project.file(name, textwrap.dedent(text))
    return project


def refusal(project):
    """The place of each fault that `tarn check` reports, and all that it prints."""
    report = project.fails("check", status=2)
    return re.findall(r"^error: (\S+?:\d+): ", report, re.MULTILINE), report


@pytest.mark.parametrize("definitions", MISTAKES.values(), ids=MISTAKES.keys())
def test_one_mistake_is_one_fault_with_its_line_and_a_way_out(shop, definitions):
    lines = shop.define(definitions).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if "# <- " in line]
    places, report = refusal(shop)
    assert places == [f"tarn.yaml:{number}"], report
    assert lines[number - 1].split("# <- ")[1] in report
    assert "\nhint: " in report


def test_faults_come_together_by_file_and_line(shop):
    shop.define("syncs: {s: {from: nobody, into: plain}}" + "\n" * 9 + "limits: {threads: 0}")
    shop.file("steps/a.yaml", "a: {inputs: {t: plain}, output: other}\n")
    shop.file("datasets/z.yml", "plain: {columns: {id: date}}\nz: {columns: {id: text}}\n")
    assert refusal(shop)[0] == [
        "tarn.yaml:2",
        "tarn.yaml:11",
        "datasets/z.yml:1",
        "datasets/z.yml:2",
        "steps/a.yaml:1",
    ]
    assert not (shop.path / ".tarn" / "lake").exists()


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a:\n  columns: *.csv\n", 2, "needs quotes"),
        ("datasets:\n  a: {columns: {id: string}}\n", 1, "no heading"),
        ("- a\n", 1, "mapping"),
        (b"a:\n  description: caf\xe9\n", 2, "UTF-8"),
    ],
)
def test_a_broken_file_does_not_make_its_ids_unknown(shop, content, line, words):
    shop.define("syncs: {s: {from: code, into: a}}")
    shop.file("datasets/a.yaml", content)
    places, report = refusal(shop)
    assert places == [f"datasets/a.yaml:{line}"]
    assert words in report


def test_a_mistake_under_an_anchor_is_reported_once(project):
    project.define("datasets:\n  a: &a {columns: {id: text}}\n  b: *a\n  c: {<<: *a}\n")
    assert refusal(project)[0] == ["tarn.yaml:3"]


def test_section_folders_are_read_as_people_keep_them(project):
    project.define("datasets:\n")
    project.file("datasets/erp/eu/a.yml", "\ufeffa:\r\n  columns:\r\n    id: string\r\n")
    project.file("datasets/named.yaml", "datasets: {columns: {id: string}}")
    project.file("datasets/empty.yaml", "")
    for ignored in ("notes.md", "a.yaml~", ".#a.yaml", ".old/a.yaml"):
        project.file(f"datasets/{ignored}", "{not yaml")
    (project.path / "datasets" / "erp" / "loop").symlink_to("..")
    project.tarn("-C", project.path, "check")
    assert project.rows("a") == project.rows("datasets") == []


def test_writers_may_share_a_sequenced_or_an_appended_dataset(shop):
    shop.define("""
        syncs:
          a: {from: code, into: ordered, mode: merge}
          b: {from: code, into: ordered}
          c: {from: code, into: plain, mode: append}
        steps:
          d: {inputs: {t: keyed}, output: ordered, mode: merge, run: [cat]}
          e: {inputs: {own: plain}, output: plain, mode: append, sql: from own}
        pipelines: {p: {steps: [d, e]}}
    """)
    assert "error" not in shop.tarn("check").stderr


def test_a_variable_is_needed_only_by_what_uses_it(shop):
    shop.define("""
        connectors:
          echo: {type: exec, command: [echo, '{"id": "${TEST_WORD}"}']}
        syncs:
          needs: {from: echo, into: plain}
          free: {from: code, into: other}
    """)
    assert shop.run("free")["status"] == "succeeded"
    report = shop.fails("run", "needs", status=2)
    assert "tarn.yaml:3: the variable TEST_WORD is not set" in report
    shop.file(".env", "export TEST_WORD='from the file'\r\n")
    shop.run("needs")
    assert shop.rows("plain") == [{"id": "from the file"}]


@pytest.mark.parametrize(
    "definitions",
    [
        "syncs: {s: {from: code, into: '${TEST_SECRET}'}}",
        "syncs: {s: {from: code, into: plain, mode: '${TEST_SECRET}'}}",
        "datasets: {a: {columns: {id: '${TEST_SECRET}'}}}",
        "steps: {s: {inputs: {t: plain}, output: other, sql_file: '${TEST_SECRET}'}}",
        "lake: ftp://${TEST_SECRET}",
    ],
)
def test_no_fault_shows_the_value_of_a_variable(shop, definitions):
    shop.env["TEST_SECRET"] = "hunter2"
    shop.define(definitions)
    assert "hunter2" not in refusal(shop)[1]


def test_control_characters_in_ids_do_not_reach_the_terminal(shop):
    shop.define('steps: {"a\\e[2J": {}}\npipelines: {p: {steps: [b]}}')
    assert "\x1b" not in refusal(shop)[1]


def test_a_file_over_the_limit_is_refused_by_name(project):
    padding = 10 * 2**20 - len("project: acme\n")
    project.define("#" * padding)
    project.tarn("check")
    project.define("#" * (padding + 1))
    assert "tarn.yaml: a definition file is limited to 10 MiB" in refusal(project)[1]


def test_a_databases_query_is_sql_and_a_programs_is_not(project, db):
    db.execute("create table t (v)")
    project.env["WORD"] = "filled"
    definitions = """
        connectors:
          db: {type: sqlite, path: PATH}
          echo: {type: exec, command: [sh, -c, 'jq -c "{v: .read.query}" "$TARN_CONTEXT"']}
        datasets: {d: {columns: {v: string}}}
        syncs:
          free: {from: echo, read: {query: "${WORD}"}, into: d, mode: append}
          sql:
            from: db
            into: d
            mode: append
            read:
              query: |
                select '${WORD}' as v -- a note
                where true
    """.replace("PATH", db.connector["path"])
    project.define(definitions)
    project.tarn("run", "free", "sql")
    assert project.rows("d") == [{"v": "filled"}, {"v": "${WORD}"}]
    project.define(definitions.replace("query: |", "query: >"))
    assert "folded into one line" in project.fails("check", status=2)
