import { Age } from "../components/Age";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Facts } from "../components/Facts";
import { History } from "../components/History";
import { List } from "../components/List";
import { Names } from "../components/Names";
import { Page } from "../components/Page";
import { Pages } from "../components/Pages";
import { RunList } from "../components/RunList";
import { url } from "../lib/api";
import { formatBytes } from "../lib/format";
import { readersOf, useProject } from "../lib/project";
import { livePause } from "../lib/resource";
import { type Arrival } from "../lib/types";

export function WebhookPage({ id }: { id: string }) {
  return (
    <Page title={id} section="webhooks">
      <Facts
        of={{
          Address: <code>POST /api/webhooks/{id}</code>,
          Into: <Names of={readersOf(useProject(), `webhook:${id}`)} />,
        }}
      />
      <Card title="Recent deliveries">
        <Pages<Arrival>
          path={url`/api/webhooks/${id}/deliveries`}
          size={15}
          pause={() => livePause()}
        >
          {(all) => (
            <List
              items={all}
              empty="None has reached this server since it started."
              columns={[
                ["Status", (each) => <Badge state={each.refusal ? "refused" : "received"} />],
                ["Arrived", (each) => <Age of={each.at} />],
                ["Delivery", (each) => <code>{each.delivery_id ?? "–"}</code>],
                ["Size", (each) => formatBytes(each.bytes), "number"],
                ["", (each) => <span class="bad">{each.refusal}</span>, "wide"],
              ]}
            />
          )}
        </Pages>
      </Card>
      <Card title="Commits">
        <History id={id}>{(runs) => <RunList runs={runs} />}</History>
      </Card>
    </Page>
  );
}
