import { type RunRecord } from "../lib/types";

/** The first line of a failed run's error. */
export function FaultLine({ run }: { run: RunRecord | null }) {
  if (run?.status !== "failed") return null;
  return (
    <span class="bad brief" title={run.error ?? ""}>
      {run.error?.split("\n")[0]}
    </span>
  );
}
