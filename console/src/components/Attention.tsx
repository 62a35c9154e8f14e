import { type ComponentChildren } from "preact";

interface Props {
  title: string;
  state: string;
  empty: string;
  items: { name: ComponentChildren; detail: ComponentChildren }[];
}

/** One of the overview's short lists. */
export function Attention({ title, state, empty, items }: Props) {
  return (
    <section class="card attention" aria-label={title} data-state={items.length ? state : "new"}>
      <h2>
        {title}
        <b>{items.length}</b>
      </h2>
      <ul>
        {items.map(({ name, detail }) => (
          <li>
            {name}
            <small>{detail}</small>
          </li>
        ))}
        {items.length === 0 && <li class="muted">{empty}</li>}
      </ul>
    </section>
  );
}
