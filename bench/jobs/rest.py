"""An append by cursor from a paged API. Ten times the rows must take about the same memory."""

import json
import sys

from bench.harness import Bench, Contenders, Sample
from tests.support.web import Reply, Request, Server

PAGE_ROWS = 1000
MOST_GROWTH = 1.5


class Api(Server):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows

    def answer(self, request: Request) -> Reply:
        start = int(request.query["offset"])
        numbers = range(start, min(start + PAGE_ROWS, self.rows))
        return Reply([{"id": n, "name": f"item {n}", "price": n / 4} for n in numbers])


def pull(bench: Bench, rows: int) -> Sample:
    project = bench.fresh("tarn")
    read = {"path": "/items", "cursor": "id", "paginate": {"type": "offset", "param": "offset"}}
    with Api(rows) as api:
        definitions = {
            "connectors": {"api": {"type": "rest", "base_url": api.url}},
            "datasets": {
                "items": {"columns": {"id": "int64", "name": "string", "price": "decimal"}}
            },
            "syncs": {"pull": {"from": "api", "into": "items", "mode": "append", "read": read}},
        }
        (project / "tarn.yaml").write_text(json.dumps(definitions))
        sample = bench.tarn(project, "run", "pull", "--json")
    if json.loads(sample.output)["inserted"] != rows:
        sys.exit("error: the sync did not append every row once")
    return sample


def flat_memory(bench: Bench) -> Contenders:
    rows = bench.workload.rows // 2
    peaks_mib: list[float] = []

    def whole() -> Sample:
        sample = pull(bench, rows)
        peaks_mib.append(sample.peak_mib)
        return sample

    def tenth() -> Sample:
        sample = pull(bench, rows // 10)
        if peaks_mib[-1] > MOST_GROWTH * sample.peak_mib:
            sys.exit(f"error: memory grew from {sample.peak_mib:.0f} to {peaks_mib[-1]:.0f} MiB")
        return sample

    return {f"Tarn, {rows:,} rows": whole, "Tarn, a tenth of them": tenth}
