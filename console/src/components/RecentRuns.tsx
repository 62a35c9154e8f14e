import { getJson } from "../lib/api";
import { livePause, useResource } from "../lib/resource";
import { isOpen } from "../lib/runs";
import { type Paged, type RunRecord } from "../lib/types";
import { Card } from "./Card";
import { Loaded } from "./Loaded";
import { RunList } from "./RunList";

export function RecentRuns() {
  const recent = useResource("/api/runs?limit=6", getJson<Paged<RunRecord>>, ({ items }) =>
    livePause(items.some(isOpen)),
  );
  return (
    <Card title="Recent runs" tools={<a href="/runs">All runs</a>}>
      <Loaded from={recent}>{({ items }) => <RunList runs={items} showsNames />}</Loaded>
    </Card>
  );
}
