import { url } from "../lib/api";
import { formatInstant, plural } from "../lib/format";
import { type RunRecord } from "../lib/types";
import { Age } from "./Age";
import { Card } from "./Card";

interface Props {
  title: string;
  runs: RunRecord[];
  measure: (run: RunRecord) => number;
  format: (value: number) => string;
}

/** One bar for each run, oldest first. */
export function RunChart({ title, runs, measure, format }: Props) {
  const started = runs.filter((run) => run.started_at).reverse();
  const most = Math.max(0, ...started.map(measure));
  return (
    <Card title={title} tools={<span class="muted">at most {format(most)}</span>}>
      <div class="bars">
        {started.map((run) => (
          <a
            href={url`/runs/${run.run_id}`}
            tabIndex={-1}
            title={`${format(measure(run))}, ${run.status}, ${formatInstant(run.started_at ?? 0)}`}
          >
            <i
              data-state={run.status}
              style={{ height: `${(100 * measure(run)) / (most || 1)}%` }}
            />
          </a>
        ))}
      </div>
      <div class="axis">
        <span>{plural(started.length, "run")}, oldest first</span>
        <Age of={started.at(-1)?.started_at ?? null} />
      </div>
    </Card>
  );
}
