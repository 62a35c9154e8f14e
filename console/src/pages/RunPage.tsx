import { Action } from "../components/Action";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Facts } from "../components/Facts";
import { Fault } from "../components/Fault";
import { Loaded } from "../components/Loaded";
import { Name } from "../components/Name";
import { Page } from "../components/Page";
import { Rejects } from "../components/Rejects";
import { RunLog } from "../components/RunLog";
import { RunParts, workColumns } from "../components/RunParts";
import { getJson, postJson, url } from "../lib/api";
import { capitalised, formatInstant } from "../lib/format";
import { mayOperate, useProject } from "../lib/project";
import { livePause, useResource } from "../lib/resource";
import { isOpen } from "../lib/runs";
import { type RunRecord } from "../lib/types";

export function RunPage({ runId }: { runId: string }) {
  const project = useProject();
  const record = useResource(url`/api/runs/${runId}`, getJson<RunRecord>, (run) =>
    isOpen(run) ? livePause(true) : 0,
  );
  const shown = record.data;
  const mayCancel =
    shown &&
    isOpen(shown) &&
    (project.caller.role === "admin" || mayOperate(project, shown.kind, shown.id));
  return (
    <Page
      title={runId}
      section="runs"
      badge={shown && <Badge state={shown.status} />}
      actions={
        mayCancel && (
          <Action label="Cancel" perform={() => postJson(url`/api/runs/${runId}/cancel`)} />
        )
      }
    >
      <Loaded from={record}>
        {(run) => (
          <>
            <Facts
              of={{
                [capitalised(run.kind)]: <Name kind={run.kind} id={run.id} />,
                Into: run.dataset ? <Name kind="dataset" id={run.dataset} /> : undefined,
                Trigger: run.trigger,
                Started: run.started_at ? formatInstant(run.started_at) : "Waits for a worker",
                ...Object.fromEntries(workColumns().map(([title, cell]) => [title, cell(run)])),
                Version: run.version ?? undefined,
              }}
            />
            {run.error && <Fault text={run.error} />}
            {run.warnings.map((warning) => (
              <p class="notice">{warning}</p>
            ))}
            {(run.steps ?? run.tables) && (
              <Card title={run.steps ? "Steps" : "Tables"}>
                <RunParts run={run} />
              </Card>
            )}
            {run.rejected > 0 && <Rejects runId={runId} />}
            <RunLog run={run} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
