import { getJson, url } from "../lib/api";
import { type Json, writeJson } from "../lib/json";
import { livePause, useResource } from "../lib/resource";
import { Card } from "./Card";
import { Empty } from "./Empty";
import { Loaded } from "./Loaded";

export function Checkpoint({ syncId }: { syncId: string }) {
  const saved = useResource(
    url`/api/syncs/${syncId}/checkpoint`,
    getJson<{ checkpoint: Json }>,
    () => livePause(),
  );
  return (
    <Card title="Checkpoint">
      <Loaded from={saved}>
        {({ checkpoint }) =>
          checkpoint === null ? (
            <Empty>None is saved, so the next run reads from the beginning.</Empty>
          ) : (
            <pre class="text" tabIndex={0}>
              {writeJson(checkpoint)}
            </pre>
          )
        }
      </Loaded>
    </Card>
  );
}
