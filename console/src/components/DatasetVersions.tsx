import { url } from "../lib/api";
import { formatCount } from "../lib/format";
import { useProject } from "../lib/project";
import { type DatasetVersion } from "../lib/types";
import { Age } from "./Age";
import { Card } from "./Card";
import { List } from "./List";
import { Name } from "./Name";
import { Pages } from "./Pages";

export function DatasetVersions({ id }: { id: string }) {
  const seesRuns = useProject().caller.grants.includes("view:run");
  return (
    <Card>
      <Pages<DatasetVersion> path={url`/api/datasets/${id}/versions`}>
        {(versions) => (
          <List
            items={versions}
            empty="Nothing has been written yet."
            columns={[
              ["Version", (v) => v.version, "number"],
              ["Made", (v) => <Age of={v.created_at} />],
              ["Mode", (v) => v.mode],
              ["Rows", (v) => formatCount(v.rows), "number"],
              [
                "By",
                ({ producer }) =>
                  producer.id ? <Name kind={producer.kind} id={producer.id} /> : producer.kind,
              ],
              [
                "Run",
                ({ producer: { run_id } }) =>
                  run_id && (
                    <a class="code" href={seesRuns ? url`/runs/${run_id}` : undefined}>
                      {run_id.slice(0, 8)}
                    </a>
                  ),
                "wide",
              ],
              [
                "",
                (v) => {
                  const before = versions[versions.indexOf(v) + 1];
                  return (
                    before && (
                      <a href={url`/datasets/${id}/diff?from=${before.version}&to=${v.version}`}>
                        Compare with {before.version}
                      </a>
                    )
                  );
                },
              ],
            ]}
          />
        )}
      </Pages>
    </Card>
  );
}
