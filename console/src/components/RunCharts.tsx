import { formatCount, formatDuration } from "../lib/format";
import { durationOf, rowsReadBy } from "../lib/runs";
import { type RunRecord } from "../lib/types";
import { RunChart } from "./RunChart";

export function RunCharts({ runs }: { runs: RunRecord[] }) {
  if (runs.length === 0) return null;
  return (
    <div class="columns">
      <RunChart
        title="Duration"
        runs={runs}
        measure={(run) => durationOf(run) ?? 0}
        format={(ms) => formatDuration(ms)}
      />
      <RunChart
        title="Rows read"
        runs={runs}
        measure={(run) => rowsReadBy(run)}
        format={(rows) => formatCount(rows)}
      />
    </div>
  );
}
