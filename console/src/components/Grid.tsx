import { formatCount } from "../lib/format";
import { type Column, type Row } from "../lib/types";
import { Empty } from "./Empty";
import { Value } from "./Value";

interface Props {
  columns: Column[];
  rows: Row[];
  offset?: number;
}

const styleOf = (column: Column) =>
  /^(int|float|decimal)/.test(column.type ?? "") ? "number" : "";

export function Grid({ columns, rows, offset = 0 }: Props) {
  return (
    <div class="scroll grid" tabIndex={0} role="region" aria-label="Rows">
      <table>
        <thead>
          <tr>
            <th class="ordinal">#</th>
            {columns.map((column) => (
              <th class={styleOf(column)}>
                {column.name}
                <small>{column.type}</small>
              </th>
            ))}
            <th class="wide" />
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={offset + index}>
              <td class="ordinal">{formatCount(offset + index + 1)}</td>
              {columns.map((column) => (
                <td class={styleOf(column)}>
                  <Value of={row[column.name]} />
                </td>
              ))}
              <td />
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <Empty>No rows.</Empty>}
    </div>
  );
}
