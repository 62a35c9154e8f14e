import { formatCount, formatDuration } from "../lib/format";
import { durationOf, partsOf, rowsReadBy } from "../lib/runs";
import { type RunRecord } from "../lib/types";
import { Badge } from "./Badge";
import { Changes } from "./Changes";
import { FaultLine } from "./FaultLine";
import { List, type ListColumn } from "./List";
import { Name } from "./Name";

export function workColumns(): ListColumn<RunRecord>[] {
  return [
    [
      "Took",
      (run) => {
        const ms = durationOf(run);
        return ms === null ? "–" : formatDuration(ms);
      },
      "number",
    ],
    ["Rows read", (run) => formatCount(rowsReadBy(run)), "number"],
    ["Changes", (run) => <Changes run={run} />],
  ];
}

/** A pipeline's steps, or the tables of a source or an export. */
export function RunParts({ run }: { run: RunRecord }) {
  const columns: ListColumn<RunRecord>[] = [
    ["Status", (part) => <Badge state={part.status} />],
    ["Dataset", (part) => <Name kind="dataset" id={part.dataset ?? part.id} />],
    ...workColumns(),
    ["Version", (part) => part.version ?? "–", "number"],
    ["", (part) => <FaultLine run={part} />, "wide"],
  ];
  if (run.steps) columns.splice(1, 0, ["Step", (part) => part.id]);
  return <List items={partsOf(run)} columns={columns} empty="None has started." />;
}
