import { Card } from "../components/Card";
import { Checkpoint } from "../components/Checkpoint";
import { DefinitionFrame } from "../components/DefinitionFrame";
import { History } from "../components/History";
import { List } from "../components/List";
import { Names } from "../components/Names";
import { RunCharts } from "../components/RunCharts";
import { RunList } from "../components/RunList";
import { Written } from "../components/Written";
import { inputsOf, readersOf, useProject } from "../lib/project";
import { whyOutdated } from "../lib/runs";

/** A sync, a pipeline or an export. */
export function DefinitionPage({ kind, id }: { kind: string; id: string }) {
  const project = useProject();
  const steps = inputsOf(project, `pipeline:${id}`);
  return (
    <DefinitionFrame kind={kind} id={id}>
      {(facts) => (
        <>
          <History id={id}>
            {(runs) => (
              <>
                <RunCharts runs={runs} />
                <Card title="Runs">
                  <RunList runs={runs} />
                </Card>
              </>
            )}
          </History>
          <div class="columns">
            <Written facts={facts} />
            {kind === "sync" && <Checkpoint syncId={id} />}
            {kind === "pipeline" && (
              <Card title="Steps">
                <List
                  items={steps}
                  empty="It has no steps."
                  columns={[
                    ["Step", (step) => step.id],
                    ["Outdated", (step) => whyOutdated(facts.status, step.id) ?? "–"],
                    ["Reads", (step) => <Names of={inputsOf(project, step.key)} />, "wide"],
                    [
                      "Writes",
                      (step) => (
                        <Names
                          of={readersOf(project, step.key).filter(
                            (node) => node.kind === "dataset",
                          )}
                        />
                      ),
                    ],
                  ]}
                />
              </Card>
            )}
          </div>
        </>
      )}
    </DefinitionFrame>
  );
}
