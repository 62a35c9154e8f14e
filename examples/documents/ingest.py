"""A connector: stores each file of a folder as a blob, and prints a row that refers to it."""

import json
import mimetypes
import os
import subprocess
from pathlib import Path

context = json.loads(Path(os.environ["TARN_CONTEXT"]).read_text(encoding="utf-8"))
folder = Path(context["read"]["folder"])
if not folder.is_dir():
    raise SystemExit(f"{folder} is not a folder")  # Printing no row would empty the dataset.

for file in sorted(path for path in folder.rglob("*") if path.is_file()):
    name = file.relative_to(folder).as_posix()
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    labels = [f"--logical-path={name}", f"--media-type={media_type}"]
    reference = subprocess.check_output([os.environ["TARN_BIN"], "blob", "put", *labels, str(file)])
    print(json.dumps({"path": name, "content": json.loads(reference)}))
