"""A step: the first input's rows come on standard input, and the output's go to standard output."""

import json
import sys

BILLING_WORDS = {"invoice", "refund"}

for ticket in map(json.loads, sys.stdin.buffer):
    if ticket["open"]:
        team = "billing" if BILLING_WORDS & set(ticket["subject"].lower().split()) else "technical"
        print(json.dumps({"id": ticket["id"], "subject": ticket["subject"], "team": team}))
