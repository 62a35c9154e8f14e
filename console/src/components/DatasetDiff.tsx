import { getJson, url } from "../lib/api";
import { writeJson } from "../lib/json";
import { useResource } from "../lib/resource";
import { useParameter } from "../lib/router";
import { type DatasetFacts, type DatasetVersion, type Paged, type RowChange } from "../lib/types";
import { Badge } from "./Badge";
import { Card } from "./Card";
import { Empty } from "./Empty";
import { List, type ListColumn } from "./List";
import { Loaded } from "./Loaded";
import { Pages } from "./Pages";
import { Value } from "./Value";

function cellOf({ before, after }: RowChange, name: string) {
  const [old, now] = [before?.[name] ?? null, after?.[name] ?? null];
  if (!before || !after || writeJson(old) === writeJson(now))
    return (
      <code>
        <Value of={after ? now : old} />
      </code>
    );
  return (
    <code>
      <del>
        <Value of={old} />
      </del>{" "}
      <ins>
        <Value of={now} />
      </ins>
    </code>
  );
}

export function DatasetDiff({ dataset }: { dataset: DatasetFacts }) {
  const path = url`/api/datasets/${dataset.id}`;
  const versions = useResource(`${path}/versions?limit=200`, getJson<Paged<DatasetVersion>>);
  const [fromText, setFrom] = useParameter("from");
  const [toText, setTo] = useParameter("to");
  return (
    <Loaded from={versions}>
      {({ items }) => {
        const numbers = items.map((v) => String(v.version));
        const [from, to] = [fromText ?? numbers[1], toText ?? numbers[0]];
        if (!from || !to)
          return (
            <Card>
              <Empty>There are not two versions to compare yet.</Empty>
            </Card>
          );
        const choice = (label: string, value: string, set: (value: string) => void) => (
          <label>
            {label}{" "}
            <select value={value} onChange={(event) => set(event.currentTarget.value)}>
              {[...new Set([...numbers, value])].map((number) => (
                <option value={number}>Version {number}</option>
              ))}
            </select>
          </label>
        );
        return (
          <Card
            title="Rows that differ"
            tools={
              <>
                {choice("From", from, setFrom)}
                {choice("to", to, setTo)}
              </>
            }
          >
            <Pages<RowChange> path={path + url`/diff?from=${from}&to=${to}`}>
              {(changes) => (
                <List
                  items={changes}
                  empty="These versions have the same rows."
                  columns={[
                    ["Change", (row) => <Badge state={row.change} />],
                    ...dataset.columns.map(
                      ({ name }): ListColumn<RowChange> => [name, (row) => cellOf(row, name)],
                    ),
                  ]}
                />
              )}
            </Pages>
          </Card>
        );
      }}
    </Loaded>
  );
}
