import { type ComponentChildren } from "preact";

interface Props {
  title?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, tools, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      {(title || tools) && (
        <header>
          {title && <h2>{title}</h2>}
          <div class="actions">{tools}</div>
        </header>
      )}
      {children}
    </section>
  );
}
