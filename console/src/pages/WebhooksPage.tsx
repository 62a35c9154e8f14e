import { Card } from "../components/Card";
import { List } from "../components/List";
import { Name } from "../components/Name";
import { Names } from "../components/Names";
import { Page } from "../components/Page";
import { nodesOfKind, readersOf, useProject } from "../lib/project";

export function WebhooksPage() {
  const project = useProject();
  return (
    <Page title="Webhooks">
      <Card>
        <List
          items={nodesOfKind(project, "webhook")}
          empty="No webhook is defined that this token may see."
          columns={[
            ["Webhook", ({ id }) => <Name kind="webhook" id={id} />],
            ["Into", ({ key }) => <Names of={readersOf(project, key)} />],
            ["Address", ({ id }) => <code>POST /api/webhooks/{id}</code>, "wide"],
          ]}
        />
      </Card>
    </Page>
  );
}
