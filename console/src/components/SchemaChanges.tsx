import { getAll, postJson, url } from "../lib/api";
import { capitalised } from "../lib/format";
import { inputsOf, useProject } from "../lib/project";
import { livePause, useResource } from "../lib/resource";
import { type SchemaChange } from "../lib/types";
import { Action } from "./Action";
import { Age } from "./Age";
import { Badge } from "./Badge";
import { Card } from "./Card";
import { List } from "./List";
import { Loaded } from "./Loaded";
import { Name } from "./Name";
import { Names } from "./Names";

export const useSchemaChanges = () =>
  useResource("/api/schema-changes", getAll<SchemaChange>, () => livePause());

function describeChange(change: SchemaChange) {
  const what =
    capitalised(change.kind.replaceAll("_", " ")) + (change.column ? `: ${change.column}` : "");
  return change.from && change.to ? `${what}, from ${change.from} to ${change.to}` : what;
}

export function SchemaChanges({ sourceId }: { sourceId: string }) {
  const mayAccept = inputsOf(useProject(), `source:${sourceId}`).some(
    (connector) => connector.may_operate,
  );
  const steps = (ids: string[]) => <Names of={ids.map((id) => ({ kind: "step", id }))} />;
  return (
    <Card>
      <Loaded from={useSchemaChanges()}>
        {(all) => (
          <List
            items={all.filter((change) => change.source === sourceId).reverse()}
            empty="No table of this source has changed its shape."
            columns={[
              [
                "Status",
                (change) => (
                  <span class="pair">
                    <Badge state={change.status} />
                    {mayAccept && change.status === "waiting" && (
                      <Action
                        label="Accept"
                        isPrimary
                        perform={() => postJson(url`/api/schema-changes/${change.number}/accept`)}
                      />
                    )}
                  </span>
                ),
              ],
              ["Found", (change) => <Age of={change.at} />],
              ["Dataset", (change) => <Name kind="dataset" id={change.dataset} />],
              ["Change", (change) => describeChange(change), "wide"],
              ["Steps affected", (change) => steps(change.steps)],
              ["Would break", (change) => steps(change.breaks)],
            ]}
          />
        )}
      </Loaded>
      <footer class="muted">
        A change that is accepted is applied by the first run after that.
      </footer>
    </Card>
  );
}
