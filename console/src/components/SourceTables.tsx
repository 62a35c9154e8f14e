import { getAll, url } from "../lib/api";
import { plainText } from "../lib/json";
import { useResource } from "../lib/resource";
import { type Row, type SourceTable } from "../lib/types";
import { Card } from "./Card";
import { Disclosure } from "./Disclosure";
import { Empty } from "./Empty";
import { Filter, useFilter } from "./Filter";
import { List } from "./List";
import { Loaded } from "./Loaded";
import { Name } from "./Name";

function howRead(table: SourceTable) {
  if (table.read === "cursor") return `By the cursor ${table.cursor}`;
  if (table.read === "log") return "By the change log";
  return table.read ? "Read completely" : "Not read";
}

function howDeletesAreFound(table: SourceTable, written: Row | null) {
  if (table.read === "log") return "Deletes come from the log";
  if (table.read !== "cursor") return table.read && "Deletes found at every run";
  const overrides = Object.entries((written?.overrides ?? {}) as Record<string, Row | null>);
  const own = overrides.find(([name]) => name.toLowerCase() === table.table.toLowerCase())?.[1];
  const sweep = plainText(own?.sweep ?? written?.sweep ?? "24h");
  return sweep === "never" ? "Deletes are not found" : `Deletes found by a sweep every ${sweep}`;
}

export function SourceTables({ id, written }: { id: string; written: Row | null }) {
  const tables = useResource(url`/api/sources/${id}/tables`, getAll<SourceTable>);
  const { matches } = useFilter();
  return (
    <Card title="As the source has them now" tools={<Filter label="Find a table" />}>
      <Loaded from={tables}>
        {(all) => {
          const shown = all.filter((table) => matches(table.table));
          if (shown.length === 0) return <Empty>No table was found.</Empty>;
          return shown.map((table) => (
            <Disclosure
              key={table.table}
              startsOpen={all.length <= 5}
              summary={
                <>
                  <b>{table.table}</b>
                  <span>{howRead(table)}</span>
                  <span class="muted">{howDeletesAreFound(table, written)}</span>
                  {table.dataset && <Name kind="dataset" id={table.dataset} />}
                </>
              }
            >
              {table.note && <p class="note">{table.note}</p>}
              <List
                items={table.columns}
                empty="No column is read."
                columns={[
                  ["Column", (column) => column.name],
                  ["Type", (column) => <code>{column.type}</code>],
                  ["In the source", (column) => <code>{column.source_type}</code>],
                  [
                    "",
                    ({ name }) => (
                      <>
                        {table.key.includes(name) && <span class="tag">key</span>}
                        {table.cursor === name && <span class="tag">cursor</span>}
                        {table.suggested_cursor === name && (
                          <span class="tag">could be a cursor</span>
                        )}
                      </>
                    ),
                    "wide",
                  ],
                ]}
              />
            </Disclosure>
          ));
        }}
      </Loaded>
    </Card>
  );
}
