import { callApi, postJson } from "../lib/api";
import { formatDuration, plural } from "../lib/format";
import { useProject } from "../lib/project";
import { useResource } from "../lib/resource";
import { type QueryResult } from "../lib/types";
import { Action } from "./Action";
import { Card } from "./Card";
import { Grid } from "./Grid";
import { Loaded } from "./Loaded";

const MOST_SHOWN_ROWS = 1000;

async function download(sql: string) {
  const reply = await callApi("POST", "/api/query/csv", { sql });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = "result.csv";
  link.click();
  URL.revokeObjectURL(link.href);
}

export function QueryAnswer({ sql }: { sql: string }) {
  const limit = Math.min(MOST_SHOWN_ROWS, useProject().caller.query_rows);
  const answer = useResource(sql, async () => {
    const started = performance.now();
    const result = await postJson<QueryResult>("/api/query", { sql, limit });
    return { ...result, ms: performance.now() - started };
  });
  return (
    <Loaded from={answer}>
      {({ columns, items, truncated, ms }) => (
        <Card
          title={(truncated ? "The first " : "") + plural(items.length, "row")}
          tools={
            <>
              <span class="muted">{formatDuration(ms)}</span>
              <Action label="Download CSV" keepsPage perform={() => download(sql)} />
            </>
          }
        >
          <Grid columns={columns} rows={items} />
        </Card>
      )}
    </Loaded>
  );
}
