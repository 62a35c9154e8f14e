import { Accounts } from "../components/Accounts";
import { Card } from "../components/Card";
import { List } from "../components/List";
import { Names } from "../components/Names";
import { Page } from "../components/Page";
import { nodesOfKind, readersOf, useProject } from "../lib/project";

export function ConnectionsPage() {
  const project = useProject();
  const connectors = nodesOfKind(project, "connector");
  return (
    <Page title="Connections">
      {connectors.map(
        (each) =>
          each.uses_oauth && each.may_operate && <Accounts key={each.id} connectorId={each.id} />,
      )}
      <Card title="Connectors">
        <List
          items={connectors}
          empty="No connector is defined that this token may see."
          columns={[
            ["Connector", (each) => <b>{each.id}</b>],
            ["Type", (each) => <code>{each.type}</code>],
            ["Accounts", (each) => (each.uses_oauth ? "Through OAuth" : "–")],
            ["Used by", (each) => <Names of={readersOf(project, each.key)} />, "wide"],
          ]}
        />
      </Card>
    </Page>
  );
}
