import { type ComponentChildren } from "preact";
import { getJson, url } from "../lib/api";
import { formatBytes, formatDuration, plural } from "../lib/format";
import { type Json, plainText } from "../lib/json";
import { inputsOf, readersOf, useProject } from "../lib/project";
import { livePause, useResource } from "../lib/resource";
import { faultOf, isBusy, stateOf } from "../lib/runs";
import { type DefinitionFacts, type Standing } from "../lib/types";
import { Age } from "./Age";
import { Badge } from "./Badge";
import { Controls } from "./Controls";
import { Facts } from "./Facts";
import { Fault } from "./Fault";
import { Loaded } from "./Loaded";
import { Names } from "./Names";
import { Page } from "./Page";

interface Props {
  kind: string;
  id: string;
  children: (facts: DefinitionFacts) => ComponentChildren;
}

function describeSchedule(schedule: Json) {
  if (typeof schedule === "string") return schedule;
  return Object.entries(schedule ?? {})
    .map(([key, value]) => `${key.replace("_", " ")} ${plainText(value)}`)
    .join(", ");
}

function followerFacts({ lag_seconds, retained_log_bytes, tables_behind }: Standing) {
  return {
    Lag: lag_seconds === null ? undefined : formatDuration(lag_seconds * 1000),
    "Retained log": retained_log_bytes === null ? undefined : formatBytes(retained_log_bytes),
    Behind: tables_behind ? plural(tables_behind, "table") : undefined,
  };
}

/** What the pages of a sync, a source, a pipeline and an export share. */
export function DefinitionFrame({ kind, id, children }: Props) {
  const project = useProject();
  const definition = useResource(url`/api/${kind}s/${id}`, getJson<DefinitionFacts>, (facts) =>
    livePause(isBusy(facts.status)),
  );
  const status = definition.data?.status;
  const key = `${kind}:${id}`;
  return (
    <Page
      title={id}
      section={`${kind}s`}
      badge={status && <Badge state={stateOf(status)} />}
      actions={status && <Controls of={status} />}
    >
      <Loaded from={definition}>
        {(facts) => (
          <>
            <Facts
              of={{
                From: kind === "pipeline" ? undefined : <Names of={inputsOf(project, key)} />,
                Into: kind === "sync" ? <Names of={readersOf(project, key)} /> : undefined,
                Steps: kind === "pipeline" ? inputsOf(project, key).length : undefined,
                Schedules: facts.schedules.map(describeSchedule).join("; ") || "On request",
                "Last success": <Age of={facts.status.succeeded_at} otherwise="Never" />,
                "Next run": facts.status.paused ? "Paused" : <Age of={facts.status.next_tick_at} />,
                ...followerFacts(facts.status),
              }}
            />
            {facts.status.failed && faultOf(facts.status) && (
              <Fault text={faultOf(facts.status) ?? ""} />
            )}
            {children(facts)}
          </>
        )}
      </Loaded>
    </Page>
  );
}
