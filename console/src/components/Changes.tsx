import { formatCount } from "../lib/format";
import { type RunRecord } from "../lib/types";

/** What a run did to its rows. */
export function Changes({ run }: { run: RunRecord }) {
  const counts = (
    [
      ["inserted", "+"],
      ["updated", "~"],
      ["deleted", "−"],
      ["rejected", "!"],
    ] as const
  ).filter(([name]) => run[name]);
  if (run.up_to_date) return <span class="muted">Up to date</span>;
  if (counts.length === 0)
    return <span class="muted">{run.status === "succeeded" ? "None" : "–"}</span>;
  return (
    <span class="changes">
      {counts.map(([name, sign]) => (
        <span class={name} title={name}>
          {name === "rejected"
            ? `${formatCount(run[name])} rejected`
            : sign + formatCount(run[name])}
        </span>
      ))}
    </span>
  );
}
