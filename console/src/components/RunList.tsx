import { url } from "../lib/api";
import { type RunRecord } from "../lib/types";
import { Age } from "./Age";
import { Badge } from "./Badge";
import { FaultLine } from "./FaultLine";
import { List, type ListColumn } from "./List";
import { Name } from "./Name";
import { workColumns } from "./RunParts";

export function RunList({ runs, showsNames }: { runs: RunRecord[]; showsNames?: boolean }) {
  const columns: ListColumn<RunRecord>[] = [
    ["Status", (run) => <Badge state={run.status} />],
    [
      "Run",
      (run) => (
        <a class="code" href={url`/runs/${run.run_id}`}>
          {run.run_id.slice(0, 8)}
        </a>
      ),
    ],
    ["Started", (run) => <Age of={run.started_at} />],
    [
      "Trigger",
      (run) => <span title={run.trigger}>{run.trigger.split(":")[0]?.replace("_", " ")}</span>,
    ],
    ...workColumns(),
    ["", (run) => <FaultLine run={run} />, "wide"],
  ];
  if (showsNames) columns.splice(2, 0, ["Of", (run) => <Name kind={run.kind} id={run.id} />]);
  return <List items={runs} columns={columns} empty="Nothing has run yet." />;
}
