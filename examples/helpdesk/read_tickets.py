"""A connector: prints the changes that came after the checkpoint, one JSON object a line."""

import json
import os
import sys
from pathlib import Path

context = json.loads(Path(os.environ["TARN_CONTEXT"]).read_text(encoding="utf-8"))
after = context["checkpoint"]["after"] if context["checkpoint"] else 0
print(f"reading the changes after number {after}", file=sys.stderr)

with open(context["config"]["log"], encoding="utf-8") as log:
    for change in map(json.loads, log):
        if change["number"] <= after:
            continue
        if "deleted" in change:
            print(json.dumps({"$delete": {"id": change["deleted"]}}))
        else:
            print(json.dumps(change["ticket"]))
        # Tarn commits the last checkpoint together with the rows, or neither.
        print(json.dumps({"$checkpoint": {"after": change["number"]}}))

# This log is never cut short, so a read from its start has seen every ticket.
if context["full"]:
    print(json.dumps({"$complete": True}))
