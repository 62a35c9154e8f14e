import { getJson, postJson, url } from "../lib/api";
import { mayOperate, useProject } from "../lib/project";
import { isBusy, isOpen } from "../lib/runs";
import { type Paged, type RunRecord, type Standing } from "../lib/types";
import { Action } from "./Action";

async function cancelOpenRuns({ kind, id }: Standing) {
  const { items } = await getJson<Paged<RunRecord>>(url`/api/runs?id=${id}`);
  const open = items.filter((run) => run.kind === kind && isOpen(run));
  await Promise.all(open.map((run) => postJson(url`/api/runs/${run.run_id}/cancel`)));
}

export function Controls({ of }: { of: Standing }) {
  if (!mayOperate(useProject(), of.kind, of.id)) return null;
  const path = url`/api/${of.kind}s/${of.id}`;
  return (
    <>
      {isBusy(of) && <Action label="Cancel" perform={() => cancelOpenRuns(of)} />}
      <Action
        label={of.paused ? "Resume" : "Pause"}
        perform={() => postJson(`${path}/${of.paused ? "resume" : "pause"}`)}
      />
      <Action label="Run" isPrimary perform={() => postJson(`${path}/runs`)} />
    </>
  );
}
