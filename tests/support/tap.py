"""A Singer tap for tests. It serves the streams in world.json, and obeys selection and state.

A stream has `method`, `key`, `properties`, `rows` and, if LOG_BASED, `log`. Rows of an INCREMENTAL
one have the field `at`. With `is_versioned`, a read from the start begins a new table version. All
streams share one place in the log, as they would in a database's.

The world may also have:
    catalog       printed in place of the catalog
    lines         printed in place of the messages; `lines_after_state` only if it is given a state
    fault         {"after": N, "kind": "exit", "garbage" or "kill"}: N messages, then that
    is_old        it knows only --properties, and `selected` inside the schema
    rotates       each call spends the config's token, and writes the next to the config
"""

import itertools
import json
import os
import signal
import sys


def read(path):
    with open(path) as file:
        return json.load(file)


def write(path, value):
    with open(path, "w") as file:
        json.dump(value, file)


def argument(flag):
    return sys.argv[sys.argv.index(flag) + 1] if flag in sys.argv else None


def describe(name, stream):
    entry = {"tap_stream_id": f"db-{name}", "stream": name}
    entry["schema"] = {"type": "object", "properties": stream["properties"]}
    if world.get("is_old"):
        return {**entry, "key_properties": stream["key"]}
    metadata = {"table-key-properties": stream["key"]}
    if stream["method"] == "INCREMENTAL":
        metadata["valid-replication-keys"] = ["at"]
    elif stream["method"]:
        metadata["forced-replication-method"] = stream["method"]
    return {**entry, "metadata": [{"breadcrumb": [], "metadata": metadata}]}


def is_selected(entry, *path):
    if world.get("is_old"):
        schema = entry["schema"]
        return (schema["properties"][path[1]] if path else schema).get("selected")
    found = [item for item in entry["metadata"] if item["breadcrumb"] == list(path)]
    return found and found[0]["metadata"].get("selected")


def changed_rows(stream, bookmark):
    if stream["method"] == "LOG_BASED" and "clock" in state:
        return [row for clock, row in stream["log"] if clock > state["clock"]]
    if stream["method"] == "INCREMENTAL":
        rows = [row for row in stream["rows"] if row["at"] >= bookmark.get("at", 0)]
        bookmark["at"] = max([bookmark.get("at", 0), *(row["at"] for row in rows)])
        return rows
    return stream["rows"]


def messages(entry):
    name = entry["stream"]
    stream = world["streams"][name]
    bookmark = state.setdefault("bookmarks", {}).setdefault(entry["tap_stream_id"], {})
    yield {"type": "SCHEMA", "stream": name, "key_properties": stream["key"], "schema": {}}
    version = {}
    if stream.get("is_versioned"):
        if stream["method"] in (None, "FULL_TABLE") or "version" not in bookmark:
            bookmark["version"] = stream.get("version", len(calls))
        version = {"version": bookmark["version"]}
        yield {"type": "ACTIVATE_VERSION", "stream": name, **version}
    left_out = {f for f in stream["properties"] if not is_selected(entry, "properties", f)}
    for row in changed_rows(stream, bookmark):
        record = {field: value for field, value in row.items() if field not in left_out}
        yield {"type": "RECORD", "stream": name, "record": record, **version}
    if version:
        yield {"type": "ACTIVATE_VERSION", "stream": name, **version}
    yield {"type": "STATE", "value": state}


def sync(entries):
    turns = itertools.zip_longest(*map(messages, entries))
    yield from (message for turn in turns for message in turn if message)
    yield {"type": "STATE", "value": {**state, "clock": world.get("clock", 0)}}


def spend_token():
    config, valid = read(argument("--config")), read("token.json")
    if config["token"] != valid:
        sys.exit("the token is spent")
    config["token"] = f"rotated-{len(calls):04}"
    write("token.json", config["token"])
    write(argument("--config"), config)
    print("going on with", config["token"], file=sys.stderr)


def fail(kind):
    sys.stdout.flush()
    if kind == "garbage":
        print("INFO all is well")
    elif kind == "kill":
        os.kill(read("tarn-pid.json"), signal.SIGKILL)
        signal.pause()
    else:
        sys.exit("the service is down")


world = read("world.json")
state = read(argument("--state")) if argument("--state") else {}
catalog = argument("--properties" if world.get("is_old") else "--catalog")
selected = [entry for entry in read(catalog)["streams"] if is_selected(entry)] if catalog else []
calls = read("calls.json") if os.path.exists("calls.json") else []
calls.append({"selected": selected, "state": state, "config": read(argument("--config"))})
write("calls.json", calls)
if world.get("rotates"):
    spend_token()
if "--discover" in sys.argv:
    streams = [describe(*item) for item in world["streams"].items()]
    print(world.get("catalog") or json.dumps({"streams": streams}, indent=1))
elif lines := world.get("lines") or (state and world.get("lines_after_state")):
    sys.stdout.buffer.write("\n".join(lines).encode(errors="surrogateescape"))
elif catalog:
    for count, message in enumerate(sync(selected)):
        if count == world.get("fault", {}).get("after"):
            fail(world["fault"]["kind"])
        print(json.dumps(message))
