import { url } from "../lib/api";
import { type Reject } from "../lib/types";
import { Card } from "./Card";
import { List } from "./List";
import { Pages } from "./Pages";
import { Value } from "./Value";

export function Rejects({ runId }: { runId: string }) {
  return (
    <Card title="Rejected rows">
      <Pages<Reject> path={url`/api/runs/${runId}/rejects`} size={20}>
        {(rows) => (
          <List
            items={rows}
            empty="They are no longer kept, or this token may not see their dataset."
            columns={[
              ["Place", (reject) => reject.place],
              ["Column", (reject) => reject.column],
              ["Cause", (reject) => reject.cause, "wide"],
              [
                "Row",
                (reject) => (
                  <code>
                    <Value of={reject.row} />
                  </code>
                ),
              ],
            ]}
          />
        )}
      </Pages>
    </Card>
  );
}
