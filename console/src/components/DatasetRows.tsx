import { getAll, url, withParameters } from "../lib/api";
import { formatCount } from "../lib/format";
import { useResource } from "../lib/resource";
import { useParameter } from "../lib/router";
import { type DatasetFacts, type Row } from "../lib/types";
import { Card } from "./Card";
import { Grid } from "./Grid";
import { Loaded } from "./Loaded";

const PAGE_ROWS = 100;

export function DatasetRows({ dataset }: { dataset: DatasetFacts }) {
  const [pageText, setPage] = useParameter("page");
  // Under a tail the count is an estimate, and each change may have added a row.
  const changes = dataset.tail?.changes ?? 0;
  const lastPage = Math.max(1, Math.ceil((dataset.rows + changes) / PAGE_ROWS));
  const page = Math.min(lastPage, Math.max(1, Math.floor(Number(pageText)) || 1));
  const offset = (page - 1) * PAGE_ROWS;
  const path = withParameters(url`/api/datasets/${dataset.id}/rows`, {
    version: dataset.version,
    offset,
  });
  const rows = useResource(path, (key) => getAll<Row>(key, PAGE_ROWS));
  const turn = (label: string, to: number) => {
    const leadsOn = to !== page && to >= 1 && to <= lastPage;
    return (
      <button aria-disabled={!leadsOn} onClick={() => leadsOn && setPage(String(to))}>
        {label}
      </button>
    );
  };
  const end =
    changes && rows.data ? offset + rows.data.length : Math.min(offset + PAGE_ROWS, dataset.rows);
  const range = `${formatCount(Math.min(offset + 1, end))}–${formatCount(end)}`;
  return (
    <Card
      title={`Rows ${range} of ${changes ? "about " : ""}${formatCount(dataset.rows)}`}
      tools={
        lastPage > 1 && (
          <>
            {turn("First", 1)}
            {turn("Previous", page - 1)}
            <input
              key={page}
              type="number"
              aria-label="Page"
              min={1}
              max={lastPage}
              defaultValue={page}
              onChange={(event) => setPage(event.currentTarget.value)}
            />
            {turn("Next", page + 1)}
            {turn("Last", lastPage)}
          </>
        )
      }
    >
      <Loaded from={rows}>
        {(items) => <Grid columns={dataset.columns} rows={items} offset={offset} />}
      </Loaded>
    </Card>
  );
}
