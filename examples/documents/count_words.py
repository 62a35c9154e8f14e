"""A step: reads the blob that each row refers to."""

import json
import os
import subprocess
import sys

for row in map(json.loads, sys.stdin.buffer):
    content = subprocess.check_output(
        [os.environ["TARN_BIN"], "blob", "get", row["content"]["digest"]]
    )
    print(json.dumps({"path": row["path"], "words": len(content.split())}))
