import { type ComponentChildren } from "preact";
import { Empty } from "./Empty";

export type ListColumn<T> = [
  title: string,
  cell: (item: T) => ComponentChildren,
  style?: "number" | "wide",
];

interface Props<T> {
  items: T[];
  columns: ListColumn<T>[];
  empty: ComponentChildren;
}

export function List<T>({ items, columns, empty }: Props<T>) {
  if (items.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(([title, , style]) => (
              <th class={style}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr>
              {columns.map(([, cell, style]) => (
                <td class={style}>{cell(item)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
