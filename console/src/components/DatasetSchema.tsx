import { type Column, type DatasetFacts } from "../lib/types";
import { Card } from "./Card";
import { List } from "./List";

export function DatasetSchema({ dataset }: { dataset: DatasetFacts }) {
  const rolesOf = ({ name }: Column) =>
    [
      dataset.primary_key.includes(name) && "key",
      dataset.sequence_by === name && "sequence",
      dataset.partition_by.includes(name) && "partition",
    ].map((role) => role && <span class="tag">{role}</span>);
  const typeOf = (column: Column) => (
    <>
      <code>{column.type}</code>
      {column.sql_type && <span class="muted"> as {column.sql_type}</span>}
    </>
  );
  return (
    <Card>
      <List
        items={dataset.columns}
        empty="It has no columns yet."
        columns={[
          ["Column", (column) => column.name],
          ["Type", typeOf],
          ["Nulls", (column) => (column.nullable ? "Allowed" : "No")],
          ["", rolesOf],
          ["Description", (column) => column.description, "wide"],
        ]}
      />
      {dataset.checks.length > 0 && <p class="note">Checks: {dataset.checks.join(", ")}</p>}
    </Card>
  );
}
